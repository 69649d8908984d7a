"""Bias: the chance, known before the data, that the evidence will point the wrong way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.random import Generator

from ...laws.formulas.finite import Finite
from ...numerics import Array, scalar
from ...numerics.batches import Summary, chunks, joined
from ...numerics.estimate import Estimate, fixed, mcse_of, mean_of
from ...numerics.rules import Unsure
from ...numerics.text import number, show
from ...updates.update import INTEGRAL
from ..measure import require_in_support
from .exact_bias import TIE, exact_bias, has_teeth, prior_nodes
from .listing import Listing
from .study import Study

_FARTHER = (1, 1.5, 2.5, 5)  # the multiples of delta at which a simulation looks for the worst


@dataclass(frozen=True, eq=False)
class Question:
    """The hypothesis psi = value, or with no value the estimation of psi, to within delta."""

    study: Study
    value: Array | None
    delta: float | None
    effort: float = 1.0
    """The share of the usual number of data sets to simulate."""

    def __post_init__(self) -> None:
        """Refuse a value or a ``delta`` that makes no question."""
        vars(self).update(study=self.study.reduced)
        prior, value, delta = self.study.prior, self.value, self.delta
        if delta is None and prior.parts().line:
            raise TypeError(
                "delta must be given for a continuous quantity, but delta=None. Pass the least "
                "difference that matters."
            )
        if value is None:
            return
        require_in_support(value, prior)
        if delta and not prior.labelled:
            lower, upper = prior.support
            if max(value - lower, upper - value) < delta * (1 - 1e-9):
                raise ValueError(
                    f"delta must leave some value that far from {show(value)}, but "
                    f"delta={show(delta)} and the prior runs from {show(lower)} to {show(upper)}. "
                    "Use a smaller delta."
                )

    @property
    def quick(self) -> bool:
        """Whether thousands of sizes can be tried at once."""
        return bool(self.study.exact) and self.value is not None and self.study.update.cost == 1

    def teeth(self, n: int) -> int:
        """Say how many sizes in a row to try, where exact biases may go up and down."""
        study = self.study
        if self.quick:
            return 100_000
        if not study.exact:
            return 300
        if self.value is not None or study.listed:
            return 300 if study.predictive(scalar(n)).integer else 1
        return 12 if has_teeth(study, scalar(n)) else 1

    def __str__(self) -> str:
        """Write the question."""
        name = self.study.psi.name
        topic = f"estimating {name}" if self.value is None else f"{name} = {show(self.value)}"
        return f"{topic}, to within {number(self.delta)}" if self.delta else topic

    def biases(self, sizes: Array) -> tuple[Array, Array, Array]:
        """Give the bias against, the bias in favour and their Monte Carlo error at each size."""
        study = self.study
        if self.study.exact and self.value is not None:
            parts = [
                exact_bias(study, study.inward(self.value), sizes[i], self.delta)
                for i in chunks(sizes.shape)
            ]
            against, in_favor = np.concatenate(parts, axis=1)
            return against, in_favor, np.zeros(sizes.shape)
        each = [self._at(n) for n in sizes]
        against, in_favor = np.array(each, float).T
        return against, in_favor, np.array([max(map(mcse_of, both)) for both in each])

    def _at(self, n: Array) -> Sequence[float]:
        study = self.study
        if study.exact:
            values, weights = prior_nodes(study, n, self.delta)
            return list(np.array(exact_bias(study, values, n, self.delta)) @ weights)
        listing = study.listing(n, study.count) if study.listed else None

        def at(value: Array) -> tuple[float, float]:
            if listing:
                return self._summed(_held(value), listing)
            return self._simulated(_held(value), n, int(self.effort * study.count), None)

        if self.value is not None:
            return at(self.value)
        if study.listed:
            values, weights = study.prior.nodes(0)
            each = list(map(at, values))
            errors = np.vectorize(mcse_of, otypes=[float])(np.array(each, object))
            return list(map(Estimate, weights @ np.array(each, float), weights @ errors))
        layers, count = (100, 500) if study.count >= 10_000 else (20, 100)
        layers, count = max(int(self.effort * layers), 5), min(count, study.count // 10)
        values, rng = study.prior.ppf((np.arange(layers) + 0.5) / layers), fixed()
        strata = np.array([self._simulated(_held(v), n, count, rng) for v in values], float)
        # Neighbouring strata differ by little but noise, so their differences measure it.
        return [Estimate(column.mean(), mean_of(np.diff(column)).mcse) for column in strata.T]

    def _summed(self, value: Array, listing: Listing) -> tuple[float, float]:
        study = self.study
        truth = cast("Callable[[Array], Finite]", study.truth)
        assert study.listed
        log_ratios = listing.log_chances(truth(value)) - listing.log_chances(study.listed)
        favoured = [
            listing.chances(truth(_held(other))) @ (log_ratios >= -TIE)
            for (other,) in self._others(value)
        ]
        against = listing.chances(truth(value)) @ (log_ratios <= TIE)
        return float(against), float(np.max(favoured, initial=0))

    def _simulated(
        self, value: Array, n: Array, count: int, rng: Generator | None
    ) -> tuple[float, float]:
        study = self.study
        log_ratios = study.log_ratios(value)

        def ratios(drawn: list[Summary]) -> Array:
            found = log_ratios(joined(drawn)).reshape(len(drawn), count)
            if study.update.cost > INTEGRAL and np.mean(np.abs(found) < 1e-8, axis=1).max() > 0.02:
                raise Unsure(
                    "The ratio must differ from 1 by more than rounding, but under this prior many "
                    f"data sets say next to nothing of {study.psi.name}. Use a less vague prior."
                )
            return found

        def under(other: Array) -> Summary:
            return study.drawn(study.truth(_held(other)), n, count, np.random.default_rng(seed))

        true = study.drawn(study.truth(value), n, count, rng or fixed())
        seed = (rng or fixed()).integers(2**32)  # shared, so that the worst is not the luckiest
        paths, worst = [path for path in self._others(value) if path], 0.0
        own, *others = ratios([true, *(under(path[0]) for path in paths)])
        for path, first in zip(paths, others, strict=True):
            worst = max(worst, favoured := mean_of(first >= -TIE))
            for other in path[1:]:
                if favoured < 0.5:  # past the values that the data could mistake for this one
                    break
                worst = max(worst, favoured := mean_of(ratios([under(other)])[0] >= -TIE))
        return mean_of(own <= TIE), worst

    def _others(self, value: Array) -> list[list[Array]]:
        """List the false values at which to look for the bias in favour, as paths leading away."""
        prior = self.study.prior
        atoms, _, line = prior.parts()
        others = [v for v in atoms.nodes(0)[0] if v != value] if atoms else []
        if self.delta and not prior.labelled:
            others = [v for v in others if abs(v - value) >= self.delta * (1 - 1e-9)]
        paths = [[other] for other in others]
        if line:
            lower, upper = (
                prior.support if self.study.one_to_one else prior.ppf(np.array([1e-4, 1 - 1e-4]))
            )
            for side in (-1, 1):
                steps = value + side * np.multiply(_FARTHER, self.delta or 0.0)
                paths.append(list(steps[(lower < steps) & (steps < upper)]))
        return paths


def _held(value: object) -> Array:
    """Hold a number or a label as the batch of shape ``()``."""
    return np.asarray(value, object if isinstance(value, str) else None)
