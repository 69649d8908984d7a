"""Censored lives on the scale of total time on test (Barlow and Proschan, 1969).

A clock that runs as fast as there are lives at risk makes the events of a constant hazard a Poisson
process. Given their number and the total, their places are uniform: exactly if the study stopped
at an event, and nearly so under any other rule.
"""

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import SizeRanked
from ...laws.univariate import Univariate
from ...numerics import Array
from ..capabilities import Discrepancy
from .meanings import AGEING, EARLY_FAILURE, Meaning, Plainly
from .pictures import Survival
from .reference import MOST_SIMULATED, matched, remembered, simulate

NEARLY = "exact if the study stopped at an event and nearly so otherwise"


def of_censored(lives: Array, censored: Array) -> Discrepancy:
    """Locate the events' mean place."""
    _, places, free = _on_test(lives, censored)
    if (events := int(free.sum())) < 2:
        return Discrepancy.lacking("too few lives have ended")
    plainly = Plainly("events' mean place in the total time on test", 1.0, 0.5)
    return Discrepancy(
        _mean_place(events),
        places[free].mean() / places[-1] - 0.5,
        "events' mean place in the time on test, less 1/2",
        note=NEARLY,
        meaning=Meaning(EARLY_FAILURE, AGEING, plainly),
    )


def survival(lives: Array, censored: Array, rate: Array) -> Survival:
    """Set lives against a constant hazard."""
    times = np.linspace(0, lives.max(initial=0), 200)
    return Survival(lives, censored, times, np.exp(-rate * times))


def relived(lives: Array, censored: Array, count: int, rng: Generator) -> Array:
    """Move the events to new places, and turn the clock back into lives.

    Each censored row keeps its place on the clock, and stays censored.
    """
    order, places, free = _on_test(lives, censored)
    moved = np.tile(places, (count, 1))
    moved[:, free] = places[-1] * rng.random((count, free.sum()))
    ranks = np.argsort(moved, axis=1)
    steps = np.diff(np.take_along_axis(moved, ranks, 1), axis=1, prepend=0.0)
    rows = np.empty_like(moved)
    np.put_along_axis(rows, order[ranks], np.cumsum(steps / np.arange(len(lives), 0, -1), 1), 1)
    ended = censored == 0
    rows[:, ended] = rng.permuted(rows[:, ended], axis=1)
    return rows


def _on_test(lives: Array, censored: Array) -> tuple[Array, Array, Array]:
    """Give the rows in order, their places on the clock, and which are events that could move."""
    order = np.argsort(lives)
    steps = np.diff(lives[order].astype(float), prepend=0.0)
    places, free = np.cumsum(steps * np.arange(len(lives), 0, -1)), censored[order] == 0
    last = np.flatnonzero(free & (places == places[-1]))
    free[last[:1]] = False  # an event that stops the clock is at its end whatever the hazard
    return order, places, free


@remembered
def _mean_place(events: int) -> Univariate:
    if events > MOST_SIMULATED:
        return matched(0.0, 1 / (12 * events))
    draws = simulate(lambda count, rng: rng.random((count, events)).mean(axis=1), events)
    return SizeRanked.of(draws - 0.5, (-0.5, 0.5))
