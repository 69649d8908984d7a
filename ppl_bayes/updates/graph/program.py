"""The steps that compute some nodes, and what they tell of the function."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...numerics import Array
from .nodes import Coordinates, Node, apply, constant, switch

_COMPARISONS = np.less, np.less_equal, np.greater, np.greater_equal, np.maximum, np.minimum


class Program:
    """The steps that compute some nodes."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs, pending = outputs, list(outputs)
        self.steps: dict[Node, None] = {}
        while pending:
            if inputs := [x for x in pending[-1].inputs if x not in self.steps]:
                pending += inputs
            else:
                self.steps[pending.pop()] = None

    @cached_property
    def _uses(self) -> Counter[Node]:
        return Counter([*self.outputs, *(x for step in self.steps for x in step.inputs)])

    def _walk(self, value_of: Callable[..., Array]) -> list[Array]:
        held: dict[Node, Array] = {}
        uses = dict(self._uses)
        for step in self.steps:
            held[step] = value_of(step, *[held[x] for x in step.inputs])
            for x in step.inputs:
                uses[x] -= 1
                if not uses[x]:
                    del held[x]
        return [np.broadcast_to(held[x], (x.size, *held[x].shape[1:])) for x in self.outputs]

    def __call__(self, read: Callable[[Array], Array]) -> list[Array]:
        """Compute the nodes, where ``read`` gives the values of coordinates by their numbers."""
        return self._walk(
            lambda x, *values: read(x.numbers) if isinstance(x, Coordinates) else x.run(*values)
        )

    def at(self, u: Array) -> Array:
        """Compute one number that is a function of one coordinate."""
        points = np.reshape(u, (1, 1, -1)).astype(float)
        return np.broadcast_to(self(lambda _: points)[0], points.shape).reshape(np.shape(u))[()]

    def reach(self, count: int) -> list[Array]:
        """Mark which of so many coordinates each row of each node depends on."""

        def marks(x: Node, *reached: Array) -> Array:
            if isinstance(x, Coordinates):
                return x.numbers[:, None] == np.arange(count)
            return x.reach(*reached) if reached else np.zeros((1, count), bool)

        return self._walk(marks)

    def pinned(self, values: Mapping[int, float]) -> list[Node]:
        """Give the nodes with constants in the place of some coordinates."""
        new: dict[Node, Node] = {}
        for step in self.steps:
            new[step] = replace(step, inputs=tuple(new[x] for x in step.inputs))
            if isinstance(step, Coordinates):
                given = np.array([values.get(k, np.nan) for k in step.numbers])
                inputs = [constant(np.isnan(given)), step, constant(given)]
                new[step] = apply(switch, inputs, step.size)
        return [new[x] for x in self.outputs]

    @cached_property
    def work(self) -> int:
        """About how many operations one point takes."""
        return sum(step.work for step in self.steps)

    @cached_property
    def widest(self) -> int:
        """The most rows of any step."""
        return max(step.size for step in self.steps)


def deciders(program: Program) -> list[Node]:
    """List the quantities at whose change of sign some step jumps or kinks."""
    found: list[Node] = []
    for step in program.steps:
        if step.function in (*_COMPARISONS, np.clip):
            first, *others = step.inputs
            found += [apply(np.subtract, [first, x], step.size) for x in others]
        elif step.function in (np.abs, np.sign):
            found.append(step.inputs[0])
    return found
