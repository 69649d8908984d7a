"""Families with one parameter, which take any prior on its range."""

from collections.abc import Hashable, Mapping
from functools import partial
from math import prod
from typing import Any, ClassVar

import numpy as np

from ..distributions.compound import Compound
from ..distributions.distribution import Distribution
from ..distributions.each import Each
from ..distributions.finite import Finite
from ..distributions.mixture import Mixture
from ..distributions.numerical import Tilted
from ..distributions.univariate import Univariate
from ..family import Columns, Discrepancy, Summary, Variables, parts_of, select, through
from ..inputs.containers import show
from ..model import Model
from ..numerics import Array, Function
from ..numerics.batches import chunks, lead
from ..numerics.special import log_sum


def pymc_power(pt: Any, exponent: Any, log_base: Any) -> Any:
    """Give log(base^exponent), with 0^0 = 1. Unlike in xlogy, PyTensor can simplify the log."""
    return pt.switch(pt.eq(exponent, 0), 0.0, exponent * log_base)


class OneParameterModel(Model):
    """A family whose prior may list its values, or be continuous and not conjugate."""

    _parameter: ClassVar[str] = "theta"

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return (self._parameter,)

    def _marginal(self, law: Any, name: Hashable) -> Univariate:
        return law

    def _named(self, points: Array) -> dict[Hashable, Array]:
        return {self._parameter: points}

    def _point(self, values: Mapping[Any, Any]) -> Array:
        return np.asarray(values[self._parameter])

    def _is_vectorised(self, prior: Any) -> bool:
        return all(isinstance(part, self._conjugate | Finite) for part in parts_of(prior))

    def _listed_terms(self, prior: Finite, s: Summary) -> Array:
        """Give a row for each value: its log prior weight plus its log likelihood."""
        ndim = max(np.ndim(s.n), len(prior.batch_shape))
        logs = lead(np.moveaxis(prior._logs, -1, 0), ndim)
        return np.fmax(logs + self._log_likelihood(s, lead(prior.values, ndim)), -np.inf)

    def _posterior(self, prior: Any, s: Summary) -> Any:
        if isinstance(prior, self._conjugate) and not isinstance(prior, Finite):
            return self._update(prior, s)
        shape = np.broadcast_shapes(prior.batch_shape, np.shape(s.n))
        if shape and not self._is_vectorised(prior):
            each = [
                self._posterior(prior._take(shape, i), select(s, shape, i))
                for i in range(prod(shape))
            ]
            return Each._from(each, shape)
        if isinstance(prior, Mixture):
            return super()._posterior(prior, s)
        if isinstance(prior, Finite):
            terms = np.moveaxis(self._listed_terms(prior, s), 0, -1)
            # A component that the data rule out keeps its shape, and loses its weight.
            return Finite._weighted(
                prior.values, np.where(terms.max(-1, keepdims=True) > -np.inf, terms, prior._logs)
            )
        return Tilted._of(prior, partial(self._log_likelihood, s), float(self._estimate(s)))

    def _log_evidence(self, prior: Any, s: Summary) -> Array:
        if isinstance(prior, Finite):
            return log_sum(self._listed_terms(prior, s))
        if isinstance(prior, self._conjugate | Mixture):
            return super()._log_evidence(prior, s)
        shape = np.broadcast_shapes(prior.batch_shape, np.shape(s.n))

        def integrals(members: Array) -> Array:
            some = select(s, shape, members) if shape else s._make(np.reshape(f, 1) for f in s)

            def log_likelihood(theta: Array, i: Array) -> Array:
                return self._log_likelihood(some._make(field[i] for field in some), theta)

            law = prior._take(shape, members[0])
            return law._log_expect(log_likelihood, len(members), self._estimate(some)[:, None])

        parts = chunks(shape, 1 if prior.batch_shape else 256)
        return np.concatenate([integrals(members) for members in parts]).reshape(shape)[()]


class ScalarModel(OneParameterModel):
    """An exponential family whose sufficient statistic is one number, a total or a mean."""

    _one_dimensional = True
    _range: ClassVar[tuple[float, float]]
    _positive: ClassVar[bool] = False
    """Whether 0 itself is outside the parameter's range."""
    _statistic: ClassVar[str] = "total"

    def _sampling(self, theta: Array, size: Array) -> Univariate:
        """Give the statistic's law at a value of the parameter."""
        raise NotImplementedError

    def _averaged(self, prior: Any, size: Array) -> Univariate:
        """Give the statistic's law under a conjugate prior."""
        raise NotImplementedError

    def _summary(self, t: Array, size: Array) -> Summary:
        """Give a summary with this statistic and size."""
        raise NotImplementedError

    def _observed(self, s: Summary) -> tuple[Array, Array]:
        """Give a summary's statistic and size."""
        return s.total, s.n

    def _information(self, theta: Array) -> Array:
        """Give one observation's Fisher information."""
        raise NotImplementedError

    def _accept(self, prior: Distribution, name: str = "prior") -> None:
        if not isinstance(prior, Univariate) or (isinstance(prior, Finite) and not prior._numeric):
            raise TypeError(
                f"{name} must be a distribution of the number {self._parameter}, but it is "
                f"{prior!r}. Pass a {self._conjugate.__name__}, for example."
            )
        (least, most), (lower, upper) = self._range, prior._support
        if (
            lower < least
            or upper > most
            or (self._positive and isinstance(prior, Finite) and lower == 0)
        ):
            raise ValueError(
                f"{name} must have its support in the range of {self._parameter}, "
                f"{'(' if self._positive else '['}{show(least)}, {show(most)}], but {prior!r} runs "
                f"from {show(lower)} to {show(upper)}. Truncate it, or use a "
                f"{self._conjugate.__name__}."
            )

    def _relative_belief(self, prior: Any, s: Summary) -> tuple[Function, Array]:
        return partial(self._log_ratio, s, self._log_evidence(prior, s)), self._estimate(s)

    def _log_ratio(self, s: Summary, log_evidence: Array, theta: Array) -> Array:
        return self._log_likelihood(s, theta) - log_evidence

    def _predictive(self, law: Any, n: Array, at: Any = None) -> Any:
        shape = np.broadcast_shapes(law.batch_shape, np.shape(n))
        if shape and not all(isinstance(part, self._conjugate) for part in parts_of(law)):
            sizes = np.broadcast_to(n, shape).ravel()
            if law.batch_shape:
                return Each._from(
                    [self._predictive(law._take(shape, i), size) for i, size in enumerate(sizes)],
                    shape,
                )
            shared = {size: self._predictive(law, size) for size in np.unique(sizes)}
            return Each._from([shared[size] for size in sizes], shape)

        def of(part: Univariate) -> Univariate:
            if isinstance(part, self._conjugate):
                return self._averaged(part, n)
            return Compound._of(part, partial(self._sampling, size=n), partial(self._hints, n))

        return through(law, of)

    def _hints(self, size: Array, t: Array) -> Array:
        return self._estimate(self._summary(*np.broadcast_arrays(t, size)))[:, None]

    def _conflicts(self, prior: Any, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        t, size = self._observed(s)
        usable = size > 0
        law = self._predictive(prior, np.where(usable, size, 1.0)[()])
        return {
            self._parameter: Discrepancy(law, np.where(usable, t, 1.0)[()], self._statistic, usable)
        }

    def _observation(self, points: Array, columns: Columns) -> Univariate:
        return self._sampling(points, np.float64(1))

    def _draw_summaries(self, points: Array, n: Array, rng: np.random.Generator) -> Summary:
        t = self._sampling(points, n)._rvs(points.shape, rng).astype(float)
        return self._summary(*np.broadcast_arrays(t, n))

    def _pymc_statistics(self, pm: Any, v: Variables, s: Summary, invariant: bool) -> Variables:
        return {self._parameter: self._pymc_predictive(pm, v, self._observed(s)[1])}
