"""Plots of a design: its power, its type I error, its boundary and the outcomes at each look."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from ...numerics import Array
from ...numerics.rules import one_of
from ...numerics.text import chance, number
from ...verbs.planning.designs.curves import Focus
from ...verbs.planning.designs.plan import FUTILITY, SUCCESS, Outcomes
from ..designs.design import Design
from ..designs.results import DesignPower
from ..designs.table import Look, boundaries
from ..designs.truths import Cases
from ..designs.words import sizes_in_words, stating
from . import canvas
from .canvas import ALERT, GUIDE, MAIN
from .marks import boxes, draw_curve

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_WAYS = (SUCCESS, "success", MAIN), (FUTILITY, "futility", ALERT)
_MOST_LOOKS = 6  # whose boundaries get a panel each


def plot_design(
    design: Design,
    kind: str | None,
    cases: Cases,
    options: Mapping[str, object],
    focus: Focus | None = None,
) -> "PlotCollection":
    """Draw one view of a design, or all that it has. A report lends its ``focus``."""
    if (decision := design.decision) != "continue":
        raise ValueError(
            f"A design must have a look to come to be drawn, but its decision is {decision!r}. "
            "Use its report(), or plot the design as it was before given."
        )
    focus, ahead = focus or Focus(design.plan, cases.truths), int(design.plan.due)
    if kind is not None:
        one_of("kind", kind, focus.views)
    shown = focus.views if kind is None else [kind]
    looks = np.unique(np.linspace(ahead, len(design.looks) - 1, _MOST_LOOKS).round().astype(int))
    apart = len(design.models) == 2  # one arm's looks share a panel
    names = [name for name in shown if name != "boundary" or not apart]
    if "boundary" in shown and apart:
        names += [f"boundary {design.looks[look]}" for look in looks]
    collection, axes = canvas.panels(names, options)
    panel = dict(zip(names, axes, strict=True))
    if "power" in shown:
        _power(panel["power"], design, focus)
    if "error" in shown:
        _error(panel["error"], design, focus)
    if "looks" in shown:
        _looks(panel["looks"], DesignPower.of(design, cases))
    if "boundary" in shown:
        found = boundaries(design, cases.truths, 200, 200)
        for look in looks if apart else ():
            _plane(panel[f"boundary {design.looks[look]}"], design, look, found[look])
        if not apart:
            _by_size(panel["boundary"], design, found[ahead:])
    canvas.legend(axes)
    return collection


def _quantity(design: Design, arm: int) -> str:
    where = f" in {design.names[arm]}" * (len(design.models) == 2)
    return f"true {design.plan.arms[arm].study.psi.name}{where}"


def _chance(design: Design, what: str = "chance") -> str:
    """Label an axis of chances."""
    return what + ",\ngiven the data so far" * bool(design.fits)


def _both_ways(ax: "Axes", design: Design, x: Array, found: Outcomes) -> None:
    """Draw the chances of stopping at any look."""
    for way, label, color in _WAYS:
        chances = found.stops[way].sum(axis=0)
        if way == SUCCESS or chances.any():
            draw_curve(ax, x, chances, found.error(chances), color, label)
    ax.set(ylabel=_chance(design), ylim=(0, 1.02))


def _power(ax: "Axes", design: Design, focus: Focus) -> None:
    x, found = focus.power_curve
    truths = focus.along(x)
    _both_ways(ax, design, x, found)
    for edge in focus.null(focus.centre(-1)).ravel() if len(focus.edges) else ():
        if x[0] <= edge <= x[-1]:
            ax.axvline(edge, color=GUIDE, ls="--", lw=1, label="edge of the claim")
    title = "Conditional power" if design.fits else "Power"
    title += f" {truths[-1]} in {design.names[1]}" * (len(truths) == 2)
    canvas.finish(ax, _quantity(design, 0), title, density=False)


def _error(ax: "Axes", design: Design, focus: Focus) -> None:
    curves, quantity = focus.error_curves, focus.plan.success[0].claim.quantity
    for (edge, x, found), color in zip(curves, ("C2", "C4"), strict=False):
        label = canvas.text(f"{quantity} = {number(edge)}")
        style = (color, label) if len(curves) > 1 else (MAIN, "success")
        draw_curve(ax, x, found.power, found.error(found.power), *style)
    ax.set(ylabel=_chance(design, "chance of success"), ylim=(0, 1.1 * ax.get_ylim()[1]))
    edges = " or ".join(map(number, focus.edges))
    title = f"{'Conditional type' if design.fits else 'Type'} I error: {quantity} = {edges}"
    canvas.finish(ax, _quantity(design, 1), title, density=False)


def _looks(ax: "Axes", found: DesignPower) -> None:
    """Stack, at each look, the shares of trials that have stopped by then for each reason."""
    design, so_far = found.design, found.outcomes.stops[..., 0].cumsum(axis=1)
    ahead = int(design.plan.due and not so_far[:, 0].any() and len(design.looks) > 1)
    x, (success, futility) = np.array(design.looks[ahead:]), so_far[:, ahead:]
    ax.bar(x, success, 0.7, color=MAIN, label="success")
    ax.bar(x, 1 - success - futility, 0.7, bottom=success, color="0.85", label="neither")
    if design.plan.futility:
        ax.bar(x, futility, 0.7, bottom=1 - futility, color=ALERT, label="futility")
    if len(x) <= _MOST_LOOKS:
        sizes = sizes_in_words(design)[ahead:]
        ax.set_xticks(x, [f"{i}\n{n}" for i, n in zip(x, sizes, strict=True)])
    ax.set(
        ylabel=_chance(design, "chance by this look"), ylim=(0, 1), xlim=(x[0] - 0.8, x[-1] + 0.8)
    )
    title = f"Outcomes {stating(design, found.cases.truths)}"
    canvas.finish(ax, "look" + ", and its n" * (len(x) <= _MOST_LOOKS), title, density=False)


def _stretches(ax: "Axes", x: Array, width: float, lines: list[list[Array]], pad: float) -> None:
    """Draw a bar for each stretch of each line, as far as the panel goes."""
    low, high = ax.get_ylim()
    for way, label, color in _WAYS:
        place = np.repeat(np.arange(len(x)), [len(line[way]) for line in lines])
        ends = np.concatenate([line[way] for line in lines]) + np.array([-pad, pad])
        bottom, top = np.clip(ends, low, high).T
        if len(place):
            boxes(ax, x[place], top, width, bottom, color=color, label=label, lw=0, aa=False)
    ax.set_facecolor("0.92")
    ax.fill_between([], [], color="0.85", label="neither")
    ax.set_ylim(low, high)


def _view(ax: "Axes", looks: list[Look], counts: bool) -> None:
    """Span the likely data, and every cut."""
    ends = np.concatenate([own.ravel() for look in looks for line in look.lines for own in line])
    windows = np.concatenate([look.window for look in looks])
    reach = 2 * np.ptp(windows)
    near = ends[(ends > windows.min() - reach) & (ends < windows.max() + reach)]
    low, high = np.min([*near, *windows]), np.max([*near, *windows])
    ax.set_ylim(low - counts / 2, high + counts / 2 + 1e-300)
    if counts:
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _plane(ax: "Axes", design: Design, look: int, found: Look) -> None:
    (first, second), x = design.plan.statistics, found.second
    width = np.diff(x)[0] if len(x) > 1 else 1.0
    _view(ax, [found], first.counts)
    _stretches(ax, x, width, found.lines, first.counts / 2)
    ax.set_xlim(x[0] - width / 2, x[-1] + width / 2)
    ax.set_ylabel(canvas.text(f"{first.family.statistic_name} in {design.names[0]}", 32))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=second.counts))
    title = f"Look {design.looks[look]}, n = {sizes_in_words(design)[look]}"
    canvas.finish(ax, f"{second.family.statistic_name} in {design.names[1]}", title, density=False)


def _by_size(ax: "Axes", design: Design, found: list[Look]) -> None:
    arm, x = design.plan.statistics[0], design.sizes[-len(found) :, 0]
    width = min(0.6 * np.diff(x, prepend=0).min(), x[-1] / 8) or 1.0
    _view(ax, found, arm.counts)
    _stretches(ax, x, width, [look.lines[0] for look in found], arm.counts / 2)
    ax.set(ylabel=arm.family.statistic_name, xlim=(0, x[-1] + width))
    if len(x) <= _MOST_LOOKS:
        ax.set_xticks(x)
    canvas.finish(ax, "n at the look", "Boundary", density=False)


def plot_outcomes(found: DesignPower, **options: object) -> "PlotCollection":
    """Draw one truth's outcomes by look, a curve for a row of truths, or a surface for a table."""
    collection, (ax,) = canvas.panels(["power"], options)
    shape = tuple(length for length in found.batch_shape if length > 1)
    if len(shape) > 2:
        raise ValueError(
            f"This plot takes a curve or a surface, but the truths have shape {found.batch_shape}. "
            "Hold some of them at one value."
        )
    axes = [_along(found, axis) for axis, length in enumerate(found.batch_shape) if length > 1]
    if not shape:
        _looks(ax, found)
    elif len(shape) == 1:
        _both_ways(ax, found.design, axes[0][1], found.outcomes)
        ax.set_ylim(0, min(1.02, 1.15 * found.outcomes.stops.sum(axis=1).max() or 1))
        canvas.finish(ax, axes[0][0], density=False)
    else:
        _surface(
            ax,
            found.outcomes.power.reshape(shape),
            axes,
            _chance(found.design, "chance of success"),
        )
    canvas.legend([ax])
    return collection


def _along(found: DesignPower, axis: int) -> tuple[str, Array]:
    """Name what changes along one axis of a batch of truths, and give its values."""
    (truths, shape, labels), index = found.cases, [0] * len(found.cases.shape)
    row = np.ravel_multi_index((*index[:axis], np.arange(shape[axis]), *index[axis + 1 :]), shape)
    if labels and (dim := labels.positions.dims[axis]) in labels.positions.coords:
        values = labels.positions[dim].values
        return str(dim), values if values.dtype.kind in "fiu" else values.astype(object)
    for arm, truth in reversed(list(enumerate(truths))):
        named = truth.at if isinstance(truth.at, Mapping) else {None: truth.at}
        for name, values in named.items():
            if isinstance(values, np.ndarray) and values.ndim and len(set(values[row])) == len(row):
                label = _quantity(found.design, arm)
                label = label.replace(truth.study.psi.name, str(name), 1) if name else label
                return label, values[row]
    return "truth, by its position", np.arange(len(row))


def _surface(ax: "Axes", chances: Array, axes: list[tuple[str, Array]], what: str) -> None:
    """Draw a curve for each value along the shorter axis; where those are many, contours."""
    if chances.shape[0] < chances.shape[1]:
        chances, axes = chances.T, axes[::-1]
    (label, x), (other, y) = axes
    if len(y) <= 6 or object in (x.dtype, y.dtype):
        colors = colormaps["viridis"](np.linspace(0, 0.85, len(y)))
        for value, row, color in zip(y, chances.T, colors, strict=True):
            draw_curve(ax, x, row, np.zeros(1), color, canvas.text(f"{other} = {number(value)}"))
        ax.set(ylabel=what, ylim=(0, 1.02))
    else:
        grid = chances[np.argsort(x)][:, np.argsort(y)].T
        filled = ax.contourf(np.sort(x), np.sort(y), grid, np.linspace(0, 1, 11), cmap="Blues")
        ax.figure.colorbar(filled, ax=ax, label=what, format=lambda p, _: chance(p))
        ax.set_ylabel(canvas.text(other))
    canvas.finish(ax, label, density=False)
