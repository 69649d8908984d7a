"""An observed variable's data, pooled with replicates that were drawn at one posterior draw.

If the model and the prior are right, a posterior draw could as well be the true value, so the data
are exchangeable with its replicates (Johnson, 2007). Their ranks in the pool are then quantile
residuals, and need no distribution function.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.distributions.censored import CensoredRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from scipy import special

from ...numerics import Array, Shape
from ...numerics.angles import unwrap
from ...numerics.batches import chunks
from ...updates.sampling import graphs
from ...updates.sampling.transforms import is_angle

POOL = 25
_DRAWS = (120, 600)  # the fewest and the most, as the cost of a replicate allows
_ELEMENTS = 8_000_000
_MOST_COMPONENTS = 8
_PILOT = 4  # replicates at each draw, for the centre and the scale of each observation


class Pools(NamedTuple):
    """The pools of some draws. ``values`` has axes (draw, member, component, row).

    The data are member 0. One that is censored stands at a random place among the replicates beyond
    its limit, and is marked in ``above`` or ``below``.
    """

    values: Array
    above: Array
    below: Array


class Observed:
    """One observed variable, and its replicates before any censoring.

    Attributes
    ----------
    y, centre, scale
        With axes (component, row): the data, and the mean and spread of the posterior predictive.
    rows
        The data's shape, without a short last axis of components.
    """

    def __init__(
        self,
        model: pm.Model,
        rv: TensorVariable,
        data: Mapping[str, Array],
        draws: Mapping[str, Array],
        rng: Generator,
    ) -> None:
        self.law, *limits = rv.owner.inputs if isinstance(rv.owner.op, CensoredRV) else [rv]
        self.name, self.angles, self._rng = str(rv.name), is_angle(model, rv), rng
        self._shape = shape = data[rv.name].shape
        self.rows = shape[:-1] if len(shape) == 2 and shape[1] <= _MOST_COMPONENTS else shape
        self.y = self._laid_out(data[rv.name][None])[0]
        self.whole = not self.law.dtype.startswith("float")
        # One vector of many correlated values takes a factorisation for each replicate.
        joint: int = getattr(self.law.owner.op, "ndim_supp", 0)
        width = shape[-1] if joint else 1
        self._work = self.y.size * max(1, width // 10)
        parents = graphs.parents(model, rv.owner.inputs)
        given = [x for x in model.basic_RVs if x in parents and x.name in {*draws, *data}]
        drawn = _by_inversion(self.law, shape) if self.is_categorical else self.law
        self._draw, batched = graphs.compile_draws(given, [drawn, *limits], rng)
        self.count = int(np.clip(batched * _ELEMENTS // (POOL * self._work), *_DRAWS))
        self._given = [self._spaced(x, data, draws) for x in given]
        self.centre, self.scale, self.largest = self._pilot()
        if self.angles:
            self.y = unwrap(self.y, self.centre)

    def _spaced(
        self, x: TensorVariable, data: Mapping[str, Array], draws: Mapping[str, Array]
    ) -> Array:
        values = draws[x.name] if x.name in draws else data[x.name][None]
        return np.asarray(values, x.dtype)[np.arange(self.count) * len(values) // self.count]

    def _laid_out(self, x: Array) -> Array:
        x = x.reshape(len(x), *[1] * (len(self._shape) + 1 - x.ndim), *x.shape[1:])
        x = np.broadcast_to(x, (len(x), *self._shape)).astype(float)
        return x.reshape(len(x), int(np.prod(self.rows)), -1).swapaxes(1, 2)

    def _replicates(self, each: int) -> Iterator[list[Array]]:
        """Give blocks of replicates, and of any limits, with so many at each draw."""
        for some in chunks((self.count,), graphs.batch_size(each * self._work)):
            at = np.repeat(some, each)
            drawn = self._draw(len(at), *(x[at] for x in self._given))
            yield [self._laid_out(x).reshape(len(some), each, *self.y.shape) for x in drawn]

    def _pilot(self) -> tuple[Array, Array, float]:
        """Also give the largest size of a replicate."""
        sums, first, largest = np.zeros((2, *self.y.shape)), None, 0.0
        for x, *_ in self._replicates(_PILOT):
            first, largest = x[0, 0] if first is None else first, max(largest, np.abs(x).max())
            terms = (np.sin(x), np.cos(x)) if self.angles else (x - first, (x - first) ** 2)
            sums += np.sum(terms, axis=(1, 2)) / (_PILOT * self.count)
        if self.angles:
            return np.arctan2(*sums), np.ones(self.y.shape), largest
        scale = np.sqrt(sums[1] - sums[0] ** 2)
        return first + sums[0], np.where(scale > 0, scale, 1), largest

    @property
    def is_categorical(self) -> bool:
        """Whether its values number categories."""
        return getattr(self.law.owner.op, "name", None) == "categorical"

    @property
    def is_ordinal(self) -> bool:
        """Whether those come from cutting a logistic or a normal law."""
        ops = (x.owner.op for x in ancestors([self.law]) if x.owner)
        names = {type(getattr(op, "scalar_op", op)).__name__ for op in ops}
        return bool(names & {"Sigmoid", "Erf", "Erfc", "Erfcx"}) and "Softmax" not in names

    def pools(self) -> Iterator[Pools]:
        """Give every draw's pool, in blocks."""
        for x, *limits in self._replicates(POOL - 1):
            y = np.broadcast_to(self.y, x[:, :1].shape)
            below = above = np.zeros(y.shape, bool)
            if limits:
                below, above = y <= limits[0][:, :1], y >= limits[1][:, :1]
                y = np.where(above, self._beyond(x, y), np.where(below, -self._beyond(-x, -y), y))
            values = np.concatenate([y, x], axis=1)
            if self.angles:
                values = unwrap(values, self.centre)
            yield Pools(values, above[:, 0], below[:, 0])

    def _beyond(self, x: Array, limit: Array) -> Array:
        """Give a value that is equally likely to lie in each gap among the replicates above."""
        short = np.sum(x < limit, axis=1, keepdims=True)
        gap = self._rng.integers(short, POOL)
        start = np.take_along_axis(np.sort(x, axis=1), np.maximum(gap - 1, 0), 1)
        start = start if self.whole else np.nextafter(start, np.inf)
        return np.where(gap == short, limit, start)


def _by_inversion(categorical: TensorVariable, shape: Shape) -> TensorVariable:
    """Give the same law in a form that is drawn at once. PyTensor's own loops over the values."""
    (shares,) = categorical.owner.op.dist_params(categorical.owner)
    edges = shares.cumsum(axis=-1)
    return (edges[..., :-1] < pm.Uniform.dist(0, 1, shape=shape)[..., None]).sum(axis=-1)


def rank_scores(values: Array) -> Array:
    """Give orthonormal polynomials, of degrees 1 to 4, of each member's normal score in its pool.

    Members that tie share the mean over their ranks, which adds none of the noise that breaking
    the tie at random would.
    """
    under, upto = np.zeros((2, *values.shape), np.uint8)
    for member in range(POOL):
        under += values > values[:, member : member + 1]
        upto += values >= values[:, member : member + 1]
    return _score_table().take(under.astype(np.intp) * (POOL + 1) + upto, axis=1)


@cache
def _score_table() -> Array:
    scores = polynomials(special.ndtri((np.arange(POOL) + 0.5) / POOL), 4)[1:] * np.sqrt(POOL)
    sums, places = np.cumsum(np.pad(scores, ((0, 0), (1, 0))), axis=1), np.arange(POOL + 1)
    ties = np.maximum(places - places[:, None], 1)
    return ((sums[:, None] - sums[:, :, None]) / ties).reshape(4, -1)


def polynomials(x: Array, degree: int) -> Array:
    """Give orthonormal rows of degrees from 0, as far as the distinct values allow."""
    degree = min(degree, len(np.unique(x)) - 1)
    q, r = np.linalg.qr(np.vander((x - x.mean()) / (np.ptp(x) or 1), degree + 1, increasing=True))
    return (q * np.where(np.diagonal(r) < 0, -1, 1)).T
