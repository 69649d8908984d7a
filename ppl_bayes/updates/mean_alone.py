"""A normal mean under any prior, for many data sets of one size: σ integrates out once for all.

Given the mean, the data say nothing of σ but through their sum of squares about it. So the average
over σ's prior is one curve for each size, and what is left is an integral over the mean.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..families.moments import Moments
from ..families.parameters import Parameter, Values
from ..laws.built.mixture import parts_of
from ..laws.formulas.continuous import Normal
from ..laws.formulas.finite import Finite
from ..laws.law import Law
from ..numerics import Array
from ..numerics.batches import Summary
from ..numerics.chart import Chart, log_allowance
from ..numerics.memo import Kept
from ..numerics.special import log_rate_power
from .linear import Residue
from .quadrature import Capped
from .update import INTEGRAL, Update

_VARIANCES = 1e-200, 1e200  # the range of a curve
_STRAIGHT = 4.0  # the distance in log σ² over which a curve's cells are about as wide
_USUAL, _LOST = 100.0, 1e9  # depths of a log likelihood: one that matters, and one that is no use


@dataclass(frozen=True, eq=False)
class MeanLikelihood(Capped[Moments]):
    """The likelihood averaged over σ. ``spread`` is σ's update, and ``centre`` a usual log σ²."""

    spread: Update[Any, Any]
    centre: float
    _curves: Kept[float, Chart] = field(default_factory=lambda: Kept(20))

    parameters = (Parameter("mu"),)

    def reaches_everywhere(self) -> bool:
        """Say whether σ's prior can be computed wherever a curve may need it."""
        try:
            self.spread.reaching(Residue.of_squares(np.ones(2), np.array(_VARIANCES)))
        except ValueError:
            return False
        return True

    def log_likelihood(self, s: Moments, at: Values) -> Array:
        misfit = s.n * (at["mu"] - s.mean) ** 2
        variance = np.clip((s.squares + misfit) / np.maximum(s.n, 1), *_VARIANCES)
        # Each likelihood is measured from its own top, which is lower about any other mean.
        top = -s.n / 2 * np.log1p(misfit / s.squares)
        if not np.all(s.squares):
            top = np.where(s.squares > 0, top, log_rate_power(s.n / 2, s.n * variance / 2))
        n = float(np.max(s.n, initial=0))
        assert np.all(s.n == n)
        if not n:
            return np.zeros(variance.shape)
        if self.spread.cost == 1:  # a few listed values are quicker than a curve
            return self._log_mean(n, variance) + top
        return self._curve(n).at(2 * np.arcsinh((np.log(variance) - self.centre) / _STRAIGHT)) + top

    ceiling = log_likelihood

    def estimate(self, s: Moments) -> Values:
        return {"mu": s.mean}

    def _curve(self, n: float) -> Chart:
        def log_mean(place: Array) -> Array:
            log_variance = self.centre + _STRAIGHT * np.sinh(place / 2)
            return self._log_mean(n, np.exp(np.clip(log_variance, -600, 600)))

        if n not in self._curves:
            self._curves.keep({n: Chart(log_mean, 1, _allowance)})
        return self._curves[n]

    def _log_mean(self, n: float, variance: Array) -> Array:
        residue = Residue.of_squares(np.full(variance.shape, n), n * variance)
        return np.fmax(self.spread.log_evidence(residue), -1e290)


def _allowance(_: Array, values: Array) -> Array:
    depth = np.abs(values).min(axis=1)
    return np.where(depth < _LOST, log_allowance(depth, 1e-9, _USUAL, np.inf), np.inf)


@dataclass(frozen=True, eq=False)
class MeanAlone(Update[MeanLikelihood, Law]):
    """Its posterior is the mean's marginal, and its evidence is that of the whole prior."""

    mean: Update[Any, Any]

    @property
    def cost(self) -> int:
        plain = all(isinstance(part, Normal | Finite) for part in parts_of(self.prior))
        return INTEGRAL * (10 if plain else 40)

    def posterior(self, s: Summary) -> Law:
        return self.mean.posterior(s)

    def log_mean(self, s: Summary) -> Array:
        return self.mean.log_mean(s)
