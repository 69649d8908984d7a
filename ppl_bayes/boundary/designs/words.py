"""A design's sizes, truths and rules, in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...numerics import Array
from ...numerics.estimate import mcse_of
from ...numerics.text import number, percent, show
from ...verbs.planning.designs.scenario import Scenario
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
    if all(text.startswith("when ") for text in texts):
        return f"{texts[0]} in a and {texts[1].removeprefix('when ')} in b"
    return f"{texts[0]} in a, and {texts[1]} in b"


def rows_of(design: "Design") -> Rows:
    """Describe its arms, looks and rules."""
    names = ["model"] if len(design.models) == 1 else ["arm a", "arm b"]
    rows: Rows = list(zip(names, map(repr, design.models), strict=True))
    if len(design.models) == 2:
        rows.append(("compared", f"{design.plan.arms[0].study.psi.name} in a against b"))
    if design.fits:
        rows.append(("data so far", f"n = {in_words(design.sizes[0] - design.plan.sizes[0])}"))
    sizes = sizes_in_words(design)
    sizes = sizes if len(sizes) < 9 else [*sizes[:6], "…", sizes[-1]]
    rows.append(("looks" if len(sizes) > 1 else "size", f"n = {', '.join(sizes)}"))
    for name, rules in (("success", design.plan.success), ("futility", design.plan.futility)):
        rows += [(name, ", and ".join(map(str, rules)))] * bool(rules)
    if error := mcse_of(design.prob):
        rows.append(("threshold", f"simulated, with a Monte Carlo error of {percent(error)}"))
    return rows
