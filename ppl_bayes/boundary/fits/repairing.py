"""Repair a fit's prior, and keep the record of it through what is done to the fit afterwards."""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...laws.built.integrated import Independent
from ...laws.formulas.normal_gamma import NormalGamma
from ...laws.law import Improper, Law
from ...laws.widening import WHOLE, obstacle, piece
from ...numerics import Array, scalar
from ...numerics.estimate import Estimate
from ...numerics.text import brief
from ...numerics.warning import warn
from ...verbs.repair import Ladder, Parts, Verdict, Verdicts, parts_checked
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, dress, join, labelled
from ..results.checks import Checks
from ..results.repair import Change, Repairing
from .fit import Fit

if TYPE_CHECKING:
    from .exact import ExactFit

_COLUMNS = ("factor", "p_before", "p_after", "passed")


def verdicts(checks: Checks) -> Verdicts:
    """Take the labels off a set of checks."""
    return {
        name: Verdict(*np.broadcast_arrays(*map(np.asarray, (c.p_value, c.mcse, c.threshold))))
        for name, c in checks.items()
    }


def mended(
    ladder: Ladder, parts: Parts, checks: Checks, labels: Labels | None = None
) -> tuple[Law, list[Change]]:
    """Give the repaired prior, and what became of each part that failed."""
    stated, first = ladder.prior, verdicts(checks)
    failed = [name for name in parts if name in first and first[name].fails.any()]
    at_fault = (
        [stated] if obstacle(stated) else [piece(stated, p) for n in failed for p in parts[n]]
    )
    if (failed or isinstance(stated, Improper)) and all(map(obstacle, at_fault)):
        raise ValueError(
            f"repair needs a prior that can be widened, but {obstacle(at_fault[0])}: it is "
            f"{at_fault[0]!r}. State another prior, and fit again."
        )
    if not failed:
        return stated, []
    law, last = ladder.climb(parts, first)

    def shown(values: Array) -> Answer:
        return dress(np.broadcast_to(values, ladder.shape), labels)

    def p_value(verdict: Verdict) -> Answer:
        simulated = not ladder.shape and verdict.mcse
        return Estimate(verdict.p_value, verdict.mcse) if simulated else shown(verdict.p_value)

    changes = []
    for name, own in parts.items():
        factor = reduce(np.maximum, (ladder.factors.get(each, scalar(1)) for each in own))
        if name in failed or np.any(factor != 1) or last[name].fails.any():
            before, after = _texts(stated, law, name, own)
            p_before, p_after = p_value(first[name]), p_value(last[name])
            passed, reason = shown(~last[name].fails), ladder.reasons.get(name)
            changes.append(
                Change(name, before, after, shown(factor), p_before, p_after, passed, reason)
            )
    return law, changes


def _texts(before: Law, after: Law, name: Hashable, own: Sequence[Hashable]) -> tuple[str, str]:
    """Write what one check is about in two priors: of priors by name, those that differ."""
    if isinstance(before, Independent):
        own = [p for p in own if repr(piece(before, p)) != repr(piece(after, p))] or own

    def text(law: Law) -> str:
        if isinstance(law, NormalGamma) and "precision" not in own:
            return f"mu0={brief(law.mu0)}, tau0={brief(law.tau0)}"
        if list(own) in ([name], [WHOLE]):
            return repr(piece(law, own[0]))
        return ", ".join(f"{each} ~ {piece(law, each)!r}" for each in own)

    return text(before), text(after)


def concluded[F: Fit](fit: F, original: Fit, changes: Sequence[Change], level: float) -> F:
    """Record a repair on the fit that it gave, with any earlier one. Warn if a conflict is left."""
    merged = {change.name: change for change in changes}
    if earlier := original.repairing:
        original, old = earlier.original, {change.name: change for change in earlier.changes}
        for name in old.keys() & merged.keys():
            factor = old[name].factor * merged[name].factor
            merged[name] = merged[name]._replace(before=old[name].before, factor=factor)
        merged = old | merged
    fit = fit.remembering(Repairing(original, tuple(merged.values()), level))
    if left := [str(change.name) for change in changes if not np.all(change.passed)]:
        warn(
            f"No rung repairs the prior of {', '.join(left[:12])}, which still conflicts with the "
            "data. See fit.repaired."
        )
    return fit


def of_members(fit: "ExactFit", part: "ExactFit", positions: Array | int) -> Repairing | None:
    """Give the record of the repair for part of a batch, unless none of it was in conflict."""
    if not (record := fit.repairing):
        return None
    original = cast("ExactFit", record.original).member(positions, part.labels)
    priors = original.model.prior.law, part.model.prior.law
    parts, changes = parts_checked(part.model.family, priors[0]), []

    def taken(values: Answer) -> Array:
        own = labelled(values)
        _, _, (_, at) = join(
            ("the fit", fit.batch_shape, fit.labels),
            ("the repair", np.shape(values), None if own is None else Labels.like(own)),
        )
        values = np.asarray(values) if at is None else np.asarray(values).flat[at]
        return np.broadcast_to(values, fit.batch_shape).flat[positions]

    for change in record.changes:
        columns = {name: taken(getattr(change, name)) for name in _COLUMNS}
        if np.any(columns["factor"] != 1) or not np.all(columns["passed"]):
            before, after = _texts(*priors, change.name, parts[change.name])
            shown: dict[str, Any] = {
                name: dress(values, part.labels) for name, values in columns.items()
            }
            changes.append(change._replace(before=before, after=after, **shown))
    return record._replace(original=original, changes=tuple(changes)) if changes else None
