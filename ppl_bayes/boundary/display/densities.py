"""One quantity's prior, likelihood and posterior on a panel, before and after any repair."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...laws.univariate import Univariate
from ...numerics import Array, Function
from ...numerics.text import number
from ...updates.psi import Psi
from ..fits.contrast import Contrast
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from . import canvas
from .canvas import ALERT, GUIDE, LIKELIHOOD, MAIN, MUTED, Panel, Span
from .marks import draw_law, note_hidden, region_name, set_view
from .rows import NO_DIFFERENCE
from .windows import around, log_window, traced, usual, window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHRINKING = 12  # how much wider than a posterior its panel may be


def stated(fit: Fit) -> Fit | None:
    """Give the fit under the prior as it was stated, if a repair has changed that prior."""
    if isinstance(fit, Contrast):
        return fit.as_stated
    return fit.repaired.original if fit.repaired and np.any(fit.repaired.changed) else None


def axis_name(fit: Fit, psi: Psi) -> str:
    """Name a quantity on its axis; for a contrast, with which group is on top."""
    key = key_of(fit, psi)
    return f"{key} ({fit.meaning(key)})" if isinstance(fit, Contrast) and not psi.function else key


def key_of(fit: Fit, psi: Psi) -> str:
    """Give the name that finds a quantity's panel, which for a contrast lacks the groups."""
    return str(psi.arguments[0]) if isinstance(fit, Contrast) and not psi.function else psi.name


def densities(
    fit: Fit, psi: Psi, prob: float, likelihood: bool | None = None, tails: bool = False
) -> list[Panel]:
    """Give one quantity's panel; or two, where a repair moved its posterior too far for one."""
    curve, original, key = _likelihood(fit, psi, likelihood), stated(fit), key_of(fit, psi)
    tails = tails or isinstance(fit, Contrast)
    draw = partial(_before_and_after, psi=psi, prob=prob, likelihood=curve, equal_tails=tails)
    if original is None:
        return [Panel(key, partial(draw, now=fit, before=None))]
    spans = np.array([window(each.after.of(psi)) for each in (fit, original)])
    if np.ptp(spans) <= _MOST_SHRINKING * np.ptp(spans, axis=1).min():
        return [Panel(key, partial(draw, now=fit, before=original))]
    return [
        Panel(f"{key} as stated", partial(draw, now=None, before=original), leads=True),
        Panel(key, partial(draw, now=fit, before=None)),
    ]


def _before_and_after(
    ax: "Axes",
    now: Fit | None,
    before: Fit | None,
    psi: Psi,
    prob: float,
    likelihood: Function | None,
    equal_tails: bool,
) -> None:
    """Draw a fit, the fit that it is the repair of, or both."""
    fits = [each for each in (now, before) if each]
    fit = fits[0]
    posteriors = [each.after.of(psi) for each in fits]
    priors = [each.before.proper(psi) for each in fits]
    law, null = posteriors[0], fit.before.neutral(psi)
    region = law.interval(prob) if equal_tails and not law.labelled else law.hpd(prob)
    span = around(law, region, *(end for other in posteriors[1:] for end in window(other)))
    ratios = [ends for each in posteriors if null == 1 and (ends := log_window(each))]
    if len(ratios) == len(posteriors):
        canvas.log_axis(ax, span := (np.min(ratios), np.max(ratios)))
    elif not law.labelled:
        span = _widened(span, law, [prior for prior in priors if prior], null, likelihood)
    names = [("posterior", "prior now" if now and stated(now) else "prior", MAIN, MUTED)]
    names = names * bool(now) + [("posterior before the repair", "prior as stated", ALERT, ALERT)]
    heights, behind = [], [0.0]
    for posterior, prior, (first, second, color, faint) in zip(
        posteriors, priors, names, strict=False
    ):
        shaded, kind = region if color == MAIN else None, region_name(prob, equal_tails)
        heights.append(draw_law(ax, posterior, span, first, shaded, color, kind=kind))
        if prior:
            behind.append(draw_law(ax, prior, span, second, color=faint, back=True))
            _point_to(ax, prior, span, second, faint)
        if prior and stated(fit) and behind[-1] < heights[0] / 100 and color == MAIN:
            low, _, high = (number(x, digits=2) for x in usual(prior))
            canvas.remark(ax, f"{second}: flat here,\nmostly {low} to {high}", faint, "left")
    if likelihood:
        _draw_likelihood(ax, likelihood, law, span, heights[0])
    if null is not None and span[0] < null < span[1]:
        ax.axvline(null, color=GUIDE, lw=1, label=NO_DIFFERENCE)
    note_hidden(ax, law, span)
    set_view(ax, law, span, max(*heights, min(max(behind), 2 * max(heights))))
    apart = "" if len(fits) == 2 else "repaired" if stated(fit) else "as stated" * (not now)
    canvas.finish(ax, axis_name(fit, psi), apart)


def _widened(
    span: Span,
    posterior: Univariate,
    priors: list[Univariate],
    null: float | None,
    likelihood: Function | None,
) -> Span:
    """Take in the priors, the likelihood and the null value, while the posterior stays in sight."""
    (low, high), width = span, min(span[1] - span[0], 1.5 * np.ptp(window(posterior)))
    ends = [low, high]

    def take_in(*points: float, most: float = _MOST_SHRINKING) -> bool:
        fits = bool(np.ptp([*ends, *points]) <= most * width)
        ends.extend(points * fits)
        return fits

    for prior in priors:
        if not prior.parts().line:
            ends.extend(prior.support)
        elif not take_in(*window(prior), most=5):
            bulk = usual(prior)
            if bulk[2] < (low + high) / 2 or bulk[0] > (low + high) / 2:  # a conflict is worth room
                take_in(*window(prior))
    if null is not None:
        take_in(null - width / 20, null + width / 20, most=3)
    if likelihood and posterior.parts().line:
        x = np.linspace(low - _MOST_SHRINKING * width, high + _MOST_SHRINKING * width, 500)
        x = np.clip(x, *posterior.support)
        if len(seen := x[likelihood(x) > 0.02]) and not take_in(seen[0], seen[-1]):
            take_in(x[likelihood(x).argmax()], most=5)
    return min(ends), max(ends)


def _point_to(ax: "Axes", prior: Univariate, span: Span, name: str, color: str) -> None:
    """Say where a prior is, if it is out of sight to one side."""
    if prior.labelled:
        return
    low, middle, high = usual(prior)
    if (high < span[0] or low > span[1]) and 1e-100 < abs(middle) + (high - low) < 1e100:
        words = f"{name}, near {number(middle * (abs(middle) > 1e-9 * (high - low)))}"
        words, side = (f"← {words}", "left") if high < span[0] else (f"{words} →", "right")
        canvas.remark(ax, words, color, side)


def _likelihood(fit: Fit, psi: Psi, asked: bool | None) -> Function | None:
    """Give the likelihood of a model's one parameter, under any of its names."""
    parameters = fit.model.family.parameters if isinstance(fit, ModelFit) else ()
    alone = len(parameters) == 1 and not parameters[0].labels and not psi.function
    if asked and not alone:
        raise ValueError(
            f"likelihood=True needs the one parameter of a model, but {psi.name} is not that. "
            "Leave likelihood out."
        )
    if not (isinstance(fit, ModelFit) and alone and (asked or (asked is None and fit.n))):
        return None

    def curve(x: Array) -> Array:
        values = parameters[0].restated(psi.name, x)[parameters[0].name]
        usable = np.ones(len(x), bool) if x.dtype == object else np.isfinite(values)
        found = np.zeros(len(x))
        found[usable] = fit.likelihood(values[usable])
        return found

    try:
        fit.likelihood(np.empty(0))
    except ValueError:  # it has no top to be scaled by
        if asked:
            raise
        return None
    return curve


def _draw_likelihood(
    ax: "Axes", likelihood: Function, law: Univariate, span: Span, top: float
) -> None:
    """Draw it as high as the posterior, since only its shape has a meaning."""
    atoms, _, line = law.parts()
    if line:
        x, y = traced(likelihood, line, span)
    else:
        assert atoms
        x = atoms.numbers if atoms.numeric else canvas.name_columns(ax, atoms.ordered)
        y = likelihood(atoms.ordered)
        y = y / (y.max() or 1)  # its own top may be at no listed value
    if y.max() < 0.02:
        return canvas.remark(ax, "the likelihood is out of view", LIKELIHOOD)
    style = ":" if line or len(x) > 40 else "x"
    ax.plot(
        x, top * y, style, color=LIKELIHOOD, lw=2, mew=1.8, label="likelihood, scaled", zorder=3
    )
