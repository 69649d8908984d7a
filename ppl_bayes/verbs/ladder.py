"""The ladder of ever wider priors, which is fixed before the data (Evans and Jang, 2011).

A repair takes the first rung that shows no conflict. The p-value is not monotone in the factor, so
the rungs are taken in order.
"""

from math import inf

RUNGS = tuple(2.0**step for step in range(1, 41))
"""The factors by which a prior's quartiles are moved apart."""

UNIFORM = inf
"""Stands for the factor of the last rung on a bounded range, where a widened law turns U-shaped."""
