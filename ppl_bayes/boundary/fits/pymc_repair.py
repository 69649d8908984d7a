"""Repair the priors of a PyMC model, and say what changed."""

from collections.abc import Mapping

import numpy as np
import pymc as pm

from ...numerics.estimate import Estimate
from ...updates.sampling.wording import distribution_of
from ...verbs.pymc_checks.findings import Found
from ...verbs.pymc_checks.repair import Checked, Climb
from ..results.checks import Checks, check_of
from ..results.repair import Change


def prior_checks(found: Mapping[str, Found], level: float) -> Checks:
    """Judge what the check of each prior found."""
    return Checks.of("prior", [check_of(name, f.discrepancy) for name, f in found.items()], level)


def checked(model: pm.Model, found: Mapping[str, Found], level: float) -> Checked:
    """Put a model's check in the form that the repair works on."""
    checks = prior_checks(found, level)
    return Checked(model, found, {name: checks[name].passed for name in found})


def changes(first: Checked, climb: Climb) -> list[Change]:
    """Say what became of each prior that failed, at first or on the way."""

    def p_value(at: Checked, name: str) -> Estimate | float:
        return at.found[name].discrepancy.p_value or np.nan

    return [
        Change(
            name,
            *(distribution_of(at.model, at.model[name]) for at in (first, climb.now)),
            float(np.max(climb.factors.get(name, 1.0))),
            *(p_value(at, name) for at in (first, climb.now)),
            bool(climb.now.passed[name]),
            climb.reasons.get(name),
        )
        for name in first.found
        if name in (*first.failed, *climb.factors, *climb.reasons)
    ]
