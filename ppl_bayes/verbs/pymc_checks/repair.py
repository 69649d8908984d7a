"""Find the first rung of the ladder on which each failed prior of a PyMC model passes.

A check takes seconds, so the search starts at the rung that just reaches the data's estimate. It
goes down from there while rungs pass, and otherwise up.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm

from ...numerics import Array
from ...numerics.rules import Unsure
from ...numerics.text import span
from ...updates.sampling.transforms import bounds
from ...updates.sampling.widening import with_wider_priors
from ..ladder import RUNGS, UNIFORM
from .findings import Found

_SPARE = 3  # rungs above the one that reaches the estimate


class Checked(NamedTuple):
    """A model, what the check of its priors found, and whether each one checked passed."""

    model: pm.Model
    found: Mapping[str, Found]
    passed: Mapping[str, bool]

    @property
    def failed(self) -> list[str]:
        """The variables whose priors fail."""
        return [name for name, passed in self.passed.items() if not passed]


class Climb:
    """Widens each prior that fails, the scales before the locations.

    Attributes
    ----------
    now
        The model so far, with its check.
    factors, reasons
        The factors of each widened variable's elements, and why any other was kept.
    """

    def __init__(self, first: Checked, check: Callable[[pm.Model], Checked]) -> None:
        self._stated, self._check, self.now = first.model, check, first
        self.factors: dict[str, Array] = {}
        self.reasons: dict[str, str] = {}
        while left := [name for name in self.now.failed if name not in self.reasons]:
            name = max(left, key=self._is_scale)
            try:
                self._mend(name)
            except Unsure as error:
                self.reasons[name] = str(error)

    def _is_scale(self, name: str) -> bool:
        return bool(np.all(bounds(self._stated, self._stated[name])[0] >= 0))

    def _mend(self, name: str) -> None:
        found, (lower, upper) = self.now.found[name], bounds(self._stated, self._stated[name])
        assert found.estimate is not None
        assert found.outside is not None
        if np.any((found.estimate < lower) | (found.estimate > upper)):
            raise Unsure(f"the data lie beyond its range, {span(np.min(lower), np.max(upper))}")
        # A prior that was widened, and fails again once another was, goes on from where it is.
        had = self.factors.get(name, np.ones(found.outside.shape))
        far = (found.outside > 1) | (found.outside.max() <= 1)
        rungs = [rung for rung in RUNGS if rung * had.max() <= RUNGS[-1]]
        reaching = int(np.searchsorted(rungs, min(found.outside.max(), RUNGS[-1])))
        tried: dict[float, Checked] = {}

        def passes(rung: float) -> bool:
            factors = self.factors | {name: np.where(far, had * rung, had)}
            tried[rung] = self._check(with_wider_priors(self._stated, factors))
            return tried[rung].passed.get(name, False)

        upward = rungs[max(0, reaching - 1) : reaching + _SPARE]
        upward += [UNIFORM] * bool(np.isfinite(upper - lower).all() and np.isfinite(had).all())
        if (best := next(filter(passes, upward), None)) is None:
            raise Unsure("no wider prior of its kind passes")
        below = [rung for rung in rungs if rung < best] if best == upward[0] < UNIFORM else []
        at = len(below) - 1
        while below:
            best, below = (below[at], below[:at]) if passes(below[at]) else (best, below[at + 1 :])
            at = len(below) // 2
        self.now, self.factors[name] = tried[best], np.where(far, had * best, had)
