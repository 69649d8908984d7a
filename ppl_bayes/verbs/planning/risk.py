"""A rule's expected loss before the data, and the least that any rule can have."""

from numbers import Real

import numpy as np
from numpy.random import Generator

from ...families.capabilities import OneStatistic
from ...families.linear import NormalErrors
from ...laws.built.integrated import Independent
from ...laws.draws.draws import Draws
from ...laws.draws.heavy_tails import Unresolved
from ...laws.formulas.closed_form import ClosedForm
from ...laws.formulas.continuous import Normal
from ...laws.formulas.finite import Finite
from ...laws.joint import SPREADS
from ...laws.law import Law
from ...numerics import Array, Numbers, scalar
from ...numerics.batches import Summary, objects, select
from ...numerics.estimate import fixed, mean_of
from ...numerics.functions import UserFunction
from ...numerics.rules import Unsure
from ...numerics.trapezoid import RIPPLE, summed
from ...updates.update import INTEGRAL
from ..decisions import Loss
from .designs.scenario import Scenario
from .strata import Strata
from .study import Study

_WIDER = 1.8
_DRAWS = 1_000  # from each posterior whose exact law would be dear


def bayes_risk(study: Study, loss: Loss, n: Array) -> Numbers:
    """Give the risk of taking the best action for whatever data come."""

    def posterior_risks(s: Summary) -> Array:
        if study.update.cost > INTEGRAL or not (study.one_to_one or study.listed):
            return _least_risks(loss, study.posterior_draws(s, _DRAWS))
        laws = study.posteriors(s)
        if loss.closed:
            return loss.best(laws)[1]
        return laws.each(lambda law: loss.best(law, precise=False)[1])

    if not loss.closed and _always_infinite(study, loss, n):
        return np.inf
    formula = isinstance(study.prior, ClosedForm) and study.update.cost == 1
    quick = loss.closed and (formula or bool(study.listed))
    family = study.family
    if isinstance(family, OneStatistic) and (study.one_to_one or study.listed):
        law = study.predictive(n)
        size = (
            (20_000 if quick and law.method == "exact" else 400)
            if law.integer
            else (100 if quick else 40)
        )
        for reach in (7, 21):  # a heavy tail may hold much of the risk, or an infinite amount
            totals, weights = law.nodes(size * reach // 7, reach)
            totals, weights = totals[weights > 0], weights[weights > 0]
            terms = weights * posterior_risks(family.summaries_at(totals, n))
            if not terms[weights < 10.0 ** -(reach**2 / 4.7)].sum() > 1e-6 * terms.sum():
                return terms.sum()
        return np.inf if max(terms[0], terms[-1]) > 1e-3 * terms.max() else terms.sum()
    if _is_infinite(study, loss, n):
        return np.inf  # no simulation could show it
    count = study.count if quick else min(study.count, 400)
    if study.listed:
        return study.average(posterior_risks, n, count)
    points, importance = _wide_draws(study.law, count, rng := fixed())
    summaries = family.draw_summaries(family.space.values(study.law, points), n, rng)
    return _average(importance * posterior_risks(summaries))


def _wide_draws(prior: Law, count: int, rng: Generator) -> tuple[Array, Numbers]:
    """Draw with weights, more often from the tails of priors by name, where much risk may lie."""
    if not isinstance(prior, Independent):
        return prior.draw((count,), rng), 1.0
    values, weights = [], np.ones(count)
    for source in prior.sources:
        if isinstance(source, Normal) or source.parts().atoms:
            values.append(source.draw((count,), rng))
            continue
        (levels, own), order = Strata.of(count, _WIDER), rng.permutation(count)
        values.append(source.rough_ppf(levels[order]))
        weights *= own[order]
    return prior.assemble(values), weights


def _is_infinite(study: Study, loss: Loss, n: Array) -> bool:
    """Say whether the prior lacks the moment that a loss needs, and the data cannot make it up."""
    if loss.name == "your":
        return False
    moment = study.prior.std() if loss.name == "quadratic" else study.prior.mean()
    if isinstance(moment, Unresolved) or np.isfinite(moment):
        return False
    # Data fix a spread only to within a factor, and a conjugate prior ties a location to it.
    spread = isinstance(study.family, NormalErrors) and study.psi.name in SPREADS
    return spread or study.update.cost == 1 or _always_infinite(study, loss, n)


def _least_risks(loss: Loss, draws: Array) -> Array:
    """Give the risk of the best action, for each row of posterior draws."""
    if loss.closed and loss.name == "quadratic":
        return draws.var(axis=1, ddof=1)
    if loss.closed:
        return np.abs(draws - np.median(draws, axis=1, keepdims=True)).mean(axis=1)
    laws = (Finite.merged(row, np.zeros(len(row))) for row in draws)
    return np.array([loss.best(law, precise=False)[1] for law in laws])


def _always_infinite(study: Study, loss: Loss, n: Array) -> bool:
    """Say whether a typical data set leaves no finite risk, which no simulation could show."""
    if study.listed:
        return False
    space = study.family.space
    typical = space.values(study.law, study.law.centre()[None])
    s = select(study.family.draw_summaries(typical, n, fixed()), (1,), 0)
    return loss.diverges(study.after(s).of(study.psi, _DRAWS))


def bayes_rule_risk(truth: Scenario, loss: Loss, n: Array) -> Numbers:
    """Give the expected loss of the best action under the prior, when the truth may be another."""
    study, family = truth.study, truth.study.family
    if truth.at is None:
        return bayes_risk(study, loss, n)
    direct = study.update.cost <= INTEGRAL and bool(study.one_to_one or study.listed)

    def actions(s: Summary) -> Array:
        if not direct:
            return _best_actions(loss, study.posterior_draws(s, _DRAWS))
        laws = study.posteriors(s)
        if loss.closed:
            return np.asarray(laws.mean() if loss.name == "quadratic" else laws.median())
        return objects([loss.best(law, precise=False)[0] for law in laws.members()])

    whole, rng = truth.whole(), fixed()
    count = study.count if direct and loss.closed else min(study.count, 1000)
    values = study.values(whole, count, rng)
    psi = study.psi.at(family.space.named(values), (count,))
    if (exact := study.exact) and not truth.random:
        statistic = truth.statistic(float(n)).take((1,), 0)

        def losses(t: Array) -> Array:
            return _losses(loss, psi[:1], actions(exact.summaries_at(np.ravel(t), n)))

        # Where each mean is an integral, a short rule serves if the loss is smooth enough.
        quadratic = loss.closed and loss.name == "quadratic"
        dear = quadratic and (bool(study.function) or study.update.cost > 1)
        if statistic.integer:
            many = loss.closed and not (quadratic and study.function)
            totals, weights = statistic.nodes(20_000 if many else 400)
            return weights[weights > 0] @ losses(totals[weights > 0])
        if dear:
            totals, weights = statistic.nodes(80)
            terms = weights * losses(totals)
            if summed(np.log(terms)).ripple < RIPPLE:
                return terms.sum()
        if loss.closed:
            low, high = statistic.ppf(scalar(1e-15)), statistic.isf(scalar(1e-15))
            return statistic.expect(lambda t: losses(np.clip(t, low, high)).reshape(np.shape(t)))
    if not isinstance(truth.at, Law) and (tables := study.tables(whole, n, count)):
        return tables[1] @ _losses(loss, psi[:1], actions(tables[0]))
    return _average(_losses(loss, psi, actions(family.draw_summaries(values, n, rng))))


def _best_actions(loss: Loss, draws: Array) -> Array:
    """Give the best action for each row of posterior draws."""
    if loss.closed:
        return draws.mean(axis=1) if loss.name == "quadratic" else np.median(draws, axis=1)
    laws = (Finite.merged(row, np.zeros(len(row))) for row in draws)
    return objects([loss.best(law, precise=False)[0] for law in laws])


def _losses(loss: Loss, values: Array, actions: Array) -> Array:
    if actions.dtype == object and isinstance(actions[0], Real):
        actions = actions.astype(float)
    return loss.function(*np.broadcast_arrays(values, actions)).astype(float)


def rule_risk(truth: Scenario, loss: Loss, rule: UserFunction, n: Array) -> Numbers:
    """Give the expected loss of a function from the data to an action."""
    study = truth.study
    if truth.at is None and _always_infinite(study, loss, n):
        return np.inf
    family, rng, count = study.family, fixed(), int(np.clip(5e7 // n, 200, 50_000))
    values = study.values(study.law if truth.at is None else truth.whole(), count, rng)
    actions = [
        rule(family.as_given(row)) for rows in family.simulate(values, n, rng) for row in rows
    ]
    taken = objects(actions) if isinstance(actions[0], str) else np.array(actions, float)
    if taken.shape != (count,):
        raise ValueError(
            f"rule must give one action for a data set, but it gave {actions[0]!r}. Return one."
        )
    return _average(loss.function(study.psi.at(family.space.named(values), (count,)), taken))


def _average(losses: Array) -> float:
    """Average simulated losses, unless their tail is too heavy to have a mean."""
    if np.isposinf(losses).any():
        return np.inf
    if isinstance(found := Draws.of(losses).mean(), Unresolved):
        raise Unsure(f"The risk must be finite to be simulated. {found.reason}")
    return mean_of(losses)
