"""A distribution known through draws. Every number that it gives carries its Monte Carlo error."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, cast, runtime_checkable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from ...numerics import Array, Function, Numbers, Shape, quiet, scalar
from ...numerics.estimate import Estimate, estimated, mcse_of
from ...numerics.quadrature import Integrand
from ..formulas.finite import Finite
from ..level_sets.region import EQUAL_TAILED, HPD, Region
from ..univariate import ABOVE_ANY_DENSITY, Parts, Univariate
from .heavy_tails import NO_MEAN, Unresolved, no_variance, tail_index, too_heavy
from .ranking import noisy_p_value, simulated_p_value
from .tally import HUGE, LabelTally, Near, Tally


@runtime_checkable
class Simulated(Protocol):
    """What a verb may ask of a law that is known through draws."""

    @property
    def values(self) -> Array:
        """The draws, in the order that they were made."""

    @property
    def efficiency(self) -> float:
        """The share of the draws that count as independent."""

    @property
    def tally(self) -> Tally:
        """The distinct values, and the density near any point with the draws that it is worth."""

    def mapped(self, f: Function) -> Self:
        """Give the law of f(X)."""

    def top(self, scores: Array, errors: Array) -> Estimate | Hashable:
        """Give the value whose score is greatest. Each of the tally's values has a noisy one."""

    def level_set(self, kind: str, scores: Array, errors: Array, prob: float | None) -> Region:
        """Give the values whose noisy score is among the top ``prob``; with None, above 0."""


class Draws(Univariate):
    """Independent draws of one quantity.

    ``bounds`` is the support, if known, and ``atoms`` lists values known to have mass of their
    own. Others that are drawn again and again are taken to have it too.
    """

    values: Array
    bounds: tuple[float, float]
    atoms: Array
    shared: ClassVar[Sequence[str]] = ("values", "bounds", "atoms")
    noise = 1e-9

    @classmethod
    def of(
        cls, values: Array, bounds: Sequence[float] = (-np.inf, np.inf), atoms: ArrayLike = ()
    ) -> Self:
        """Take numbers or labels, with any axes."""
        values = np.asarray(values)
        values = values.astype(float if values.dtype.kind in "biuf" else object)
        return cls(values, (float(bounds[0]), float(bounds[1])), np.asarray(atoms))

    def mapped(self, f: Function) -> Self:
        """Give the law of f(X)."""
        return self.of(f(self.values))

    @property
    def method(self) -> str:
        """How its answers are found."""
        return f"simulation, {self.values.size:,} draws"

    @property
    @quiet
    def mcse(self) -> float:
        """The Monte Carlo error of the mean; nan where the draws give no mean."""
        return np.nan if self.labelled else mcse_of(self.mean())

    def effective_size(self, values: Array) -> float:
        """Give the number of independent draws that a function of the draws is worth."""
        return float(values.size)

    @cached_property
    def efficiency(self) -> float:
        """The share of the draws that count as independent."""
        if self.labelled:
            return 1.0
        # A chain may cross its median at every step, and still linger in the tails.
        low, middle, high = self._quantile(np.array([0.1, 0.5, 0.9]))
        sides = self.values <= middle, (self.values < low) | (self.values > high)
        return min(self.values.size, *map(self.effective_size, sides)) / self.values.size

    # Where the draws lie.

    @property
    def labelled(self) -> bool:
        return bool(self.values.dtype == object)

    @cached_property
    def _labels_law(self) -> Finite:
        listed = np.concatenate([self.atoms.astype(object), self.values.ravel()])
        logs = np.append(np.full(len(self.atoms), -np.inf), np.zeros(self.values.size))
        return Finite.merged(listed, logs)

    @cached_property
    def _sorted(self) -> Array:
        """The draws in order. Labels have none, and their law refuses."""
        return self._labels_law.numbers if self.labelled else np.sort(self.values, axis=None)

    @cached_property
    def tally(self) -> Tally:
        """The distinct values, and the density near any point with the draws that it is worth."""
        if self.labelled:
            return LabelTally(self._labels_law, self.values.size)
        return Tally(self.values.ravel(), self.bounds, self.atoms, self.efficiency)

    @cached_property
    def _near_each(self) -> Near:
        return self.tally.near(self.tally.values)

    @cached_property
    def _split(self) -> Parts:
        if self.labelled:
            return Parts(self._labels_law, np.inf, None)
        tally = self.tally
        listed = tally.listed | (not tally.pieces or (tally.step > 0 and not self.integer))
        if not listed.any():
            return Parts(None, -np.inf, self)
        atoms = Finite.weighted(tally.values[listed], np.log(tally.counts[listed]))
        if listed.all():
            return Parts(atoms, np.inf, None)
        rest = np.repeat(tally.values[~listed], tally.counts[~listed])
        odds = np.log(tally.counts[listed].sum() / len(rest))
        return Parts(atoms, odds, _Continuous(rest, self.bounds, np.empty(0), self))

    def parts(self) -> Parts:
        return self._split

    @property
    def support(self) -> tuple[float, float]:
        return self.bounds

    @property
    def integer(self) -> bool:
        if self.labelled or not (self.tally.step and self.tally.pieces):
            return False
        return bool(self.tally.step % 1 == 0 and self.tally.pieces[0].draws[0] % 1 == 0)

    def centre(self) -> Array:
        return self._quantile(0.5)

    def body(self) -> Array:
        ranks = special.expit(np.linspace(-12, 12, 301))
        draws = [piece.draws for piece in self.tally.pieces]
        rows = [x[(ranks * len(x)).astype(int)] for x in draws]
        return np.unique(np.concatenate([*rows, self.tally.values[self.tally.listed]]))

    def grid(self) -> Array:
        return self.body()

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.choice(self.values.ravel(), shape)

    # Probabilities.

    def _average(self, values: Array) -> Array:
        values = np.asarray(values, float)
        spread = values.std()
        error = spread / np.sqrt(self.effective_size(values)) if spread > 0 else 0.0
        return estimated(values.mean(), error)

    def _share(self, chosen: Array) -> Array:
        """Estimate a probability. One that no draw fell in is uncertain by about one draw."""
        share = self._average(chosen)
        return estimated(share, max(mcse_of(share), 1 / chosen.size))

    def tails(self, x: Array) -> tuple[Array, Array]:
        below = np.searchsorted(self._sorted, x, "right") / self.values.size
        if np.ndim(x):
            return below, 1 - below
        return self._share(self.values <= x), self._share(self.values > x)

    def between(self, a: Array, b: Array) -> Array:
        def count(a: Array, b: Array) -> Array:
            return np.searchsorted(self._sorted, b, "right") - np.searchsorted(self._sorted, a)

        # A listed value that misses an end only by rounding is inside.
        low, high = (
            x + side * np.minimum(np.abs(x), HUGE) for x, side in ((a, -1e-13), (b, 1e-13))
        )
        if np.any(count(low, high) != count(a, b)) and not self.tally.pieces:
            a, b = low, high
        if np.ndim(a) or np.ndim(b):
            return count(a, b) / self.values.size
        return self._share((self.values >= a) & (self.values <= b))

    def log_between(self, a: Array, b: Array) -> Array:
        return np.log(self.between(a, b))

    def among(self, values: Array) -> Array:
        share = self._labels_law.among(values) if self.labelled else super().among(values)
        return estimated(share, mcse_of(self._share(np.isin(self.values, values))))

    def _quantile(self, p: Numbers) -> Array:
        """Give the least draw that has a share p of them at or below it."""
        index = np.ceil(np.asarray(p) * self.values.size - 1e-9).astype(int) - 1
        return self._sorted.take(index, mode="clip")

    def invert(self, p: Array, q: Array) -> Array:
        x = self._quantile(p)
        if np.ndim(p):
            return x
        error = np.sqrt(p * q / self.effective_size(self.values <= x))
        return estimated(x, (self._quantile(p + 2 * error) - self._quantile(p - 2 * error)) / 4)

    # Expectations, each given only if the tail allows.

    @cached_property
    def _tail_index(self) -> float:
        return tail_index(self._sorted, self.bounds)

    def mean(self) -> Array:
        if self._tail_index > NO_MEAN:
            return too_heavy("a mean", self._tail_index)
        return self._average(self.values)

    def std(self) -> Array:
        if self._tail_index > no_variance(self.values.size):
            return too_heavy("a standard deviation", self._tail_index)
        variance = self._average((self.values - self.values.mean()) ** 2)
        std = np.sqrt(variance)
        return estimated(std, mcse_of(variance) / (2 * std) if std else 0.0)

    def deviation(self) -> Array:
        if self._tail_index > NO_MEAN:
            return too_heavy("an expected loss", self._tail_index)
        return self._average(np.abs(self.values - self._quantile(0.5)))

    def expect(self, f: Function) -> Array:
        losses = np.asarray(f(self.values), float)
        if self.labelled or not np.isfinite(losses).all():
            return self._average(losses)
        # A squared loss is held to the same standard as the variance.
        index, limit = tail_index(losses), no_variance(losses.size)
        if index > (NO_MEAN if self._tail_index > limit else 2 * limit):
            return too_heavy("an expected loss", index)
        return self._average(losses)

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        values = self.values.ravel()
        return Finite.weighted(values, np.zeros(len(values))).log_expect(log_f, count)

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        if self.labelled:
            return self._labels_law.nodes(size)
        size = min(10 * size, self.values.size)
        return self._quantile((np.arange(size) + 0.5) / size), np.full(size, 1 / size)

    # The density, and what is ranked by it.

    def logpdf(self, x: Array) -> Array:
        near = self.tally.near(x)
        if np.ndim(x):
            return near.log
        return estimated(near.log, near.count**-0.5 if near.count else np.inf)

    def rank(self, x: Array) -> Array:
        return self.tally.near(x).log + ABOVE_ANY_DENSITY * self.tally.has_mass(x)

    @cached_property
    def _ranks(self) -> Array:
        return self._near_each.log + ABOVE_ANY_DENSITY * self.tally.listed

    @quiet
    def p_value(self, x: Array) -> Array:
        if np.ndim(x):
            return np.vectorize(self.p_value, otypes=[float])(x)
        return cast("Array", self._p_value(x))

    def _p_value(self, x: Array) -> Estimate:
        tally = self.tally
        if not self.labelled and np.isnan(self._sorted[-1]):
            return Unresolved("some simulated values of the statistic are not numbers")
        if not self.labelled and not abs(x) < HUGE and np.abs(self._sorted[[0, -1]]).max() >= HUGE:
            return Unresolved("the statistic overflows, and so do some of its simulated values")
        level, place = self.rank(x), tally.find(x)
        if not tally.pieces:  # count x as one more draw, as each draw counts itself
            count = 1 + (tally.counts[place] if place >= 0 else 0)
            possible = self.labelled or self.bounds[0] <= x <= self.bounds[1]
            level = np.log(count / tally.size) + ABOVE_ANY_DENSITY if possible else scalar(-np.inf)
            level = level if place >= 0 or self.labelled else level - tally.fall(x)
        errors = tally.difference_error(tally.values, self._near_each.count, x)
        excess = np.where(self._ranks == level, 0.0, self._ranks - level)
        if place >= 0:
            excess[place] = errors[place] = 0.0
        return noisy_p_value(excess, errors, tally)

    def mode(self) -> Array:
        return cast("Array", self.top(self._ranks, self._near_each.count**-0.5))

    def top(self, scores: Array, errors: Array) -> Estimate | Hashable:
        """Give the value whose score is greatest. Each of the tally's values has a noisy one."""
        best, values = np.nanargmax(scores), self.tally.values
        if self.labelled:
            return values[best]
        rivals = values[scores + np.minimum(errors, 1) >= scores[best] - errors[best]]
        return Estimate(values[best], np.ptp(self.apart(rivals, values[best])) / 4)

    def apart(self, values: Array, centre: Array) -> Array:
        """Give how far some values are from one, with a sign."""
        return values - centre

    def hpd(self, prob: float) -> Region:
        return self.level_set(HPD, self._ranks, self._near_each.count**-0.5, prob)

    def level_set(self, kind: str, scores: Array, errors: Array, prob: float | None) -> Region:
        """Give the values whose noisy score is among the top ``prob``; with None, above 0."""
        tally, level = self.tally, 1e-9
        line = self.parts().line
        listed = tally.listed | (line is None)
        scores, errors = np.fmax(scores, -1e300), np.minimum(errors, 1)
        starts = np.searchsorted(tally.values[~listed], [p.draws[0] for p in tally.pieces[1:]])
        stretches = np.split(np.flatnonzero(~listed), starts) if line else []
        for each in stretches:
            scores[each] = _without_false_dips(scores[each], errors[each])
        if prob is not None:
            order = np.argsort(-scores, kind="stable")
            level = scores[order[np.searchsorted(tally.counts[order].cumsum(), prob * tally.size)]]
        held = scores >= level
        spans = [_runs(tally.values[each], held[each]) for each in stretches]
        pieces = np.concatenate([np.empty((0, 2)), *spans])
        points = tuple(tally.values[held & listed].tolist())
        content = tally.counts @ held / tally.size
        region = Region(kind, pieces, points, content, integer=self.integer)
        if np.isnan(region.lower):
            return replace(region, method=self.method)
        region = self._with_error(region)
        # The score's noise moves the ends too. At a fixed content, only its tilt does.
        wider, narrower = (tally.values[scores + side * errors >= level] for side in (1, -1))
        inner = narrower[[0, -1]] if len(narrower) else tally.values[scores.argmax()]
        moved = np.abs(wider[[0, -1]] - inner).max() / 2
        return replace(region, mcse=float(np.hypot(region.mcse, moved / (1.4 if prob else 1))))

    def _with_error(self, region: Region) -> Region:
        """Give a region the Monte Carlo error of the quantiles at its ends."""
        ends: Array = np.ravel(region.intervals or [region.ends])
        ranks = sum(np.searchsorted(self._sorted, ends, side) for side in ("left", "right"))
        levels = np.clip(ranks / (2 * self.values.size), 1e-3, 1 - 1e-3)
        error = max((mcse_of(self.invert(p, 1 - p)) for p in levels), default=0.0)
        # A quantile may jump across a gap, but an end stays with its own piece.
        widths = [upper - lower for lower, upper in region.intervals]
        error = min(error, max(widths) / 10) if len(widths) > 1 else error
        return replace(region, method=self.method, mcse=error)

    def interval(self, prob: float) -> Region:
        atoms, _, line = self.parts()
        if atoms and not line:
            return self._with_error(atoms.interval(prob))
        ends = self._quantile(np.array([1 - prob, 1 + prob]) / 2)
        content = float(self.between(*ends)) if atoms or self.integer else prob
        return self._with_error(Region.between(EQUAL_TAILED, ends, content, integer=self.integer))

    def __repr__(self) -> str:
        return f"A distribution known through {self.values.size:,} draws"


class _Continuous(Draws):
    """The draws of a law that are not at its point masses."""

    whole: Draws

    def parts(self) -> Parts:
        return Parts(None, -np.inf, self)

    def logpdf(self, x: Array) -> Array:
        return self.whole.tally.smooth(x).log + np.log(self.whole.values.size / self.values.size)


class SizeRanked(Draws):
    """Draws of a statistic that is the more surprising the farther it is from 0."""

    def rank(self, x: Array) -> Array:
        return -np.abs(x)

    def _p_value(self, x: Array) -> Estimate:
        return simulated_p_value(self.rank(self.values.ravel()), self.rank(x))


class Symmetric(SizeRanked):
    """Draws whose density falls alike on both sides of ``middle``, and so needs no estimate."""

    middle: float = 0.0

    def rank(self, x: Array) -> Array:
        return -np.abs(x - self.middle)


class TailRanked(SizeRanked):
    """Draws of a statistic that is the more surprising the fewer lie beyond it, on either side."""

    def rank(self, x: Array) -> Array:
        below, upto = (np.searchsorted(self._sorted, x, side) for side in ("left", "right"))
        return np.minimum(upto, self.values.size - below)


def _runs(x: Array, held: Array) -> Array:
    """Give the first and last of each run of held values."""
    edges = np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2)
    return x[edges - np.array([0, 1])]


def _without_false_dips(scores: Array, errors: Array) -> Array:
    """Fill each dip that is within the noise, since it would only cut a region into fragments."""
    places = np.arange(len(scores))
    rims = scores - 2 * np.maximum(errors - 0.1, 0)  # one wild score makes no hill
    left, right = np.maximum.accumulate(rims), np.maximum.accumulate(rims[::-1])[::-1]
    filled = np.maximum(np.minimum(left, right), scores)
    for first, last in _runs(places, filled > scores):
        dip = slice(first, last + 1)
        if np.any(filled[dip] - scores[dip] > 3 * np.hypot(errors[dip], errors[first])):
            filled[dip] = scores[dip]
    return filled - 1e-10 * np.abs(places - scores.argmax()) / len(scores)
