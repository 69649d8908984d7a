"""Plots with a row for each group of a hierarchical model."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...families.parameters import Parameter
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
from .canvas import ALERT, MAIN, MUTED, Span
from .checks import p_value_rows
from .densities import densities, stated
from .posteriors import plot_fit, repair_heading
from .rows import name_rows, point_beyond, room_for, view_of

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
    def of(cls, fit: HierarchicalFit, prob: float, shown: Array | None = None) -> "Estimates":
        """Find them for some groups: by default for all, or some that span the range of many."""
        link, levels = fit.model.family.parameters[0].link, 0.5 + np.array([-prob, 0, prob]) / 2
        effects, count = one_quantity(fit.posterior(EFFECT).law), len(fit.groups)
        shrunk = effects.ppf(lead(levels, len(fit.data.shape))).reshape(3, -1)
        shrunk, selection = np.broadcast_to(shrunk, (3, count)), ""
        if shown is None and count <= _MOST_ROWS:
            shown = np.arange(count)
        elif shown is None:
            shown = np.argsort(shrunk[1])[np.linspace(0, count - 1, _MOST_ROWS).round().astype(int)]
            selection = f"{_MOST_ROWS} of {count:,} groups, from least to greatest"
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


def _intervals(
    ax: "Axes", view: Span, rows: Array, values: Array, color: str, label: str | None = None
) -> None:
    """Draw rows of (lower, middle, upper)."""
    lower, middle, upper = np.clip(values, *view)
    ax.hlines(rows, lower, upper, color=color, lw=1.6)
    seen, face = np.where(middle == values[1], middle, np.nan), "white" if color == MUTED else color
    ax.plot(
        seen, rows, "o" if label else "s", color=color, ms=5, mfc=face, label=label, clip_on=False
    )


@quiet
def plot_groups(fit: HierarchicalFit, prob: float = 0.95, **options: Any) -> "PlotCollection":
    """Draw each group's own estimate beside its shrunken one, then the mean and a new group.

    The intervals have equal tails, so they are the same on any scale. After a repair, the priors
    and posteriors of mu and tau come too.
    """
    if options.get("kind") not in (None, "forest"):
        return plot_fit(fit, None, prob, **options)
    options.pop("kind", None)
    prob = probability("prob", prob)
    found = Estimates.of(fit, prob)
    names = [*(as_text(fit.groups[i]) for i in found.shown), found.centre_name, "new group"]
    original = cast("HierarchicalFit | None", stated(fit))
    before = Estimates.of(original, prob, found.shown) if original else None
    draw = partial(_groups, fit.model.family.parameters[0], found, before, names, prob)
    shown = [
        canvas.Panel(
            EFFECT, draw, room_for(names, 0.4 if before else 0.3 if len(names) < 25 else 0.22)
        )
    ]
    for name in ("mu", "tau") if original else ():
        shown += densities(fit, fit.before.read(name), prob)
    return canvas.compose(shown, options, *repair_heading(fit))


def _groups(
    parameter: Parameter,
    found: Estimates,
    before: Estimates | None,
    names: list[str],
    prob: float,
    ax: "Axes",
) -> None:
    link, interval, count = parameter.link, f"{percent(prob)} interval", len(found.shown)
    logarithmic = link.lower == 0 and np.isinf(link.upper)
    everything = np.column_stack([found.own, found.shrunk, found.centre, found.new])
    everything = np.column_stack([everything, before.shrunk]) if before else everything
    low, high = view_of(everything[1], everything, logarithmic)
    view = max(low, link.lower), min(high, link.upper)
    places = name_rows(ax, names)
    rows, (centre, new), step = places[:count], places[count:], 0.25 if before else 0.17
    _intervals(ax, view, rows - step, found.own, MUTED, f"own estimate, {interval}")
    _intervals(ax, view, rows + step, found.shrunk, MAIN, f"shrunken estimate, {interval}")
    if before:
        _intervals(ax, view, rows, before.shrunk, ALERT, "shrunken under the prior as stated")
    color = MAIN if before else ALERT
    ax.fill(found.centre[[0, 1, 2, 1]], centre + np.array([0, 0.3, 0, -0.3]), color=color, lw=0)
    _intervals(ax, view, np.array([new]), found.new[:, None], color)
    point_beyond(ax, rows - step, found.own, view, MUTED)
    point_beyond(ax, rows + step, found.shrunk, view, MAIN)
    point_beyond(ax, places[count:], np.column_stack([found.centre, found.new]), view, color)
    ax.axvline(found.centre[1], color=color, lw=0.8, ls=":", zorder=0)
    ax.axhline(centre - 0.5, color="0.8", lw=0.8)
    if logarithmic:
        canvas.log_axis(ax, view)
    ax.set_xlim(*view)
    label = EFFECT if parameter.name == "mu" else f"{EFFECT}: {parameter.name}"
    canvas.finish(ax, label, found.selection, density=False)


@quiet
def plot_group_checks(checks: GroupChecks, **options: object) -> "PlotCollection":
    """Draw each group's p-value on a log scale, with the threshold."""
    shown = checks.worst(30)
    p_values, thresholds = np.array([(check.p_value, check.threshold) for check in shown], float).T
    names = [as_text(check.name) for check in shown]
    collection, (ax,) = canvas.panels(["p-value"], options, sizes=[room_for(names)])
    p_value_rows(ax, names, p_values, thresholds)
    title = f"The {len(shown)} least of {len(checks):,}" * (len(shown) < len(checks))
    canvas.finish(ax, "p-value of the group, given all the others", title, density=False)
    canvas.legend([ax])
    return collection
