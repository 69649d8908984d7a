"""Plots with a row for each group of a hierarchical model."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...families.parameters import Parameter
from ...numerics import Array, Function, quiet, scalar
from ...numerics.batches import lead
from ...numerics.text import percent
from ...updates.pooling.posterior import EFFECT, NEW_EFFECT
from ...updates.psi import Psi
from ...updates.sampling.names import as_text
from ..distributions.distribution import one_quantity
from ..fits.hierarchical import HierarchicalFit
from ..inputs.arguments import probability
from ..results.group_checks import GroupChecks
from . import canvas
from .canvas import ALERT, GUIDE, MAIN, MUTED, Span
from .checks import p_value_rows
from .densities import densities, stated
from .posteriors import plot_fit, repair_heading
from .rows import name_rows, point_beyond, print_figures, room_for, view_of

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
            "pooled effect" if link.is_identity else "typical group",
            selection,
        )

    def through(self, f: Function) -> "Estimates":
        """Give the same on the scale of a monotone function."""
        own, shrunk, centre, new = (
            np.sort(f(values), axis=0) for values in (self.own, self.shrunk, self.centre, self.new)
        )
        return self._replace(own=own, shrunk=shrunk, centre=centre, new=new)

    @property
    def everything(self) -> Array:
        """All the estimates, side by side."""
        return np.column_stack([self.own, self.shrunk, self.centre, self.new])


class _Axis(NamedTuple):
    """The scale of a forest plot. ``null`` is the value that means no effect, if one does."""

    label: str
    limits: Span
    logarithmic: bool
    null: float | None

    @classmethod
    def of(cls, parameter: Parameter) -> "_Axis":
        link = parameter.link
        label = EFFECT if parameter.name == "mu" else f"{EFFECT}: {parameter.name}"
        positive = link.lower == 0 and bool(np.isinf(link.upper))
        return cls(label, (link.lower, link.upper), positive, 0.0 if link.is_identity else None)

    def through(self, psi: Psi, f: Function, found: Estimates) -> "_Axis | None":
        """Give a function's scale, which is logarithmic for ratios; None unless it is monotone."""
        seen = found.everything[np.isfinite(found.everything)]
        y = f(np.linspace(seen.min(), seen.max(), 200)).astype(float)
        if not (np.all(np.diff(y) > 0) or np.all(np.diff(y) < 0)):
            return None
        exponential = np.allclose(np.diff(np.log(y), 2), 0, atol=1e-9) and np.ptp(np.log(y)) > 0.01
        null = None if self.null is None else float(f(scalar(self.null)))
        positive = bool(np.all(y > 0) and (exponential or self.logarithmic))
        return _Axis(psi.name, (-np.inf, np.inf), positive, null)


def is_scale(fit: HierarchicalFit, psi: Psi, found: Estimates) -> bool:
    """Say whether a function is monotone over all the estimates, so that it can be their scale."""
    axis = _Axis.of(fit.model.family.parameters[0])
    try:
        return bool(psi.function and axis.through(psi, psi.function, found))
    except (TypeError, ValueError):  # it is not a number at some group's estimate
        return False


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
def plot_groups(
    fit: HierarchicalFit, prob: float = 0.95, scale: Psi | None = None, **options: Any
) -> "PlotCollection":
    """Draw each group's own estimate beside its shrunken one, then the pooled one and a new group.

    The intervals have equal tails, so they are the same on any ``scale``, a function of each
    effect. After a repair, the priors and posteriors of mu and tau come too.
    """
    if not scale and options.get("kind") not in (None, "forest"):
        return plot_fit(fit, None, prob, **options)
    options.pop("kind", None)
    prob = probability("prob", prob)
    found = Estimates.of(fit, prob)
    names = [*(as_text(fit.groups[i]) for i in found.shown), found.centre_name, "new group"]
    original = cast("HierarchicalFit | None", stated(fit))
    before = Estimates.of(original, prob, found.shown) if original else None
    axis = _Axis.of(fit.model.family.parameters[0])
    if scale and (f := scale.function):
        if not (other := axis.through(scale, f, found)):
            return plot_fit(fit, f.f, prob, **options)
        axis, found, before = other, found.through(f), before and before.through(f)
    width, height = room_for(names, 0.4 if before else 0.3 if len(names) < 25 else 0.22)
    draw = partial(_groups, axis, found, before, names, prob)
    shown = [canvas.Panel(EFFECT, draw, (width + (1.6 if before else 3.2), height))]
    for name in ("mu", "tau") if original else ():
        shown += densities(fit, fit.before.read(name), prob, tails=True)
    return canvas.compose(shown, options, *repair_heading(fit))


def _groups(
    axis: _Axis,
    found: Estimates,
    before: Estimates | None,
    names: list[str],
    prob: float,
    ax: "Axes",
) -> None:
    interval, count = f"{percent(prob)} interval", len(found.shown)
    everything = np.column_stack([found.everything, *([before.shrunk] if before else [])])
    view = _view(axis, everything)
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
    if axis.null is not None and view[0] <= axis.null <= view[1]:
        ax.axvline(axis.null, color=GUIDE, lw=1, zorder=1)
    ax.axhline(centre - 0.5, color="0.8", lw=0.8)
    if axis.logarithmic:
        canvas.log_axis(ax, view)
    ax.set_xlim(*view)
    columns = {} if before else {"own": (found.own, GUIDE)}
    columns["shrunken"] = np.column_stack([found.shrunk, found.centre, found.new]), MAIN
    print_figures(ax, places, columns)
    canvas.finish(ax, axis.label, found.selection, density=False)


def _view(axis: _Axis, estimates: Array) -> Span:
    """Span the estimates, and the null value unless it would dwarf them."""
    views = [view_of(estimates[1], estimates, axis.logarithmic)]
    if axis.null is not None:
        views.append(view_of(np.append(estimates[1], axis.null), estimates, axis.logarithmic))
    widths = np.ptp(np.log(views) if axis.logarithmic else views, axis=1)
    low, high = views[-1] if widths[-1] <= 3 * widths[0] else views[0]
    return max(low, axis.limits[0]), min(high, axis.limits[1])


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
