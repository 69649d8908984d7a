"""Plots with a row for each group of a hierarchical model."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...numerics import Array, quiet
from ...numerics.batches import lead
from ...numerics.text import percent
from ...updates.pooling.posterior import EFFECT, NEW_EFFECT
from ...updates.sampling.names import as_text
from ..distributions.distribution import one_quantity
from ..fits.hierarchical import HierarchicalFit
from ..inputs.arguments import probability
from ..results.group_checks import GroupChecks
from . import canvas
from .canvas import ALERT, MAIN, MUTED

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_ROWS = 50


class Estimates(NamedTuple):
    """What a forest plot shows. Each estimate has rows of lower ends, centres and upper ends."""

    shown: Array
    own: Array
    shrunk: Array
    centre: Array
    new: Array
    centre_name: str
    selection: str

    @classmethod
    def of(cls, fit: HierarchicalFit, prob: float) -> "Estimates":
        """Find them, for every group or for some that span the range of many."""
        link, levels = fit.model.family.parameters[0].link, 0.5 + np.array([-prob, 0, prob]) / 2
        effects, count = one_quantity(fit.posterior(EFFECT).law), len(fit.groups)
        shrunk = effects.ppf(lead(levels, len(fit.data.shape))).reshape(3, -1)
        shrunk, shown, selection = np.broadcast_to(shrunk, (3, count)), np.arange(count), ""
        if count > _MOST_ROWS:
            shown = np.argsort(shrunk[1])[np.linspace(0, count - 1, _MOST_ROWS).round().astype(int)]
            selection = f"{_MOST_ROWS} of {count:,} groups, from the least to the greatest"
        own = fit.exact.pool.hyper.groups.own.intervals(fit.exact.rows[shown], prob)
        return cls(
            shown,
            link.inverse(own),
            shrunk[:, shown],
            link.inverse(fit.after.marginal("mu").ppf(levels)),
            fit.after.marginal(NEW_EFFECT).ppf(levels),
            "mean" if link.is_identity else "typical group",
            selection,
        )


def _name_rows(ax: "Axes", places: Array, names: list[str]) -> None:
    """Name rows from the top down, each on one line, so that none overprints the next."""
    short = [name if len(name) <= 32 else f"{name[:31]}…" for name in names]
    ax.set_yticks(places, [canvas.text(name) for name in short])
    ax.set_ylim(places[-1] + 0.7, -0.7)
    ax.tick_params(axis="y", length=0)


def _intervals(
    ax: "Axes", rows: Array, values: Array, mark: str, color: str, label: str | None
) -> None:
    """Draw rows of (lower, middle, upper)."""
    ax.hlines(rows, values[0], values[2], color=color, lw=1.6)
    ax.plot(
        values[1],
        rows,
        mark,
        color=color,
        ms=5,
        mfc="white" if color == MUTED else color,
        label=label,
        clip_on=False,
    )


def _view(own: Array, pooled: Array, logarithmic: bool) -> tuple[float, float]:
    """Give the range to draw: all the estimates, and the intervals that do not dwarf them."""
    own, pooled = (np.log(v) if logarithmic else v for v in (own, pooled))
    centres = np.append(own[1], pooled[:, :-1])
    low, high = centres[np.isfinite(centres)].min(), centres[np.isfinite(centres)].max()
    ends = np.append(own, pooled)
    ends = np.clip(ends[np.isfinite(ends)], 2 * low - high, 2 * high - low)
    low, high = ends.min(), ends.max()
    view = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    return tuple(np.exp(view) if logarithmic else view)


@quiet
def plot_groups(fit: HierarchicalFit, prob: float = 0.95, **options: object) -> "PlotCollection":
    """Draw each group's own estimate beside its shrunken one, then the mean and a new group.

    The intervals have equal tails, so they are the same on any scale.
    """
    prob, parameter = probability("prob", prob), fit.model.family.parameters[0]
    link, (shown, own, shrunk, mean, new, centre_name, selection) = (
        parameter.link,
        Estimates.of(fit, prob),
    )
    collection, (ax,) = canvas.panels([EFFECT], options, 1.9 + 0.3 * len(shown))
    rows, interval = np.arange(len(shown)), f"{percent(prob)} interval"
    logarithmic = link.lower == 0 and np.isinf(link.upper)
    view = _view(own, np.column_stack([shrunk, mean, new]), logarithmic)
    view = max(view[0], link.lower), min(view[1], link.upper)
    _intervals(ax, rows - 0.17, np.clip(own, *view), "o", MUTED, f"own estimate, {interval}")
    _intervals(ax, rows + 0.17, shrunk, "o", MAIN, f"shrunken estimate, {interval}")
    last = len(rows) + np.array([0.4, 1.4])
    ax.fill(mean[[0, 1, 2, 1]], last[0] + np.array([0, 0.3, 0, -0.3]), color=ALERT, lw=0)
    _intervals(ax, last[1:], new[:, None], "s", ALERT, None)
    ax.axvline(mean[1], color=ALERT, lw=0.8, ls=":", zorder=0)
    ax.axhline(len(rows) - 0.3, color="0.8", lw=0.8)
    names = [as_text(fit.groups[i]) for i in shown]
    _name_rows(
        ax,
        np.append(rows, last),
        [*names, centre_name, "new group"],
    )
    if logarithmic:
        canvas.log_axis(ax, view)
    ax.set_xlim(*view)
    canvas.finish(
        ax,
        EFFECT if parameter.name == "mu" else f"{EFFECT}: {parameter.name}",
        selection,
        density=False,
    )
    canvas.legend([ax])
    return collection


@quiet
def plot_group_checks(checks: GroupChecks, **options: object) -> "PlotCollection":
    """Draw each group's p-value on a log scale, with the threshold."""
    shown = checks.worst(30)
    p_values = np.maximum([float(check.p_value) for check in shown], 1e-12)
    rows, threshold = np.arange(len(shown)), float(shown[0].threshold)
    collection, (ax,) = canvas.panels(["p-value"], options, 1.2 + 0.24 * len(shown))
    colors = np.where(p_values < threshold, ALERT, MAIN).tolist()
    ax.hlines(rows, p_values, 1, color=colors, alpha=0.35)
    ax.scatter(p_values, rows, color=colors, zorder=3, clip_on=False)
    ax.axvline(threshold, color=ALERT, lw=1.2, label="threshold")
    _name_rows(ax, rows, [as_text(check.name) for check in shown])
    canvas.log_axis(ax, (np.fmin(np.nanmin(np.append(p_values, 1)), threshold) / 2, 1.0))
    title = f"The {len(shown)} least of {len(checks):,}" * (len(shown) < len(checks))
    canvas.finish(ax, "p-value of the group, given all the others", title, density=False)
    canvas.legend([ax])
    return collection
