"""Plots of a fit: its prior, likelihood and posterior, before and after any repair."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ...families.parameters import Space
from ...laws.built.each import Each
from ...laws.univariate import Univariate
from ...numerics import Array, Function
from ...numerics.rules import one_of
from ...numerics.text import number
from ...numerics.warp import LOG
from ...updates.posterior import Posterior
from ...updates.psi import Psi
from ..distributions.distribution import one_quantity
from ..fits.contrast import Contrast
from ..fits.fit import Factored, Fit
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability
from ..inputs.kinds import PsiLike
from . import canvas
from .canvas import ALERT, GUIDE, LIKELIHOOD, MAIN, MUTED, Panel, Span
from .contours import plot_fit_contours
from .laws import KINDS
from .marks import draw_law, note_hidden, region_name, set_view
from .rows import NO_DIFFERENCE, Rows
from .windows import around, traced, window

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_DENSITIES = 6  # beyond these, parameters share a forest plot
_MOST_ELEMENTS = 3  # and so do a vector's
_MOST_SHRINKING = 12  # how much wider than a posterior its panel may be


def plot_fit(
    fit: Fit,
    psi: PsiLike | list[PsiLike] = None,
    prob: float = 0.95,
    *,
    kind: str | None = None,
    likelihood: bool | None = None,
    **options: object,
) -> "PlotCollection":
    """Draw the prior and the posterior, with a region shaded; many quantities as a forest plot."""
    prob, headline = probability("prob", prob), list(fit.before.headline)
    if kind is not None:
        one_of("kind", kind, KINDS)
    wanted = headline if psi is None else psi if isinstance(psi, list) else [psi]
    if not wanted:
        raise ValueError(f"psi must name a parameter, but psi={psi!r}. Leave it out to draw all.")
    if kind == "joint":
        return plot_fit_contours(fit, wanted, prob, options, *repair_heading(fit))
    most = canvas.MOST_PANELS + 1 if psi is None else None
    if fit.batch_shape:
        names = [name for each in wanted for name in _covered(fit, each)]
        shown = [_batch(fit, name, fit.before.read(name)).panel(prob) for name in names[:most]]
    else:
        forests, alone = _arranged(fit, wanted, kind, psi is None)
        shown = [rows.panel(prob) for rows in forests]
        for each in alone[:most]:
            shown += densities(fit, fit.before.read(each), prob, likelihood)
    words, color = repair_heading(fit)
    if most and len(shown) >= most:
        del shown[canvas.MOST_PANELS :]
        words += f" Only the first {canvas.MOST_PANELS} panels are drawn: name any others."
    return canvas.compose(shown, options, words, color)


def stated(fit: Fit) -> Fit | None:
    """Give the fit under the prior as it was stated, if a repair has changed that prior."""
    return fit.repaired.original if fit.repaired and np.any(fit.repaired.changed) else None


def repair_heading(fit: Fit) -> tuple[str, str]:
    """Give what a plot must say of a repair, and its colour."""
    groups = fit.groups if isinstance(fit, Contrast) else ()
    if fit.repaired:
        return fit.repaired.sentence(), "C3"
    if any(stated(group) for group in groups):
        return "A group's prior was repaired. Plot that group's fit to see what changed.", "C3"
    return "", GUIDE


# Which quantities share a forest plot.


def _covered(fit: Fit, psi: PsiLike) -> Sequence[PsiLike]:
    """List what a name stands for: a factor's terms, a vector's elements, or itself."""
    if not isinstance(psi, str) or psi in fit.parameters:
        return [psi]
    space: Space | None = getattr(fit.after, "space", None)
    if space and psi in space.vectors:
        return space.vectors[psi].labels
    if psi in fit.after.vectors:
        return [name for name in fit.parameters if str(name).startswith(f"{psi}[")]
    model = getattr(fit, "model", None)
    return model.terms_of(psi) if isinstance(model, Factored) else [psi]


def _arranged(
    fit: Fit, wanted: Sequence[PsiLike], kind: str | None, by_default: bool
) -> tuple[list[Rows], list[PsiLike]]:
    """Part some quantities into forest plots, and those that get a panel each."""
    if kind is not None:
        names = [name for each in wanted for name in _covered(fit, each)]
        return ([_listing(fit, "parameters", names)], []) if kind == "forest" else ([], names)
    vectors = {each: _covered(fit, each) for each in (fit.after.vectors if by_default else wanted)}
    if by_default:
        listed = set(wanted)
        vectors = {k: v for k, v in vectors.items() if len(v) > _MOST_ELEMENTS and v[0] in listed}
    else:
        vectors = {k: v for k, v in vectors.items() if list(v) != [k]}
    taken = {*vectors, *(name for names in vectors.values() for name in names)}
    alone = [each for each in wanted if each not in taken]
    forests = [_vector(fit, str(name), names) for name, names in vectors.items()]
    if by_default and len(alone) > _MOST_DENSITIES:
        signed = [name for name in alone if _is_signed(fit.after.marginal(name))]
        signed = signed if len(signed) > _MOST_ELEMENTS else alone
        forests.append(_listing(fit, "parameters", signed))
        alone = [name for name in alone if name not in signed]
    return forests, alone


def _is_signed(law: Univariate) -> bool:
    return not law.labelled and bool(np.min(law.support[0]) < 0 < np.max(law.support[1]))


def _listing(fit: Fit, key: str, names: Sequence[PsiLike]) -> Rows:
    quantities = [fit.before.read(name) for name in names]

    def batch(known: Posterior) -> Univariate | None:
        laws = [known.proper(each) for each in quantities]
        return Each.of(cast("list[Univariate]", laws), (len(laws),)) if all(laws) else None

    laws = {each.name: fit.after.of(each) for each in quantities}
    rows, original = Rows.listing(key, cast("dict[Hashable, Univariate]", laws)), stated(fit)
    after = original and batch(original.after)
    return rows._replace(
        null=0.0 if any(map(_is_signed, laws.values())) else None,
        equal_tails=isinstance(fit, Contrast),
        prior=batch(fit.before) if original and rows.names else None,
        stated=(batch(original.before), after) if original and after else None,
    )


def _vector(fit: Fit, name: str, elements: Sequence[PsiLike]) -> Rows:
    rows = _listing(fit, name, elements)
    if name in fit.after.vectors and fit.after.elements(name):  # its own labels are shorter
        own = Rows.of(name, fit.posterior(name))
        return rows._replace(names=own.names, dim=own.dim)
    return rows


def _batch(fit: Fit, asked: PsiLike, psi: Psi) -> Rows:
    rows = Rows.of(psi.name, fit.posterior(asked))._replace(
        axis=_axis(fit, psi), null=fit.before.neutral(psi), equal_tails=isinstance(fit, Contrast)
    )
    if original := stated(fit):
        before = original.before.proper(psi), one_quantity(original.posterior(asked).law)
        return rows._replace(prior=fit.before.proper(psi), stated=before)
    return rows


def _axis(fit: Fit, psi: Psi) -> str:
    return psi.name


# One quantity's densities.


def densities(fit: Fit, psi: Psi, prob: float, likelihood: bool | None = None) -> list[Panel]:
    """Give one quantity's panel; or two, where a repair moved its posterior too far for one."""
    curve, original = _likelihood(fit, psi, likelihood), stated(fit)
    draw = partial(_before_and_after, psi=psi, prob=prob, likelihood=curve)
    if original is None:
        return [Panel(psi.name, partial(draw, now=fit, before=None))]
    spans = np.array([window(each.after.of(psi)) for each in (fit, original)])
    if np.ptp(spans) <= _MOST_SHRINKING * np.ptp(spans, axis=1).min():
        return [Panel(psi.name, partial(draw, now=fit, before=original))]
    return [
        Panel(f"{psi.name} as stated", partial(draw, now=None, before=original)),
        Panel(psi.name, partial(draw, now=fit, before=None)),
    ]


def _before_and_after(
    ax: "Axes",
    now: Fit | None,
    before: Fit | None,
    psi: Psi,
    prob: float,
    likelihood: Function | None,
) -> None:
    """Draw a fit, the fit that it is the repair of, or both."""
    fits = [each for each in (now, before) if each]
    fit, equal_tails = fits[0], isinstance(fits[0], Contrast)
    posteriors = [each.after.of(psi) for each in fits]
    priors = [each.before.proper(psi) for each in fits]
    law, null = posteriors[0], fit.before.neutral(psi)
    region = law.interval(prob) if equal_tails and not law.labelled else law.hpd(prob)
    span = around(law, region, *(end for other in posteriors[1:] for end in window(other)))
    if null == 1 and (ratios := _log_window(law)):
        canvas.log_axis(ax, span := ratios)
    elif not law.labelled:
        span = _widened(span, law, [prior for prior in priors if prior], null, likelihood)
    names = [("posterior", "repaired prior" if now and stated(now) else "prior", MAIN, MUTED)]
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
    if likelihood:
        _draw_likelihood(ax, likelihood, law, span, heights[0])
    if null is not None and span[0] < null < span[1]:
        ax.axvline(null, color=GUIDE, lw=1, label=NO_DIFFERENCE)
    note_hidden(ax, law, span)
    set_view(ax, law, span, max(*heights, min(max(behind), 2 * max(heights))))
    apart = "" if len(fits) == 2 else "repaired" if stated(fit) else "as stated" * (not now)
    canvas.finish(ax, _axis(fit, psi), apart)


def _log_window(law: Univariate) -> Span | None:
    """Give a ratio's range on a log scale, with 1 if that is near; None if none suits it."""
    if law.labelled or law.parts().atoms or law.integer or law.support[0] < 0:
        return None
    ends = np.log(law.rough_ppf(np.array([1e-3, 1 - 1e-3])))
    if not np.abs(ends).max() < 20:
        return None
    width = np.ptp(ends)
    ends = np.append(ends, 0.0) if np.abs(ends).min() < 2 * width else ends
    return tuple(LOG.inverse(np.array([ends.min() - width / 12, ends.max() + width / 12])))


def _widened(
    span: Span,
    posterior: Univariate,
    priors: list[Univariate],
    null: float | None,
    likelihood: Function | None,
) -> Span:
    """Take in the priors, the likelihood and the null value, while the posterior stays in sight."""
    (low, high), width = span, span[1] - span[0]
    ends = [low, high]

    def take_in(*points: float, most: float = _MOST_SHRINKING) -> bool:
        fits = bool(np.ptp([*ends, *points]) <= most * width)
        ends.extend(points * fits)
        return fits

    for prior in priors:
        if not prior.parts().line:
            ends.extend(prior.support)
        elif not take_in(*window(prior), most=5):
            bulk = prior.rough_ppf(np.array([0.02, 0.98]))
            if bulk[1] < (low + high) / 2 or bulk[0] > (low + high) / 2:  # a conflict is worth room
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
    low, middle, high = prior.rough_ppf(np.array([0.02, 0.5, 0.98]))
    if (high < span[0] or low > span[1]) and 1e-100 < abs(middle) + (high - low) < 1e100:
        words = f"{name}, near {number(middle * (abs(middle) > 1e-9 * (high - low)))}"
        x, side, words = (
            (0.01, "left", f"← {words}") if high < span[0] else (0.99, "right", f"{words} →")
        )
        place = {"transform": ax.transAxes, "ha": side, "va": "top"}
        ax.text(x, 1 - 0.07 * len(ax.texts), words, color=color, size="small", **place)


def _likelihood(fit: Fit, psi: Psi, asked: bool | None) -> Function | None:
    """Give the likelihood of a model's one parameter, under any of its names."""
    parameters = fit.model.family.parameters if isinstance(fit, ModelFit) else ()
    alone = len(parameters) == 1 and not parameters[0].labels and not psi.function
    if asked and not alone:
        raise ValueError(
            f"likelihood=True needs the one parameter of a model, but {psi.name} is not that. "
            "Leave likelihood out."
        )
    alone = alone and hasattr(fit, "likelihood")
    if not (isinstance(fit, ModelFit) and alone and (asked or (asked is None and fit.n))):
        return None

    def curve(x: Array) -> Array:
        values = parameters[0].restated(psi.name, x)[parameters[0].name]
        usable = np.ones(len(x), bool) if x.dtype == object else np.isfinite(values)
        found = np.zeros(len(x))
        found[usable] = fit.likelihood(values[usable])
        return found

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
    style = ":" if line or len(x) > 40 else "x"
    ax.plot(
        x, top * y, style, color=LIKELIHOOD, lw=2, mew=1.8, label="likelihood, scaled", zorder=3
    )
