"""Any PyMC distribution of single numbers, stretched about a pivot on its link's scale."""

from collections.abc import Sequence

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable


class StretchedRV(SymbolicRandomVariable):  # type: ignore[misc]
    """Takes a variable, a factor and a pivot. It is ``pivot + factor * (u - pivot)``, unlinked."""

    inline_logprob = False
    extended_signature = "(),(),()->()"
    _print_name = ("Stretched", "\\operatorname{Stretched}")
    link: Transform | None

    def linked(self, x: TensorVariable) -> TensorVariable:
        """Take a value to the link's scale."""
        return x if self.link is None else self.link.forward(x)

    def unlinked(self, u: TensorVariable) -> TensorVariable:
        """Take a value back from the link's scale."""
        return u if self.link is None else self.link.backward(u)


def stretched(
    base: TensorVariable, factor: TensorVariable, pivot: TensorVariable, link: Transform | None
) -> TensorVariable:
    """Give the stretched form of an unnamed variable. The link must need no other argument."""
    x, c, centre = slots = [each.type() for each in (base, factor, pivot)]
    u = centre + c * ((x if link is None else link.forward(x)) - centre)
    op = StretchedRV(inputs=slots, outputs=[u if link is None else link.backward(u)])
    op.link = link
    return op(base, factor, pivot)


@_logprob.register(StretchedRV)  # type: ignore[untyped-decorator]
def _log_density(
    op: StretchedRV, values: Sequence[TensorVariable], *inputs: TensorVariable, **_: object
) -> TensorVariable:
    base, factor, pivot = inputs
    u = op.linked(values[0])
    inner = pivot + (u - pivot) / factor
    log = pm.logp(base, op.unlinked(inner), warn_rvs=False) - pt.log(factor)
    if op.link is None:
        return log
    log += op.link.log_jac_det(inner) - op.link.log_jac_det(u)
    return pt.switch(pt.isnan(u), -float("inf"), log)


@_support_point.register(StretchedRV)  # type: ignore[untyped-decorator]
def _centre(op: StretchedRV, rv: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
    return pt.full_like(rv, op.unlinked(inputs[-1]))


@_default_transform.register(StretchedRV)  # type: ignore[untyped-decorator]
def _transform(op: StretchedRV, _rv: TensorVariable) -> Transform | None:
    return op.link


@_change_dist_size.register(StretchedRV)  # type: ignore[untyped-decorator]
def _resized(op: StretchedRV, rv: TensorVariable, new_size: object, expand: bool) -> TensorVariable:
    base, factor, pivot = rv.owner.inputs
    return stretched(change_dist_size(base, new_size, expand), factor, pivot, op.link)
