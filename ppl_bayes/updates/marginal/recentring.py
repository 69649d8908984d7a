"""The same model with its group effects in non-centred form, which has the same integral."""

import pymc as pm
import pytensor.tensor as pt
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


def non_centred(model: pm.Model) -> pm.Model | None:
    """Give a copy whose variables with a learnt scale are standardised, or None if it has none."""
    names = [
        rv.name
        for rv in model.free_RVs
        if getattr(rv.owner.op, "name", None) in _LOCATION_AND_SCALE
        and model.rvs_to_transforms[rv] is None
        and graphs.parents(model, rv.owner.inputs[-1:])
    ]
    if not names:
        return None
    copy = private_copy(model)
    copy.rvs_to_transforms.update({copy[name]: _Standardised() for name in names})
    return copy
