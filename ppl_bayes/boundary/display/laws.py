"""Plots of distributions."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...laws.formulas.continuous import Gamma
from ...laws.formulas.derived import Power
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.rules import one_of
from ...numerics.text import percent
from ...updates.posterior import Posterior
from ..distributions import priors
from ..distributions.distribution import Distribution, JointDistribution, one_quantity
from ..distributions.printed import ALL, for_summary
from ..inputs.arguments import probability
from ..inputs.containers import as_array, as_column, as_numbers, is_missing
from ..inputs.kinds import Container
from . import canvas
from .canvas import ALERT, ITSELF
from .contours import plot_law_contours
from .marks import draw_law, draw_values, note_hidden, set_view
from .rows import Rows
from .windows import around, window

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

KINDS = "density", "forest", "joint"

type Stated = tuple[Array, Array, float]
"""The ends of an interval that a prior was elicited from, and its certainty."""


def one_law(
    ax: "Axes",
    law: Univariate,
    name: object,
    prob: float,
    stated: Stated | None = None,
    data: Array | None = None,
) -> None:
    """Draw a law on a panel, with its HPD region or what was stated, over any data."""
    region = None if stated else for_summary(law, law.hpd(prob))
    marks = [*map(float, stated[:2] if stated else ())]
    if data is not None and not law.labelled:
        marks += [data.min(), data.max()]
    span = around(law, region, *marks) if region else window(law, *marks)
    if region and region.prob > ALL > prob:
        region = None
    height = draw_law(ax, law, span, ITSELF if data is None else "predictive", region)
    if data is not None:
        height = max(height, draw_values(ax, data, law, span, "data"))
    if stated:
        label = f"stated with {percent(stated[2])} certainty"
        ax.axvspan(float(stated[0]), float(stated[1]), color=ALERT, alpha=0.15, lw=0, label=label)
    note_hidden(ax, law, span)
    set_view(ax, law, span, height)
    canvas.finish(ax, name)


def plot_law(
    law: Distribution, data: Container | None = None, prob: float = 0.95, **options: object
) -> "PlotCollection":
    """Draw a law with its HPD region, or the interval that it was elicited from; over any data."""
    prob, plain = probability("prob", prob), one_quantity(law.law)
    if law.batch_shape:
        return canvas.compose([Rows.of("x", law)._replace(axis="").panel(prob)], options)
    values = None
    if data is not None:
        values = as_column("data", (as_array if plain.labelled else as_numbers)("data", data))
        values = values[~is_missing(values)] if not is_missing(values).all() else None
    collection, axes = canvas.panels(["x"], options, name=repr(plain))
    one_law(axes[0], plain, "", prob, getattr(law, "stated", None), values)
    axes[0].set_title(canvas.text(repr(plain), 56), fontsize="medium")
    canvas.legend(axes)
    return collection


def plot_joint(
    law: JointDistribution,
    prob: float = 0.95,
    *,
    names: list[Hashable] | None = None,
    kind: str | None = None,
    **options: object,
) -> "PlotCollection":
    """Draw each marginal law; for an elicited prior, what it implies beside what was stated."""
    prob, plain, asked = probability("prob", prob), law.law, names is not None
    if kind is not None:
        one_of("kind", kind, KINDS)
    derived = {name for group in plain.powers for name in list(group)[1:]}
    if names is None:
        sampled: Posterior | None = getattr(plain, "parameters", None)
        names = [
            name for name in (sampled.headline if sampled else plain.names) if name not in derived
        ]
    marginals = {name: law.marginal(name) for name in names}
    if kind == "joint":
        return plot_law_contours(law, names, prob, options)
    if law.batch_shape:
        each = [Rows.of(name, marginals[name]).panel(prob) for name in names[: canvas.MOST_PANELS]]
        return canvas.compose(each, options)
    if kind == "forest" or (kind is None and len(names) > canvas.MOST_PANELS):
        laws = [plain.marginal(name) for name in names]
        return canvas.compose(
            [Rows.listing("x", names, laws)._replace(axis="").panel(prob)], options
        )
    shown: dict[Hashable, tuple[Univariate, Stated | None]] = {
        name: (plain.marginal(name), None) for name in names[: canvas.MOST_PANELS]
    }
    if isinstance(law, priors.NormalGamma) and law.stated and not asked:
        mean, width, certainty = law.stated
        z = special.ndtri((1 + certainty) / 2)
        precision = Gamma(law.law.alpha0, law.law.beta0 * z**2)
        shown = {
            "mu": (shown["mu"][0], (mean[0], mean[1], certainty)),
            "half-width": (Power(precision, -0.5), (width[0], width[1], certainty)),
            "one measurement": (law.law.t(law.law.mu0, np.hypot(1, law.law.tau0)), None),
        }
        prob = certainty
    collection, axes = canvas.panels(shown, options, name=repr(plain))
    for ax, (name, (marginal, stated)) in zip(axes, shown.items(), strict=True):
        one_law(ax, marginal, name, prob, stated)
    canvas.legend(axes)
    return collection
