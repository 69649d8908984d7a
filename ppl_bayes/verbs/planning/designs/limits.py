"""A design's regions as a whole: the data that decide each look, and why none may succeed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....numerics import Array
from ....numerics.text import percent
from .plan import SUCCESS, Plan
from .regions import Lines, pieces
from .rule import Rule
from .scenario import Scenario

_LIKELY = 1e-3  # of a statistic's law, that lies beyond the range to show


def shown(plan: Plan, truth: Scenario, arm: int, look: int) -> Array:
    """Give a statistic's whole range if that has an end, and otherwise its likely one."""
    own, size = plan.statistics[arm], plan.sizes[look, arm]
    if own.bounded(size):
        return own.support(size)
    return own.window(truth.thetas(_LIKELY), size, _LIKELY)


def stretches(plan: Plan, look: int, second: Array, window: Array) -> list[list[Array]]:
    """List for each line and each way to stop the rows (from, to) of the first statistic.

    Cuts are sought far beyond the window, and a stretch that has no end runs to the support's.
    """
    own, size = plan.statistics[0], plan.sizes[look, 0]
    beyond = 100 * (np.ptp(window) + own.counts) if own.link.is_identity else 10.0
    support = own.support(size)
    wide = np.clip(window + np.array([-beyond, beyond]), *support)
    edges, decisions = pieces(plan, look, Lines.at(second, plan.sizes[look], wide))
    if own.counts or not size:
        first, last = np.maximum(edges[:-1] + 1, support[0]), edges[1:]
        last = np.minimum(last, support[1]) if own.bounded(size) else last
        real = (first <= last) & (edges[:-1] < edges[1:])
    else:
        first, last = own.link.inverse(edges[:-1]), own.link.inverse(edges[1:])
        real = first < last
    return [
        [_joined(first[kept, i], last[kept, i], decisions[kept, i] == kind) for kind in range(2)]
        for i, kept in enumerate(real.T)
    ]


def _joined(first: Array, last: Array, chosen: Array) -> Array:
    """Merge each run of chosen pieces into one."""
    changes = np.diff(np.concatenate([[0], chosen, [0]]))
    return np.stack([first[changes[:-1] > 0], last[changes[1:] < 0]], axis=1)


def ruled_out(plan: Plan) -> str:
    """Say which claim of success the prior rules out, if any."""
    for rule in plan.success if plan.proper else ():
        claim = rule.claim
        if claim.has_law and not claim.of_laws([arm.study.prior for arm in claim.arms]).any():
            return f"It can never succeed: the prior gives {claim} no probability, so no data can."
    return ""


def why_never(plan: Plan, truths: Sequence[Scenario]) -> str:
    """Say why a design's power is 0."""
    if reason := ruled_out(plan):
        return reason
    if not plan.sizes.any():
        return "These data have reached the last look, and do not meet its rules of success."
    if not plan.exact:
        return "None of the simulated trials succeeded, so the chance is small, if not 0."
    looks, arms = range(len(plan.sizes)), range(len(plan.arms))
    windows = [[shown(plan, truths[arm], arm, look) for arm in arms] for look in looks]
    if _possible(plan, windows):
        return (
            "Some data would succeed, but this truth all but rules them out, or the trial has "
            "stopped for futility before they can arise."
        )
    whole = all(
        plan.statistics[arm].bounded(plan.sizes[look, arm]) for arm in arms for look in looks
    )
    opening = "It can never succeed" if whole else "It cannot succeed with any likely data"
    for rule in plan.success:
        if not _possible(replace(plan, success=(rule,)), windows):
            best = max(_best(plan, rule, look, windows[look]) for look in looks)
            return (
                f"{opening}: at best {rule.claim} gets a probability of about "
                f"{percent(best)}, and the rule asks for more than {rule.demand}. It needs "
                "more data, a looser rule or a weaker prior."
            )
    return f"{opening}: each rule of success can hold, but no data meet them all at once."


def _spanning(plan: Plan, arm: int, windows: list[Array]) -> Array:
    """Give some statistics across an arm's window, or 0 for an arm that is not there."""
    if arm == len(plan.arms):
        return np.zeros(1)
    places = np.linspace(windows[arm][0], windows[arm][1], 33)
    return np.unique(np.round(places) if plan.statistics[arm].counts else places)


def _possible(plan: Plan, windows: list[list[Array]]) -> bool:
    return any(
        len(line[SUCCESS])
        for look, own in enumerate(windows)
        for line in stretches(plan, look, _spanning(plan, 1, own), own[0])
    )


def _best(plan: Plan, rule: Rule, look: int, windows: list[Array]) -> float:
    first, second = (v.ravel() for v in np.meshgrid(*(_spanning(plan, i, windows) for i in (0, 1))))
    lines = Lines.at(second, plan.sizes[look], windows[0])
    return float(rule.claim.of_statistics(first, second, lines.sizes).max())
