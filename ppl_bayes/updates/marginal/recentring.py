"""The same model with its group effects in non-centred form, which has the same integral.

Only the transforms change, and any invertible one is right. A good one leaves no funnel.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovPacked, ZeroSumTransform
from pymc.logprob.transforms import LogOddsTransform, LogTransform, SimplexTransform, Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from ..sampling import graphs
from ..sampling.adoption import private_copy

type _Place = Callable[[Sequence[TensorVariable]], tuple[TensorVariable, TensorVariable]]
"""Gives a law's rough location and scale, after its usual transform, from its node's inputs."""

_LOCATION_AND_SCALE = ("normal", "t", "cauchy", "laplace", "logistic", "gumbel")
_LARGEST_SHAPE = 1e12


def _last_two(inputs: Sequence[TensorVariable]) -> tuple[TensorVariable, TensorVariable]:
    return inputs[-2], inputs[-1]


def _log_gamma_variance(shape: TensorVariable) -> TensorVariable:
    """Give it roughly; nan where the law's log density is rounding error, which traps chains."""
    return pt.switch(shape < _LARGEST_SHAPE, 1 / shape + 1 / shape**2, np.nan)


def _of_gamma(inputs: Sequence[TensorVariable]) -> tuple[TensorVariable, TensorVariable]:
    shape, scale = inputs[-2:]
    return pt.log(shape * scale), pt.sqrt(_log_gamma_variance(shape))


def _of_beta(inputs: Sequence[TensorVariable]) -> tuple[TensorVariable, TensorVariable]:
    a, b = inputs[-2:]
    return pt.log(a / b), pt.sqrt(_log_gamma_variance(a) + _log_gamma_variance(b))


def _of_dirichlet(inputs: Sequence[TensorVariable]) -> tuple[TensorVariable, TensorVariable]:
    weights = inputs[-1]
    return SimplexTransform().forward(weights), pt.sqrt(_log_gamma_variance(weights[..., :-1]))


def _of_zero_sum(inputs: Sequence[TensorVariable]) -> tuple[TensorVariable, TensorVariable]:
    return pt.zeros(()), inputs[-2]


class _Standardised(Transform):  # type: ignore[misc]
    """Measures a variable from its location in units of its scale, after any usual transform."""

    name = "standardised"

    def __init__(self, usual: Transform | None, place: _Place) -> None:
        self._usual, self._place = usual, place
        self.ndim_supp = usual.ndim_supp if usual else 0

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        location, scale = self._place(inputs)
        return ((self._usual.forward(value) if self._usual else value) - location) / scale

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        location, scale = self._place(inputs)
        placed = location + scale * value
        return self._usual.backward(placed) if self._usual else placed

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        location, scale = self._place(inputs)
        own = pt.log(scale) + pt.zeros_like(value)
        own = own.sum(axis=-1) if self.ndim_supp else own
        return own + (self._usual.log_jac_det(location + scale * value) if self._usual else 0)


class _Whitened(Transform):  # type: ignore[misc]
    """Measures a multivariate normal from its mean, through its covariance's Cholesky factor."""

    name = "standardised"
    ndim_supp = 1

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        factor = pt.linalg.cholesky(inputs[-1])
        return pt.linalg.solve_triangular(factor, value - inputs[-2], lower=True, b_ndim=1)

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return inputs[-2] + (pt.linalg.cholesky(inputs[-1]) * value[..., None, :]).sum(axis=-1)

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        diagonal = pt.diagonal(pt.linalg.cholesky(inputs[-1]), axis1=-2, axis2=-1)
        return (pt.log(diagonal) + pt.zeros_like(value)).sum(axis=-1)


class _Steps(Transform):  # type: ignore[misc]
    """Gives a random walk as its start, and then its steps in units of their scale."""

    name = "standardised"
    ndim_supp = 1

    @staticmethod
    def _place(inputs: Sequence[TensorVariable]) -> list[TensorVariable]:
        # The law of the steps has time as its first axis, and the walk as its last.
        return [pt.moveaxis(x, 0, -1) for x in _last_two(inputs[1].owner.inputs)]

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        drift, scale = self._place(inputs)
        return pt.set_subtensor(value[..., 1:], (pt.diff(value) - drift) / scale)

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        drift, scale = self._place(inputs)
        return pt.set_subtensor(value[..., 1:], drift + scale * value[..., 1:]).cumsum(axis=-1)

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        _, scale = self._place(inputs)
        return (pt.log(scale) + pt.zeros_like(value[..., 1:])).sum(axis=-1)


class _ScaledRows(Transform):  # type: ignore[misc]
    """Measures each row of a packed Cholesky factor in units of its diagonal, which is logged."""

    name = "standardised"
    ndim_supp = 1

    def __init__(self, size: int) -> None:
        rows, columns = np.tril_indices(size)
        self._is_diagonal, self._diagonal = rows == columns, np.flatnonzero(rows == columns)[rows]

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        units = value[self._diagonal]
        return pt.where(self._is_diagonal, pt.log(units), value / units)

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return pt.where(self._is_diagonal, 1, value) * pt.exp(value[self._diagonal])

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value[self._diagonal].sum()


def non_centred(model: pm.Model) -> pm.Model | None:
    """Give a copy whose variables with a learnt scale are standardised, or None if it has none."""
    found = {rv.name: new for rv in model.free_RVs if (new := _standardising(model, rv))}
    if not found:
        return None
    copy = private_copy(model)
    copy.rvs_to_transforms.update({copy[name]: new for name, new in found.items()})
    return copy


def _standardising(model: pm.Model, rv: TensorVariable) -> Transform | None:
    inputs, usual = rv.owner.inputs, model.rvs_to_transforms[rv]
    new: Transform
    match _law(rv), usual:
        case law, None if law in _LOCATION_AND_SCALE:
            new, spread = _Standardised(None, _last_two), inputs[-1:]
        case "lognormal", LogTransform():
            new, spread = _Standardised(usual, _last_two), inputs[-1:]
        case "gamma", LogTransform():
            new, spread = _Standardised(usual, _of_gamma), inputs[-2:-1]
        case "beta", LogOddsTransform():
            new, spread = _Standardised(usual, _of_beta), inputs[-2:]
        case "dirichlet", SimplexTransform():
            new, spread = _Standardised(usual, _of_dirichlet), inputs[-1:]
        case "ZeroSumNormalRV", ZeroSumTransform(ndim_supp=1):
            new, spread = _Standardised(usual, _of_zero_sum), inputs[-2:-1]
        case "multivariate_normal", None:
            new, spread = _Whitened(), inputs[-1:]
        case "RandomWalkRV", None if _law(inputs[1]) in _LOCATION_AND_SCALE:
            new, spread = _Steps(), inputs[1].owner.inputs[-1:]
        case _, CholeskyCovPacked(diag_idxs=diagonal) if rv.ndim == 1:
            return _ScaledRows(len(graphs.evaluate([diagonal])[0]))
        case _:
            return None
    return new if graphs.parents(model, spread) else None


def _law(rv: TensorVariable) -> str:
    op = rv.owner.op
    return str(op.name) if isinstance(op, RandomVariable) else type(op).__name__
