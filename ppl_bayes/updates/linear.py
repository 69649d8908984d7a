"""Normal priors on any number of locations: they integrate out, and leave one integral over σ."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np

from ..families.linear import NormalErrors, normal_log_likelihood
from ..families.parameters import Parameter, Values
from ..laws.built.integrated import Independent
from ..laws.built.linear_normal import GivenSpread, LinearNormal, log_shrinkage
from ..laws.formulas.continuous import Normal
from ..laws.formulas.finite import Finite
from ..laws.joint import SPREADS
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.batches import Summary
from .quadrature import Capped
from .update import INTEGRAL, Update


class Residue(NamedTuple):
    """What the data say of σ once the locations are integrated out."""

    n: Array
    squares: Array
    misfit: Array  # what else no locations can remove
    sizes: Array
    shifts: Array
    old_sizes: Array
    old_shifts: Array

    @classmethod
    def of_squares(cls, n: Array, squares: Array) -> Self:
        """Give that of errors with a known mean."""
        none = np.empty((*np.shape(n), 0))
        return cls(n, squares, np.zeros(np.shape(n)), none, none, none, none)


@dataclass(frozen=True)
class SpreadLikelihood(Capped[Residue]):
    """The marginal likelihood of σ, as a function of the name that its prior is on."""

    name: str

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter(self.name, lower=0),)

    def _sigma(self, at: Values) -> Array:
        return np.clip(np.asarray(at[self.name], float) ** (1 / SPREADS[self.name]), 1e-150, 1e300)

    def log_likelihood(self, s: Residue, at: Values) -> Array:
        sigma = self._sigma(at)
        gain = log_shrinkage(s.sizes, s.shifts, sigma) - log_shrinkage(
            s.old_sizes, s.old_shifts, sigma
        )
        return normal_log_likelihood(s.n, s.squares, s.misfit, sigma**-2) + gain

    def ceiling(self, s: Residue, at: Values) -> Array:
        best = normal_log_likelihood(s.n, s.squares, s.misfit, self._sigma(at) ** -2)
        return best + (np.inf if s.old_sizes.any() or s.old_shifts.any() else 0.0)

    def estimate(self, s: Residue) -> Values:
        return {self.name: ((s.squares + s.misfit) / s.n) ** (SPREADS[self.name] / 2)}


@dataclass(frozen=True, eq=False)
class ThroughSpread(Update[NormalErrors[Any], LinearNormal]):
    """``spread`` is the update of σ's own law, whatever kind that is."""

    spread: Update[Any, Any]

    @property
    def cost(self) -> int:
        return 10 * INTEGRAL

    def _residue(self, s: Summary) -> tuple[GivenSpread, Residue]:
        n, r = self.likelihood.least_squares(s)
        old = self.prior.coefficients
        new, misfit = old.updated(r[..., :-1, :-1], r[..., :-1, -1])
        n, squares, misfit = np.broadcast_arrays(n, r[..., -1, -1] ** 2, misfit)
        perfect = squares + misfit <= 1e-28 * np.sum(r[..., -1] ** 2, axis=-1)  # but for rounding
        squares, misfit = np.where(perfect, 0.0, [squares, misfit])
        # In a direction that no location can take, a shift is misfit too.
        shifts = np.where(new.sizes > 0, new.shifts, 0.0)
        misfit = misfit + np.sum((new.shifts - shifts) ** 2, axis=-1)
        vectors = np.broadcast_arrays(new.sizes, shifts, old.sizes, old.shifts)
        return new, Residue(n, squares, misfit, *vectors)

    def posterior(self, s: Summary) -> Law:
        coefficients, residue = self._residue(s)
        return LinearNormal(
            coefficients, cast("Univariate", self.spread.posterior(residue)), self.prior.order
        )

    def log_mean(self, s: Summary) -> Array:
        return self.spread.log_evidence(self._residue(s)[1])


def as_linear(prior: Law) -> LinearNormal | None:
    """Give a prior whose locations are normal, or fixed, in the form that this update takes."""
    if not isinstance(prior, Independent):
        return prior if isinstance(prior, LinearNormal) else None
    *locations, spread = prior.laws
    if not all(
        isinstance(law, Normal) or (isinstance(law, Finite) and len(law.values) == 1)
        for law in locations
    ):
        return None
    moments = np.broadcast_arrays(
        *(np.asarray(x, float) for law in locations for x in (law.mean(), law.std()))
    )
    return LinearNormal(
        GivenSpread.independent(np.stack(moments[::2], -1), np.stack(moments[1::2], -1)),
        spread,
        prior.order,
    )
