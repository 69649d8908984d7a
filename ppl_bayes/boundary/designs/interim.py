"""Check a trial's interim data, and give the plan of what is still to come."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...families.capabilities import OneStatistic
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...updates.choose import choose
from ...verbs.planning.designs.arm import Arm
from ...verbs.planning.designs.plan import Plan
from ..fits.of_model import ModelFit
from ..models.model import Model
from .words import in_words


def read_fits(fits: Sequence[object], models: Sequence[Model]) -> list[ModelFit]:
    """Check that there is one fit to each arm's data so far, under that arm's own model."""
    if len(fits) == 1 and isinstance(fits[0], tuple | list):  # a pair, as the models were given
        fits = fits[0]
    if len(fits) != len(models):
        raise TypeError(
            f"given takes a fit for each of the design's {len(models)} arm{'s' * (len(models) - 1)}"
            f", but it was given {len(fits)}. For an arm with no data yet, pass model.fit()."
        )
    found = []
    for fit, model in zip(fits, models, strict=True):
        if not isinstance(fit, ModelFit) or fit.batch_shape:
            kind = (
                "a batch of fits" if isinstance(fit, ModelFit) else f"of type {type(fit).__name__}"
            )
            raise TypeError(
                f"given takes the fit of one data set for each arm, but one is {kind}. Pass "
                "model.fit(data)."
            )
        if not _same(fit.model, model):
            other = repr(fit.model) if repr(fit.model) != repr(model) else "one with another prior"
            raise ValueError(
                f"Each fit must be of its own arm's model, {model!r}, but it is of {other}. "
                "Check their order. To take another posterior as the truth, pass it as at."
            )
        found.append(fit)
    return found


def _same(model: Model, other: Model) -> bool:
    """Say whether two models agree. Priors that were worked out may differ and print alike."""
    words = [(type(m.family), m.family.description, repr(m.prior.law)) for m in (model, other)]
    law, twin = model.prior.law, other.prior.law
    if words[0] != words[1] or law is twin:
        return words[0] == words[1]
    if not (isinstance(law, Univariate) and isinstance(twin, Univariate)) or law.parts().atoms:
        return True
    return bool(np.allclose(law.bulk(), twin.bulk(), 1e-6, 1e-6 * law.bulk()[1]))


def rest_of(whole: Plan, fits: Sequence[ModelFit]) -> Plan:
    """Give the looks that these data have not passed, with each arm's posterior as its prior."""
    done = np.array([_size(fit) for fit in fits])
    left = np.where(np.isclose(whole.sizes, done, 1e-12, 0), 0.0, whole.sizes - done)
    if (left[-1] < 0).any():
        raise ValueError(
            f"The interim data must not go beyond the last look, n={in_words(whole.sizes[-1])}, "
            f"but they have n={in_words(done)}. Make the design again, with the sizes that were "
            "reached as its last look."
        )
    arms = tuple(
        Arm(replace(arm.study, law=_posterior(arm, fit)))
        for arm, fit in zip(whole.arms, fits, strict=True)
    )
    return whole.rest(arms, left[(left >= 0).all(axis=1)])


def _size(fit: ModelFit) -> float:
    """Give how far an arm has come, in the units of a design's n."""
    family, s = fit.model.family, fit.data.summary
    return float(family.statistic(s)[1] if isinstance(family, OneStatistic) else s.n)


def _posterior(arm: Arm, fit: ModelFit) -> Law:
    s, study = fit.data.summary, arm.study
    return choose(study.family, study.law).posterior(s) if s.n else study.law
