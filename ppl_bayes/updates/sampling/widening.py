"""A copy of a PyMC model in which some priors are wider, as ``laws/widening.py`` defines that."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import Chain, Interval
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import IntervalTransform, Transform
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from ...laws.formulas.continuous import Beta, Gamma
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.law import Law
from ...laws.widening import WHOLE, widened
from ...numerics import Array
from ...numerics.estimate import fixed
from ...numerics.rules import Unsure
from . import graphs
from .adoption import private_copy
from .stretched import stretched
from .structure import is_discrete
from .transforms import MONOTONE, default_steps, law_bounds, steps_of

_SCALE_LAST = {"normal", "t", "cauchy", "laplace", "logistic", "lognormal"}
_MADE_OF_OTHERS = {"MixtureRV", "RandomWalkRV", "_LKJCholeskyCovRV"}
_MEDIAN_DRAWS = 20_001


def with_wider_priors(model: pm.Model, factors: Mapping[str, Array]) -> pm.Model:
    """Give a new model, from a factor for each element of some variables, or raise ``Unsure``.

    An infinite factor stands for the uniform law on a bounded range.
    """
    model = private_copy(model)
    for name, factor in factors.items():
        rv, new = model[name], _wider(model, model[name], factor)
        if new.owner.op != rv.owner.op:
            _rebound(model, rv, new)
        # The variable itself stays, and so does all that the model knows of it.
        outputs = [rv if x is new else x.type() for x in new.owner.outputs]
        rv.owner = rv.index = None
        Apply(new.owner.op, new.owner.inputs, outputs)
    return model


def _rebound(model: pm.Model, rv: TensorVariable, new: TensorVariable) -> None:
    """Replace a transform that reads its bounds off the arguments of the variable's old law."""
    steps = steps_of(model.rvs_to_transforms[rv])
    if steps and any(isinstance(step, IntervalTransform) for step in default_steps(rv)):
        steps = default_steps(new) + steps[isinstance(steps[0], IntervalTransform) :]
        model.rvs_to_transforms[rv] = steps[0] if len(steps) == 1 else Chain(steps)


def _wider(model: pm.Model, rv: TensorVariable, factor: Array) -> TensorVariable:
    op, most = rv.owner.op, np.max(factor)
    kind, given = getattr(op, "name", None), list(rv.owner.inputs)
    if is_discrete(rv):
        raise Unsure("a prior on whole numbers has nothing to widen")
    if kind in _SCALE_LAST:
        return _with_last(rv, given[-1] * _brief(factor))
    if kind in ("multivariate_normal", "multivariate_studentt"):
        return _with_last(rv, given[-1] * (factor[..., None] * factor[..., None, :]))
    if kind == "ZeroSumNormal":
        return _with_last(rv, given[-2] * most, given[-1])
    if type(op).__name__ in _MADE_OF_OTHERS:
        parts = [_wider(model, x, np.asarray(most)) if _is_law(model, x) else x for x in given]
        return op.make_node(*parts).default_output()
    if graphs.parents(model, given):
        raise Unsure("it rests on other variables, and has no scale to multiply")
    if kind in ("gamma", "invgamma", "beta", "dirichlet"):
        return _with_last(rv, *map(_brief, _parameters(kind, graphs.evaluate(given[2:]), factor)))
    return _stretched(model, rv, factor)


def _is_law(model: pm.Model, x: TensorVariable) -> bool:
    return bool(x.owner and isinstance(x.owner.op, MeasurableOp) and x not in model.basic_RVs)


def _brief(values: Array) -> Array:
    """Give one number in place of an array that repeats it."""
    return np.asarray(values.flat[0] if np.ptp(values) == 0 else values, float)


def _with_last(rv: TensorVariable, *last: TensorVariable | Array) -> TensorVariable:
    given = [*rv.owner.inputs[: -len(last)], *map(pt.as_tensor, last)]
    pairs = zip(given, rv.owner.inputs, strict=True)
    shaped = [x if x is old or x.ndim >= old.ndim else pt.full(old.shape, x) for x, old in pairs]
    return rv.owner.op.make_node(*shaped).default_output()


def _parameters(kind: str, given: list[Array], factor: Array) -> list[Array]:
    """Give the parameters of a wider law of the same kind. PyMC's gamma holds a scale."""

    def wider[L: Law](law: L, factor: Array) -> L:
        found = widened(law, {WHOLE: factor})
        assert isinstance(found, type(law))
        return found

    if kind == "dirichlet":
        alpha = given[0].astype(float)
        return [wider(Dirichlet(alpha, tuple(range(alpha.shape[-1]))), np.max(factor)).alpha]
    a, b, factor = (x.astype(float) for x in np.broadcast_arrays(*given, factor))
    if kind == "beta":
        beta = wider(Beta(a, b), factor)
        return [np.asarray(beta.alpha), np.asarray(beta.beta)]
    power = -1 if kind == "gamma" else 1
    gamma = wider(Gamma(a, b**power), factor)
    return [np.asarray(gamma.shape), np.asarray(gamma.rate**power)]


def _stretched(model: pm.Model, rv: TensorVariable, factor: Array) -> TensorVariable:
    steps = default_steps(rv)
    if getattr(rv.owner.op, "ndim_supp", 0) or not all(isinstance(s, MONOTONE) for s in steps):
        raise Unsure("no wider distribution of its kind is known")
    link: Transform | None = steps[0] if steps else None
    lower, upper = law_bounds(model, rv)
    if isinstance(link, IntervalTransform):
        ends = tuple(
            _brief(end) if np.isfinite(end).all() else None
            for end in map(np.asarray, (lower, upper))
        )
        link = Interval(bounds_fn=lambda *_: ends)
    base = rv.owner.clone().default_output()
    base.name = None
    if np.isinf(factor).any():
        return pm.Uniform.dist(lower, upper, shape=rv.shape)
    pivot = (
        _median(base)
        if link is None
        else graphs.evaluate([link.forward(pt.as_tensor(_median(base)))])[0]
    )
    return stretched(base, pt.as_tensor(_brief(factor)), pt.as_tensor(_brief(pivot)), link)


def _median(rv: TensorVariable) -> Array:
    try:
        return graphs.evaluate([pm.icdf(rv, pt.full(rv.shape, 0.5))])[0]
    except NotImplementedError:
        many = graphs.detach([change_dist_size(rv, _MEDIAN_DRAWS, expand=True)])
        return np.median(graphs.compile_graph([], many, graphs.draw_seed(fixed()))()[0], axis=0)
