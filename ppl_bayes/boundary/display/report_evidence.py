"""A report's section on the evidence."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...laws.law import NoPrior
from ...numerics.rules import Unsure
from ...numerics.text import chance
from ..fits.fit import Fit
from ..inputs.arguments import read_event
from ..inputs.kinds import Hypothesis, PsiLike
from ..results.shown import Card
from .document import Section

_LEAD = (
    "The data are evidence for a value when they raise belief in it. That differs from its being "
    "probable, which also depends on the prior."
)


class Answered(NamedTuple):
    """The evidence on a hypothesis: a line for the summary, and the whole of it.

    The card is a batch's table, or else its title says it all.
    """

    brief: str
    card: Card


def evidence_on(fit: Fit, psi: PsiLike, hypothesis: Hypothesis) -> Answered:
    """Answer one hypothesis."""
    try:
        found = fit.evidence(psi, hypothesis)
    except NoPrior:
        name = str(psi) if isinstance(psi, list | str) else fit.before.read(psi).name
        asked = read_event(hypothesis)[0].about(name)
        said = f"The evidence on {asked} is not measured, as that needs a proper prior."
        return Answered(said, Card(said))
    if found.batch_shape:
        return Answered(f"{found.tally()}.", found.card())
    whole = f"{found.sentence('relative belief ratio')}. {found.reading()}".rstrip()
    return Answered(found.in_brief(), Card(whole))


def evidence_section(fit: Fit, names: Sequence[Hashable], asked: Sequence[Card]) -> Section:
    """Give what ``evidence_on`` found, and the values of some quantities that the data favour."""
    header = ("", "favoured most", "plausible region", "its posterior probability")
    section = Section("Evidence", [_LEAD], header=header)
    for name in names:
        try:
            found = fit.relative_belief(name)
        except NoPrior:
            break
        except Unsure as error:
            section.notes.append(f"The evidence on {name} is not measured. {error}")
            continue
        region = found.plausible.plain
        if region.prob == 0:
            section.paragraphs.append(f"{found.sentence()}.")
            continue
        content = chance(float(region.prob))
        section.rows.append((found.psi, found.favoured(), region.where(), content))
        if not section.pictures or section.rows[-2][0] == "Intercept":
            section.pictures = [(f"The relative belief ratio of {found.psi}", found.plot)]
    about = "The table gives the value that the data favour most, and all that they favour."
    section.sentences += [card.title for card in asked if not card.header]
    section.sentences += [about] * bool(section.rows)
    section.tables = [card for card in asked if card.header]
    return section
