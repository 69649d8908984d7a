"""What is known before the data."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...numerics import Array
from ...numerics.functions import UserFunction
from ...numerics.text import chance, measured
from ...verbs.decisions import Loss
from ...verbs.planning.bias import Question
from ...verbs.planning.power import Goal
from ...verbs.planning.risk import bayes_risk, rule_risk
from ...verbs.planning.study import Study, at_each_size
from ..inputs.kinds import Answer
from .result import Result
from .shown import Plotted, Rows


def _sizes(n: Array) -> Array:
    """Give sample sizes as integers, unless some are fractional."""
    return n.astype(int) if np.all(n % 1 == 0) else n


def _method(error: Array) -> str:
    return "simulation" if np.any(error) else "exact"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bias(Result, Plotted):
    """The prior chances of misleading evidence.

    Attributes
    ----------
    against
        That the data are not evidence for the value when it is true.
    in_favor
        That they are not evidence against it when it is false by ``delta`` or more, at worst.
    """

    n: Answer
    against: Answer
    in_favor: Answer
    question: Question

    columns = ("n", "against", "in_favor")
    measured = ("against", "in_favor")

    @classmethod
    def of(cls, question: Question, n: Array, note: str = "", **rest: tuple[float, float]) -> Self:
        """Compute the biases at one size or at an array of them."""
        against, in_favor, mcse = (v.reshape(np.shape(n)) for v in question.biases(np.ravel(n)))
        method = "quadrature" if question.study.exact and question.value is None else _method(mcse)
        method = ", ".join(filter(None, [method, note]))
        return cls(
            n=_sizes(n),
            against=against,
            in_favor=in_favor,
            mcse=mcse,
            method=method,
            question=question,
            **rest,
        )

    def sentence(self) -> str:
        return f"Bias for {self.question}, with n = {self.n:,}"

    def details(self) -> Rows:
        return [
            ("against", chance(float(self.against), float(self.mcse))),
            ("in favour", chance(float(self.in_favor), float(self.mcse))),
        ]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SampleSize(Bias):
    """The least ``n`` such that every size from n to 2n meets both bounds, with the biases at n."""

    bounds: tuple[float, float]

    heading = "Sample size"

    def sentence(self) -> str:
        return f"n = {self.n:,} is enough for {self.question}"

    def details(self) -> Rows:
        rows = zip(super().details(), self.bounds, strict=True)
        return [
            (f"bias {name}", value, f"(bound {chance(bound)})") for (name, value), bound in rows
        ]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Power(Result, Plotted):
    """``value`` is the chance that the posterior will give the hypothesis more than ``prob``."""

    n: Answer
    value: Answer
    goal: Goal

    columns = ("n", "value")
    measured = ("value",)

    @classmethod
    def of(cls, goal: Goal, n: Array) -> Self:
        """Compute the power at one size or at an array of them."""
        value, mcse = at_each_size(goal.chance, n)
        return cls(n=_sizes(n), value=value, mcse=mcse, method=_method(mcse), goal=goal)

    def sentence(self) -> str:
        value = chance(float(self.value), float(self.mcse))
        return f"With n = {self.n:,}, the chance is {value} that {self.goal}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Risk(Result):
    """``value`` is the expected loss under the joint law of the parameter and the data."""

    what: str
    n: Answer
    value: Answer

    columns = ("n", "value")
    measured = ("value",)

    @classmethod
    def of(cls, study: Study, n: Array, loss: Loss, rule: UserFunction | None) -> Self:
        """Compute the prior risk of a rule, or with none the Bayes risk."""
        risk = partial(rule_risk, study, loss, rule) if rule else partial(bayes_risk, study, loss)
        value, mcse = at_each_size(risk, n)
        kind = "Prior risk of the rule" if rule else "Bayes risk"
        what = f"{kind} for {study.psi.name} under {loss.name} loss"
        return cls(what=what, n=n, value=value, mcse=mcse, method=_method(mcse))

    def sentence(self) -> str:
        return f"{self.what}, with n = {self.n:,g}: {measured(self.value, float(self.mcse))}"
