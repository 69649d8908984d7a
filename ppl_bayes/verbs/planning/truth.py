"""The law of the whole parameter when psi is held at a value."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.random import Generator

from ...families.parameters import Space
from ...laws.built.integrated import Independent
from ...laws.built.mixture import weighted_parts
from ...laws.formulas.finite import Finite, choose_rows
from ...laws.joint import Assembled, Joint
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, Function, Numbers, Shape
from ...numerics.estimate import fixed
from ...numerics.rules import Unsure
from ...numerics.special import log_sum
from ...numerics.text import show
from ...updates.paths import Paths, effective_count
from ...updates.psi import Psi

_POINTS = 2_000
_PER_POSTERIOR = 100


class Conditional(Law):
    """A prior given one parameter, which is ``inward`` of a quantity with the law ``value``."""

    like: Law
    name: Hashable
    value: Univariate
    inward: Function

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return given(self.like, self.name, self.inward(self.value.draw(shape, rng)), rng)


def given(prior: Law, name: Hashable, values: Array, rng: Generator) -> Array:
    """Draw a point from the prior given each of one parameter's values."""
    if not isinstance(prior, Joint):
        return values
    own, power = prior.restated(name)
    return prior.given(own, values ** (1 / power), np.shape(values), rng)


class Cloud(Law):
    """Points of the form that ``like`` has, with the logs of weights that sum to 1."""

    like: Law
    points: Array
    logs: Array
    log_density: float = np.nan  # of psi at the value that they share
    shared = ("points", "logs")

    @classmethod
    def even(cls, like: Law, points: Array) -> Self:
        """Weigh some points alike."""
        return cls(like, points, np.full(len(points), -np.log(len(points))))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.points[choose_rows(np.cumsum(np.exp(self.logs)), rng.random(shape))]


def _paths(space: Space, law: Law, psi: Psi) -> list[tuple[Paths, Numbers]]:
    """Give psi's paths in each continuous part of a law, with the part's log weight."""
    found = []
    for part, log in weighted_parts(law):
        if isinstance(part, Univariate) and not part.parts().atoms:
            part = Independent((part,), space.headline)
        if isinstance(part, Assembled):
            found.append((Paths(space, part, psi), log))
        elif not isinstance(part, Finite):
            raise Unsure(
                f"Holding {psi.name} at a value needs a prior whose conditionals can be drawn, "
                f"but this is {part!r}. Plan for a parameter itself, or give every parameter's "
                "value."
            )
    return found


def conditioned(space: Space, prior: Law, psi: Psi, value: Array, rng: Generator) -> Cloud:
    """Condition on psi: solve for one source given the others, and weigh by the slope."""
    points = prior.draw((50 * _POINTS,), rng)
    hits = psi.at(space.named(space.values(prior, points)), (len(points),)) == value
    if hits.sum() >= 10:  # the value has mass of its own
        return Cloud.even(prior, points[hits][:_POINTS])
    found, logs, count = [], [], 1
    for paths, log in _paths(space, prior, psi) if value.dtype != object else ():
        count = paths.needed(_POINTS)
        index, others = paths.best_source(float(value)), paths.draw((count,), rng)
        roots, weights = paths.solve(float(value), index, others)
        solved = paths.points([*others[:index], roots, *others[index + 1 :]])[weights > -np.inf]
        found.append(solved[:, 0] if isinstance(prior, Univariate) else solved)
        logs.append(log + weights[weights > -np.inf] - np.log(count))
    weights = np.concatenate([np.empty(0), *logs])
    if effective_count(weights) < count / 40:
        raise Unsure(
            f"The prior must give {psi.name} = {show(value)} enough ways to arise, but almost none "
            "was found. Check that the value is possible, or give every parameter's value."
        )
    total = log_sum(weights)
    return Cloud(prior, np.concatenate(found), weights - total, float(total))


def log_density(space: Space, law: Law, psi: Psi, value: float) -> Array:
    """Give psi's log density at a value, for a batch of laws, in the same way."""
    logs = []
    for paths, log in _paths(space, law, psi):
        count = paths.needed(_PER_POSTERIOR)
        others = paths.draw((count, *law.batch_shape), fixed(1))
        weights = paths.solve(value, paths.best_source(value), others)[1]
        logs.append(log + weights.reshape(-1, *law.batch_shape) - np.log(count))
    return log_sum(np.concatenate([*logs, np.full((1, *law.batch_shape), -np.inf)]))
