"""A law known through draws. Every number that it gives carries its Monte Carlo error."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..inputs.labels import Estimate
from ..numerics import Array, Function, Shape
from ..numerics.quadrature import Integrand
from .finite import Finite
from .joint import simulated_p_value
from .mixture import mix
from .region import Region
from .smoothed import Smoothed, smooth_counts, sorted_quantile, sorted_tails
from .univariate import EQUAL_TAILED, HPD, Univariate

_TIED_WITHIN = 2.5  # standard errors


def _filled(heights: Array) -> Array:
    """Raise each dip in a curve to the lower of the highest points on its two sides."""
    return np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])


class Draws(Univariate):
    """Independent draws of one quantity.

    ``bounds`` is the support, if known, and ``atoms`` lists values known to have mass of their
    own. Others that are drawn often are taken to have it too.
    """

    values: Array
    bounds: tuple[float, float]
    atoms: Array
    _fields: ClassVar[tuple[str, ...]] = ("values", "bounds", "atoms")
    _shared = _fields
    _noise = 1e-9
    _smoother = staticmethod(smooth_counts)

    @classmethod
    def _from(cls, values: Array, bounds: Any = (-np.inf, np.inf), atoms: Any = ()) -> "Draws":
        values = np.asarray(values)
        values = values.astype(float if values.dtype.kind in "biuf" else object)
        return cls._of(values, (float(bounds[0]), float(bounds[1])), np.asarray(atoms))

    @property
    def method(self) -> str:
        """How its answers are found."""
        return f"simulation, {self.values.size:,} draws"

    @property
    def mcse(self) -> float:
        """The Monte Carlo error of the mean."""
        return float(self._plain._mean().mcse) if self.values.dtype != object else np.nan

    def _effective(self, values: Array) -> float:
        """Give the number of independent draws that a function of the draws is worth."""
        return float(values.size)

    def _average(self, values: Array) -> Estimate:
        values = np.asarray(values, float)
        spread = values.std()
        return Estimate(
            values.mean(), spread / np.sqrt(self._effective(values)) if spread > 0 else 0.0
        )

    def _share(self, chosen: Array) -> Estimate:
        """Estimate a probability. One that no draw fell in is uncertain by about one draw."""
        share = self._average(chosen)
        return Estimate(share, max(share.mcse, 1 / chosen.size))

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.values, axis=None)

    @cached_property
    def _clusters(self) -> tuple[Finite | None, int, list[Smoothed]]:
        """The values with mass of their own, how many draws they have, and the other draws."""
        size = self.values.size
        if self.values.dtype == object:
            listed = np.concatenate([self.atoms.astype(object), self.values.ravel()])
            logs = np.append(np.full(len(self.atoms), -np.inf), np.zeros(size))
            return Finite._merged(listed, logs), size, []
        distinct, counts = np.unique(self._sorted, return_counts=True)
        whole = bool(np.all(distinct == np.round(distinct)) and len(distinct) < 0.999 * size)
        few = len(distinct) <= max(size / (200 if whole else 10), 2)
        listed = np.isin(distinct, self.atoms) | few | (counts >= max(size / 100, 30)) & (not whole)
        if counts[~listed].sum() < 10:
            listed[:] = True
        atoms = Finite._weighted(distinct[listed], np.log(counts[listed])) if listed.any() else None
        rest = np.repeat(distinct[~listed], counts[~listed])
        whole = whole or bool(
            np.all(distinct == np.round(distinct)) and np.isfinite(self.bounds[0])
        )
        pieces = [
            Smoothed._of(part, _edges(part, self.bounds), whole, self._smoother)
            for part in _apart(rest)
        ]
        return atoms, size - len(rest), pieces

    @cached_property
    def _law(self) -> Univariate:
        atoms, count, pieces = self._clusters
        laws: list[Univariate] = [*([atoms] if atoms else []), *pieces]
        counts = [count] * bool(atoms) + [len(piece.values) for piece in pieces]
        return laws[0] if len(laws) == 1 else mix(laws, np.log(counts))

    def _parts(self) -> tuple[Finite | None, Array, Univariate | None]:
        return self._law._parts()

    def _ask(self, question: Any, **arguments: Any) -> Any:
        if self.values.dtype == object and set(arguments) == {"x"}:
            return question(self._plain, np.asarray(arguments["x"][0], dtype=object)[()])
        return super()._ask(question, **arguments)

    @property
    def _support(self) -> tuple[float, float]:
        return self.bounds

    def _near(self, x: Array) -> tuple[Array, Array]:
        """Give the number of draws that inform the density at x, and the width that they span."""
        atoms, count, pieces = self._clusters
        own = np.exp(atoms._logpdf(x)) * count if atoms else np.zeros(np.shape(x))
        if not pieces:
            return own, 1.0
        counts, widths = np.moveaxis(np.array([piece._near(x) for piece in pieces]), 1, 0)
        best = counts.argmax(axis=0)[None]
        width = np.where(
            counts.max(axis=0) > 0, np.take_along_axis(widths, best, 0)[0], widths.min(axis=0)
        )
        listed = (own > 0) | np.isin(x, self.atoms)
        return np.where(listed, own, counts.sum(axis=0)), np.where(listed, 1.0, width)

    def _piles_up_at(self, x: Array) -> bool:
        """Say whether x is at or past an end, not known beforehand, where the draws pile up."""
        atoms, _, pieces = self._clusters
        return bool(
            pieces
            and not (atoms and atoms._logpdf(x) > -np.inf)
            and np.isinf(self.bounds).all()
            and not pieces[0].bounds[0] < x < pieces[-1].bounds[1]
        )

    @cached_property
    def _efficiency(self) -> float:
        """The share of the draws that count as independent."""
        if self.values.dtype == object:
            return 1.0
        return min(1.0, self._effective(self.values <= np.median(self.values)) / self.values.size)

    def _logpdf(self, x: Array) -> Array:
        log = self._law._logpdf(x)
        return log if np.ndim(x) else Estimate(log, (self._near(x)[0] * self._efficiency) ** -0.5)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        if np.ndim(x) == 0:
            return self._share(self.values <= x), self._share(self.values > x)
        return sorted_tails(self._sorted, x)

    def _closed(self, a: Array, b: Array) -> Array:
        if np.ndim(a) or np.ndim(b):
            return self._law._closed(a, b)
        slack = 1e-13 * np.abs(self.values) * (self._clusters[0] is not None)
        return self._share((self.values + slack >= a) & (self.values - slack <= b))

    def _among(self, values: list[Any]) -> Array:
        share = self._law._among(values)
        return Estimate(share, self._share(np.isin(self.values, values)).mcse)

    def _quantile(self, p: Array) -> Array:
        return sorted_quantile(self._sorted, p)

    def _invert(self, p: Array, q: Array) -> Array:
        x = self._quantile(p)
        if np.ndim(p):
            return x
        error = np.sqrt(p * q / self._effective(self.values <= x))
        return Estimate(x, (self._quantile(p + 2 * error) - self._quantile(p - 2 * error)) / 4)

    def _mean(self) -> Array:
        return self._average(self.values)

    def _std(self) -> Array:
        variance = self._average((self.values - self.values.mean()) ** 2)
        std = np.sqrt(variance)
        return Estimate(std, variance.mcse / (2 * std) if std else 0.0)

    def _deviation(self) -> Array:
        return self._expect(lambda x: np.abs(x - self._quantile(0.5)))

    def _expect(self, f: Function) -> Array:
        return self._average(f(self.values))

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        return self._law._log_expect(log_f, count)

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        if self.values.dtype == object:
            return self._law._nodes(size)
        size = min(10 * size, self.values.size)
        return self._quantile((np.arange(size) + 0.5) / size), np.full(size, 1 / size)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.choice(self.values.ravel(), shape)

    def _body(self) -> Array:
        return self._law._body()

    def _grid(self) -> Array:
        return self._law._grid()

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        """Each draw's score, and that score's variance."""
        x = self.values.ravel() if self.values.dtype == object else self._sorted
        return self._law._rank(x), 1 / (self._near(x)[0] * self._efficiency)

    def _rank(self, x: Array) -> Array:
        return self._law._rank(x)

    def _p_value(self, x: Array) -> Array:
        if np.ndim(x):
            return np.vectorize(self._p_value, otypes=[float])(x)
        # Count x as one more draw, as each draw counts itself: its rank is then uniform.
        (scores, variances), (count, width) = self._ranked, self._near(x)
        own = np.sqrt(2) if np.any(width != 1) else 1.0
        level = np.log(own / (width * self.values.size))
        if count > 0:
            level = self._law._rank(x) + np.log1p(own / count)
        if self.values.dtype != object and not self.bounds[0] <= x <= self.bounds[1]:
            level = -np.inf
        error = _TIED_WITHIN * np.sqrt(variances + 1 / ((count + own) * self._efficiency))
        error = np.where(
            (self.values.ravel() if self.values.dtype == object else self._sorted) == x, 0.0, error
        )
        least, p, most = (simulated_p_value(scores + side * error, level) for side in (1, 0, -1))
        if most - least > 0.4 and least < 0.25:  # the density is flat, and its order is noise
            return Estimate(most, (most - least) / (2 * _TIED_WITHIN))
        noise = max(most - p, p - least) / _TIED_WITHIN
        return Estimate(p, np.hypot(p.mcse / np.sqrt(self._efficiency), noise))

    def _mode(self) -> Array:
        mode = self._law._mode()
        if self.values.dtype == object:
            return mode
        scores, variances = self._ranked
        rivals = self._sorted[scores >= scores.max() - 2 * np.sqrt(variances)]
        return Estimate(mode, np.ptp(rivals) / 4)

    def _with_error(self, region: Region) -> Region:
        """Give a region the Monte Carlo error of the quantiles at its ends."""
        ends = [end for piece in region.intervals for end in piece] or [region.lower, region.upper]
        ranks = [
            sum(np.searchsorted(self._sorted, end, side) for side in ("left", "right"))
            for end in ends
            if end == end
        ]
        levels = np.clip(np.array(ranks) / (2 * self.values.size), 1e-3, 1 - 1e-3)
        error = max((self._invert(p, 1 - p).mcse for p in levels), default=0.0)
        # A quantile may jump across a gap, but an end stays with its own piece.
        widths = [upper - lower for lower, upper in region.intervals]
        error = min(error, max(widths) / 10) if len(widths) > 1 else error
        return replace(region, method=self.method, mcse=error)

    def _interval(self, prob: float) -> Region:
        if self._clusters[0] or self._law._integer:
            return self._with_error(self._law._interval(prob))
        ends = self._quantile(np.array([1 - prob, 1 + prob]) / 2)
        return self._with_error(Region.between(EQUAL_TAILED, ends, prob))

    def _shortest(self, prob: float) -> Array:
        """Give the ends of the shortest interval that holds a share of the draws."""
        x, span = self._sorted, min(int(prob * self.values.size), self.values.size - 1)
        first = np.argmin(x[span:] - x[: len(x) - span])
        return x[first], x[first + span]

    def _hpd(self, prob: float) -> Region:
        atoms, _, pieces = self._clusters
        if not pieces:
            return self._with_error(self._law._hpd(prob))
        whole, size, hills = self._law._integer, self.values.size, self._hills()
        if not atoms and len(hills) == 1:
            ends = self._shortest(prob)
            region = Region.between(HPD, ends, float(self._closed(*ends)), _integer=whole)
        else:
            # Within a hill, dips in the estimate are noise, and would only cut it into fragments.
            heights = [
                _filled(s) - 1e-9 * np.abs(np.arange(len(s)) - s.argmax()) / size
                for s in map(self._rank, hills)
            ]
            listed = self._sorted[atoms._logpdf(self._sorted) > -np.inf] if atoms else np.empty(0)
            scores = np.concatenate([*heights, self._rank(listed)])
            level = np.quantile(scores, 1 - prob, method="lower")
            held = iter(np.concatenate(heights) >= level)
            spans = np.concatenate(
                [_runs(p.values, np.fromiter(held, bool, len(p.values))) for p in pieces]
            )
            points = tuple(np.unique(listed[self._rank(listed) >= level]).tolist())
            region = Region.of(HPD, spans, points, np.mean(scores >= level), _integer=whole)
        # Choosing where the region lies adds an error that shrinks only as the cube root.
        region = self._with_error(region)
        return replace(region, mcse=region.mcse * 0.4 * (size * self._efficiency) ** (1 / 6))

    def _hills(self) -> list[Array]:
        """Split the continuous draws wherever their density dips by more than its noise."""
        hills = []
        for piece in self._clusters[2]:
            grid = piece._grid()
            log, error = (
                piece._logpdf(grid),
                3 / np.sqrt(piece._near(grid)[0] * self._efficiency + 1),
            )
            dips = np.flatnonzero(np.fmax(log, -1e300) + error < _filled(log - error))
            valleys = np.split(dips, np.flatnonzero(np.diff(dips) > 4) + 1) if dips.size else []
            floors = [grid[valley[log[valley].argmin()]] for valley in valleys]
            hills += np.split(piece.values, np.searchsorted(piece.values, floors))
        return [hill for hill in hills if len(hill)]

    def to_dataframe(self, prob: float = 0.95) -> Any:
        """Give the summaries; where the values are labels, their probabilities."""
        return (
            self._plain._law.to_dataframe()
            if self.values.dtype == object
            else super().to_dataframe(prob)
        )

    def _title(self) -> str:
        return f"A law known through {self.values.size:,} draws"


class SizeRanked(Draws):
    """Draws of a statistic that is the more surprising the farther it is from 0."""

    def _rank(self, x: Array) -> Array:
        return -np.abs(x)

    def _p_value(self, x: Array) -> Array:
        return simulated_p_value(self._rank(self.values), self._rank(x))


class TailRanked(Draws):
    """Draws of a statistic that is the more surprising the fewer lie beyond it, on either side."""

    def _rank(self, x: Array) -> Array:
        below, upto = (np.searchsorted(self._sorted, x, side) for side in ("left", "right"))
        return np.minimum(upto, self.values.size - below)


def _edges(x: Array, bounds: tuple[float, float]) -> tuple[float, float]:
    """Narrow the support to an end where sorted draws pile up, as those of a square do at 0."""
    k = len(x) // 100
    if k < 10 or not np.isinf(bounds).all():
        return bounds
    lower = x[0] if x[k] - x[0] < (x[5 * k] - x[k]) / 3 else -np.inf
    return lower, x[-1] if x[-1] - x[-k - 1] < (x[-k - 1] - x[-5 * k - 1]) / 3 else np.inf


def _runs(x: Array, held: Array) -> Array:
    """Give the first and last of each run of held values."""
    edges = np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2)
    return x[edges - [0, 1]]


def _apart(x: Array, edge: int = 30) -> list[Array]:
    """Split sorted draws at gaps far wider than the spread of the draws on either side."""
    if len(x) <= 2 * edge:
        return [x] if len(x) else []
    spans = x[edge - 1 :] - x[: 1 - edge]
    gaps = np.diff(x)[edge - 1 : 1 - edge]
    wide = gaps > np.maximum(3 * (spans[:-edge] + spans[edge:]), 1e-3 * (x[-edge] - x[edge]))
    wide &= (gaps > 1) | (x[edge : 1 - edge] % 1 != 0)
    return np.split(x, np.flatnonzero(wide) + edge)
