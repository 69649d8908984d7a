"""The same model with its group effects in non-centred form, which has the same integral."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovPacked, ZeroSumTransform
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from ..sampling import graphs
from ..sampling.adoption import private_copy

_LOCATION_AND_SCALE = ("normal", "t", "cauchy", "laplace", "logistic")  # their last two arguments


class _Standardised(Transform):  # type: ignore[misc]
    """Measures a variable from its location, in units of its scale."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


class _ScaledZeroSum(Transform):  # type: ignore[misc]
    """Measures a vector that sums to 0 in units of its scale."""

    name = "standardised"
    ndim_supp = 1
    _plain = ZeroSumTransform([-1])

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return self._plain.forward(value) / inputs[-2]

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return self._plain.backward(value * inputs[-2])

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return (pt.log(inputs[-2]) + pt.zeros_like(value)).sum(axis=-1)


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
    inputs = rv.owner.inputs
    match model.rvs_to_transforms[rv]:
        case None if getattr(rv.owner.op, "name", None) in _LOCATION_AND_SCALE:
            return _Standardised() if graphs.parents(model, inputs[-1:]) else None
        case ZeroSumTransform(ndim_supp=1) if type(rv.owner.op).__name__ == "ZeroSumNormalRV":
            return _ScaledZeroSum() if graphs.parents(model, inputs[-2:-1]) else None
        case CholeskyCovPacked(diag_idxs=diagonal) if rv.ndim == 1:
            return _ScaledRows(len(graphs.evaluate([diagonal])[0]))
    return None
