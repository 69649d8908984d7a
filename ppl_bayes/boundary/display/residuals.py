"""Plots of residuals, and of lives against their Kaplan-Meier estimate."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy import special

from ...families.misfit.pictures import Picture, Quantiles, Scatter, Survival
from ...numerics import Array
from . import canvas
from .canvas import ALERT, MAIN, MUTED

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_POINTS = 2000
_MOST_GROUPS = 60
_EXPECTED: dict[str, Any] = {"color": MUTED, "ls": "--", "lw": 1.2, "label": "expected"}


def plot_pictures(pictures: Mapping[str, Picture], **options: object) -> "PlotCollection":
    """Draw each picture in a panel."""
    shown = dict(list(pictures.items())[: canvas.MOST_PANELS])
    collection, axes = canvas.panels(shown, options)
    for ax, picture in zip(axes, shown.values(), strict=True):
        draw_picture(ax, picture)
    canvas.legend(axes)
    return collection


def draw_picture(ax: "Axes", picture: Picture, title: str = "") -> None:
    """Draw and label one panel."""
    if isinstance(picture, Survival):
        _survival(ax, picture)
        xlabel, ylabel = "time", "share still alive"
    elif isinstance(picture, Quantiles):
        _quantiles(ax, picture.residuals)
        xlabel, ylabel = "normal quantile", "residual"
    else:
        _scatter(ax, picture)
        xlabel = picture.against.removeprefix("the ")
        ylabel = "size of the residual" if picture.sizes else "residual"
    ax.set_ylabel(ylabel)
    canvas.finish(ax, xlabel, title, density=False)


def _some(sizes: Array) -> Array:
    """Choose rows to draw: evenly spaced ones, and the largest, which may be outliers."""
    if len(sizes) <= _MOST_POINTS:
        return np.arange(len(sizes))
    even = np.linspace(0, len(sizes) - 1, _MOST_POINTS).astype(int)
    return np.union1d(even, np.argpartition(sizes, -20)[-20:])


def _points(ax: "Axes", x: Array, y: Array) -> None:
    rows = _some(np.abs(y))
    size, alpha = (4, 0.6) if len(rows) < 300 else (2.5, 0.3)
    label = "data" if len(rows) == len(x) else f"some of the {len(x):,} rows"
    ax.plot(x[rows], y[rows], "o", color=MAIN, ms=size, alpha=alpha, mew=0, label=label)


def _scatter(ax: "Axes", picture: Scatter) -> None:
    x, y = picture.x, np.abs(picture.residuals) if picture.sizes else picture.residuals
    _points(ax, x, y)
    ax.axhline(np.sqrt(2 / np.pi) if picture.sizes else 0.0, **_EXPECTED)
    count = int(np.clip(len(x) ** 0.5 / 1.3, 2, 20))
    distinct, bins = np.unique(x, return_inverse=True)
    apart = len(distinct) <= (_MOST_GROUPS if picture.grouped else count)
    if picture.grouped:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    if not apart:
        if picture.grouped:
            return
        bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
    sizes = np.bincount(bins)
    centres, means = (np.bincount(bins, v)[sizes > 0] / sizes[sizes > 0] for v in (x, y))
    sd = np.sqrt(1 - 2 / np.pi) if picture.sizes else 1.0
    errors, label = 2 * sd / np.sqrt(sizes[sizes > 0]), "local mean ± 2 standard errors"
    ax.errorbar(centres, means, errors, fmt="s" if apart else "s-", color=ALERT, ms=4, label=label)


def _quantiles(ax: "Axes", residuals: Array) -> None:
    normal = special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    _points(ax, normal, np.sort(residuals))
    ax.plot(normal[[0, -1]], normal[[0, -1]], **_EXPECTED)


def _survival(ax: "Axes", picture: Survival) -> None:
    """Draw Kaplan and Meier's estimate, with Greenwood's interval on the log-log scale."""
    times, places, leaving = np.unique(picture.lives, return_inverse=True, return_counts=True)
    events = np.bincount(places, picture.censored == 0)
    at_risk = len(places) - np.cumsum(leaving) + leaving
    alive = np.cumprod(1 - events / at_risk)
    error = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / -np.log(alive)
    rows = np.unique(np.linspace(0, len(times) - 1, min(len(times), _MOST_POINTS)).astype(int))
    x = np.append(min(0, times[0]), times[rows])
    low, middle, high = (
        np.append(1, (alive ** np.exp(z * np.nan_to_num(error)))[rows]) for z in (1.96, 0, -1.96)
    )
    ax.fill_between(x, low, high, step="post", color=MAIN, alpha=0.2, lw=0, label="95% interval")
    ax.step(x, middle, where="post", color=MAIN, label="Kaplan–Meier")
    if 0 < np.sum(cut := leaving > events) <= 200:
        ax.plot(times[cut], alive[cut], "|", color=MAIN, ms=9, label="censored")
    ax.plot(picture.times, picture.expected, color=ALERT, lw=1.8, label="model")
    ax.set_ylim(0, 1.03)
