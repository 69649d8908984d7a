"""A set of checks as a table: a row for each check, or for each member of a batch."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...numerics.text import in_short, listed
from ...updates.sampling.names import as_text
from ..inputs.kinds import is_dataarray
from ..inputs.labels import Labels
from .shown import MOST_MEMBERS, Card, Rows, member_rows, members_in_words

if TYPE_CHECKING:
    from .check import Check
    from .checks import Checks

CLOSE = "too close to call"


def verdict_of(passed: object, close: object) -> str:
    """Write a verdict. One that the simulation's error could turn says how it is counted."""
    if passed is None:
        return "not checked"
    if close:
        return f"{CLOSE}, counted as a {'pass' if passed else 'failure'}"
    return "passes" if passed else "FAILS"


def failing_members(checks: "Checks") -> list[str]:
    """Name the first members of a batch that fail, each with its checks that do."""
    failing = np.flatnonzero(np.any([check.fails for check in checks.values()], axis=0))
    first = checks.mcse
    labels = Labels.like(first) if is_dataarray(first) else None
    names = members_in_words(np.shape(first), labels, failing[:MOST_MEMBERS].tolist())
    each = []
    for i, member in zip(failing, names, strict=False):
        found = [as_text(check.name) for check in checks.values() if check.fails.flat[i]]
        each.append(f"{member} ({listed(found)}{f': {CLOSE}' * bool(checks.close.flat[i])})")
    return each + [f"{len(failing) - len(each):,} more"] * (len(failing) > len(each))


def rows_of(checks: Iterable["Check"]) -> Rows:
    """Give a row for each of one data set's checks."""
    rows: Rows = [
        (as_text(c.name), c.p_text(), f"{c.verdict()} {c.held_to()}".rstrip()) for c in checks
    ]
    return rows if any(p for _, p, _ in rows) else [(name, verdict) for name, _, verdict in rows]


def batch_card(checks: "Checks", title: str) -> Card:
    """Tabulate the members' p-values, with those that fail first if not all fit."""
    summary = [
        f"{name}: {check.verdict()} {check.held_to()}".rstrip()
        + f"; {check.reason}" * bool(check.reason)
        for name, check in checks.items()
    ]
    columns = {f"p of {name}": check.p_value for name, check in checks.items()}
    failing = np.asarray(checks.passed).ravel() == np.False_  # some may be None
    members = np.arange(failing.size)
    if failing.size > MOST_MEMBERS:
        members = np.argsort(~failing, kind="stable")[:MOST_MEMBERS]
    errors = {f"p of {name}": np.ravel(check.mcse) for name, check in checks.items()}

    def write(column: str, value: Any, position: int) -> str:
        if column not in errors:
            return verdict_of(value, checks.close.flat[position])
        p = float(value)
        return "" if np.isnan(p) else in_short(p, errors[column][position])

    header, rows = member_rows(columns | {"": checks.passed}, members.tolist(), write)
    made = not all(np.isnan(np.asarray(p)).all() for p in columns.values())
    return Card(title, rows * made, checks.notes(), header, summary + checks.explanation())
