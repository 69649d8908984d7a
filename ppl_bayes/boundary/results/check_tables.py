"""A set of checks as a table: a row for each check, or for each member of a batch."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...numerics.text import in_short
from ...updates.sampling.names import as_text
from .shown import MOST_MEMBERS, Card, Rows, member_rows

if TYPE_CHECKING:
    from .checks import Check, Checks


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
    verdicts = {True: "passes", False: "FAILS", None: "not checked"}
    failing = np.asarray(checks.passed).ravel() == np.False_  # some may be None
    members = np.arange(failing.size)
    if failing.size > MOST_MEMBERS:
        members = np.argsort(~failing, kind="stable")[:MOST_MEMBERS]
    errors = {f"p of {name}": np.ravel(check.mcse) for name, check in checks.items()}

    def write(column: str, value: Any, position: int) -> str:
        if column not in errors:
            return verdicts[value]
        p = float(value)
        return "" if np.isnan(p) else in_short(p, errors[column][position])

    header, rows = member_rows(columns | {"": checks.passed}, members.tolist(), write)
    made = not all(np.isnan(np.asarray(p)).all() for p in columns.values())
    return Card(title, rows * made, checks.notes(), header, summary + checks.explanation())
