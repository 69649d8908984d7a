"""Another library's discrete prior, as a list of values that grows to meet the data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...numerics import Array, Function
from ...numerics.batches import lead
from ..formulas.finite import Finite, normalised
from ..univariate import Univariate
from .verified import MASS_ERROR, NEGLIGIBLE, out_of_reach

_MOST_VALUES = 1_000_000
_FIRST_STEP = 256


class Excerpt(Finite):
    """The values that hold all but a trace of a law which may go on beyond them."""

    cut: tuple[bool, bool]  # whether it goes on below, and above

    def reweighted(self, logs: Array) -> "Excerpt":
        """Give the same values other weights."""
        return Excerpt(self.values, *normalised(logs), self.cut)

    def _doubtful(self, log_likelihood: Function, peak: Array) -> Array:
        """Say for each side whether the values beyond may hold some of the posterior."""
        ndim = max(np.ndim(peak), len(self.batch_shape))
        values, logs = lead(self.numbers, ndim), lead(self.log_masses, ndim)
        kept = np.fmax.reduce(logs + log_likelihood(values))
        # Out there the masses are below the last one, and the likelihood below its greatest.
        below = logs[0] + log_likelihood(np.fmin(peak, values[0] - 1))
        above = logs[-1] + log_likelihood(np.fmax(peak, values[-1] + 1))
        matters = [np.any(lost > kept - NEGLIGIBLE) for lost in (below, above)]
        return np.logical_and(matters, self.cut)

    def reaching(self, log_likelihood: Function, peak: Array) -> Finite:
        """Refuse data whose posterior may lie beyond the values."""
        if self._doubtful(log_likelihood, peak).any():
            raise ValueError(
                f"prior must list values that reach the data, but {self!r} is a posterior whose "
                "list ends short of them. Use update on the fit that gave it."
            )
        return self


class Listed(Excerpt):
    """An excerpt of ``shift + law``, for a law on whole numbers, which can list more of it."""

    law: Univariate
    shift: float

    @classmethod
    def of(cls, law: Univariate, shift: float) -> "Listed":
        """List all but 1e-15 of the mass. The source's far quantiles are not relied on."""
        middle = np.round(np.fmax(law.median(), law.support[0]))

        def unfinished(listed: Listed) -> Array:
            tails = listed.weights[[0, -1]] * np.abs(listed._ends - middle)
            return (tails > 1e-15) | (listed.mass < 1 - MASS_ERROR)

        return cls._grown(law, shift, middle + _FIRST_STEP * np.array([-1, 1]), unfinished)

    @classmethod
    def _grown(
        cls, law: Univariate, shift: float, ends: Array, unfinished: Callable[["Listed"], Array]
    ) -> "Listed":
        """Move each end outward for as long as it is unfinished."""
        support = np.array([np.ceil(law.support[0]), np.floor(law.support[1])])
        while np.ptp(ends := np.clip(ends, *support)) < _MOST_VALUES:
            whole = np.arange(ends[0], ends[1] + 1)
            logs = law.logpdf(whole)
            known = np.array([0, len(whole) - 1])
            known += np.argmax(logs > -np.inf), -np.argmax(logs[::-1] > -np.inf)
            # Masses that dwindle and then vanish were lost to rounding. A sudden end is real.
            real = (whole[known] == support) | ((whole[known] != ends) & (logs[known] > -30))
            kept = slice(known[0], known[1] + 1)
            listed = cls(whole[kept] + shift, *normalised(logs[kept]), tuple(~real), law, shift)
            more = (listed._ends == ends) | (listed.mass < 1 - MASS_ERROR)
            if not (moving := more & (ends != support) & unfinished(listed)).any():
                return listed
            ends = ends + moving * np.array([-1, 1]) * max(_FIRST_STEP, len(whole) // 4)
        raise ValueError(
            f"A discrete prior must have its mass, and reach the data, within {_MOST_VALUES:,} "
            f"values, but {law!r} needs {ends[0]:g} to {ends[1]:g} or more. Use a continuous one."
        )

    @property
    def _ends(self) -> Array:
        return np.round(self.values[[0, -1]] - self.shift)

    @cached_property
    def mass(self) -> float:
        """The sum of the source's masses over the list."""
        top = np.argmax(self.logs)
        return float(np.exp(self.law.logpdf(self._ends[0] + top) - self.logs[top]))

    def reaching(self, log_likelihood: Function, peak: Array) -> Finite:
        """List the values that hold the posterior too, or refuse where their masses are lost."""
        if not self._doubtful(log_likelihood, peak).any():
            return self
        grown = self._grown(
            self.law, self.shift, self._ends, lambda listed: listed._doubtful(log_likelihood, peak)
        )
        if (lost := grown._doubtful(log_likelihood, peak)).any():
            raise out_of_reach(self.law, grown.values[[0, -1]][lost][0], peak)
        return grown
