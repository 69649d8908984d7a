"""Plots of the data against the posterior predictive."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...families.regression import Regression
from ...families.sample import Columns
from ...laws.draws.draws import Draws
from ...numerics import Array
from ...numerics.text import percent
from ..distributions.distribution import one_quantity
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability
from . import canvas
from .canvas import GUIDE, MAIN
from .laws import one_law
from .regression import plot_regression

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


def plot_predictive(fit: ModelFit, prob: float = 0.95, **options: Any) -> "PlotCollection":
    """Draw the data against the posterior predictive of one observation.

    Where that law differs from row to row, each row is drawn against its own interval. A
    regression's data are drawn with its fitted line.
    """
    prob, columns = probability("prob", prob), None if fit.batch_shape else fit.data.columns()
    if columns is None or not len(columns["data"]):
        raise ValueError(
            "plot_predictive needs one data set's observations, but this fit has none, or is a "
            "batch. Fit the data, or select a member."
        )
    x, family = columns["data"], fit.model.family
    if isinstance(family, Regression):
        return plot_regression(fit, prob, **options)
    collection, (ax,) = canvas.panels(["y"], options)
    extras = {name: column for name, column in columns.items() if name != "data"}
    if all(k in family.extras and np.all(v == family.extras[k].default) for k, v in extras.items()):
        law = one_quantity(fit.predictive().law)
        one_law(ax, law, "one observation", prob, data=family.as_given(x))
    else:
        _row_by_row(ax, fit, columns, prob)
    canvas.legend([ax])
    return collection


def _row_by_row(ax: "Axes", fit: ModelFit, columns: Columns, prob: float) -> None:
    """Draw each observation against its own predictive interval."""
    rng, x, family = np.random.default_rng(0), columns["data"], fit.model.family
    rows = _some_rows(len(x), rng)
    at = {k: v.reshape(-1, 1, *v.shape[2:])[:2000] for k, v in fit.draws(rng, 500)[0].items()}
    some = {name: column[rows] for name, column in columns.items()}
    draws = family.replicate(at, some, (len(next(iter(at.values()))), len(rows)), rng)
    means = family.law(at, some).mean().mean(axis=0) + np.zeros(len(rows))
    place = _against_intervals(ax, x, rows, draws, means, prob)
    if np.any(cut := np.asarray(some.get("censored", False), bool)):
        label = "censored, which cuts its interval off"
        ax.plot(place[cut], x[rows][cut], "^", color=GUIDE, mfc="white", label=label)


def _some_rows(count: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.permutation(count)[:1500])


def plot_replicates(
    variables: Mapping[str, tuple[Array, Array]], prob: float, options: Mapping[str, object]
) -> "PlotCollection":
    """Do the same for each of some variables, from its data and (chain, draw, ...) replicates."""
    collection, axes = canvas.panels(list(variables)[: canvas.MOST_PANELS], options)
    for ax, (name, (data, replicates)) in zip(axes, variables.items(), strict=False):
        x, rng = data.ravel(), np.random.default_rng(0)
        rows = _some_rows(len(x), rng)
        draws = replicates.reshape(-1, len(x))[:, rows].astype(float)
        distances = np.abs(draws - np.median(draws))
        if all(_look_alike(each <= np.median(each)) for each in (draws, distances)):
            pooled = Draws.of(rng.choice(draws.ravel(), 20_000))
            one_law(ax, pooled, "one observation", prob, data=x)
        else:  # without the extremes, since a mean may not exist
            tame = np.clip(draws, *np.quantile(draws, [0.002, 0.998], axis=0))
            _against_intervals(ax, x, rows, draws, tame.mean(axis=0), prob)
        ax.set_title(canvas.text(name), fontsize="medium")
    canvas.legend(axes)
    return collection


def _look_alike(events: Array) -> bool:
    """Say whether an event is as likely in every column, to within the draws' noise."""
    count, columns = events.shape
    noise = events.var() / count
    return bool(events.mean(axis=0).var() <= noise * (1.5 + 8 / np.sqrt(columns)))


def _against_intervals(
    ax: "Axes", x: Array, rows: Array, draws: Array, means: Array, prob: float
) -> Array:
    """Draw some rows against their intervals, and give their places along the axis."""
    low, high = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    place, axis = means, "predictive mean"
    if np.ptp(place) == 0:
        place, axis = rows.astype(float), "row"
        ax.locator_params(axis="x", integer=True)
    ax.vlines(place, low, high, color=MAIN, alpha=0.3 if len(rows) < 200 else 0.03, lw=3)
    interval = f"{percent(prob)} equal-tailed predictive interval"
    ax.plot([], [], color=MAIN, alpha=0.3, lw=3, label=interval)
    label = "data" if len(rows) == len(x) else f"{len(rows):,} of the data"
    ax.plot(place, x[rows], ".", color=GUIDE, label=label)
    ax.set_ylabel("observation")
    canvas.finish(ax, axis, density=False)
    return place
