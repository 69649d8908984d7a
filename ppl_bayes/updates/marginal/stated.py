"""The prior density of some elements of a PyMC model's variables, from their own laws."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorVariable

from ...families.parameters import Named
from ...numerics import Array, Shape
from ...numerics.estimate import Estimate, mean_of
from ..sampling import graphs, terms

_LARGEST_ERROR = 0.1


def log_stated_prior(
    model: pm.Model, values: Mapping[tuple[str, Shape], float], prior: Named
) -> Estimate | None:
    """Give the joint log density of elements, each a variable and an index, at some values.

    It is averaged over the ``prior`` draws of any parents. There is none unless the elements are
    independent given those, and nothing truncates them.
    """
    variables = list(dict.fromkeys(model[name] for name, _ in values))
    if not all(_is_plain(model, rv, variables) for rv in variables):
        return None
    parents = graphs.parents(model, [x for rv in variables for x in rv.owner.inputs])
    slots = {rv: rv.type() for rv in model.free_RVs if rv in parents}
    data = {rv: model.rvs_to_values[rv].astype(rv.dtype) for rv in model.observed_RVs}
    total = pt.zeros((), "float64")
    for (name, index), x in values.items():
        rv = model[name]
        (shape,) = graphs.shapes([rv])
        total += pm.logp(rv, np.full(shape, x, rv.dtype), warn_rvs=False)[index]
    graph = graphs.detach([clone_replace(total, slots | data, rebuild_strict=False)])
    if not slots:
        return Estimate(graphs.evaluate(graph)[0])
    given = [np.asarray(np.concatenate(prior[rv.name]), rv.dtype) for rv in slots]
    return _log_mean(graphs.compile_batched(list(slots.values()), graph)(*given)[0])


def _is_plain(model: pm.Model, rv: TensorVariable, chosen: Sequence[TensorVariable]) -> bool:
    return (
        rv in model.free_RVs
        and getattr(rv.owner.op, "ndim_supp", None) == 0
        and rv not in terms.upstream(model, terms.truncations(model))
        and not set(chosen) & set(terms.upstream(model, rv.owner.inputs))
    )


def _log_mean(logs: Array) -> Estimate | None:
    """Average densities, unless a few draws dominate, as they do where the mean is infinite."""
    logs = np.fmax(logs, -np.inf)
    mean = mean_of(np.exp(logs - logs.max()))
    if not mean.mcse < _LARGEST_ERROR * mean:
        return None
    return Estimate(logs.max() + np.log(mean), mean.mcse / mean)
