"""The model check: each group is located in the law that all the others give it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...families.capabilities import Discrepancy, OneStatistic
from ...laws.draws.draws import Draws
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.batches import chunks
from ...numerics.estimate import fixed
from ...numerics.progress import progress_bar
from ...updates.predictive import predictive
from ..explanations import expected, scale_in_words
from .replicates import REPLICATES, Replicable
from .statistics import p_values_of

_PLAIN = 1e-5  # a smaller p-value needs the tails, and is found for its group alone
_AT_ONCE = 256  # groups
_MOST_LAWS = 12
_ADVICE = (
    "Look for an error in that group's data, or for what sets it apart. Fit again without it, to "
    "see how much it matters."
)


def group_misfits(fit: Replicable) -> Iterator[tuple[int, Discrepancy]]:
    """Locate every group, in any order. Of many, only the most surprising get a law each."""
    pool, family, own = fit.pool, fit.family, fit.own
    p_values = np.zeros(pool.new)
    if isinstance(family, OneStatistic) and pool.informative > 1:
        rows = np.flatnonzero(pool.dispensable & own.informative)
        for run in progress_bar(chunks(rows.shape, _AT_ONCE), "Checking the groups"):
            some = rows[run]
            p_values[some] = p_values_of(
                family, own.summaries(some), pool.left_out(some), far=False
            )
    order, alone = np.argsort(p_values), max(_MOST_LAWS, np.sum(p_values <= _PLAIN))
    for group in progress_bar(order[:alone].tolist(), "Checking the least likely groups"):
        yield group, _located(fit, group, p_values[group])
    for group in order[alone:].tolist():
        yield group, Discrepancy(p_value=p_values[group])


def _located(fit: Replicable, group: int, p_value: Array) -> Discrepancy:
    """Give one group's law, and its p-value if that is not known yet."""
    if not fit.own.informative[group]:
        return Discrepancy.lacking("the group has no data")
    if fit.pool.informative < 2:
        return Discrepancy.lacking("it needs another group")
    family, others = fit.family, fit.pool.from_others(row := np.array([group]))
    if not isinstance(family, OneStatistic):
        return _by_simulation(fit, group, others.take((1,), 0))
    for far in False, True:
        if not p_value > _PLAIN:
            p_value = p_values_of(family, fit.own.summaries(row), others, far)[0]
    statistic, size = family.statistic(fit.own.summaries(group))
    law = predictive(family, others.take((1,), 0), np.where(size > 0, size, 1.0)[()])
    name = family.statistic_of(fit.own.summaries(group))
    return _explained(Discrepancy(law, statistic, name, p_value=p_value))


def _by_simulation(fit: Replicable, group: int, others: Univariate) -> Discrepancy:
    """Rank its estimate among replicates: more of them, if the level that it shares needs it."""
    estimate = fit.own.curves[0][group]
    for count in REPLICATES, int(np.clip(200 * fit.pool.informative, 2e4, 2e5)):
        u = fit.pool.link.forward(others.draw((count,), rng := fixed(group)))
        law = Draws.of(fit.replicated(np.array([group]), u[None], rng)[0][0])
        if law.p_value(estimate) > 0.01:
            break
    return _explained(Discrepancy(law, estimate, "estimate" + scale_in_words(fit.pool.link)))


def _explained(found: Discrepancy) -> Discrepancy:
    subject = "From the other groups, the model"
    finding = partial(expected, subject, found.statistic, found.law, found.observed)
    return found._replace(finding=finding, advice=_ADVICE)
