"""Locate a discrepancy in its law, and find the discrepancies that check a model."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..families.capabilities import Checked, Discrepancy
from ..families.family import Family
from ..families.misfit.meanings import DISTANCE, Reading
from ..families.parameters import Values, at_rows
from ..families.sample import Columns
from ..laws.draws.draws import SizeRanked
from ..laws.draws.heavy_tails import Unresolved
from ..laws.univariate import Univariate
from ..numerics import Array, scalar
from ..numerics.batches import Summary
from ..numerics.estimate import fixed, mcse_of
from .explanations import expected

NO_OBSERVATIONS = "it needs the observations, not their summaries"
_REPLICATES = 1000
_MOST_ROWS = 500  # of a replicate; the distance's law has settled long before


class Verdict(NamedTuple):
    """A p-value, nan where there is none, and how it was found."""

    p_value: Array
    mcse: float = 0.0
    method: str = "not made"
    reason: str | None = None


def judge(found: Discrepancy) -> Verdict:
    """Give P(density ≤ density at the observed value)."""
    if found.law is None or not np.any(found.usable):
        return Verdict(scalar(np.nan), reason=found.reason)
    p = (
        found.law.p_value(np.asarray(found.observed)[()])
        if found.p_value is None
        else found.p_value
    )
    error, method = mcse_of(p), found.law.method
    if error and method == "exact":
        method = "simulation"
    reason = (
        p.reason if isinstance(p, Unresolved) else None if np.all(found.usable) else found.reason
    )
    method = ", ".join(filter(None, [method, found.note]))
    return Verdict(np.where(found.usable, p, np.nan)[()], error, method, reason)


def misfits(family: Family[Any], columns: Columns | None, s: Summary) -> dict[str, Discrepancy]:
    """Give one data set's discrepancies: the family's own, or else a general one."""
    if isinstance(family, Checked):
        columns = family.columns_from(s) if columns is None else columns
        return unchecked(family) if columns is None else family.misfits(columns, s)
    return unchecked(family) if columns is None else {"distance": _distance(family, columns, s)}


def unchecked(family: Family[Any], own: Collection[str] = ()) -> dict[str, Discrepancy]:
    """Stand in for a user's discrepancies, or the family's, where there are no observations."""
    names = own or (family.model_checks if isinstance(family, Checked) else ("distance",))
    return dict.fromkeys(names, Discrepancy.lacking(NO_OBSERVATIONS))


def explained(found: Discrepancy) -> Discrepancy:
    """Have a model check's finding and advice written from its meaning, when they are read."""
    if found.meaning is None or found.law is None or not np.any(found.usable):
        return found
    if np.ndim(found.observed):  # a batch's members may fail on either side
        return found._replace(advice=found.meaning.high.advice)
    bare = found._replace(picture=None)
    return found._replace(finding=partial(_finding, bare), advice=partial(_advice, bare))


def _reading(found: Discrepancy) -> Reading:
    assert found.meaning
    assert isinstance(found.law, Univariate)
    return found.meaning.low if found.observed < found.law.median() else found.meaning.high


def _finding(found: Discrepancy, threshold: float) -> str:
    plainly = found.meaning.plainly if found.meaning else None
    name, restate = (plainly.name, plainly.restate) if plainly else (found.statistic, None)
    numbers = found.finding or expected(
        "The model", name, found.law, found.observed, threshold, restate
    )
    fault = _reading(found).fault if judge(found).p_value < threshold else ""
    return f"{fault} {numbers}".strip()


def _advice(found: Discrepancy, _: float) -> str:
    return _reading(found).advice


def _distance(family: Family[Any], columns: Columns, s: Summary) -> Discrepancy:
    """Locate Anderson and Darling's distance from the best-fitting law, among replicates."""
    x, best = columns["data"], family.estimate(s)
    if (
        len(x) < len(family.parameters) + 3
        or len(columns) > 1
        or not np.isfinite(list(best.values())).all()
    ):
        return Discrepancy.lacking("it needs enough observations to fit, and no other column")

    def distance(rows: Array, at: Values) -> Array:
        law, rows = family.law(at_rows(at, np.s_[:, None]), {}), np.sort(rows, axis=1).astype(float)
        below, beyond = law.tails(rows)
        if law.integer:  # each value is spread over its own mass, evenly among its ties
            mass, ranks = np.exp(law.logpdf(rows)), np.arange(rows.shape[1])
            first, last = (
                np.array([np.searchsorted(row, row, side) for row in rows])
                for side in ("left", "right")
            )
            left = mass * (last - ranks - 0.5) / (last - first)
            below, beyond = below - left, beyond + left
        logs = np.log(np.maximum(below, 1e-300)) + np.log(np.maximum(beyond[:, ::-1], 1e-300))
        return -rows.shape[1] - logs @ (2 * np.arange(rows.shape[1]) + 1) / rows.shape[1]

    many = {name: np.full(_REPLICATES, value) for name, value in best.items()}
    rows = np.concatenate(list(family.simulate(many, min(len(x), _MOST_ROWS), fixed())))
    replicates = distance(rows, family.estimate(family.summarize_rows(rows)))
    sound = np.isfinite(replicates)
    return Discrepancy(
        SizeRanked.of(replicates[sound], (0, np.inf)),
        distance(x[None], at_rows(many, slice(1)))[0],
        "distance from the fitted distribution",
        note="at the values that fit best",
        failed=int(np.sum(~sound)),
        meaning=DISTANCE,
    )
