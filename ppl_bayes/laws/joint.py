"""The law of several quantities together. A point is a vector, on the last axis."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from ..numerics import Array, Shape
from ..numerics.batches import stack
from ..numerics.estimate import estimated, fixed, mcse_of
from .draws.ranking import simulated_p_value
from .law import Law
from .level_sets.ordering import Ordering, Points
from .univariate import Univariate

DRAWS = 20_000
LARGEST_LOG = 450.0

type Powers = Mapping[str, float]
"""Names for one positive quantity, each with the power of the first that it is."""

SPREADS: Powers = {"sigma": 1.0, "sigma2": 2.0, "precision": -2.0}


class Joint(Law):
    """A law on vectors. One needs ``coordinates``, ``coordinate``, ``logpdf`` and ``draw``."""

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        raise NotImplementedError

    @property
    def powers(self) -> Sequence[Powers]:
        """For each coordinate that has other names, all its names."""
        return ()

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The quantities that have a marginal law: the coordinates, under each of their names."""
        groups: dict[Hashable, tuple[Hashable, ...]]
        groups = {name: tuple(group) for group in self.powers for name in group}
        return tuple(name for own in self.coordinates for name in groups.get(own, (own,)))

    def restated(self, name: Hashable) -> tuple[Hashable, float]:
        """Give the coordinate that a named quantity is a power of, and the power."""
        for group in self.powers:
            if isinstance(name, str) and name in group:
                own = next(other for other in group if other in self.coordinates)
                return own, group[name] / group[own]
        return name, 1.0

    def coordinate(self, name: Hashable) -> Univariate:
        """Give one coordinate's law."""
        raise NotImplementedError

    def marginal(self, name: Hashable) -> Univariate:
        """Give one named quantity's law."""
        from .formulas.derived import power_of

        own, power = self.restated(name)
        return power_of(self.coordinate(own), power)

    def given(self, name: Hashable, value: Array, shape: Shape, rng: Generator) -> Array:
        """Draw points from one law's conditional, given one coordinate."""
        raise TypeError(
            f"The prior must be one whose conditionals are known, but it is {self!r}. Plan "
            "with the original prior, or give every parameter's value."
        )

    def listing(self) -> Array | None:
        """List every point of one discrete law, or give None where that is out of reach."""
        return None

    def p_value(self, x: Array) -> Array:
        shape = np.broadcast_shapes(x.shape[:-1], self.batch_shape)
        if shape:
            rows = np.broadcast_to(x, (*shape, x.shape[-1])).reshape(-1, x.shape[-1])
            return stack([self.take(shape, i).p_value(row) for i, row in enumerate(rows)], shape)
        if (points := self.listing()) is None:
            p = simulated_p_value(self.logpdf(self.draw((DRAWS,), fixed())), self.logpdf(x))
            return estimated(p, mcse_of(p))
        logs = self.logpdf(points)
        return Ordering(points=Points(points, np.exp(logs), logs)).at_most(self.logpdf(x))


class Assembled(Joint):
    """A joint law whose points are a function of independent quantities, its sources.

    That lets one source be moved while the others stay, to follow a tail or to meet a condition.
    """

    @property
    def sources(self) -> Sequence[Univariate]:
        """The independent quantities' laws: on the real line, or on listed values."""
        raise NotImplementedError

    def source_given(self, index: int, values: Sequence[Array]) -> Univariate:
        """Give one source's law, given the values of the others."""
        return self.sources[index]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        """Give the points that the sources' values make, with logs ``squeezed`` past a limit."""
        raise NotImplementedError

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.assemble([source.draw(shape, rng) for source in self.sources])


def squeezed(logs: Array, limit: float) -> Array:
    """Bring logs past a limit within floating point. They keep their order, but not their size."""
    excess = np.abs(logs) - limit
    return np.where(
        excess > 0, np.sign(logs) * (limit + 10 * np.log1p(np.minimum(excess, 1e10) / 10)), logs
    )
