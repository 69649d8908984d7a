"""Prior and posterior predictive draws by PyMC, with many draws in one call.

PyMC's own functions compile for a second, loop over the draws in Python, and ignore transforms.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...numerics import Array
from . import graphs
from .adoption import can_draw
from .terms import truncations
from .transforms import is_reached, restricted

_MOST_REJECTIONS = 2000  # for each draw kept; enough to order six exchangeable values
_SINGLY = 1000  # the largest failed batch that is made again one draw at a time


def replicates(
    model: pm.Model, draws: Mapping[str, Array], elements: int, rng: Generator
) -> dict[str, Array]:
    """Draw a model's data, of so many elements, at each of some draws of its free variables."""
    given = [np.asarray(x, model[name].dtype) for name, x in draws.items()]
    draw, _ = graphs.compile_draws([model[name] for name in draws], model.observed_RVs, rng)
    count, step = len(given[0]), graphs.batch_size(elements)
    parts = [
        draw(min(step, count - i), *(x[i : i + step] for x in given)) for i in range(0, count, step)
    ]
    return dict(zip([rv.name for rv in model.observed_RVs], _joined(parts), strict=True))


def prior_draws(
    model: pm.Model, variables: Sequence[TensorVariable], count: int, rng: Generator
) -> dict[str, Array]:
    """Draw some of a model's variables from its prior, by name."""
    values = require_some(Simulator(model, variables, rng)(count))
    return {variable.name: x for variable, x in zip(variables, values, strict=True)}


def require_some(values: list[Array]) -> list[Array]:
    """Refuse a simulation in which every draw failed."""
    if not values:
        raise ValueError(
            "model cannot be simulated: every draw from its prior failed. Look for invalid "
            "parameters with model.debug()."
        )
    return values


def stand_ins(model: pm.Model) -> dict[TensorVariable, TensorVariable]:
    """Give a law of ordinary values for each free variable that cannot be drawn, as if flat."""
    lacking = [rv for rv in model.free_RVs if not can_draw(model, [rv])]
    laws = {}
    for rv, shape in zip(lacking, graphs.shapes(lacking) if lacking else [], strict=True):
        transform, x = model.rvs_to_transforms[rv], pm.Normal.dist(shape=shape)
        x = x if transform is None else transform.backward(x, *rv.owner.inputs)
        laws[rv] = (x if rv.dtype == x.dtype else abs(x)).astype(rv.dtype)
    return laws


def surviving(draw: graphs.Compiled, batched: bool, count: int, given: list[Array]) -> list[Array]:
    """Draw at each of some given values, and leave out the draws that fail."""
    try:
        return draw(count, *(x[:count] for x in given))
    except (ValueError, OverflowError):
        # One wild parameter, such as a Poisson rate of 1e30, fails its whole batch. Only
        # single draws show what share fail, so they serve unless failures are rare.
        step = _SINGLY if batched and count > _SINGLY else 1
        return _joined(
            [
                surviving(draw, batched, min(step, count - i), [x[i:] for x in given])
                for i in range(0, count if count > 1 else 0, step)
            ]
        )


class Simulator:
    """Joint prior draws of some expressions of a model, under the law that its sampler obeys.

    A draw that a transform or a Potential rules out is made again. That must be the whole draw,
    since the restriction also tilts the variable's parents. But a variable with no parents is
    redrawn on its own, or element by element, which serves any number of them.

    Attributes
    ----------
    batched
        Whether many draws are made in one call, which makes them far cheaper.
    """

    def __init__(
        self,
        model: pm.Model,
        outputs: Sequence[TensorVariable],
        rng: Generator,
        alone: bool = False,
        instead: Mapping[TensorVariable, TensorVariable] | None = None,
    ) -> None:
        """``alone`` says that the one output is such a variable.

        ``instead`` maps some variables to the laws that stand in for theirs.
        """
        cuts = [] if alone else truncations(model)
        held = list(outputs) if alone else [rv for rv in restricted(model) if rv in cuts]
        roots = [] if alone else [rv for rv in held if not graphs.parents(model, rv.owner.inputs)]
        self._held = [rv for rv in held if rv not in roots]
        self._roots = [Simulator(model, [rv], rng, alone=True) for rv in roots]
        reached = [is_reached(model, rv) for rv in self._held]
        reached += [x > -np.inf for x in cuts if x in model.potentials]
        inside = reached[0] if alone else pt.all([each.all() for each in reached] or [True])
        self._draw, self.batched = graphs.compile_draws(roots, [inside, *outputs], rng, instead)

    def __call__(self, count: int) -> list[Array]:
        """Give draws on the first axis, less those that failed; an empty list if all did."""
        if not (columns := self._attempt(count)):
            return []
        # A rejected draw is made again, but a failed one is not: the caller counts those.
        wanted, tried, size = len(columns[0]), count, max(count, 1000 if self.batched else 10)
        while (kept := columns[0].sum(axis=0).min(initial=wanted)) < wanted:
            if tried > _MOST_REJECTIONS * (kept + 10):
                raise ValueError(
                    "model cannot be simulated: the prior draws of "
                    f"{[rv.name for rv in self._held]} are almost never values that the transform "
                    "can give. Use a distribution that is restricted, such as pm.Truncated, "
                    "pm.Dirichlet or pm.ZeroSumNormal, or build an order from positive increments."
                )
            columns, tried = _joined([columns, self._attempt(size)]), tried + size
            first = np.argsort(~columns[0], axis=0, kind="stable")[:wanted]
            columns = [
                x[first] if first.ndim == 1 else np.take_along_axis(x, first, 0) for x in columns
            ]
        return columns[1:]

    def _attempt(self, count: int) -> list[Array]:
        given = [require_some(root(count))[0] for root in self._roots]
        return surviving(self._draw, self.batched, min([count, *map(len, given)]), given)


def _joined(parts: Sequence[list[Array]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*filter(None, parts), strict=True)]
