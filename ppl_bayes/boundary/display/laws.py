"""Plots of priors, posteriors and predictives."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...families.sample import Columns
from ...laws.draws.draws import Draws
from ...laws.formulas.continuous import Gamma
from ...laws.formulas.derived import Power
from ...laws.level_sets.region import Region
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.text import percent
from ...updates.psi import Psi
from ...updates.sampling.names import as_text
from ..distributions import priors
from ..distributions.distribution import Distribution, JointDistribution, labels_of, one_quantity
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from ..inputs.arguments import probability
from ..inputs.containers import as_array, as_column, as_numbers, is_missing
from ..inputs.kinds import Container, PsiLike
from . import canvas
from .canvas import ALERT, MAIN, MUTED

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_MOST_ROWS = 60

type Stated = tuple[Array, Array, float]
"""The ends of an interval that a prior was elicited from, and its certainty."""


def _span(law: Univariate, *marks: float) -> canvas.Span:
    return (0.0, 0.0) if law.labelled else canvas.window(law, *marks)


def _ends(law: Univariate, region: Region) -> tuple[float, ...]:
    """Give a region's ends, unless a heavy tail would push the bulk out of sight."""
    if law.labelled:
        return ()
    low, high = canvas.window(law)
    return tuple(np.clip([region.lower, region.upper], 3 * low - 2 * high, 3 * high - 2 * low))


def _one_law(
    ax: "Axes",
    law: Univariate,
    name: object,
    prob: float,
    stated: Stated | None = None,
    data: Array | None = None,
) -> None:
    region = None if stated else law.hpd(prob)
    marks = [*_ends(law, region)] if region else [*map(float, stated[:2] if stated else ())]
    if data is not None and not law.labelled:
        marks += [data.min(), data.max()]
    span = _span(law, *marks)
    height = canvas.draw_law(ax, law, span, None if data is None else "predictive", region)
    if data is not None:
        height = max(height, canvas.draw_values(ax, data, law, span, "data"))
    if stated:
        label = f"stated with {percent(stated[2])} certainty"
        ax.axvspan(float(stated[0]), float(stated[1]), color=ALERT, alpha=0.15, lw=0, label=label)
    canvas.set_view(ax, law, span, height)
    canvas.finish(ax, name)


def plot_law(
    law: Distribution, data: Container | None = None, prob: float = 0.95, **options: object
) -> "PlotCollection":
    """Draw a law with its HPD region, or the interval that it was elicited from; over any data."""
    prob, plain = probability("prob", prob), one_quantity(law.law)
    if law.batch_shape:
        return forest({"x": law}, prob, options)
    values = None
    if data is not None:
        values = as_column("data", (as_array if plain.labelled else as_numbers)("data", data))
        values = values[~is_missing(values)] if not is_missing(values).all() else None
    collection, axes = canvas.panels(["x"], options)
    _one_law(axes[0], plain, "", prob, getattr(law, "stated", None), values)
    axes[0].set_title(canvas.text(repr(plain), 64), fontsize="medium")
    canvas.legend(axes)
    return collection


def plot_joint(law: JointDistribution, prob: float = 0.95, **options: object) -> "PlotCollection":
    """Draw each marginal law; for an elicited prior, what it implies beside what was stated."""
    prob, plain = probability("prob", prob), law.law
    derived = {name for group in plain.powers for name in list(group)[1:]}
    names = [name for name in plain.names if name not in derived][: canvas.MOST_PANELS]
    if law.batch_shape:
        return forest({name: law.marginal(name) for name in names}, prob, options)
    shown: dict[Hashable, tuple[Univariate, Stated | None]] = {
        name: (plain.marginal(name), None) for name in names
    }
    if isinstance(law, priors.NormalGamma) and law.stated:
        mean, width, certainty = law.stated
        z = special.ndtri((1 + certainty) / 2)
        precision = Gamma(law.law.alpha0, law.law.beta0 * z**2)
        shown = {
            "mu": (shown["mu"][0], (mean[0], mean[1], certainty)),
            "half-width": (Power(precision, -0.5), (width[0], width[1], certainty)),
            "one measurement": (law.law.t(law.law.mu0, np.hypot(1, law.law.tau0)), None),
        }
        prob = certainty
    collection, axes = canvas.panels(shown, options)
    for ax, (name, (marginal, stated)) in zip(axes, shown.items(), strict=True):
        _one_law(ax, marginal, name, prob, stated)
    canvas.legend(axes)
    return collection


def plot_fit(
    fit: Fit, psi: PsiLike | list[PsiLike] = None, prob: float = 0.95, **options: object
) -> "PlotCollection":
    """Draw the prior and the posterior, with the HPD region shaded; a batch as a forest plot.

    The name of a vector gives a forest plot of its elements.
    """
    prob = probability("prob", prob)
    wanted = psi if isinstance(psi, list) else [psi]
    if psi is None:
        wanted = list(fit.before.headline[: canvas.MOST_PANELS])
    vectors = [x for x in wanted if isinstance(x, str) and x in fit.after.vectors]
    if len(vectors) == len(wanted) and all(map(fit.after.elements, vectors)):
        return forest({name: fit.posterior(name) for name in vectors}, prob, options)
    quantities = [fit.before.read(each) for each in wanted]
    if fit.batch_shape:
        laws = {q.name: fit.posterior(each) for q, each in zip(quantities, wanted, strict=True)}
        return forest(laws, prob, options)
    collection, axes = canvas.panels([quantity.name for quantity in quantities], options)
    for ax, quantity in zip(axes, quantities, strict=True):
        _before_and_after(ax, fit, quantity, prob)
    canvas.legend(axes)
    if psi is None and len(wanted) < len(fit.before.headline):
        axes[0].figure.suptitle(
            f"The first {len(wanted)} of {len(fit.before.headline):,} parameters"
        )
    return collection


def _before_and_after(ax: "Axes", fit: Fit, psi: Psi, prob: float) -> None:
    prior, posterior = fit.before.proper(psi), fit.after.of(psi)
    region = posterior.hpd(prob)
    low, high = span = _span(posterior, *_ends(posterior, region))
    if prior and not posterior.labelled:
        # Show the prior's bulk too, as far as the posterior stays in sight.
        reach = 1.2 * (high - low)
        bulk = np.clip(canvas.window(prior), low - reach, high + reach)
        span = canvas.window(posterior, low, high, *bulk)
        if not prior.parts().line:
            span = min(span[0], prior.support[0]), max(span[1], prior.support[1])
    kind = f"{percent(prob)} HPD region"
    height = canvas.draw_law(ax, posterior, span, "posterior", region, kind=kind)
    if prior:
        behind = canvas.draw_law(ax, prior, span, "prior", color=MUTED, back=True)
        height = max(height, min(behind, 2 * height))
    if (null := fit.before.neutral(psi)) is not None and span[0] < null < span[1]:
        ax.axvline(null, color=ALERT, lw=1.2, label="no difference")
    canvas.set_view(ax, posterior, span, height)
    canvas.finish(ax, psi.name)


def plot_predictive(fit: ModelFit, prob: float = 0.95, **options: object) -> "PlotCollection":
    """Draw the data against the posterior predictive of one observation.

    Where that law differs from row to row, each row is drawn against its own interval.
    """
    prob, columns = probability("prob", prob), None if fit.batch_shape else fit.data.columns()
    if columns is None or not len(columns["data"]):
        raise ValueError(
            "plot_predictive needs one data set's observations, but this fit has none, or is a "
            "batch. Fit the data, or select a member."
        )
    collection, (ax,) = canvas.panels(["y"], options)
    x, family = columns["data"], fit.model.family
    extras = {name: column for name, column in columns.items() if name != "data"}
    if all(k in family.extras and np.all(v == family.extras[k].default) for k, v in extras.items()):
        law = one_quantity(fit.predictive().law)
        _one_law(ax, law, "one observation", prob, data=family.as_given(x))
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
    _against_intervals(ax, x, rows, draws, means, prob)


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
            _one_law(ax, pooled, "one observation", prob, data=x)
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
) -> None:
    low, high = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    place, axis = means, "predictive mean"
    if np.ptp(place) == 0:
        place, axis = rows.astype(float), "row"
        ax.locator_params(axis="x", integer=True)
    ax.vlines(place, low, high, color=MAIN, alpha=0.3 if len(rows) < 200 else 0.03, lw=3)
    interval = f"{percent(prob)} equal-tailed predictive interval"
    ax.plot([], [], color=MAIN, alpha=0.3, lw=3, label=interval)
    label = "data" if len(rows) == len(x) else f"{len(rows):,} of the data"
    ax.plot(place, x[rows], ".", color="0.2", label=label)
    ax.set_ylabel("observation")
    canvas.finish(ax, axis, density=False)


def forest[K: Hashable](
    laws: Mapping[K, Distribution], prob: float, options: Mapping[str, object]
) -> "PlotCollection":
    """Draw each member's median and HPD region on a row. A long batch is sorted, and unnamed."""
    longest = max(prod(law.batch_shape) for law in laws.values())
    height = 1.2 + 0.22 * longest if longest <= _MOST_ROWS else 5
    collection, axes = canvas.panels(laws, options, height)
    for ax, (name, law) in zip(axes, laws.items(), strict=True):
        shape, labels = law.batch_shape, law.labels
        few = (count := prod(shape)) <= _MOST_ROWS
        _members(ax, law, prob, few)
        if few:
            index = labels.positions.to_series().index if labels else np.ndindex(shape)
            ax.set_yticks(range(count), [canvas.text(as_text(key), 30) for key in index])
            ax.set_ylim(count - 0.4, -0.6)
        named = ", ".join(map(str, labels.positions.dims)) if labels else "member"
        ax.set_ylabel(canvas.text(named if few else f"{named}, in order of the median"))
        canvas.finish(ax, "" if name == "x" else name, density=False)
    canvas.legend(axes)
    return collection


def _members(ax: "Axes", law: Distribution, prob: float, few: bool) -> None:
    """Draw a batch's rows: medians and HPD regions, or the probabilities of labels."""
    plain, count = one_quantity(law.law), prod(law.batch_shape)
    medians = np.ravel(law.pdf(labels_of(plain)[0]) if plain.labelled else law.median())
    order = np.arange(count) if few else np.argsort(medians)[:: 1 + count // 2000]
    rows = np.linspace(0, count - 1, len(order))
    if plain.labelled:
        for value in labels_of(plain)[:8]:
            masses = np.ravel(law.pdf(value))[order]
            ax.plot(masses, rows, "o" if few else ".", label=canvas.text(f"P({value})"))
        return
    region, kind = law.hpd(prob), f"{percent(prob)} HPD region"
    style = {"lw": 2} if few else {"lw": 0.6, "alpha": 0.6}
    for ends in region.intervals or [(region.lower, region.upper)]:
        ax.hlines(rows, *(np.ravel(end)[order] for end in ends), color=MAIN, label=kind, **style)
    mark, color = ("o", MAIN) if few else ("-", "0.1")
    ax.plot(medians[order], rows, mark, color=color, mfc="white", ms=5, label="median")
