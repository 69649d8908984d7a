"""Plots of the checks of a model and of a prior."""

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import MaxNLocator

from ...laws.draws.draws import Draws
from ...laws.joint import Joint
from ...laws.law import Law
from ...numerics import Array, scalar
from ...numerics.estimate import fixed
from ...numerics.text import number
from ..distributions.distribution import one_quantity
from ..inputs.kinds import is_dataarray
from ..inputs.labels import Labels
from ..results.check import Check
from ..results.checks import Checks
from ..results.shown import member_names
from . import canvas
from .canvas import ALERT, MAIN
from .marks import draw_law, note_hidden, set_view
from .residuals import draw_picture
from .rows import name_rows
from .windows import window

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_NAMED = 20  # members of a batch; more get a histogram


def plot_checks(checks: Checks | Check, **options: object) -> "PlotCollection":
    """Draw each statistic's reference law, its observed value, and the tail that is the p-value.

    A check that fails, or is the only one, also shows what it saw in the data. For a batch, draw
    the p-values; those of many members are uniform or larger if all is well.
    """
    every = [checks] if isinstance(checks, Check) else list(checks.values())
    failed = [check for check in every if not check.batch_shape and check.passed is False]
    pictured: dict[int, canvas.Panel] = {}
    for check in every if len(every) == 1 else failed:
        if picture := check.picture:
            draw = partial(draw_picture, picture=picture, title=f"{check.name}: the data")
            pictured.setdefault(id(picture), canvas.Panel(f"{check.name} (data)", draw))
    pictures, words = list(pictured.values())[: canvas.MOST_PANELS // 4], ""
    if len(every) > (room := canvas.MOST_PANELS - len(pictures)):
        words = f"The {room} of {len(every):,} checks with the least p-values"
        every = sorted(every, key=lambda c: np.fmin.reduce(np.append(c.p_value, 2)))[:room]
    shown = [canvas.Panel(check.name, partial(_one_check, check)) for check in every]
    return canvas.compose(shown + pictures, options, words)


def _one_check(check: Check, ax: "Axes") -> None:
    judged = not check.batch_shape and check.passed is not None
    p_value = re.split(r" \(|,", check.p_text())[0] + ", " if judged else ""
    title = f"{check.name}: {p_value}{check.verdict()}"
    if 0 < np.size(check.p_value) <= _MOST_NAMED and check.batch_shape:
        labels = Labels.like(check.mcse) if is_dataarray(check.mcse) else None
        dims, names = member_names(check.batch_shape, labels, range(np.size(check.p_value)))
        p_values, threshold = np.broadcast_arrays(
            np.ravel(check.p_value), np.ravel(check.threshold)
        )
        p_value_rows(ax, list(map(", ".join, names)), p_values, threshold)
        ax.set_ylabel(canvas.text(", ".join(dims)))
        canvas.finish(ax, "p-value", title, density=False)
    elif check.batch_shape:
        counts, edges = np.histogram(np.ravel(check.p_value), 20, range=(0, 1))
        ax.stairs(counts, edges, fill=True, color=MAIN, alpha=0.6, label="members")
        if not np.isnan(threshold := np.fmin.reduce(np.ravel(check.threshold))):
            ax.axvline(threshold, color=ALERT, label="threshold")
        ax.set_ylabel("number of members")
        ax.locator_params(axis="y", integer=True)
        canvas.finish(ax, "p-value", title, density=False)
    elif check.reference is None or check.observed is None:
        ax.text(
            0.5, 0.5, canvas.text(title, 36, 6), ha="center", va="center", transform=ax.transAxes
        )
        ax.set_axis_off()
    else:
        label = _reference(ax, check.reference.law, check)
        canvas.finish(ax, label, title)


def p_value_rows(ax: "Axes", names: Sequence[str], p_values: Array, thresholds: Array) -> None:
    """Draw a row for each p-value on a log scale, with the threshold."""
    rows, p_values = name_rows(ax, names), np.maximum(p_values, 1e-12)
    colors = np.where(p_values < thresholds, ALERT, MAIN).tolist()
    ax.hlines(rows, p_values, 1, color=colors, alpha=0.35)
    ax.scatter(p_values, rows, color=colors, zorder=3, clip_on=False)
    ax.vlines(thresholds, rows - 0.5, rows + 0.5, color=ALERT, lw=1.2, label="threshold")
    canvas.log_axis(ax, (np.fmin.reduce(np.append(p_values, thresholds)) / 2, 1.0))


def _reference(ax: "Axes", reference: Law, check: Check) -> str:
    """Draw one check, and give the label of its axis."""
    statistic, label, plainly = np.asarray(check.observed), check.looks_at, check.plainly
    if isinstance(reference, Joint):  # shown by its log density, whose lower tail is the p-value
        statistic, label = reference.logpdf(statistic).round(9), f"log density of the {label}"
        logs = reference.logpdf(reference.draw((10_000,), fixed()))
        reference = _LowIsSurprising.of(logs.round(9))  # so that rounding does not part ties
    law, observed = one_quantity(reference), float(statistic)
    bulk = window(law)
    reach = 6 * (bulk[1] - bulk[0])
    mark = float(np.clip(observed, bulk[0] - reach, bulk[1] + reach))
    span = window(law, mark)
    span = min(span[0], mark), max(span[1], mark)
    level = law.rank(scalar(observed))
    level = level + 1e-9 * (1 + abs(level)) if np.isfinite(level) else level

    def tail(x: Array) -> Array:
        return law.rank(x) <= level

    name, kind = "reference distribution", "as surprising, or more"
    height = draw_law(ax, law, span, name, tail, shade=ALERT, kind=kind, marks=[mark])
    ax.axvline(mark, color=ALERT, lw=2, label="observed", clip_on=False)
    if mark != observed:
        side = "right" if observed > mark else "left"
        value = number(plainly.restate(statistic) if plainly else observed)
        note = f"{value} → " if observed > mark else f" ← {value}"
        ax.text(mark, 0.6, note, color=ALERT, ha=side, transform=ax.get_xaxis_transform())
    set_view(ax, law, span, height)
    if plainly:
        low, high = plainly.restate(np.array(ax.get_xlim()))
        round_values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = np.array([tick for tick in round_values if low <= tick <= high])
        places, view = plainly.undo(ticks), ax.get_xlim()
        ax.set_xticks(places, [number(tick, digits=10) for tick in ticks])
        ax.set_xlim(view)
    else:
        note_hidden(ax, law, span)
    return label


class _LowIsSurprising(Draws):
    def rank(self, x: Array) -> Array:
        return x
