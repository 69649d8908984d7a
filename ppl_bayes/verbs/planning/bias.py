"""Bias: the chance, known before the data, that the evidence will point the wrong way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from numpy.random import Generator

from ...laws.formulas.finite import Finite
from ...numerics import Array, scalar
from ...numerics.batches import MEMBERS_AT_ONCE, chunks
from ...numerics.estimate import Estimate, fixed, mcse_of, share_of
from ...numerics.rules import Unsure
from ...numerics.text import number, show
from ...updates.update import INTEGRAL
from ..measure import require_in_support
from .exact_bias import TIE, exact_bias, has_teeth, prior_nodes
from .listing import Listing
from .ratios import Ratios
from .strata import Strata, greatest
from .study import Study, held

_FARTHER = (1, 1.5, 2.5, 5)  # the multiples of delta at which a simulation looks for the worst
_MOST_LOST = 0.01
_WIDER = 1.4  # than the prior, as the values in its tails may hold much of a bias


@dataclass(frozen=True, eq=False)
class Question:
    """The hypothesis psi = value, or with no value the estimation of psi, to within delta."""

    study: Study
    value: Array | None
    delta: float | None
    effort: float = 1.0
    """The share of the usual number of data sets to simulate."""
    _known: dict[float, Sequence[float]] = field(default_factory=dict, init=False)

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

    @cached_property
    def ratios(self) -> Ratios:
        """The ratios of its simulated data sets."""
        return Ratios(self.study)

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
        self._known.update({n: self._at(n) for n in sizes if n not in self._known})
        each = [self._known[n] for n in sizes]
        against, in_favor = np.array(each, float).T
        return against, in_favor, np.array([max(map(mcse_of, both)) for both in each])

    def estimates(self, n: float) -> Sequence[float]:
        """Give the two that ``biases`` has simulated at one size, each with its own error."""
        return self._known[n]

    def _at(self, n: Array) -> Sequence[float]:
        study = self.study
        if study.exact:
            values, weights = prior_nodes(study, n, self.delta)
            return list(np.array(exact_bias(study, values, n, self.delta)) @ weights)
        listing = study.listing(n, study.count) if study.listed else None

        def at(value: Array) -> tuple[float, float]:
            if listing:
                return self._summed(held(value), listing)
            count = int(self.effort * study.count)
            (logs,), (favoured,) = self._simulated(held(value)[None], n, count, fixed())
            worst = np.fmax.reduce(favoured, initial=0)
            return share_of(np.mean(logs <= TIE), count), share_of(worst, count)

        if self.value is not None:
            return at(self.value)
        if study.listed:
            values, weights = study.prior.nodes(0)
            each = list(map(at, values))
            errors = np.vectorize(mcse_of, otypes=[float])(np.array(each, object))
            return list(map(Estimate, weights @ np.array(each, float), weights @ errors))
        layers, count = (100, 500) if study.count >= 10_000 else (20, 100)
        layers, count = max(int(self.effort * layers), 5), min(count, study.count // 10)
        # Far in a function's tails, its values may round to an end or be too rare to condition on.
        strata = Strata.of(layers, 1 if study.psi.function else _WIDER)
        logs, favoured = self._simulated(study.prior.ppf(strata.levels), n, count, fixed())
        # Only rounding can rule out the value that gave the data.
        if (lost := np.mean(strata.weights[:, None] * ~(logs > -np.inf))) > _MOST_LOST:
            raise Unsure(
                f"The prior must keep {study.psi.name} within floating point, but rounding loses "
                f"it in {lost:.0%} of the data sets. Use a less vague prior, or pass a value."
            )
        against = np.mean(logs <= TIE, axis=1)
        return [strata.mean(shares, count) for shares in (against, greatest(favoured, count))]

    def _summed(self, value: Array, listing: Listing) -> tuple[float, float]:
        study = self.study
        truth = cast("Callable[[Array], Finite]", study.truth)
        assert study.listed
        log_ratios = listing.log_chances(truth(value)) - listing.log_chances(study.listed)
        favoured = [
            listing.chances(truth(held(other))) @ (log_ratios >= -TIE)
            for other in study.prior.nodes(0)[0]
            if self._far(other, value[None])[0]
        ]
        against = listing.chances(truth(value)) @ (log_ratios <= TIE)
        return float(against), float(np.max(favoured, initial=0))

    def _simulated(
        self, values: Array, n: Array, count: int, rng: Generator
    ) -> tuple[Array, Array]:
        """Give rows of each value's log ratios when true, and chances of being favoured when false.

        The second has the worst along each path away from the value; nan where there is none.
        """
        seed = rng.integers(2**32)  # shared, so that the worst is not the luckiest
        true, favoured = self._logs(values, values, n, count, rng), []
        for path in self._paths(values):
            worst, own = np.full(len(values), np.nan), np.random.default_rng(seed)
            live = np.isnan(worst)
            for others, allowed in path:
                if not (rows := np.flatnonzero(live & allowed)).size:
                    continue
                logs = self._logs(values[rows], others[rows], n, count, own)
                worst[rows] = np.fmax(worst[rows], chances := (logs >= -TIE).mean(axis=1))
                live[rows] = chances >= 0.5  # short of that, farther values are less like this one
            favoured.append(worst)
        return true, np.reshape(favoured, (-1, len(values))).T

    def _logs(self, values: Array, truths: Array, n: Array, count: int, rng: Generator) -> Array:
        """Give a row of log ratios at each value, from data sets that are drawn at its truth."""
        study, runs = self.study, chunks(values.shape, max(MEMBERS_AT_ONCE // count, 1))
        found = np.concatenate(
            [self.ratios.logs(study.drawn_at(truths[i], n, count, rng), values[i]) for i in runs]
        )
        if study.update.cost > INTEGRAL and np.mean(np.abs(found) < 1e-8, axis=1).max() > 0.02:
            raise Unsure(
                "The ratio must differ from 1 by more than rounding, but under this prior many "
                f"data sets say next to nothing of {study.psi.name}. Use a less vague prior."
            )
        return found

    def _far(self, other: Array, values: Array) -> Array:
        """Say from which values a point mass differs by enough to matter."""
        if self.delta and not self.study.prior.labelled:
            return np.abs(values - other) >= self.delta * (1 - 1e-9)
        return np.array([value != other for value in values])

    def _paths(self, values: Array) -> list[list[tuple[Array, Array]]]:
        """List the false values at which to look for the bias in favour, as paths leading away.

        A step has one for each of the values, and says for which it is allowed.
        """
        prior = self.study.prior
        atoms, _, line = prior.parts()
        paths = [
            [(held(atom)[None].repeat(len(values)), self._far(atom, values))]
            for atom in (atoms.nodes(0)[0] if atoms else ())
        ]
        if line:
            lower, upper = (
                prior.support if self.study.one_to_one else prior.ppf(np.array([1e-4, 1 - 1e-4]))
            )
            for side in (-1, 1):
                steps = np.add.outer(side * np.multiply(_FARTHER, self.delta or 0.0), values)
                paths.append([(step, (lower < step) & (step < upper)) for step in steps])
        return paths
