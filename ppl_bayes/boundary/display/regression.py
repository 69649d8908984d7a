"""A regression's data, with the fitted line and its bands."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ...families.regression import Regression
from ...laws.formulas.normal_gamma import LinearNormalGamma
from ...numerics import Array
from ...numerics.estimate import fixed
from ...numerics.rules import one_of
from ...numerics.text import number, percent
from ..fits.of_model import ModelFit
from ..inputs.formulas.excerpt import Tabled
from . import canvas
from .canvas import GUIDE, MAIN, Panel
from .marks import boxes

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_POINTS = 1500
_MOST_LINES = 6
_MOST_PREDICTORS = 3  # that get a panel unasked
_COLORS = "C0", "C1", "C2", "C3", "C4", "C5"
_STEPS = 80


class _Fitted:
    """A fit's rows, and its posterior for the mean and for a new response at any others."""

    def __init__(self, fit: ModelFit, prob: float) -> None:
        self.fit, self.prob = fit, prob
        parts = [
            (s, int(at)) for s, at in fit.data.parts or () if isinstance(s, Tabled) and at >= 0
        ]
        self.design, self.response = parts[0][0].design, parts[0][0].response
        tables, responses, matrices = zip(*(s.excerpt(at) for s, at in parts), strict=True)
        self.table = pd.concat(tables, ignore_index=True)
        self.y, self.matrix = np.concatenate(responses), np.concatenate(matrices)
        self.shown = np.sort(fixed().permutation(len(self.y))[:_MOST_POINTS])
        law = getattr(fit.after, "law", None)
        self._conjugate = law if isinstance(law, LinearNormalGamma) else None

    @cached_property
    def _draws(self) -> tuple[Array, Array]:
        """Coefficients, and an error to go with each."""
        values, _ = self.fit.draws(rng := fixed(), 1000)
        sigma = values["sigma"].ravel()
        some = np.resize(rng.permutation(len(sigma)), 8000)
        coefficients = values["coefficients"].reshape(len(sigma), -1)
        return coefficients[some], sigma[some] * rng.standard_normal(len(some))

    @cached_property
    def centre(self) -> Array:
        """The coefficients that the line is drawn with."""
        return self._conjugate.mu0 if self._conjugate else self._draws[0].mean(axis=0)

    def bands(self, rows: Array) -> tuple[Array, Array]:
        """Give the ends of equal-tailed intervals, for the mean and for a new response."""
        levels = 0.5 + np.array([-self.prob, self.prob]) / 2
        if law := self._conjugate:
            family = cast("Regression", self.fit.model.family)
            mean, new = (family.averaged(law, n, rows) for n in np.array([np.inf, 1]))
            return mean.ppf(levels[:, None]), new.ppf(levels[:, None])
        means = rows @ self._draws[0].T
        new, ranks = means + self._draws[1], np.round(levels * (means.shape[1] - 1)).astype(int)
        for draws in means, new:
            draws.sort()  # several times sooner than np.quantile
        return means[:, ranks].T, new[:, ranks].T

    def levels(self, name: str) -> list[object] | None:
        """List a column's values, if they are categories or only two."""
        column = self.table[name]
        if name in self.design.categories or column.dtype.kind in "bO" or column.nunique() == 2:
            return list(pd.Categorical(column).remove_unused_categories().categories)
        return None

    @cached_property
    def _typical(self) -> pd.DataFrame:
        """The one row that columns are held at: each has its commonest value, or its median."""

        def typical(name: str) -> "pd.Series[Any]":
            column = self.table[name].sort_values()
            chosen = column.mode() if self.levels(name) else column.iloc[(len(column) - 1) // 2 :]
            return chosen.iloc[:1].reset_index(drop=True)

        return pd.DataFrame({name: typical(name) for name in self.table})

    def _held(self, free: pd.DataFrame) -> pd.DataFrame:
        held = self._typical.iloc[np.zeros(len(free), int)].reset_index(drop=True)
        return held.assign(**{name: free[name].array for name in free})

    def holding(self, free: pd.DataFrame) -> Array:
        """Give the design matrix for some columns' values, with every other column held."""
        return self.design.at(self._held(free))

    def sways(self, names: list[str]) -> dict[str, float]:
        """Say how much the fitted mean moves with each column, if it can move alone."""
        some = self.table.iloc[fixed().permutation(len(self.table))[:60]]
        try:
            rows = self.design.at(pd.concat([self._held(some[[name]]) for name in names]))
        except ValueError:  # the formula has no value there, as log(a - b) may not
            return {
                k: v for name in names * (len(names) > 1) for k, v in self.sways([name]).items()
            }
        return dict(
            zip(names, (rows @ self.centre).reshape(len(names), -1).std(axis=1), strict=True)
        )


def plot_regression(
    fit: ModelFit,
    prob: float,
    x: str | Sequence[str] | None = None,
    by: str | None = None,
    **options: object,
) -> "PlotCollection":
    """Draw the data against predictors, with a line for each level of ``by``, others held."""
    fitted = _Fitted(fit, prob)
    columns = list(fitted.table)
    wanted = None if x is None else [x] if isinstance(x, str) else list(x)
    for role, name in [*(("x", name) for name in wanted or ()), *[("by", by)] * (by is not None)]:
        one_of(role, name, columns)
    if by is not None and (not 0 < len(fitted.levels(by) or ()) <= _MOST_LINES or [by] == wanted):
        raise ValueError(
            f"by must be a predictor other than x with at most {_MOST_LINES} categories, but "
            f"by={by!r}. Pass it as x instead."
        )
    if by is None and len(columns) == 2:  # then one panel can show all the data as they are
        few = [name for name in columns if 0 < len(fitted.levels(name) or ()) <= _MOST_LINES]
        by = next((name for name in few[::-1] if name not in (wanted or ())), None)
    free, words = [name for name in columns if name != by], ""
    if wanted is None and len(free) > 1:
        sways = fitted.sways(free)
        chosen = sorted(sways, key=lambda name: -sways[name])[:_MOST_PREDICTORS]
        wanted = [name for name in free if name in chosen]
        if 0 < len(wanted) < len(free):
            words = f"The {len(wanted)} of {len(free)} predictors that move the fitted mean most"
    shown = [
        Panel(name, partial(_against, fitted, name, by))
        for name in (free if wanted is None else wanted)
    ]
    if not shown or (x is None and len(free) > 1):
        shown.append(Panel("fitted mean", partial(_overall, fitted)))
    if len(shown) == 1:
        shown = [shown[0]._replace(key="y", size=(4.3, 3.8))]
    return canvas.compose(shown, options, words)


def _against(fitted: _Fitted, name: str, by: str | None, ax: "Axes") -> None:
    """Draw one predictor's panel. Each point is moved to where the others are held."""
    free = [name] if by is None or by == name else [name, by]
    table, shown = fitted.table[free].iloc[fitted.shown], fitted.shown
    adjusted, y = len(free) < fitted.table.shape[1], fitted.y[shown]
    if adjusted:
        y = y + (fitted.holding(table) - fitted.matrix[shown]) @ fitted.centre
    categories = fitted.levels(name)
    groups = cast("list[object]", fitted.levels(free[1])) if len(free) == 2 else [None]
    places = canvas.name_columns(ax, categories) if categories else np.empty(0)
    for k, (group, color) in enumerate(zip(groups, _COLORS, strict=False)):
        mine = np.ones(len(table), bool) if group is None else (table[by] == group).to_numpy()
        own = table[name][mine]
        if not len(own):
            continue
        grid = pd.DataFrame(
            {name: categories or _grid(own)} | ({} if group is None else {by: group})
        )
        try:
            rows = fitted.holding(grid)
        except ValueError:  # the formula takes only the values that it has seen
            grid = table[mine].drop_duplicates().sort_values(name)
            rows = fitted.holding(grid)
        label = "fitted mean" if group is None else canvas.text(f"{by} = {number(group)}", 40, 1)
        if categories:
            width = 0.8 / len(groups)
            at = places + width * (k + 0.5) - 0.4
            x = at[pd.Index(categories).get_indexer(own)] + width * fixed().uniform(
                -0.3, 0.3, len(own)
            )
            _intervals(ax, fitted, at, rows, width, color, label)
        else:
            x = own.to_numpy()
            _line(ax, fitted, grid[name].to_numpy(), rows, color, label, len(groups) == 1)
        _points(ax, fitted, x, y[mine], GUIDE if group is None else color, group is None)
    if table[name].dtype.kind == "M":
        locator = AutoDateLocator(maxticks=6, minticks=3)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    elif not categories and name not in fitted.design.terms and _spans_decades(table[name]):
        canvas.log_axis(ax, (table[name].min() / 1.3, table[name].max() * 1.3))
    _finish(ax, fitted, name, "adjusted for the other predictors" * adjusted, len(groups) == 1)


def _spans_decades(column: "pd.Series[float]") -> bool:
    """Say whether most of a positive column would be squeezed against the axis."""
    return column.dtype.kind in "fiu" and 0 < column.min() <= column.median() < column.max() / 30


def _grid(column: "pd.Series[float]") -> Array:
    """Give the values along which a line is drawn: evenly spaced, and where the data are dense."""
    seen = column.drop_duplicates().sort_values()
    some = seen.iloc[np.unique(np.linspace(0, len(seen) - 1, _STEPS // 2).round().astype(int))]
    if column.dtype.kind not in "fiu":
        return some.array
    return np.union1d(some, np.linspace(seen.iloc[0], seen.iloc[-1], _STEPS))


def _overall(fitted: _Fitted, ax: "Axes") -> None:
    """Draw the data as they are, against their fitted means."""
    rows, y = fitted.matrix[fitted.shown], fitted.y[fitted.shown]
    means = rows @ fitted.centre
    if np.ptp(means) == 0:
        _line(ax, fitted, fitted.shown[[0, -1]], rows[[0, 0]], MAIN, "fitted mean", True)
        _points(ax, fitted, fitted.shown, y, GUIDE, True)
        return _finish(ax, fitted, "row", "", True)
    some = np.argsort(means)[:: 1 + len(means) // 200]
    alpha = 0.12 if len(some) < 60 else 0.06
    ax.vlines(means[some], *fitted.bands(rows[some])[1], color=MAIN, alpha=alpha, lw=3)
    ax.plot(*[[means.min(), means.max()]] * 2, color=MAIN, lw=1.8)
    _points(ax, fitted, means, y, GUIDE, True)
    return _finish(ax, fitted, "fitted mean", "the data as they are", True)


def _line(
    ax: "Axes", fitted: _Fitted, x: Array, rows: Array, color: str, label: str, alone: bool
) -> None:
    mean, new = fitted.bands(rows)
    ax.plot(
        x,
        rows @ fitted.centre,
        "-" if len(x) > 1 else "_",
        color=color,
        lw=1.8,
        label=label,
        zorder=3,
    )
    ax.fill_between(x, *mean, color=color, alpha=0.3, lw=2 * (len(x) == 1))
    ax.fill_between(x, *new, color=color, alpha=0.12 if alone else 0.07, lw=8 * (len(x) == 1))


def _intervals(
    ax: "Axes", fitted: _Fitted, x: Array, rows: Array, width: float, color: str, label: str
) -> None:
    means = rows @ fitted.centre
    ax.hlines(means, x - 0.42 * width, x + 0.42 * width, color=color, lw=1.8, label=label, zorder=3)
    for (low, high), alpha in zip(fitted.bands(rows), (0.3, 0.12), strict=True):
        boxes(ax, x, high, 0.84 * width, low, color=color, alpha=alpha, lw=0)


def _points(ax: "Axes", fitted: _Fitted, x: Array, y: Array, color: str, named: bool) -> None:
    count = len(fitted.shown)
    label = "data" if count == fitted.fit.n else f"{count:,} of the data"
    size, alpha = (7, 0.8) if count < 300 else (3.5, 0.5)
    ax.plot(
        x,
        y,
        ".",
        color=color,
        mew=0,
        label=label if named or count < fitted.fit.n else None,
        ms=size,
        alpha=alpha,
    )


def _finish(ax: "Axes", fitted: _Fitted, name: str, title: str, alone: bool) -> None:
    share = percent(fitted.prob)
    for what, alpha in (("the mean", 0.4), ("a new observation", 0.12)):
        color = MAIN if alone else GUIDE
        ax.add_collection(
            PolyCollection(
                [], color=color, alpha=alpha, lw=0, label=f"{share} interval for {what}"
            ),
            False,
        )
    ax.set_ylabel(canvas.text(fitted.response, 30))
    canvas.finish(ax, name, title, density=False)
