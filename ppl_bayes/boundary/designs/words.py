"""A design's sizes, truths and rules, in words."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array
from ...numerics.estimate import mcse_of
from ...numerics.text import number, percent, show, typed
from ...verbs.planning.designs.claim import Claim
from ...verbs.planning.designs.scenario import Scenario
from ..fits.described import data_in_words, side_by_side
from ..models.model import Model
from ..results.shown import Rows

if TYPE_CHECKING:
    from .design import Design


def in_words(sizes: Array) -> str:
    """Write the arms' sizes, as 40:20."""
    return ":".join(show(size) if size % 1 == 0 else number(size, digits=6) for size in sizes)


def sizes_in_words(design: "Design") -> list[str]:
    """Write each look's sizes."""
    return list(map(in_words, design.sizes))


def stating(design: "Design", truths: Sequence[Scenario]) -> str:
    """Write one truth."""
    texts = [str(truth) for truth in truths]
    if design.fits:
        texts = [text.replace("under the prior", "under the posterior") for text in texts]
    if len(set(texts)) == 1:
        return texts[0] + " in each arm" * (len(texts) - 1)
    a, b = design.names
    if all(text.startswith("when ") for text in texts):
        return f"{texts[0]} in {a} and {texts[1].removeprefix('when ')} in {b}"
    return f"{texts[0]} in {a}, and {texts[1]} in {b}"


def claimed(claim: Claim) -> str:
    """Write a claim for a sentence, leaving out an end that the quantity cannot pass."""
    event, name = claim.event, claim.psi.name
    if event.values is not None or event.is_point:
        return str(claim)
    binding = np.isfinite([event.lower, event.upper])
    if claim.monotone and not claim.psi.function:
        binding = claim.binding
    if binding.sum() == 1:
        side, end = ("least", event.lower) if binding[0] else ("most", event.upper)
        return f"{name} is at {side} {typed(end)}"
    return f"{name} lies between {typed(event.lower)} and {typed(event.upper)}"


def data_rows(design: "Design") -> Rows:
    """Describe each arm's data so far."""
    labels = [f"data ({name})" for name in design.names] if len(design.fits) == 2 else ["data"]
    return [
        (label, data_in_words(fit.model.family, fit.data, fit.given.dropped))
        for label, fit in zip(labels, design.fits, strict=False)
    ]


def looks_row(design: "Design") -> tuple[str, str]:
    """Give the sizes at all its looks, past or not."""
    sizes = list(map(in_words, design.whole.sizes))
    sizes = sizes if len(sizes) < 9 else [*sizes[:6], "…", sizes[-1]]
    return "looks" if len(sizes) > 1 else "size", f"n = {', '.join(sizes)}"


def threshold_rows(design: "Design") -> Rows:
    """Give the error of a threshold that was simulated."""
    error = mcse_of(design.prob)
    return [("threshold", f"simulated, with a Monte Carlo error of {percent(error)}")] * bool(error)


def model_rows(design: "Design", more: Callable[[Model], Rows] = lambda _: []) -> Rows:
    """Describe each arm's model and prior."""
    own = [[("model", m.family.description), *m.prior_rows(), *more(m)] for m in design.models]
    return side_by_side(design.names, own) if len(own) == 2 else own[0]


def rows_of(design: "Design") -> Rows:
    """Describe its arms, looks and rules."""
    rows = model_rows(design)
    if len(design.models) == 2:
        compared = design.plan.arms[0].study.psi.name, *design.names
        rows.insert(0, ("compared", "{} in {} against {}, the control".format(*compared)))
    rows.append(looks_row(design))
    for name, rules in (("success", design.plan.success), ("futility", design.plan.futility)):
        rows += [(name, ", and ".join(map(str, rules)))] * bool(rules)
    return rows + threshold_rows(design)
