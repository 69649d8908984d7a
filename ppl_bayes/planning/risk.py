"""A rule's expected loss before the data, and the least that any rule can have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.closed_form import ClosedForm
from ..distributions.univariate import Univariate
from ..formatting import measured
from ..inputs.rules import fixed
from ..numerics import Array
from ..numerics.batches import chunks
from ..results import Result, objects
from ..verbs.decisions import Loss
from .study import Study, at_each_size, mean_of, method_of

_MOST_OBSERVATIONS = 10**6  # in a data set that is simulated whole, for a rule to see


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Risk(Result):
    """``value`` is the expected loss under the joint law of the parameter and the data."""

    what: str
    n: Any
    value: Any

    _columns = ("n", "value")

    def _sentence(self) -> str:
        return f"{self.what}, with n = {self.n:,g}: {measured(self.value, self.mcse)}"


def risk(study: Study, n: Array, loss: Loss, rule: Callable[[Any], Any] | None) -> Risk:
    """Give the prior risk of a rule, or with none the Bayes risk."""
    if rule is not None and not callable(rule):
        raise TypeError(f"rule must be a function of the data, but rule={rule!r}. Try np.mean.")
    value, mcse = at_each_size(
        lambda size: _of_rule(study, size, loss, rule) if rule else _least(study, size, loss), n
    )
    what = (
        f"{'Prior risk of the rule' if rule else 'Bayes risk'} for {study.psi.name} under "
        f"{loss.name} loss"
    )
    return Risk(what=what, n=n, value=value, mcse=mcse, method=method_of(mcse))


def _least(study: Study, n: Array, loss: Loss) -> Any:
    model: Any = study.model

    def posterior_risks(s: Any) -> Array:
        laws: Univariate = study.posteriors(s)
        return (
            loss.best(laws)[1]
            if loss.closed
            else laws._each(lambda law: loss.best(law, precise=False)[1])
        )

    quick = loss.closed and (isinstance(study.prior, ClosedForm) or study.listed)
    if model._one_dimensional and (study.base or study.listed):
        law = model._predictive(model._prior, n)
        size = (
            (20_000 if quick and law.method == "exact" else 400)
            if law._integer
            else 100
            if quick
            else 40
        )
        for reach in (7, 21):  # a heavy tail may hold much of the risk, or an infinite amount
            totals, weights = law._nodes(size * reach // 7, reach)
            totals, weights = totals[weights > 0], weights[weights > 0]
            terms = weights * posterior_risks(model._summary(*np.broadcast_arrays(totals, n)))
            if not terms[weights < 10.0 ** -(reach**2 / 4.7)].sum() > 1e-6 * terms.sum():
                return terms.sum()
        return np.inf if max(terms[0], terms[-1]) > 1e-3 * terms.max() else terms.sum()
    moment = {"quadratic": study.prior._std, "absolute": study.prior._mean}.get(loss.name)
    if study.base and moment and not np.isfinite(moment()):  # no simulation could show it
        return np.inf
    return study.average(posterior_risks, model._prior, n, None if quick else 400)


def _of_rule(study: Study, n: Array, loss: Loss, rule: Callable[[Any], Any]) -> Any:
    if n % 1 or n > _MOST_OBSERVATIONS:
        raise ValueError(
            f"n must be a whole number of at most {_MOST_OBSERVATIONS:,} for a rule, which sees "
            f"whole data sets, but n={n:g}. Use a smaller n, or leave out the rule."
        )
    model, rng, size = study.model, fixed(), int(n)
    count = int(np.clip(5e7 // size, 200, 50_000))
    points = model._prior._rvs((count,), rng)
    actions = [
        rule(model._as_given(row))
        for some in chunks((count,), 1 + 10**6 // size)
        for row in model._simulate(points[some], size, rng)
    ]
    taken = objects(actions) if isinstance(actions[0], str) else np.array(actions, float)
    if taken.shape != (count,):
        raise ValueError(
            f"rule must give one action for a data set, but it gave {actions[0]!r}. Return one "
            "value."
        )
    return mean_of(loss.function(study.psi.at(model._named(points), (count,)), taken))
