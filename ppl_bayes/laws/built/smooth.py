"""A predictive law whose integrand is smooth, so that one fixed rule serves most of its points."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import ClassVar

import numpy as np

from ...numerics import Array, Numbers
from ...numerics.batches import chunks, lead
from ...numerics.special import log_sum
from ...numerics.trapezoid import PERIOD, RIPPLE, summed
from ...numerics.warp import Warp
from ..univariate import Univariate
from .compound import Compound

_STEPS = np.arange(-160, 161) / 16


class Smooth(Compound):
    """A ``Compound`` whose ``given`` is analytic in x. Points that its rule misses go by panels."""

    period: ClassVar[float] = PERIOD

    def allowed_ripple(self, found: Array) -> Numbers:
        """Say how uneven the rule's terms may be, for each log average."""
        return RIPPLE / 10

    @cached_property
    def adaptive(self) -> Compound:
        """The same law by an integral at each point."""
        return Compound(self.mixing, self.given, self.hints)

    @cached_property
    def rule(self) -> tuple[Univariate, Array] | None:
        """The laws of y at the nodes and their log weights, if the rule integrates x's law."""
        if self.mixing.parts().atoms:
            return None
        link = self.mixing.link
        law = self.mixing.linked(link)
        warp = Warp(-np.inf, np.inf, *law.bulk())
        u = warp.inverse(lead(_STEPS, len(self.batch_shape)))
        heights = law.logpdf(u)
        logs = heights + np.log(warp.slope(u) * (_STEPS[1] - _STEPS[0]))
        if not np.all(np.abs(log_sum(logs)) < 1e-9) or _has_spike(law, u, heights):
            return None
        kept = np.flatnonzero((logs > -700).reshape(len(logs), -1).any(axis=1))
        kept = np.arange(kept[0], kept[-1] + 1)
        return self.given(link.inverse(u[kept])), logs[kept]

    def log_average(self, log_f: Callable[[Univariate, Array], Array], y: Array) -> Array:
        shape, batch = np.broadcast_shapes(np.shape(y), self.batch_shape), self.batch_shape
        if not (self.rule and prod(shape) and shape[len(shape) - len(batch) :] == batch):
            return self.adaptive.log_average(log_f, y)
        (laws, logs), rows = self.rule, np.broadcast_to(y, shape).reshape(-1, 1, *batch)
        sums = [
            summed(np.moveaxis(np.fmax(logs + log_f(laws, rows[some]), -np.inf), 1, 0), self.period)
            for some in chunks(rows.shape[:1], 1 + 2**16 // prod(laws.batch_shape))
        ]
        found, ripple, edge, _ = (np.concatenate(v).reshape(shape) for v in zip(*sums, strict=True))
        allowed = self.allowed_ripple(found)
        sure = (ripple < allowed) & (edge < np.square(allowed))
        sure |= np.isinf(y) & np.isnan(found)  # no term is positive beyond an infinite y
        found[np.isnan(found)] = -np.inf
        if (rough := np.flatnonzero(~sure)).size:
            points = np.broadcast_to(y, shape).flat[rough]
            found.flat[rough] = self.adaptive.take(shape, rough).log_average(log_f, points)
        return found


def _has_spike(law: Univariate, u: Array, heights: Array) -> bool:
    """Say whether one law has a peak between two nodes. However slight, it may rule a tail."""
    if u.ndim > 1:
        return False
    marks = law.body()
    after = np.clip(np.searchsorted(u, marks), 1, len(u) - 1)
    return bool(np.any(law.logpdf(marks) > np.maximum(heights[after - 1], heights[after]) + 0.05))
