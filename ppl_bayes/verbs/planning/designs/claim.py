"""What a rule asks of the posterior: that a quantity, or a contrast of two arms, is in a set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from ....laws.built.compared import COMPARISONS, Comparison, chance_between
from ....laws.built.image import Piecewise
from ....laws.built.mixture import parts_of
from ....laws.formulas.continuous import Gamma, Normal
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.batches import Summary
from ....numerics.estimate import Estimate
from ....numerics.memo import Kept, Memo
from ....updates.psi import Psi
from ...events import Event
from .arm import Arm
from .shared import SharedRule

_DRAWS = 4_000  # from each posterior that has no exact law
_MANY_DRAWS = 400_000  # from the one posterior of real data
# In units of the second arm's spread. Where an integral would be dear, finer cuts are tried first.
_CUTS = np.linspace(-0.9, 0.9, 4), *(0.8 * np.sinh(np.linspace(-3, 3, k)) for k in (24, 128, 768))
_SLACK = 1e-7  # more than any rounding in a bound
_FEW_TRIALS = 1_000  # where each takes those draws


@dataclass(frozen=True, eq=False)
class Claim:
    """That ``psi`` is in ``event``. With one arm it is that arm's quantity of interest."""

    arms: tuple[Arm, ...]
    psi: Psi
    event: Event
    memo: Memo = field(default_factory=Memo)  # of its posterior probability, by the statistics
    regions: Kept[tuple[float, bytes], tuple[Array, Array]] = field(
        default_factory=lambda: Kept(500)
    )

    @classmethod
    def about(cls, arms: tuple[Arm, ...], psi: Psi, event: Event) -> Self:
        """Make a claim of a design's arms, of which a lone one may have another quantity."""
        if len(arms) == 1 and arms[0].study.psi != psi:
            arms = (Arm(replace(arms[0].study, psi=psi)),)
        return cls(arms, psi, event)

    def __str__(self) -> str:
        """Write the claim."""
        return self.event.about(self.psi.name)

    @property
    def quantity(self) -> str:
        """The name of what ``ends`` are values of."""
        return self.psi.name if len(self.arms) == 1 else str(self.psi.arguments[0])

    @property
    def way(self) -> Comparison:
        """How two arms are compared."""
        return COMPARISONS[str(self.psi.arguments[0])]

    @cached_property
    def _signed(self) -> bool:
        """Whether it is a ratio of quantities that may be negative, which is not monotone."""
        return self.way.divides and min(arm.study.bounds.lower for arm in self.arms) < 0

    @cached_property
    def _intervals(self) -> Array | None:
        """For two arms, rows of the contrast's intervals that make up the event, if it has any."""
        event = self.event
        if event.values is not None:
            return None if self.psi.function else np.stack([event.values, event.values], axis=1)
        ends = np.array([event.lower, event.upper])
        if not self.psi.function:
            return ends[None]
        if len(self.psi.arguments) > 1:
            return None
        one, positive = scalar(1), self.way.divides and not self._signed
        pieces = Piecewise.on(
            self.psi.function, Gamma(one, one) if positive else Normal(0 * one, one)
        )
        if not (change := pieces and pieces.monotone):
            return None
        return np.sort(change.function.link.inverse(change.inverse(ends)))[None]

    @cached_property
    def has_law(self) -> bool:
        """Whether its posterior probability is found without draws."""
        laws = all(arm.study.one_to_one or arm.study.listed for arm in self.arms)
        return laws and (len(self.arms) == 1 or self._intervals is not None)

    @property
    def exact(self) -> bool:
        """Whether that probability depends on one statistic from each arm."""
        return self.has_law and all(arm.study.exact for arm in self.arms)

    @property
    def trials(self) -> int:
        """How many trials to simulate, given the cost of each."""
        most = min(arm.study.count for arm in self.arms) // len(self.arms)
        return most if self.has_law else min(most, _FEW_TRIALS)

    @cached_property
    def ends(self) -> Array | None:
        """The interval, of the one arm's quantity or of the contrast; None for a set."""
        if self.event.values is not None or not self.has_law:
            return None
        if len(self.arms) == 2 and self._intervals is not None:
            return self._intervals[0]
        return np.array([self.event.lower, self.event.upper])

    @cached_property
    def binding(self) -> Array:
        """Which of the two ends the quantity could pass."""
        assert self.ends is not None
        lower, upper = np.array(
            [(arm.study.bounds.lower, arm.study.bounds.upper) for arm in self.arms]
        ).T
        if len(self.arms) == 1:
            least, most = lower[0], upper[0]
        elif self._signed:
            least, most = -np.inf, np.inf
        else:
            least, most = self.way.of(lower[0], upper[1]), self.way.of(upper[0], lower[1])
        return np.array([self.ends[0] > least, self.ends[1] < most])

    @property
    def monotone(self) -> bool:
        """Whether it is an interval for a quantity that is monotone in each arm's parameter."""
        return self.ends is not None and not (len(self.arms) == 2 and self._signed)

    @cached_property
    def halves(self) -> tuple["Claim", "Claim"]:
        """The claims that the quantity is above the lower end, and that it is below the upper."""
        assert self.ends is not None
        psi = self.psi if len(self.arms) == 1 else replace(self.psi, function=None)
        above, below = Event(self.ends[0], scalar(np.inf)), Event(scalar(-np.inf), self.ends[1])
        return Claim(self.arms, psi, above), Claim(self.arms, psi, below)

    def matching(self, end: Array, second: Array) -> Array:
        """Give the first arm's quantity at which psi is at an end, given the second arm's."""
        return end + 0 * second if len(self.arms) == 1 else self.way.first(end, second)[0]

    def of_laws(self, laws: Sequence[Univariate]) -> Array:
        """Give its probability, from a batch of each arm's laws."""
        if len(laws) == 1:
            return self.event.prob(laws[0])
        assert self._intervals is not None
        each = [chance_between(self.way, laws[0], laws[1], ends) for ends in self._intervals]
        return np.sum(each, axis=0)

    def of_summaries(self, summaries: Sequence[Summary], draws: int = _DRAWS) -> Array:
        """Give its posterior probability, from a row of each arm's data sets."""
        pairs = list(zip((arm.study for arm in self.arms), summaries, strict=True))
        if self.exact and any(arm.dear for arm in self.arms) and self.shared:
            read = [arm.statistic.read(s) for arm, s in zip(self.arms, summaries, strict=True)]
            places, sizes = np.swapaxes(read, 0, 1)
            if np.isfinite(places).all():
                return self.of_statistics(places[0], places[1], sizes)
        if self.has_law:
            return self.of_laws([study.posteriors(s) for study, s in pairs])
        values, *others = (study.posterior_draws(s, draws) for study, s in pairs)
        for other in others:  # shifted, since both arms' draws come from one seed
            other = np.roll(other, 1, axis=1)
            named = {name: COMPARISONS[str(name)].of(values, other) for name in self.psi.arguments}
            values = self.psi.at({**named}, values.shape)
        return self.event.holds(values).mean(axis=1)

    def bounds(self, summaries: Sequence[Summary], prob: float) -> Array:
        """Give rows of lower and upper bounds on the same. They meet where it may be ``prob``."""
        studies = [arm.study for arm in self.arms]
        simple = len(studies) == 2 and self.monotone and not self.exact
        if not simple or not all(study.continuous for study in studies):
            return np.tile(self.of_summaries(summaries), (2, 1))
        laws = [study.posteriors(s) for study, s in zip(studies, summaries, strict=True)]
        (count,) = laws[0].batch_shape
        found, near = np.empty((2, count)), np.arange(count)
        for cuts in _CUTS if any(arm.dear for arm in self.arms) else _CUTS[:1]:
            low, high = found[:, near] = self._by_cuts(laws, cuts)
            if not (left := np.flatnonzero(~(low > prob + _SLACK) & ~(high < prob - _SLACK))).size:
                return found
            laws, near = [law.take(near.shape, left) for law in laws], near[left]
        found[:, near] = self.of_laws(laws)
        return found

    def _by_cuts(self, laws: Sequence[Univariate], cuts: Array) -> Array:
        assert self.ends is not None
        a, b = laws
        above, beyond = (
            _bounds_above(self.way, a, b, end, cuts) if binding else np.full((2, 1), whole)
            for end, binding, whole in zip(self.ends, self.binding, (1, 0), strict=True)
        )
        return above - beyond[::-1] + np.zeros(a.batch_shape)

    def of_one(self, summaries: Sequence[Summary]) -> float:
        """Give the same for rows of one data set, with any Monte Carlo error."""
        p = float(self.of_summaries(summaries, _MANY_DRAWS)[0])
        error = max(np.sqrt(abs(p * (1 - p)) / _MANY_DRAWS), 1 / _MANY_DRAWS)
        return p if self.has_law else Estimate(p, error)

    @cached_property
    def shared(self) -> SharedRule | None:
        """The quick way to many of its probabilities, where posteriors are dear or recur."""
        first, second = self.arms[0].sheets, self.arms[-1].sheets
        if len(self.arms) == 1 or not (first and second and self.monotone):
            return None
        assert self.ends is not None
        ends, signs = self.ends[self.binding], np.array([1, -1])[self.binding]
        components = prod(len(parts_of(arm.study.law)) for arm in self.arms)
        # Counts recur from pair to pair, which pays if a pair would take more than one integral.
        recurring = first.statistic.counts and len(ends) * components > 1
        if len(ends) and (recurring or any(arm.dear for arm in self.arms)):
            return SharedRule(first, second, self.matching, ends, signs)
        return None

    def of_statistics(self, first: Array, second: Array, sizes: Array) -> Array:
        """Give the same from each arm's statistic, on its link's scale, and a row of its sizes."""

        def afresh(first: Array, second: Array, *sizes: Array) -> Array:
            places, both = np.array([first, second]), np.array(sizes)
            found = self.shared.chances(places, both) if self.shared else first + np.nan
            if (rest := np.isnan(found)).any():
                each = zip(self.arms, places[:, rest], both[:, rest], strict=False)
                found[rest] = self.of_laws([arm.posteriors(*own) for arm, *own in each])
            return found

        return self.memo.of(afresh, first, second, *sizes)


def _bounds_above(way: Comparison, a: Univariate, b: Univariate, end: Array, steps: Array) -> Array:
    """Bound the chance that a comparison exceeds a value, from each law's tails at a few cuts.

    The cuts are around the point where the two laws come nearest to that value.
    """
    (a_centre, a_spread), (b_centre, b_spread) = a.bulk(), b.bulk()
    level = way.first(end, b_centre)[0]
    rise = np.abs(way.first(end, b_centre + b_spread)[0] - level)
    nearest = (a_centre - level) * rise / (a_spread**2 + rise**2)
    cuts = np.clip(b_centre + b_spread * (np.clip(nearest, -4, 4) + steps[:, None]), *b.support)
    masses = np.diff(b.rough_tails(cuts)[0], axis=0, prepend=0, append=1)
    beyond = a.rough_tails(way.first(end, cuts)[0])[1]
    least, most = (np.sum(own * beyond, axis=0) for own in (masses[:-1], masses[1:]))
    return np.array([least, masses[0] + most])
