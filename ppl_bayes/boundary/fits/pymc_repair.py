"""Repair the priors of a PyMC model, and say what changed."""

from collections.abc import Mapping

import numpy as np
import pymc as pm

from ...updates.sampling.wording import distribution_of
from ...verbs.pymc_checks.findings import Found
from ...verbs.pymc_checks.repair import Checked, Climb
from ..inputs.kinds import Answer
from ..results.check import check_of
from ..results.checks import Checks
from ..results.repair import Change


def prior_checks(found: Mapping[str, Found], level: float) -> Checks:
    """Judge what the check of each prior found."""
    return Checks.of("prior", [check_of(name, f.discrepancy) for name, f in found.items()], level)


def checked(model: pm.Model, found: Mapping[str, Found], level: float) -> Checked:
    """Put a model's check in the form that the repair works on."""
    made = {str(n): bool(c) for n, c in prior_checks(found, level).items() if c.passed is not None}
    return Checked(model, found, made)


def changes(first: Checked, climb: Climb) -> list[Change]:
    """Say what became of each prior that failed, at first or on the way."""

    def text(at: Checked, name: str) -> str:
        return distribution_of(at.model, at.model[name])

    def p_value(at: Checked, name: str) -> Answer:
        return at.found[name].discrepancy.p_value or np.nan

    return [
        Change(
            name,
            before=text(first, name),
            after=text(climb.now, name),
            factor=float(np.max(climb.factors.get(name, 1.0))),
            p_before=p_value(first, name),
            p_after=p_value(climb.now, name),
            passed=climb.now.passed.get(name, False),
            reason=climb.reasons.get(name),
        )
        for name in first.found
        if name in (*first.failed, *climb.factors, *climb.reasons)
    ]
