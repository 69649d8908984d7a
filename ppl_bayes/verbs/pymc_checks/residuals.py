"""The default checks of one observed variable: its residuals' shape, and any structure in them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from ...families.capabilities import Discrepancy
from ...families.misfit.pictures import FITTED, Picture, Quantiles, Scatter, Survival
from ...families.misfit.structure import SORTED, seems_sorted
from ...laws.draws.draws import TailRanked
from ...laws.draws.ranking import counted_p_value
from ...numerics import Array
from ...numerics.estimate import Estimate
from ...numerics.progress import progress_bar
from ..residuals import pictures_of
from . import remedies
from .pools import POOL, Observed, Pools, polynomials, rank_scores
from .predictors import Covariates
from .projection import at_one_spread, located

CONSERVATIVE = "posterior predictive check, which uses the data twice and so is conservative"
_MOST_ROWS = 10_000  # searched for structure, in runs of 100; every row may still be an outlier
_MOST_CATEGORIES = 12
_TIMES = 60  # at which a survival curve is drawn
_FEWEST_ROWS = 8  # in which structure is sought


class Residuals:
    """What one pass over the pools gathers. ``ordered`` is what the rows may have been sorted by.

    Attributes
    ----------
    scores
        Each observation's normal score in the posterior predictive, for words and pictures.
    """

    def __init__(
        self, observed: Observed, known: Covariates, ordered: Array, rng: Generator
    ) -> None:
        self.observed, self._rng, (components, n) = observed, rng, observed.y.shape
        runs = np.linspace(0, n - 100, _MOST_ROWS // 100).astype(int)[:, None] + np.arange(100)
        self._rows = rows = np.arange(n) if n <= _MOST_ROWS else runs.ravel()
        self._predictors, self._groups = (
            {k: x[rows] for k, x in each.items() if n >= _FEWEST_ROWS}
            for each in (known.predictors, known.groups)
        )
        self._axes = {
            k: _label(k) + " (centred)" * bool(known.centred and abs(x.mean()) < 1e-9 * np.ptp(x))
            for k, x in known.predictors.items()
        }
        self._sorted = {
            name: seems_sorted(ordered, known.predictors.values(), within_groups=name == "order")
            for name in ("order", "drift")
        }
        top = max(observed.largest, np.abs(observed.y).max())
        self._binary = observed.whole and top <= 1 and observed.y.min() >= 0 and components == 1
        few = observed.is_categorical and components == 1 and 1 < top < _MOST_CATEGORIES
        self._categories = np.arange(top + 1 if few else 0)
        self._nominal = few and not observed.is_ordinal
        self._curves = {k: polynomials(x, 3)[1:] for k, x in self._predictors.items()}
        self._by_rank = polynomials(np.arange(len(rows), dtype=float), 3)
        self._under, self._upto, self._censored = np.zeros((3, components, n))
        self._shares = np.zeros((len(self._categories), len(rows)))
        self._times, self._ended = np.linspace(0, observed.y.max(), _TIMES), np.zeros(_TIMES + 1)
        pools = progress_bar(observed.pools(), f"Checking {observed.name}")
        parts = [self._gathered(each) for each in pools]
        self._values = {k: np.concatenate([part[k] for part in parts]) for k in parts[0]}
        for name in self._values.keys() & {"order", "drift"}:
            self._values[name] = at_one_spread(self._values[name], self._values["spread"])
        total = observed.count * (POOL - 1)
        place = self._under + rng.random(self._under.shape) * (self._upto - self._under + 1)
        self.scores = special.ndtri(np.clip(place, 0.5, total + 0.5) / (total + 1))

    def _gathered(self, pools: Pools) -> dict[str, Array]:
        """Give each statistic of each member, with axes (draw, member, direction)."""
        values, above, below = pools
        y, others = self.observed.y, values[:, 1:]
        self._under += np.where(below, 0, np.sum(others < y, axis=1)).sum(axis=0)
        self._upto += np.where(above, POOL - 1, np.sum(others <= y, axis=1)).sum(axis=0)
        if above.any():
            self._censored += above.sum(axis=0)
            places = np.searchsorted(self._times, others[:, 0].ravel())
            self._ended += np.bincount(places, minlength=_TIMES + 1)
        far = (values - self.observed.centre) / self.observed.scale
        far[:, 0] = np.where(above | below, self._at_limits(above), far[:, 0])
        self._far = far[0, 0].copy()
        found = {"minimum": far.min(axis=(2, 3)), "maximum": far.max(axis=(2, 3))}
        values = values[..., self._rows]
        if self.observed.whole:
            found["zeros"] = np.sum(values == 0, axis=(2, 3))
        marks = values == self._categories[:, None] if len(self._categories) else None
        if marks is not None:
            found["shares"] = marks.sum(axis=3)
            self._shares += marks[:, 1:].mean(axis=1).sum(axis=0) / self.observed.count
        location, size, *_ = scores = rank_scores(values)
        found |= dict(zip(("mean", "spread", "skewness", "kurtosis"), scores.sum(4), strict=True))
        if self._nominal and marks is not None:
            values = marks.astype(float)
            location = values - values.mean(axis=1, keepdims=True)
        if len(self._rows) >= _FEWEST_ROWS:
            sized = not (self._binary or self._nominal)
            found |= self._structure(values, location, size if sized else None)
        return {name: _joined([x]).astype(float) for name, x in found.items()}

    def _at_limits(self, above: Array) -> Array:
        """Give how far out each censored value is known to be."""
        far = (self.observed.y - self.observed.centre) / self.observed.scale
        return np.where(above, np.maximum(far, 0), np.minimum(far, 0))

    def _structure(self, values: Array, location: Array, size: Array | None) -> dict[str, Array]:
        # Each draw's own fitted mean is independent of its residuals, as the posterior's is not.
        fitted = values.mean(axis=1)
        ranks = np.lexsort((self._rng.random(fitted.shape), fitted)).argsort(axis=-1)
        along = np.moveaxis(self._by_rank[:, ranks], 0, -1)
        halves = (values[:, half::2].mean(axis=1) for half in (0, 1))
        a, b = (x - x.mean(axis=-1, keepdims=True) for x in halves)
        agreement = np.nan_to_num(np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)))
        found = {
            "agreement": agreement[:, None],
            "curvature": (location.swapaxes(1, 2) @ along).swapaxes(1, 2),
            "order": np.vecdot(location[..., 1:], location[..., :-1]).sum(axis=2),
            "drift": location @ self._by_rank[1],
        }
        if size is not None:
            found["changing spread"] = np.vecdot(size, along[:, None, ..., 1])
        both = [location] if size is None else [location, size]
        for name, curves in self._curves.items():
            found[name] = _joined(x @ c.T for x, c in zip(both, (curves, curves[:2]), strict=False))
        for name, codes in self._groups.items():
            found[name] = _joined(_between(codes, *both))
        return found

    @cached_property
    def _fitted(self) -> Array | None:
        """The fitted mean, if the pools show that it differs from row to row."""
        agreement = self._values.get("agreement", np.zeros((1, 1, 1))).mean(axis=(0, 1)).max()
        noise = (self.observed.count * len(self._rows)) ** -0.5
        return self.observed.centre[:, self._rows].ravel() if agreement > 0.05 + 4 * noise else None

    def _each(self, x: Array) -> Array:
        """Repeat a column for each component."""
        return np.tile(x, len(self.scores))

    def checks(self) -> dict[str, Discrepancy]:
        """Give the checks that suit this kind of data, those of structure first."""
        z, values, found = self.scores[:, self._rows].ravel(), self._values, {}

        def add(
            name: str, words: remedies.Wording, picture: Picture | None = None, about: str = ""
        ) -> None:
            statistic = "z score" if values[name].shape[2] == 1 else "distance from 0"
            found[name] = located(values[name])._replace(
                statistic=f"residuals' {statistic}",
                finding=f"Those of being in {about} show it most. " * bool(about) + words.finding,
                meaning=words.meaning,
                picture=picture,
            )

        if self._fitted is not None:
            x, shown, about = self._telling(self._shares if self._nominal else self._fitted)
            add("curvature", remedies.curve(x, shown), Scatter(x, shown, FITTED), about)
            if "changing spread" in values:
                picture = Scatter(self._fitted, z, FITTED, sizes=True)
                add("changing spread", remedies.sizes(self._fitted, z, FITTED), picture)
        for name, column in self._predictors.items():
            (x, shown, about), sizes = self._telling(self._each(column)), self._in_sizes(name)
            words = (remedies.sizes if sizes else remedies.trend)(x, shown, _label(name))
            add(name, words, Scatter(x, shown, self._axes[name], sizes), about)
        for name, codes in self._groups.items():
            (x, shown, about), sizes = self._telling(self._each(codes), True), self._in_sizes(name)
            picture = Scatter(x, shown, name, sizes, grouped=True)
            add(name, remedies.groups(x, shown, sizes), picture, about)
        if "order" in values:
            x, shown, about = self._telling(self._each(self._rows))
            add("order", remedies.order(z), Scatter(x, z, "row"))
            add("drift", remedies.drift(x, shown), Scatter(x, shown, "row"), about)
            found |= {name: Discrepancy.lacking(SORTED) for name, so in self._sorted.items() if so}
        y, shape = self.observed.y[:, self._rows], self._survival() or Quantiles(z)
        if len(self._categories):
            add("shares", remedies.shares(values["shares"]))
        elif self._fitted is None and y.size >= 3:
            add("mean", remedies.mean(z), shape)
        if len(self._categories) or (self._binary and y.size >= 3):
            return found
        if y.size >= 3:
            for name, words in remedies.shapes(z, isinstance(shape, Survival)).items():
                add(name, words, shape)
            if self.observed.whole:
                add("zeros", remedies.zeros(values["zeros"]))
        return found | {name: self._extreme(name, shape) for name in ("minimum", "maximum")}

    def _telling(self, x: Array, grouped: bool = False) -> tuple[Array, Array, str]:
        """Give the residuals to set against x, and name any category that they are for.

        The numbers of unordered categories mean nothing, so these are the residuals of being in the
        one category that follows x most. There x may have a row for each.
        """
        if not self._nominal:
            return x, self.scores[:, self._rows].ravel(), ""
        shares = np.clip(self._shares, 1e-4, 1 - 1e-4)
        marks = self.observed.y[:, self._rows] == self._categories[:, None]
        z, x = (marks - shares) / np.sqrt(shares * (1 - shares)), np.broadcast_to(x, marks.shape)
        follows = [
            np.sum(np.bincount(at, own) ** 2 / np.bincount(at))
            if grouped
            else np.sum((polynomials(at, 3) @ own) ** 2)
            for at, own in zip(x, z, strict=True)
        ]
        worst = int(np.argmax(follows))
        return x[worst], z[worst], f"category {worst}"

    def _in_sizes(self, name: str) -> bool:
        """Say whether the residuals' sizes, which come last, stand out more than their signs."""
        values, components = self._values[name], len(self.scores)
        if self._binary or self._nominal:
            return False
        theirs = values[:, 1:]
        z = (values[:, 0].mean(axis=0) - theirs.mean(axis=(0, 1))) / theirs.std(axis=(0, 1))
        signs = components * len(self._curves[name]) if name in self._curves else 1
        return bool(np.nan_to_num(np.abs(z)).argmax() >= signs)

    def _extreme(self, name: str, picture: Picture) -> Discrepancy:
        values, sign = self._values[name][..., 0], 1 if name == "maximum" else -1
        ours, theirs = values[:, 0].mean(), values[:, 1:].ravel()
        if not np.isfinite(values).all():
            return Discrepancy.lacking("some replicates are not finite")
        beyond = sign * values[:, 1:] >= sign * values[:, :1] - 1e-9
        p = counted_p_value(int(beyond.sum()), beyond.size, 1.0)
        place = np.unravel_index(np.argmax(sign * self._far), self._far.shape)
        error = max(p.mcse, beyond.mean(axis=1).std() / np.sqrt(len(beyond)))
        return Discrepancy(
            TailRanked.of(theirs),
            ours,
            f"{name} of the standardised residuals",
            note=f"a {CONSERVATIVE}",
            p_value=Estimate(p, error),
            meaning=remedies.outlier(int(place[1]), self.observed.y[place], sign > 0),
            picture=picture,
        )

    def _survival(self) -> Survival | None:
        if not self._censored.any() or self.observed.y.min() < 0:
            return None
        alive = 1 - np.cumsum(self._ended)[:-1] / self._ended.sum()
        censored = self._censored.ravel() > self.observed.count / 2
        return Survival(self.observed.y.ravel(), censored, self._times, alive)

    def pictures(self) -> dict[str, Picture]:
        """Give all that is worth drawing."""
        predictors = {self._axes[k]: self._each(x) for k, x in self._predictors.items()}
        groups = {k: self._each(x) for k, x in self._groups.items()}
        found = pictures_of(self.scores[:, self._rows].ravel(), self._fitted, predictors, groups)
        if self._nominal:
            found.pop("spread", None)
            for key, each in found.items():
                if isinstance(each, Scatter):
                    against = self._shares if key == "fitted" else each.x
                    x, z, about = self._telling(against, each.grouped)
                    found[key] = Scatter(x, z, f"{each.against}, for {about}", grouped=each.grouped)
        return {"survival": survival} | found if (survival := self._survival()) else found


def _joined(parts: Iterable[Array]) -> Array:
    """Put the directions of several statistics on one last axis."""
    return np.concatenate([x.reshape(*x.shape[:2], -1) for x in parts], axis=2)


def _label(name: str) -> str:
    return f"the {name}" if name.split()[1:2] in ([], ["of"]) else name.removeprefix("predictor ")


def _between(codes: Array, location: Array, size: Array | None = None) -> Iterator[Array]:
    """Give how far the groups' means differ, and then their spreads, as roots of sums of squares.

    Spreads are compared in logarithms (Bartlett, 1937), so that a narrow group counts as a wide one
    does. A score of size is a square with mean 0, and is above -1.
    """
    order = np.argsort(codes, kind="stable")
    _, starts, counts = np.unique(codes[order], return_index=True, return_counts=True)

    def means(scores: Array) -> Array:
        return np.add.reduceat(scores[..., order], starts, axis=-1) / counts

    yield np.sqrt((means(location) ** 2 @ counts).sum(axis=2))
    if size is not None:
        logs = np.log1p(size.mean(axis=-1, keepdims=True)) - np.log1p(means(size))
        yield np.sqrt(np.maximum(logs @ counts, 0).sum(axis=2))
