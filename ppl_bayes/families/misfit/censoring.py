"""The total time on test against a prior, when the rule that stopped the study is not known."""

from collections.abc import Callable

import numpy as np

from ...laws.univariate import Univariate
from ...numerics import Array
from ..capabilities import Discrepancy


def time_on_test(
    total_time: Callable[[Array], Univariate], total: Array, events: Array, censored: Array
) -> Discrepancy:
    """Locate each total, where ``total_time(d)`` is the law of the time that d events take.

    A study that stopped at its dth event has the law for d. One that stopped at a time lies
    between its dth event and the next, so a ``censored`` total must be surprising under both laws.
    Its d is random too, and the density shares the level between the tails differently for each d.
    Holding each tail to half the level allows for that, and at most doubles the p-value.
    """
    usable = total > 0
    total = np.where(usable, total, 1.0)[()]
    law = total_time(np.maximum(events, 1.0))
    found = Discrepancy(law, total, "total time", usable, "no life has been watched")
    if not np.any(censored):
        return found
    following = total_time(events + 1.0)
    at_an_event = law.p_value(total)
    either = np.maximum(at_an_event, following.p_value(total))
    too_many = np.where(events > 0, law.tails(total)[0], 1.0)
    too_few = following.tails(total)[1]
    p_value = np.clip(2 * np.minimum(too_many, too_few), either, np.minimum(2 * either, 1.0))
    return found._replace(
        p_value=np.where(censored, p_value, at_an_event)[()],
        note="conservative, since censored lives leave it open how the study stopped",
    )
