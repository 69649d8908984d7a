"""Widen and repair the priors of a PyMC model, and say what changed."""

from collections.abc import Mapping

import numpy as np
import pymc as pm

from ...numerics.rules import FACTOR, Unsure, one_of
from ...updates.sampling import graphs
from ...updates.sampling.adoption import observed_data
from ...updates.sampling.structure import find_roles
from ...updates.sampling.widening import with_wider_priors
from ...updates.sampling.wording import distribution_of
from ...verbs.pymc_checks.findings import Found
from ...verbs.pymc_checks.repair import Checked, Climb
from ..inputs.arguments import single
from ..inputs.kinds import Answer
from ..results.check import check_of
from ..results.checks import Checks
from ..results.repair import Change


def widened_model(model: pm.Model, factor: float | Mapping[str, float]) -> pm.Model:
    """Widen each named prior by its factor, or all those that are checked by one."""
    own = [rv.name for rv in find_roles(model).checked]
    factors = factor if isinstance(factor, Mapping) else dict.fromkeys(own, factor)
    if not factors:
        raise ValueError(
            f"factor must reach a proper prior, but factor={factor!r} and the model's are {own}. "
            "Name one of them."
        )
    for name, value in factors.items():
        one_of("each name in factor", name, own)
        each = np.full(graphs.shapes([model[name]])[0], single("factor", value, FACTOR), float)
        try:
            model = with_wider_priors(model, {name: each})
        except Unsure as error:
            raise Unsure(
                f"The prior of {name} must be one that can be widened, but {error}. Name the "
                "others in a mapping, such as {'mu': 2}."
            ) from None
    return model


def require_same_data(model: pm.Model, other: pm.Model) -> None:
    """Refuse another model whose observed variables differ in name, shape or type."""
    ours, theirs = (
        {name: f"{own[name].dtype} {x.shape}" for name, x in observed_data(own).items()}
        for own in (model, other)
    )
    if ours != theirs:
        raise ValueError(
            f"other must observe what this model does, {ours}, but it observes {theirs}. Change "
            "only the priors, as fit.widen(2) does."
        )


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
