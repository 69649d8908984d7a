"""The probability that a rule must ask, to hold a design's type I error.

The search is in that probability's normal score.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from ....numerics import Array
from ....numerics.estimate import Estimate
from .chances import Chances, excess_over
from .plan import Outcomes, Plan
from .rule import TIE, Rule
from .scenario import Scenario

_MOST_SCORE = 6.0  # the probability is then within 1e-9 of 0 or 1
_NEARBY = 0.2  # the scores on each side, between which a slope is measured
_FEWEST_ERRORS = 5  # among the simulated trials, that alpha must allow


def threshold(plan: Plan, truths: Sequence[Scenario], alpha: float) -> Plan:
    """Give the design whose first rule asks the least that keeps success within ``alpha``."""
    chances, rule = Chances(truths, keep=True), plan.success[0]
    if rule.earlier and not (min(rule.earlier) > 0.5 and 0.5 < rule.prob < 1):
        raise ValueError(
            "threshold needs each look's prob above 0.5, and the last below 1, but they are "
            f"{rule.demand}. Start from such values."
        )
    stepped = plan.counts and rule.claim.monotone and set(rule.earlier) <= {1.0, rule.prob}

    def outcomes(score: float) -> Outcomes:
        return chances.of(plan.for_power().demanding(float(special.ndtr(score))))

    def excess(score: float) -> float:
        found = outcomes(score)
        if alpha * (trials := found.trials.min()) < _FEWEST_ERRORS:
            raise ValueError(
                f"alpha must be at least {_FEWEST_ERRORS / trials:.2g} where it is judged by "
                f"{trials:,.0f} simulated trials, but alpha={alpha:g}. Pass a larger one."
            )
        error = found.power.max()
        return float(excess_over(error, alpha)) + 1e-300 * (error > alpha)

    # The rule allows too much at low, and holds alpha at high.
    low, high, score = -np.inf, np.inf, float(np.clip(-special.ndtri(alpha), -5, 5))
    tried: list[tuple[float, float]] = []
    while high - low > 100 * TIE:
        tried.append((score, value := excess(score)))
        low, high = (score, high) if value > 0 else (low, score)
        if low >= _MOST_SCORE or high <= -_MOST_SCORE:
            raise ValueError(_no_threshold(rule.claim, alpha, too_many=value > 0))
        score = _next_score(tried, low, high)
        steps = _steps(rule, low, high) if stepped and high - low < np.inf else np.empty(0)
        if len(steps) > 1:
            score = float(steps[np.abs(steps[:-1] - score).argmin()]) + TIE / 2
        elif len(steps) and excess(least := float(steps[0]) + 10 * TIE) <= 0:
            low = high = least  # just above the step, so that no rounding falls short of it
    prob = float(special.ndtr(high))
    return plan.demanding(Estimate(prob, _error(outcomes, high)) if chances.simulated else prob)


def _error(outcomes: Callable[[float], Outcomes], score: float) -> float:
    """Give a simulated threshold's Monte Carlo error: that of its chance, over the slope."""
    scores, found = score + np.array([-_NEARBY, _NEARBY]), outcomes(score)
    more, less = (outcomes(own).power.max() for own in scores)
    error = found.error(found.power)[found.power.argmax()]
    return float(error * np.diff(special.ndtr(scores))[0] / max(more - less, error, 1e-300))


def _steps(rule: Rule, low: float, high: float) -> Array:
    """List the scores that counts have been seen to give: only there can the error change."""
    scores = np.unique(special.ndtri(np.fromiter(rule.claim.memo.values.values(), float)))
    scores = scores[(scores > low + TIE) & (scores <= high + TIE)]
    return scores[np.diff(scores, append=np.inf) > TIE]


def _next_score(tried: list[tuple[float, float]], low: float, high: float) -> float:
    """Take a secant step; or halve the bracket, where the chance moves by jumps."""
    (before, then), (score, now) = tried[max(len(tried) - 2, 0)], tried[-1]
    slope = (now - then) / (score - before) if len(tried) > 1 else -1.0
    move = -now / slope if slope < 0 else np.copysign(np.inf, now or -1)
    move += np.copysign(30 * TIE, now or -1)  # so that a root is soon passed on both sides
    if np.isinf(high - low):
        reach = 2.0 ** len(tried)
        least = 0.02 * (len(tried) - 1) ** 2
        move = np.copysign(np.clip(abs(move), least, reach if slope < 0 else 4 * least), move)
        return float(np.clip(score + move, -_MOST_SCORE, _MOST_SCORE))
    trusted = low < score + move < high and (len(tried) < 8 or len(tried) % 2)
    return float(score + move if trusted else (low + high) / 2)


def _no_threshold(claim: object, alpha: float, too_many: bool) -> str:
    if too_many:
        return (
            f"No probability for {claim} keeps the chance of success within alpha={alpha:g} at "
            "these truths. Check that at gives truths under which success would be an error."
        )
    return (
        f"The chance of success is within alpha={alpha:g} whatever probability {claim} must get, "
        "so there is no least one. Check at, and put first the rule that is to be set."
    )
