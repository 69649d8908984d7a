"""The law of several quantities together. A point is a vector, on the last axis."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from ..formatting import number
from ..inputs.containers import as_numbers, show
from ..inputs.labels import Estimate, dress
from ..inputs.rules import FINITE, NUMBER, checked, fixed, single
from ..numerics import Array, Shape, quiet
from ..results import stack
from ..shown import Rows
from .distribution import Distribution
from .ordering import Ordering, Points
from .region import Region
from .univariate import Univariate

DRAWS = 20_000


def simulated_p_value(scores: Array, level: Array) -> Estimate:
    """Give P(score ≤ level) from draws, as (1 + count) / (1 + draws), which is never 0."""
    tied = level + 1e-10 * (1 + abs(level)) if level > -np.inf else level
    p = (1 + np.count_nonzero(scores <= tied)) / (1 + len(scores))
    return Estimate(p, np.sqrt(max(p * (1 - p), 1 / len(scores)) / len(scores)))


class Joint(Distribution):
    """A law on vectors. Its summaries are those of each coordinate's marginal law."""

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        raise NotImplementedError

    @property
    def _names(self) -> tuple[Hashable, ...]:
        """The quantities that have a marginal law: the coordinates, and functions of one."""
        return self.coordinates

    def _marginal(self, name: Hashable) -> Univariate:
        raise NotImplementedError

    def _named(self, points: Array) -> dict[Hashable, Array]:
        """Give every named quantity at these points."""
        return dict(zip(self.coordinates, np.moveaxis(points, -1, 0), strict=True))

    def _given(self, name: Hashable, value: Array, shape: Shape, rng: np.random.Generator) -> Array:
        """Draw points from the conditional law, given one named quantity."""
        raise NotImplementedError

    def _point(self, values: Mapping[Any, Any]) -> Array:
        """Give the point with these coordinates."""
        if absent := [name for name in self.coordinates if name not in values]:
            raise ValueError(
                f"A point must have a value for {show(absent[0])}, but it is {values!r}. Add one."
            )
        return np.array([single(str(name), values[name], FINITE) for name in self.coordinates])

    def _listing(self) -> Array:
        """List every point of one discrete law, or give None where that is out of reach."""
        return None

    @quiet
    def marginal(self, name: Hashable) -> Univariate:
        """Give the law of one named quantity."""
        if name not in self._names:
            raise ValueError(
                f"name must be one of {', '.join(map(show, self._names))}, but name={show(name)}. "
                "Pick one."
            )
        return self._plain._marginal(name)._dressed(self._labels)

    def _ask(self, question: Callable[..., Array], **arguments: Any) -> Any:
        x, _ = checked("x", as_numbers("x", arguments["x"][0]), NUMBER)
        if x.shape[-1:] != (len(self.coordinates),):
            raise ValueError(
                f"x must list {', '.join(map(str, self.coordinates))} on its last axis, but its "
                f"shape is {x.shape}. For one of them, use .marginal(name)."
            )
        return super()._ask(lambda law: question(law, x))

    def _each_coordinate(self, summary: str, *args: Any) -> Any:
        plain = self._plain
        columns = [getattr(plain._marginal(name), summary)(*args) for name in self.coordinates]
        values = np.stack(np.broadcast_arrays(*columns), axis=-1)
        return self._labels.wrap(values, ("component",)) if self._labels else dress(values, None)

    def mean(self) -> Any:
        """Give each coordinate's mean."""
        return self._each_coordinate("mean")

    def std(self) -> Any:
        """Give each coordinate's standard deviation."""
        return self._each_coordinate("std")

    def median(self) -> Any:
        """Give each coordinate's median."""
        return self._each_coordinate("median")

    def mode(self) -> Any:
        """Give the mode of each coordinate's marginal law."""
        return self._each_coordinate("mode")

    def ppf(self, q: Any) -> Any:
        """Give each coordinate's quantile."""
        return self._each_coordinate("ppf", q)

    def interval(self, prob: float = 0.95) -> dict[Hashable, Region]:
        """Give each named quantity's equal-tailed interval."""
        return {name: self.marginal(name).interval(prob) for name in self._names}

    def hpd(self, prob: float = 0.95) -> dict[Hashable, Region]:
        """Give each named quantity's HPD region."""
        return {name: self.marginal(name).hpd(prob) for name in self._names}

    def cdf(self, x: Any) -> Any:
        """Refuse, since tails belong to one quantity; see ``marginal``."""
        raise TypeError(
            f"A probability of {x!r} needs one quantity, but this law has "
            f"{', '.join(map(show, self._names))}. Use .marginal(name), or fit.posterior(name)."
        )

    sf = prob = cdf

    def _p_value(self, x: Array) -> Array:
        shape = np.broadcast_shapes(x.shape[:-1], self.batch_shape)
        if shape:
            rows = np.broadcast_to(x, (*shape, x.shape[-1])).reshape(-1, x.shape[-1])
            return stack([self._take(shape, i)._p_value(row) for i, row in enumerate(rows)], shape)
        if (points := self._listing()) is None:
            return simulated_p_value(self._logpdf(self._rvs((DRAWS,), fixed())), self._logpdf(x))
        logs = self._logpdf(points)
        return Ordering(points=Points(points, np.exp(logs), logs)).at_most(self._logpdf(x))

    def _rows(self) -> Rows:
        if self.batch_shape:
            return [("batch shape", str(self.batch_shape))]
        laws = {name: self.marginal(name) for name in self._names[:20]}
        return [
            (str(name), f"mean {number(law.mean(), law.std())}", law.hpd()._sentence())
            for name, law in laws.items()
        ]
