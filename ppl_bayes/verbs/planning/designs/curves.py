"""The truths along which a design is worth showing: its power curve, and its type I error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....laws.law import Improper
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.estimate import fixed
from .chances import Chances
from .plan import Outcomes, Plan
from .scenario import Scenario, Truth


def round_values(low: float, high: float, steps: int) -> Array:
    """Give the multiples of a round number that lie in a range, in at most so many steps."""
    least = (high - low) / steps
    power = int(np.floor(np.log10(least)))
    step = min(each for each in 10.0**power * np.array([1, 2, 5, 10]) if each >= least)
    return np.round(step * np.arange(np.ceil(low / step), np.floor(high / step) + 1), -power)


class ErrorCurve(NamedTuple):
    """Values of the second arm's quantity, and the outcomes with psi on one edge of its claim."""

    edge: float
    second: Array
    outcomes: Outcomes


@dataclass(frozen=True, eq=False)
class Focus:
    """A design around one case. Each curve moves the arms' quantities, and keeps the rest."""

    plan: Plan
    truths: Sequence[Scenario]

    def centre(self, arm: int) -> Array:
        """Give an arm's quantity in this case; under a distribution, a central value."""
        study, at = self.truths[arm].study, self.truths[arm].at
        if isinstance(at, Mapping):
            space = study.family.space
            return study.psi.at(space.named(self.truths[arm].values()), ())
        if isinstance(at, np.ndarray | np.generic):
            return at
        if self.truths[arm].improper:
            return scalar(0)
        law = at if isinstance(at, Univariate) else replace(study, law=at or study.law).prior
        if study.listed:
            return law.mode()
        centre, spread = law.bulk()
        rounded = np.round(centre, 1 - int(np.floor(np.log10(spread)))) if spread > 0 else centre
        return rounded if study.bounds.lower < rounded < study.bounds.upper else centre

    def moved(self, arm: int, values: Array, count: int = 0) -> Scenario:
        """Give an arm's truth at other values of its quantity."""
        truth, psi = self.truths[arm], self.truths[arm].study.psi
        count, values = count or len(values), np.squeeze(values)  # one case is no batch
        at: Truth = values  # the prior then gives the rest, as it must for shares that sum to 1
        if isinstance(truth.at, Mapping) and psi.arguments[0] in truth.at:
            at = values if psi.function or truth.shares else {**truth.at, psi.arguments[0]: values}
        return Scenario(truth.study, at, count)

    def error(self, arm: int, value: Array) -> float:
        """Give the standard error of an arm's quantity at the last look, at a true value."""
        study, size = self.plan.arms[arm].study, np.maximum(self.plan.sizes[-1, arm], 1e-9)
        if (family := study.exact) and self.plan.sizes[-1, arm]:
            theta = np.clip(study.inward(value), *family.parameters[0].link.inside(0.1 / size))
            error = (size * family.information(theta)) ** -0.5
            slope = np.diff(study.outward(theta + np.array([0, 1e-3]) * error))[0] / 1e-3
            return float(abs(slope))
        rng, truth = fixed(), self.truths[arm].whole()
        data = study.family.draw_summaries(study.values(truth, 15, rng), np.ceil(size), rng)
        low, high = np.quantile(study.posterior_draws(data, 200), [0.16, 0.84], axis=1)
        return float(np.median(high - low) / 2)

    @cached_property
    def views(self) -> list[str]:
        """The kinds of plot that it has."""
        has = {
            "power": True,
            "error": bool(self._on_edges()),
            "looks": not any(truth.improper for truth in self.truths),
            "boundary": self.plan.exact,
        }
        return [kind for kind in has if has[kind]]

    @property
    def points(self) -> int:
        """How many truths make a curve."""
        return 61 if self.plan.summable else 9

    @cached_property
    def edges(self) -> Array:
        """The values of psi that part the first rule's claim from the rest, if any do."""
        claim = self.plan.success[0].claim
        if claim.ends is None or any(arm.study.listed for arm in self.plan.arms):
            return np.empty(0)
        return claim.ends[claim.binding]

    def null(self, second: Array) -> Array:
        """Give a row for each edge, of the first arm's quantity there, given the second's."""
        return self.plan.success[0].claim.matching(self.edges[:, None], second)

    @cached_property
    def power_curve(self) -> tuple[Array, Outcomes]:
        """Values of the first arm's quantity over which the power rises, and their outcomes."""
        arms, second = self.plan.arms, self.centre(-1)
        if listed := arms[0].study.listed:
            values = np.unique(arms[0].study.psi.of_one(listed.values))
            values = values[np.unique(np.linspace(0, len(values) - 1, self.points).astype(int))]
        else:
            marks = self._marks(second)
            others = self.error(1, second) if len(arms) == 2 else 0.0
            low, high = marks.min(), marks.max()
            for _ in range(2):  # the error is measured again where the curve will end
                ends = np.clip([low, high], *arms[0].study.bounds.inside(1e-9))
                error = np.hypot(max(self.error(0, end) for end in ends), others)
                below, above = self._reach()
                low, high = marks.min() - below * error, marks.max() + above * error
            values = self._across(0, low, high)
            if not self.plan.summable:  # each is dear, so a table and a plot share them
                values = round_values(values[0], values[-1], 12)
        return values, self.outcomes(values)

    def outcomes(self, values: Array) -> Outcomes:
        """Give the outcomes at some values of the first arm's quantity, with the second held."""
        return Chances(self.along(values)).of(self.plan)

    def along(self, values: Array) -> list[Scenario]:
        """Give the truths at some values of the first arm's quantity, with the second held."""
        rest = [self.moved(1, self.centre(1), len(values))] if len(self.truths) == 2 else []
        return [self.moved(0, values), *rest]

    def _marks(self, second: Array) -> Array:
        """Give the first arm's quantities that the power curve must span."""
        claims = [rule.claim for rule in self.plan.success if rule.claim.ends is not None]
        own = [c for c in claims if len(c.arms) == 2 or c.psi.name == self.truths[0].study.psi.name]
        marks = [c.matching(c.ends[c.binding], second) for c in own if c.ends is not None]
        found = np.concatenate([np.empty(0), *marks])
        found = np.clip(found[np.isfinite(found)], *self.plan.arms[0].study.bounds.inside(1e-9))
        return (
            found if len(found) and self.truths[0].at is None else np.append(found, self.centre(0))
        )

    def _reach(self) -> tuple[float, float]:
        """Say how many standard errors the curve goes below its marks, and above."""
        if len(self.edges) != 1:
            return 3.0, 3.0
        return (1.5, 5.0) if self.plan.success[0].claim.binding[0] else (5.0, 1.5)

    def _across(self, arm: int, low: float, high: float) -> Array:
        bounds = self.plan.arms[arm].study.bounds
        values = np.linspace(max(low, bounds.lower), min(high, bounds.upper), self.points)
        inset = (values[1] - values[0]) / 4  # an end itself may not be a value of the parameter
        return np.clip(values, bounds.lower + inset, bounds.upper - inset)

    def range_of(self, arm: int) -> Array:
        """Give values of an arm's quantity that run from its centre well into conflict with it."""
        study, centre = self.plan.arms[arm].study, self.centre(arm)
        error = self.error(arm, centre)
        own = error if isinstance(study.law, Improper) else study.prior.bulk()[1]
        reach = 6 * np.hypot(error, np.fmin(own, 2 * error))
        return self._across(arm, float(centre - reach), float(centre + reach))

    def _on_edges(self, second: Array | None = None) -> list[tuple[float, Array, Array]]:
        """Give each edge, with the pairs of the two arms' values that can lie on it."""
        if len(self.plan.arms) == 1 or not len(self.edges):
            return []
        second = self._second_range if second is None else second
        bounds, found = self.plan.arms[0].study.bounds, []
        for edge, first in zip(self.edges, self.null(second), strict=True):
            if (kept := (first > bounds.lower) & (first < bounds.upper)).any():
                found.append((edge, first[kept], second[kept]))
        return found

    def errors_at(self, second: Array | None) -> list[ErrorCurve]:
        """Give a curve for each edge, at some of the second arm's values or across its range."""
        return [
            ErrorCurve(edge, b, Chances([self.moved(0, a), self.moved(1, b)]).of(self.plan))
            for edge, a, b in self._on_edges(second)
        ]

    @cached_property
    def error_curves(self) -> list[ErrorCurve]:
        """Those across its range."""
        return self.errors_at(None)

    @cached_property
    def _second_range(self) -> Array:
        return self.range_of(1)
