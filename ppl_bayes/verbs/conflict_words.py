"""The findings and advice of a family's prior check, in terms of its parameters."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from ..families.capabilities import Discrepancy
from ..families.categories import Categorical
from ..families.family import Family
from ..families.linear import NormalErrors
from ..families.parameters import Parameter
from ..laws.built.mixture import parts_of
from ..laws.formulas.dirichlet import Dirichlet
from ..laws.formulas.normal_gamma import NormalGamma
from ..laws.joint import Joint
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.batches import Summary
from ..numerics.text import listed
from .checks import judge
from .explanations import (
    REPAIR,
    Element,
    advice_on,
    at_fault,
    expected,
    is_vague,
    piled_up,
    placed,
)


@dataclass(frozen=True, eq=False)
class Conflict:
    """One parameter's discrepancy, with all that it takes to explain a failure."""

    family: Family[Any]
    prior: Law
    s: Summary
    parameter: Parameter
    found: Discrepancy

    def explained(self) -> Discrepancy:
        """Give the discrepancy with its words, which are written when they are read."""
        return self.found._replace(finding=self.finding, advice=self.advice)

    @cached_property
    def estimate(self) -> Array:
        """What the data alone say of the parameter."""
        return self.family.estimate(self.s)[self.parameter.name]

    @cached_property
    def marginal(self) -> Univariate:
        """Its prior."""
        return self.family.space.marginal(self.prior, self.parameter.name)

    def finding(self, threshold: float) -> str:
        """Say what the prior expected, and what the data say."""
        found = self.found
        statistic = expected("The prior", found.statistic, found.law, found.observed, threshold)
        if statistic and self.parameter.link.is_identity:  # the statistic is the estimate
            return statistic
        return f"{statistic} {placed(self.parameter.name, self.marginal, self.estimate)}".strip()

    def advice(self, threshold: float) -> str:
        """Say what to do next."""
        return advice_on(self.parameter.name, self.marginal, self.estimate, threshold)


class OfEstimate(Conflict):
    """The statistic is the parameter's own estimate, on its link's scale."""

    def finding(self, threshold: float) -> str:
        name, back = f"estimate of {self.parameter.name}", self.parameter.link.inverse
        return expected("The prior", name, self.found.law, self.found.observed, threshold, back)


class OfCounts(Conflict):
    """The statistic is a table of counts."""

    family: Categorical

    def finding(self, threshold: float) -> str:
        table, elements = self.found.law, []
        assert isinstance(table, Joint)
        for category, count in zip(table.coordinates, np.asarray(self.found.observed), strict=True):
            law = table.marginal(category)
            tail = min(law.tails(count)[0], law.tails(count - 1)[1])
            words = partial(expected, "The prior", f"count of {category}", law, count, threshold)
            elements.append(Element(category, 2 * float(tail), words))
        text = at_fault(elements, "category", threshold)
        if self.parameter.labels:
            return text
        return f"{text} {placed(self.parameter.name, self.marginal, self.estimate)}"

    def advice(self, threshold: float) -> str:
        if not self.parameter.labels:
            return super().advice(threshold)
        if isinstance(self.prior, Dirichlet) and np.all(self.prior.alpha < 1):
            flat = "a flat prior, pb.Dirichlet with every weight 1"
            return piled_up("the shares", "where a category's share is 0", flat)
        return REPAIR


@dataclass(frozen=True, eq=False)
class OfSpread(Conflict):
    """The statistic is a residual sum of squares, to a ``power``."""

    family: NormalErrors[Any]
    power: float

    @cached_property
    def _least_squares(self) -> tuple[float, float]:
        _, response, squares = self.family.reduced(self.s)
        return float(squares), max(float(self.s.n) - response.shape[-1], 1.0)

    @cached_property
    def estimate(self) -> Array:
        return np.sqrt(np.divide(*self._least_squares))

    def finding(self, threshold: float) -> str:
        def as_sigma(statistic: Array) -> Array:
            return np.sqrt(statistic ** (1 / self.power) / self._least_squares[1])

        if is_vague(self.marginal):  # its range would end where floats do
            return placed(self.parameter.name, self.marginal, self.estimate)
        whose = "residuals'" if self.family.space.vectors else "data's"
        law, observed = self.found.law, self.found.observed
        return expected(
            "The prior", f"{whose} standard deviation", law, observed, threshold, as_sigma
        )

    def advice(self, threshold: float) -> str:
        elicit = ""
        if all(isinstance(part, NormalGamma) for part in parts_of(self.prior)):
            elicit = "pb.NormalGamma.elicit(mean, half_width)"
            elicit = "pb.RegressionModel.elicit(...)" if self.family.space.vectors else elicit
        return advice_on(self.parameter.name, self.marginal, self.estimate, threshold, elicit)


@dataclass(frozen=True, eq=False)
class OfLocations(Conflict):
    """The statistic is a mean, or the least-squares coefficients. It is read after the spread."""

    family: NormalErrors[Any]
    spread: OfSpread

    def finding(self, threshold: float) -> str:
        if not self.parameter.labels:
            return super().finding(threshold)
        elements, tied = [], []
        for term, value, error in zip(
            self.parameter.labels, self.estimate, self._errors(), strict=True
        ):
            prior = self.family.space.marginal(self.prior, term)
            low, middle, high = prior.ppf(np.array([0.025, 0.5, 0.975]))
            distance = abs(value - middle) / np.hypot((high - low) / 3.92, error)
            words = partial(placed, f"the coefficient of {term}", prior, value, error)
            # Far out, the p-values would all be 0; this keeps them in order.
            p_value = 2 * special.ndtr(-distance) or -distance
            if np.isfinite(error):
                elements.append(Element(term, float(p_value), words))
            else:
                tied.append(str(term))
        if tied and all(element.p_value >= threshold for element in elements):
            return (
                f"The data fix only combinations of the coefficients of {listed(tied)}, so no one "
                "of them can be named. No other is surprising by itself."
            )
        return at_fault(elements, "coefficient", threshold)

    def _errors(self) -> Array:
        """Give the standard errors; inf for a coefficient that the design does not fix."""
        design = self.family.reduced(self.s).design
        lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        inverse = np.linalg.pinv(design / lengths, rtol=0.0)
        fixed = np.diagonal(inverse @ (design / lengths)) > 1 - 1e-6
        sigma = self.spread.estimate if self.spread.found.usable else self.spread.marginal.median()
        return np.where(fixed, sigma * np.linalg.norm(inverse, axis=1) / lengths, np.inf)

    def advice(self, threshold: float) -> str:
        if judge(self.spread.found).p_value < threshold:
            by_repair = self.spread.advice(threshold) == REPAIR
            return (
                "A wrong prior for sigma can make the check of "
                f"{'the ' * bool(self.parameter.labels)}{self.parameter.name} fail with it. So "
                "mend that prior first, and this one only if it still fails"
                f"{'; fit.repair() takes them in that order' * by_repair}."
            )
        return REPAIR if self.parameter.labels else super().advice(threshold)
