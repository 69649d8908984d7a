"""A repair in a report: both priors and both posteriors, side by side."""

from ...numerics.estimate import mcse_of
from ...numerics.text import chance, listed
from ...updates.sampling.names import as_text
from ..fits.estimates import Estimates, posterior_table
from ..results.repair import Repair
from ..results.shown import Rows
from .document import MOST_MEMBERS, Alert, Section


def _in_group(group: str) -> str:
    return f" in {group}" * bool(group)


def repair_alert(repair: Repair, group: str) -> Alert:
    """Say at the top that the prior is not the one that was stated."""
    names = listed([as_text(change.name) for change in repair.changes])
    if not repair.changed:
        return Alert(
            f"A repair of the prior{_in_group(group)} was tried, and did not help: {names}."
        )
    said = (
        "The prior as first stated conflicted with the data, so it was widened. The results below "
        "use the wider prior, and the section on the repair gives them under both."
    )
    what = f"The prior{_in_group(group)} was repaired after seeing the data: {names}."
    return Alert(what, findings=[said], grave=False)


def repair_section(repair: Repair, group: str, prob: float, tails: bool) -> Section:
    """Set what was stated beside what is now used; with ``tails``, as medians and equal tails."""
    heading, card = f"The repair{_in_group(group)}", repair.card()
    if not repair.changed:
        return Section.of(heading, card, sentences=[f"{card.title}."])
    if repair.fit.batch_shape:
        stated = [row for row in repair.original.ingredients().rows if row[0].startswith("prior")]
        rows: Rows = [*card.rows, *((f"{label}, as first stated", text) for label, text in stated)]
        before = posterior_table(repair.original, prob, MOST_MEMBERS)
        before = before._replace(title="The posteriors under the prior as first stated:")
        return Section(heading, [f"{card.title}."], rows, tables=[before])
    rows = []
    for change in repair.changes:
        (label, done), *_ = change.rows()
        p_values = (chance(float(p), mcse_of(p)) for p in (change.p_before, change.p_after))
        rows += [
            (label, change.before, change.after, done),
            ("p-value of its check", *p_values, ""),
        ]
    for move in repair.moves:
        (label, moved), *_ = move.rows()
        both = (
            Estimates.of({label: fit.after.marginal(move.name)}, fit, prob, 1, tails).phrase(label)
            for fit in (repair.original, repair.fit)
        )
        rows.append((label, *both, moved))
    lead = (
        f"{card.title}. A repair doubles a prior's spread about its centre, again and again, until "
        "its check passes. Those steps are fixed in advance, and not tuned to these data."
    )
    notes = ["The p-values are those of the data before the update."] * repair.updated
    header = ("", "as first stated", "after the repair", "change")
    return Section(heading, [lead], rows, header, notes)
