"""The plot of a fit: which quantities get a panel each, and which share a forest plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from ...families.parameters import Space
from ...laws.built.each import Each
from ...laws.univariate import Univariate
from ...numerics.rules import one_of
from ...updates.posterior import Posterior
from ...updates.psi import Psi
from ..distributions.distribution import one_quantity
from ..fits.contrast import Contrast
from ..fits.fit import Factored, Fit
from ..inputs.arguments import probability
from ..inputs.kinds import PsiLike
from . import canvas
from .canvas import GUIDE
from .contours import plot_fit_contours
from .densities import axis_name, densities, key_of, stated
from .laws import KINDS
from .rows import Rows

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_MOST_DENSITIES = 6  # beyond these, parameters share a forest plot
_MOST_ELEMENTS = 3  # and so do a vector's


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


def repair_heading(fit: Fit) -> tuple[str, str]:
    """Give what a plot must say of a repair, and its colour."""
    groups = zip(fit.names, fit.groups, strict=True) if isinstance(fit, Contrast) else [("", fit)]
    said = [
        f"{name}: " * bool(name) + each.repaired.sentence()
        for name, each in groups
        if each.repaired
    ]
    return ". ".join(said), "C3" if said else GUIDE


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
    if vectors_of := [each for each in wanted if _takes_elements(fit, each)]:
        forests, alone = _arranged(fit, [x for x in wanted if x not in vectors_of], None, False)
        return [
            Rows.of(fit.before.read(f).name, fit.posterior(f)) for f in vectors_of
        ] + forests, alone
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


def _takes_elements(fit: Fit, psi: PsiLike) -> bool:
    return callable(psi) and fit.after.of_elements(fit.before.read(psi)) is not None


def _is_signed(law: Univariate) -> bool:
    return not law.labelled and bool(np.min(law.support[0]) < 0 < np.max(law.support[1]))


def _listing(fit: Fit, key: str, names: Sequence[PsiLike]) -> Rows:
    quantities = [fit.before.read(name) for name in names]

    def batch(known: Posterior) -> Univariate | None:
        laws = [known.proper(each) for each in quantities]
        return Each.of(cast("list[Univariate]", laws), (len(laws),)) if all(laws) else None

    laws = [fit.after.of(each) for each in quantities]
    rows, original = Rows.listing(key, [each.name for each in quantities], laws), stated(fit)
    after = original and batch(original.after)
    return rows._replace(
        null=0.0 if any(map(_is_signed, laws)) else None,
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
    rows = Rows.of(key_of(fit, psi), fit.posterior(asked))._replace(
        axis=axis_name(fit, psi),
        null=fit.before.neutral(psi),
        equal_tails=isinstance(fit, Contrast),
    )
    if original := stated(fit):
        before = original.before.proper(psi), one_quantity(original.posterior(asked).law)
        return rows._replace(prior=fit.before.proper(psi), stated=before)
    return rows
