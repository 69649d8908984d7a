"""What is known before the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from ...numerics import Array
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.functions import UserFunction
from ...numerics.text import chance, measured, number, show
from ...verbs.decisions import Loss
from ...verbs.planning.bias import Question
from ...verbs.planning.designs.scenario import Scenario, Truth
from ...verbs.planning.power import Goal
from ...verbs.planning.risk import bayes_rule_risk, rule_risk
from ...verbs.planning.study import Study, at_each_size
from ..inputs.kinds import Answer
from .result import Result, stacked
from .shown import Card, Plotted, Rows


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
    mcse
        The larger of their two Monte Carlo errors. At one size, each has its own as its ``mcse``.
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
        both: list[Answer] = [against, in_favor]
        if not np.ndim(n) and mcse:
            both = [Estimate(each, mcse_of(each)) for each in question.estimates(float(n))]
        return cls(
            n=_sizes(n),
            against=both[0],
            in_favor=both[1],
            mcse=mcse,
            method=method,
            question=question,
            **rest,
        )

    def sentence(self) -> str:
        return f"Bias for {self.question}, with n = {self.n:,}"

    def details(self) -> Rows:
        return [
            ("against", chance(float(self.against), mcse_of(self.against))),
            ("in favour", chance(float(self.in_favor), mcse_of(self.in_favor))),
        ]

    def subject(self) -> str:
        return f"{super().subject()} ({self.question})"

    def card(self) -> Card:
        card, delta = super().card(), self.question.delta
        value = "a value" if self.question.value is None else "the value"
        wrong = f"wrong by {number(delta)} or more" if delta else "wrong"
        notes = [
            f"Against: the chance of no evidence for {value} when it is true.",
            f"In favour: the greatest chance of no evidence against it when it is {wrong}.",
            *["Each is averaged over the prior's values."] * (self.question.value is None),
        ]
        return card._replace(notes=[*notes, *card.notes])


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

    def subject(self) -> str:
        return f"The chance that {self.goal},"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Risk(Result, Plotted):
    """``value`` is the expected loss over the data: at a given truth, or over the prior too."""

    kind: str
    psi: str
    loss: str
    when: str = ""
    n: Answer
    value: Answer

    columns: ClassVar[tuple[str, ...]] = ("n", "value")
    measured = ("value",)

    @classmethod
    def of(cls, study: Study, n: Array, loss: Loss, rule: UserFunction | None, at: Truth) -> "Risk":
        """Compute the risk of a rule, or with none that of the Bayes rule."""
        truth = Scenario(study, at)
        if rule:
            kind, risk = "Risk of the rule", partial(rule_risk, truth, loss, rule)
        else:
            kind, risk = "Risk of the Bayes rule", partial(bayes_rule_risk, truth, loss)
        if at is None:
            kind = "Prior risk of the rule" if rule else "Bayes risk"
        value, mcse = at_each_size(risk, n)
        return Risk(
            kind=kind,
            psi=study.psi.name,
            loss=loss.name,
            when="" if at is None else f" {truth}",
            n=n,
            value=value,
            mcse=mcse,
            method=_method(mcse),
        )

    @staticmethod
    def summed(parts: Sequence["Risk"], truth: Sequence[float] = ()) -> "Risk":
        """Add up the risks of a vector's elements. The sum of their errors bounds the whole's."""
        value, mcse = sum(part.value for part in parts), sum(part.mcse for part in parts)
        return replace(
            parts[0],
            psi=f"({', '.join(part.psi for part in parts)})",
            when=f" when it is ({', '.join(map(show, truth))})" if truth else parts[0].when,
            value=Estimate(value, mcse) if isinstance(mcse, float) and mcse else value,
            mcse=mcse,
            method=_method(np.asarray(mcse)),
        )

    @property
    def what(self) -> str:
        """What this is the risk of, in words."""
        return f"{self.kind} for {self.psi} under {self.loss} loss{self.when}"

    def subject(self) -> str:
        return f"{self.what},"

    def sentence(self) -> str:
        return f"{self.what}, with n = {self.n:,g}: {measured(self.value, float(self.mcse))}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RiskFunction(Risk):
    """The same at each of the true values ``at``."""

    at: Answer

    columns = ("n", "at", "value")

    @classmethod
    def over(cls, study: Study, n: Array, loss: Loss, rule: UserFunction | None, at: Array) -> Self:
        """Compute it for sizes and true values of one shape."""
        cases = zip(np.ravel(n), np.ravel(at), strict=True)
        each = [Risk.of(study, size, loss, rule, value) for size, value in cases]
        return cls(**vars(stacked(each, np.shape(n))) | {"when": ""}, at=at)
