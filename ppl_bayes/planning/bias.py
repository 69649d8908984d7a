"""Bias: the chance, known before the data, that the evidence will point the wrong way."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..formatting import chance, number
from ..inputs.containers import show
from ..inputs.labels import Estimate, mcse_of
from ..inputs.rules import FINITE, POSITIVE, fixed, single
from ..numerics import Array
from ..numerics.batches import chunks
from ..results import Result
from ..shown import Plotted, Rows
from .exact_bias import exact_bias, prior_nodes
from .study import Study, as_sizes, mean_of, method_of

_TIE = 1e-10
_FARTHER = (1, 1.5, 2.5, 5)  # the multiples of delta at which a simulation looks for the worst


@dataclass(frozen=True, eq=False)
class Question:
    """The hypothesis psi = value, or with no value the estimation of psi, to within delta."""

    study: Study
    value: Any
    delta: float | None

    @classmethod
    def read(cls, study: Study, value: Any, delta: Any) -> "Question":
        """Check the user's ``value`` and ``delta``."""
        atoms, _, line = study.prior._parts()
        if delta is None and line:
            raise TypeError(
                "delta must be given for a continuous quantity, but delta=None. Pass the least "
                "difference that matters."
            )
        if value is not None:
            value = (
                np.array(value, object)
                if atoms and not atoms._numeric
                else single("value", value, FINITE)
            )
            study.possible(value)
        delta = None if delta is None else single("delta", delta, POSITIVE)
        if value is not None and delta and value.dtype != object:
            lower, upper = study.prior._support
            if max(value - lower, upper - value) < delta * (1 - 1e-9):
                raise ValueError(
                    f"delta must leave some value that far from {show(value)}, but "
                    f"delta={show(delta)} "
                    f"and the prior runs from {show(lower)} to {show(upper)}. Use a smaller delta."
                )
        return cls(study, value, delta)

    @property
    def exact(self) -> bool:
        """Whether no simulation is needed."""
        return bool(self.study.base) and self.study.model._one_dimensional

    @property
    def quick(self) -> bool:
        """Whether thousands of sizes can be tried at once."""
        model = self.study.model
        return self.exact and self.value is not None and model._is_vectorised(model._prior)

    def __str__(self) -> str:
        """Write the question."""
        name = self.study.psi.name
        topic = f"estimating {name}" if self.value is None else f"{name} = {show(self.value)}"
        return f"{topic}, to within {number(self.delta)}" if self.delta else topic

    def biases(self, sizes: Array) -> tuple[Array, Array, Array]:
        """Give the bias against, the bias in favour and their Monte Carlo error at each size."""
        study = self.study
        if self.exact and self.value is not None:
            parts = [
                exact_bias(study, study.inward(self.value), sizes[i], self.delta)
                for i in chunks(sizes.shape)
            ]
            against, in_favor = np.concatenate(parts, axis=1)
            return against, in_favor, np.zeros(sizes.shape)
        each = [self._at(n) for n in sizes]
        against, in_favor = np.array(each, float).T
        return against, in_favor, np.array([max(map(mcse_of, both)) for both in each])

    def _at(self, n: Array) -> Any:
        study = self.study
        if self.value is not None:
            return self._simulated(self.value[()], n, study.count, None)
        if self.exact:
            values, weights = prior_nodes(study, n, self.delta)
            return np.array(exact_bias(study, values, n, self.delta)) @ weights
        if study.listed:
            values, weights = study.prior._nodes(0)
            each = [self._simulated(value, n, study.count, None) for value in values]
            errors = np.vectorize(mcse_of, otypes=[float])(np.array(each, object))
            return list(map(Estimate, weights @ np.array(each, float), weights @ errors))
        count, rng = (100, 500) if study.base else (20, 100), fixed()
        values = study.prior._ppf((np.arange(count[0]) + 0.5) / count[0])
        strata = np.array([self._simulated(value, n, count[1], rng) for value in values], float)
        # Neighbouring strata differ by little but noise, so their differences measure it.
        return [Estimate(column.mean(), mean_of(np.diff(column)).mcse) for column in strata.T]

    def _simulated(self, value: Any, n: Array, count: int, rng: Any) -> tuple[Any, Any]:
        study = self.study
        ratios = partial(study.log_ratios, value)
        against = study.average(lambda s: ratios(s) <= _TIE, study.truth(value), n, count, rng)
        seed = (rng or fixed()).integers(2**32)  # shared, so that the worst is not the luckiest
        worst: Any = 0.0
        for path in self._others(value):
            for other in path:
                truth, same = study.truth(other), np.random.default_rng(seed)
                favoured = study.average(lambda s: ratios(s) >= -_TIE, truth, n, count, same)
                worst = max(worst, favoured)
                if favoured < 0.5:  # past the values that the data could mistake for this one
                    break
        return against, worst

    def _others(self, value: Any) -> list[list[Any]]:
        """List the false values at which to look for the bias in favour, as paths leading away."""
        prior = self.study.prior
        atoms, _, line = prior._parts()
        others = [v for v in atoms._nodes(0)[0] if v != value] if atoms else []
        if self.delta and not isinstance(value, str):
            others = [v for v in others if abs(v - value) >= self.delta * (1 - 1e-9)]
        paths = [[other] for other in others]
        if line:
            lower, upper = (
                prior._support if self.study.base else prior._ppf(np.array([1e-4, 1 - 1e-4]))
            )
            for side in (-1, 1):
                steps = value + side * np.multiply(_FARTHER, self.delta or 0.0)
                paths.append(list(steps[(lower < steps) & (steps < upper)]))
        return paths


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

    n: Any
    against: Any
    in_favor: Any
    _question: Question

    _columns = ("n", "against", "in_favor")

    @classmethod
    def of(cls, question: Question, n: Array, note: str = "", **rest: Any) -> Any:
        """Compute the biases at one size or at an array of them."""
        against, in_favor, mcse = (v.reshape(np.shape(n)) for v in question.biases(np.ravel(n)))
        method = "quadrature" if question.exact and question.value is None else method_of(mcse)
        method = ", ".join(filter(None, [method, note]))
        return cls(
            n=as_sizes(n),
            against=against,
            in_favor=in_favor,
            mcse=mcse,
            method=method,
            _question=question,
            **rest,
        )

    def _sentence(self) -> str:
        return f"Bias for {self._question}, with n = {self.n:,}"

    def _details(self) -> Rows:
        return [
            ("against", chance(self.against, self.mcse)),
            ("in favour", chance(self.in_favor, self.mcse)),
        ]
