"""The data that decide each look, as a table."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...numerics import Array
from ...verbs.planning.designs.curves import Focus, round_values
from ...verbs.planning.designs.limits import shown, stretches
from ...verbs.planning.designs.scenario import Scenario
from ...verbs.planning.designs.size import LARGEST

if TYPE_CHECKING:
    import pandas as pd

    from .design import Design

_ENDS = "success_from", "success_to", "futility_from", "futility_to"


class Look(NamedTuple):
    """One look's boundary, in the statistics of all the data so far."""

    second: Array
    lines: list[list[Array]]  # for each of those, the stretches of success and of futility
    window: Array  # the range of the first statistic that is worth drawing


def boundaries(
    design: "Design", truths: Sequence[Scenario], points: int, counts: int
) -> list[Look]:
    """Cut each look, for up to so many ``counts`` of the second arm, or else about ``points``."""
    plan = design.plan
    if not plan.exact:
        raise ValueError(
            "A boundary needs one statistic from each arm that settles every rule, as a count, a "
            f"mean or a total time does, but the rules of {design.models[0]!r} depend on more. "
            "Apply them to each look's fits, with given."
        )
    truths = [_typical(Focus(plan, truths), arm) for arm in range(len(truths))]
    found = []
    for look in range(len(plan.sizes)):
        second = places = np.zeros(1)
        if len(plan.arms) == 2:
            second, places = _listed(design, look, shown(plan, truths[1], 1, look), points, counts)
        window = shown(plan, truths[0], 0, look)
        shift, factor = _to_totals(design, 0, look)
        lines = [
            [shift + factor * own for own in line] for line in stretches(plan, look, places, window)
        ]
        ends = shift + factor * plan.statistics[0].values(window, plan.sizes[look, 0])
        found.append(Look(second, lines, ends))
    return found


def _typical(focus: Focus, arm: int) -> Scenario:
    """Stand in for a prior, which may be too vague to show, by values around its centre."""
    truth = focus.truths[arm]
    if truth.at is not None or truth.study.listed or not focus.plan.sizes[-1, arm]:
        return truth
    return focus.moved(arm, np.quantile(focus.range_of(arm), [1 / 6, 5 / 6]))


def _listed(
    design: "Design", look: int, window: Array, points: int, counts: int
) -> tuple[Array, Array]:
    """Give round values of the second arm's statistic, and their places among the new data's."""
    plan, (shift, factor) = design.plan, _to_totals(design, 1, look)
    own, size = plan.statistics[1], plan.sizes[look, 1]
    if not size or (own.counts and np.ptp(window) <= counts):
        least = own.support(size)[0]
        places = np.arange(
            least if window[0] - least < np.ptp(window) / 2 else window[0], window[1] + 1
        )
        return shift + places, places
    low, high = shift + factor * own.link.inverse(window)
    totals = round_values(low, high, points)
    return totals, own.link.forward((totals - shift) / factor)


def boundary_table(design: "Design", truths: Sequence[Scenario]) -> "pd.DataFrame":
    """Give a row for each look and value of the second arm, and more where a region has pieces."""
    import pandas as pd

    none, rows = (np.nan, np.nan), []
    for look, sizes, (second, lines, _) in zip(
        design.looks, design.sizes, boundaries(design, truths, 30, LARGEST), strict=True
    ):
        for value, line in zip(second, lines, strict=True):
            pairs = list(zip_longest(*line, fillvalue=none)) or [(none, none)]
            rows += [(look, *sizes, value, *success, *futility) for success, futility in pairs]
    arms = design.plan.statistics
    names = ["n", "b"] if len(arms) == 1 else ["n_a", "n_b", "b"]
    frame = pd.DataFrame(rows, columns=["look", *names, *_ENDS])
    unused = ["b"] * (len(arms) == 1) + list(_ENDS[2:]) * (not design.plan.futility)
    counts = [*names[:-1], *["b"] * arms[-1].counts, *_ENDS * arms[0].counts]
    whole = [name for name in counts if (frame[name].dropna() % 1 == 0).all()]
    return frame.astype(dict.fromkeys(whole, "Int64")).drop(columns=unused)


def _to_totals(design: "Design", arm: int, look: int) -> tuple[float, float]:
    """Give the shift and factor from the new data's statistic to that of all an arm's data."""
    if not design.fits:
        return 0.0, 1.0
    own, size = design.plan.statistics[arm], design.plan.sizes[look, arm]
    so_far, done = own.family.statistic(design.fits[arm].data.summary)
    share = float(done / (done + size)) if own.averages and done else 0.0
    return float(so_far * (share if own.averages else 1)), 1 - share
