"""Plots of comparisons, relative belief, bias, power and calibration."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...laws.draws.draws import Draws
from ...laws.draws.outline import outline
from ...numerics import Array, Function
from ...numerics.estimate import fixed
from ...numerics.text import number, percent
from ...verbs.belief import AnyBelief, Beliefs
from ..fits.calibration import Calibration
from ..fits.compare import Comparison
from ..inputs.kinds import Answer
from ..results.evidence import RelativeBelief
from ..results.planning import Bias, Power, Risk, RiskFunction, SampleSize
from . import canvas
from .canvas import ALERT, GUIDE, MAIN
from .marks import draw_curve, draw_law, draw_values, set_view
from .sharing import ITSELF
from .windows import traced, window

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes


def plot_comparison(comparison: Comparison, **options: object) -> "PlotCollection":
    """Draw each parameter's exact posterior over its draws."""
    names = comparison.headline[: canvas.MOST_PANELS]
    laws = {name: comparison.laws[name] for name in names}
    collection, axes = canvas.panels(laws, options)
    for ax, (name, (law, draws)) in zip(axes, laws.items(), strict=True):
        span = (0.0, 0.0) if law.labelled else window(law, *np.quantile(draws, [0.02, 0.98]))
        height = max(
            draw_values(ax, draws, law, span, "MCMC draws"),
            draw_law(ax, law, span, "exact"),
        )
        set_view(ax, law, span, height)
        canvas.finish(ax, name)
    canvas.legend(axes)
    return collection


def plot_relative_belief(found: RelativeBelief, **options: object) -> "PlotCollection":
    """Draw the ratio, with the line at 1 and the plausible region."""
    belief, region = found.belief, found.plausible.plain
    if found.batch_shape or isinstance(belief, Beliefs):
        raise ValueError(
            f"This plot takes one data set, but the batch has shape {found.batch_shape}. Select "
            "one with fit.sel(...)."
        )
    collection, (ax,) = canvas.panels([found.psi], options)
    law = belief.posterior
    atoms, _, line = law.parts()
    shaded = f"plausible region, holding {percent(float(region.prob))}"
    if line:
        low, high = window(law)
        reach = 2 * (high - low)
        span = window(
            law, *np.clip([region.lower, region.upper, found.estimate], low - reach, high + reach)
        )
        x, ratio = traced(_ratio_to_draw(belief), line, span, region.pieces)
        ax.plot(x, ratio, color=MAIN, lw=1.8, label="posterior / prior")
        ax.fill_between(
            x, ratio, where=region.contains(x), color=MAIN, alpha=0.3, lw=0, label=shaded
        )
        ax.set_xlim(*span)
    if atoms:
        x = atoms.numbers if atoms.numeric else canvas.name_columns(ax, atoms.ordered)
        ratio = belief.ratio(atoms.ordered)
        ax.vlines(x, 0, ratio, color=MAIN, lw=1)
        ax.plot(x, ratio, "o", color=MAIN, mfc="white", label=None if line else "posterior / prior")
        ax.plot(x[ratio > 1], ratio[ratio > 1], "o", color=MAIN, label=None if line else shaded)
    ax.axhline(1, color=GUIDE, ls="--", lw=1.2, label="no evidence")
    ax.set(ylabel="relative belief ratio", ylim=(0, None))
    canvas.finish(ax, found.psi, density=False)
    canvas.legend([ax])
    return collection


def _ratio_to_draw(belief: AnyBelief) -> Function:
    """Give the ratio, with any density from draws as smooth as it is in a picture of its own."""
    sides = [
        (line, outline(line), sign)
        for law, sign in ((belief.posterior, 1), (belief.prior, -1))
        if isinstance(line := law.parts().line, Draws)
    ]

    def ratio(x: Array) -> Array:
        shifts = (sign * np.nan_to_num(smooth(x) - law.logpdf(x)) for law, smooth, sign in sides)
        return belief.ratio(x) * np.exp(sum(shifts))

    return ratio


def _sizes(found: Bias | Power, quick: bool) -> Array | None:
    """Give the sizes to draw: those that were asked for, or for one size a range around it."""
    if found.batch_shape:
        if np.ndim(found.n) > 1 or len(np.unique(found.n)) < np.size(found.n):
            raise ValueError(
                f"This plot takes one prior, but the batch has shape {found.batch_shape}. Plot "
                "each prior's result."
            )
        return None
    sizes = np.linspace(found.n / 20, 2.5 * found.n, 400 if quick else 14)
    return np.union1d(np.ceil(sizes) if found.n >= 1 else sizes, [found.n])


def _against_n(
    curves: Mapping[str, Answer],
    shown: Bias | Power,
    asked: Answer,
    ylabel: str,
    title: str,
    options: Mapping[str, object],
) -> "tuple[PlotCollection, Axes]":
    collection, (ax,) = canvas.panels([ylabel], options)
    n, mcse = np.ravel(shown.n), np.ravel(shown.mcse)
    for (label, values), color in zip(curves.items(), (MAIN, ALERT), strict=False):
        draw_curve(ax, n, np.ravel(values), mcse, color, label)
    if np.ndim(asked) == 0:
        ax.axvline(float(asked), color=GUIDE, lw=1, label=f"n = {asked:,}")
    ax.set(ylabel=ylabel, ylim=(0, None))
    canvas.finish(ax, "sample size, n", density=False)
    ax.set_title(canvas.text(title, 64), fontsize="medium")
    return collection, ax


def plot_bias(found: Bias, **options: object) -> "PlotCollection":
    """Draw both biases against the sample size."""
    question = found.question
    sizes = _sizes(found, question.quick)
    shown = found if sizes is None else Bias.of(question, sizes)
    curves = {"bias against": shown.against, "bias in favour": shown.in_favor}
    collection, ax = _against_n(
        curves, shown, found.n, "prior probability", f"Bias for {question}", options
    )
    for i, bound in enumerate(set(found.bounds) if isinstance(found, SampleSize) else ()):
        ax.axhline(bound, color=GUIDE, ls="--", lw=1, label=None if i else "bound")
    canvas.legend([ax])
    return collection


def plot_power(found: Power, **options: object) -> "PlotCollection":
    """Draw the power against the sample size."""
    sizes = _sizes(found, False)
    shown = found if sizes is None else Power.of(found.goal, sizes)
    title = f"The chance that {found.goal}"
    collection, ax = _against_n({"power": shown.value}, shown, found.n, "power", title, options)
    ax.set_ylim(0, 1.02)
    canvas.legend([ax])
    return collection


def plot_risk(found: Risk, **options: object) -> "PlotCollection":
    """Draw the risk against the true value, for each sample size; or else against the size."""
    at = found.at if isinstance(found, RiskFunction) else 0
    value, mcse, n, at = (
        np.broadcast_to(v, found.batch_shape).ravel()
        for v in (found.value, found.mcse, found.n, at)
    )
    if len(value) < 2 or len(set(zip(n, at, strict=True))) < len(value):
        raise ValueError(
            "This plot takes one prior's risk at several different truths or sizes, but the "
            f"result has shape {found.batch_shape}. Pass an array as at= or n=."
        )
    collection, (ax,) = canvas.panels(["risk"], options)
    if len(set(at)) == 1:
        draw_curve(ax, n, value, mcse, MAIN, ITSELF)
        when = f" when {found.psi} = {number(at[0])}" * isinstance(found, RiskFunction)
        xlabel, title = "sample size, n", found.what + when
    else:
        sizes = np.unique(n)
        for i, size in enumerate(sizes):
            own, label = n == size, ITSELF if len(sizes) == 1 else f"n = {size:,g}"
            draw_curve(ax, at[own], value[own], mcse[own], f"C{i}", label)
        xlabel, title = (
            f"true {found.psi}",
            found.what + f", with n = {n[0]:,g}" * (len(sizes) == 1),
        )
    ax.set(ylabel="risk", ylim=(0, None))
    canvas.finish(ax, xlabel, density=False)
    ax.set_title(canvas.text(title, 72), fontsize="medium")
    canvas.legend([ax])
    return collection


def plot_calibration(found: Calibration, **options: object) -> "PlotCollection":
    """Draw each parameter's distribution of ranks, less the uniform one."""
    worst = sorted(found.ranks, key=found.p_values.__getitem__)[: canvas.MOST_PANELS]
    names = [name for name in found.ranks if name in worst]
    collection, axes = canvas.panels(names, options)
    rng, u = fixed(), np.linspace(0, 1, 401)
    for ax, name in zip(axes, names, strict=True):
        ranks, p = found.ranks[name], found.p_values[name]
        # Each rank is spread over its step, so that right ranks are exactly uniform.
        shares = np.sort(ranks + rng.random(len(ranks))) / (found.among + 1)
        band = 3 * np.sqrt(u * (1 - u) / len(ranks))
        ax.plot(u, np.searchsorted(shares, u) / len(ranks) - u, color=MAIN, label="ranks")
        ax.fill_between(u, -band, band, color=GUIDE, alpha=0.15, lw=0, label="3 standard errors")
        ax.set_ylabel("ECDF less uniform")
        verdict = "passes" if p >= found.level / len(found.ranks) else "FAILS"
        title = f"{name}: p = {number(p, digits=2)}, {verdict}"
        canvas.finish(ax, "rank, as a share", title, density=False)
    canvas.legend(axes)
    return collection
