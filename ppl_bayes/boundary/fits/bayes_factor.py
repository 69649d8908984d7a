"""The Bayes factor of any two fits to the same data."""

from math import prod

import numpy as np

from ...laws.law import NoPrior
from ...numerics import quiet
from ...numerics.batches import numbered
from ...numerics.warning import warn
from ...verbs.measure import exponential
from ..inputs.labels import join
from ..results.evidence import BayesFactor
from ..results.result import dressed, stacked
from .fit import Fit
from .of_model import ModelFit
from .records import Record, log_odds


@quiet
def bayes_factor(fit_a: Fit, fit_b: Fit) -> BayesFactor:
    """Give m_a(y) / m_b(y): how many times better the first model predicted the data.

    The fits may be exact or sampled, of this library's models or of PyMC's. They must be to the
    same data, in any order, and counts of successes may stand against the trials that they sum.
    Priors must be proper, but for flat variables that two PyMC models share.

    Two batches are compared member by member. Against one fit to all its data, a batch of groups
    is the model in which the groups are unrelated.

    Parameters
    ----------
    fit_a, fit_b
        The two fits.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> fair = pb.BernoulliModel(pb.Finite([0.5])).fit(n=100, successes=65)
    >>> pb.bayes_factor(pb.BernoulliModel(pb.Beta(1, 1)).fit([65], trials=[100]), fair)
    The data favour the first model: Bayes factor 11.5
    """
    for name, fit in (("fit_a", fit_a), ("fit_b", fit_b)):
        if not isinstance(fit, Fit):
            raise TypeError(
                f"{name} must be a fit, but it is a {type(fit).__name__}. Pass model.fit(data), "
                "or from_pymc(model)."
            )
    fits = fit_a, fit_b
    batches = [fit for fit in fits if fit.batch_shape]
    of_groups = [f for f in batches if isinstance(f, ModelFit) and f.given.shape == f.batch_shape]
    if not batches or len(batches) == len(of_groups) == 1:
        return _of_one(*fits)
    shape, labels, places = join(
        ("fit_a", fit_a.batch_shape, fit_a.labels), ("fit_b", fit_b.batch_shape, fit_b.labels)
    )
    first, second = (
        np.broadcast_to(numbered(fit.batch_shape) if at is None else at, shape).ravel()
        for fit, at in zip(fits, places, strict=True)
    )
    each = [_of_one(fit_a.member(first[i]), fit_b.member(second[i])) for i in range(prod(shape))]
    return dressed(stacked(each, shape), shape, labels)


def _of_one(fit_a: Fit, fit_b: Fit) -> BayesFactor:
    a, b = fit_a.record(), fit_b.record()
    _require_shared_flats(a, b)
    log = log_odds(a, b)
    if a.hidden or b.hidden:
        warn(
            f"Any data in the Potential {(a.hidden or b.hidden)[0]!r} cannot be compared. Make "
            "sure that both models are of the same data, with every constant of their densities."
        )
    if not log.mcse:
        return BayesFactor(value=np.exp(log), log_value=float(log))
    return BayesFactor(
        value=exponential(log), log_value=log, method="bridge sampling", mcse=log.mcse
    )


def _require_shared_flats(a: Record, b: Record) -> None:
    if unshared := a.flats ^ b.flats:
        name, *_ = min(unshared)
        raise NoPrior(
            f"A Bayes factor needs proper priors, but {name!r} has a flat or other improper one "
            "that the other model does not share. Give it a proper prior."
        )
