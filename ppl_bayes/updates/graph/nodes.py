"""A graph of flat arrays, which knows what each number depends on and can compute just a few.

A node's value has a row for each of its numbers, and then two axes of points. A value that is the
same along one of those has length 1 there, so what the groups share is computed once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from ...numerics import Array

type Restrict = Callable[[Node, Array], Node]


@dataclass(frozen=True, eq=False)
class Node:
    """Some numbers, each a function of the coordinates. Any of them may use all of its inputs."""

    size: int
    inputs: tuple["Node", ...]
    function: Callable[..., Array] = np.asarray

    @property
    def work(self) -> int:
        """About how many operations one point takes."""
        return 10 * (self.size + sum(x.size for x in self.inputs))

    def run(self, *values: Array) -> Array:
        """Give its value from those of its inputs."""
        return self.function(*values)

    def reach(self, *reached: Array) -> Array:
        """Mark the coordinates that each row depends on, given the same for the inputs."""
        return reduce(np.logical_or, (own.any(axis=0, keepdims=True) for own in reached))

    def only(self, rows: Array, restrict: Restrict) -> "Node":
        """Give a node for some of its rows, that does as little as it can for the others."""
        return take(self, rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Node):
    """Data."""

    values: Array
    work = 0

    def run(self, *values: Array) -> Array:
        return self.values[:, None, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Coordinates(Node):
    """The unknowns, by their numbers."""

    numbers: Array
    work = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Take(Node):
    """Rows of its input."""

    index: Array

    @property
    def work(self) -> int:
        return self.size

    def run(self, *values: Array) -> Array:
        (x,) = values
        return x[self.index] if len(x) > 1 else x

    reach = run

    def only(self, rows: Array, restrict: Restrict) -> Node:
        return restrict(self.inputs[0], self.index[rows])


class Joined(Node):
    """The rows of all its inputs, in turn."""

    @property
    def work(self) -> int:
        return self.size

    def run(self, *values: Array) -> Array:
        points = np.broadcast_shapes(*(x.shape[1:] for x in values))
        pairs = zip(self.inputs, values, strict=True)
        return np.concatenate([np.broadcast_to(x, (own.size, *points)) for own, x in pairs])

    reach = run

    def only(self, rows: Array, restrict: Restrict) -> Node:
        starts = np.cumsum([0, *(x.size for x in self.inputs)])
        runs = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        parts = zip(self.inputs, runs, starts, strict=False)
        return joined([restrict(x, own - start) for x, own, start in parts if own.size])


class Elementwise(Node):
    """A function of one row of each input. An input with one row serves for all."""

    @property
    def work(self) -> int:
        return self.size

    def reach(self, *reached: Array) -> Array:
        first, *others = self.inputs
        if self.function is switch and isinstance(first, Constant):
            return np.where(first.values[:, None], *reached[1:])
        found: Array = reduce(np.logical_or, reached)
        for factor in (first, *others) if self.function is product else ():
            found = found & (factor.values[:, None] != 0) if isinstance(factor, Constant) else found
        return found

    def only(self, rows: Array, restrict: Restrict) -> Node:
        inputs = [restrict(x, rows) if x.size > 1 else x for x in self.inputs]
        return apply(self.function, inputs, len(rows))


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Node):
    """A constant matrix times its input: a sum, or a design matrix."""

    matrix: sparse.csr_array

    @property
    def work(self) -> int:
        return int(self.matrix.nnz)

    def run(self, *values: Array) -> Array:
        (x,) = values
        columns = np.broadcast_to(x, (self.inputs[0].size, *x.shape[1:]))
        found: Array = self.matrix @ columns.reshape(len(columns), -1)
        return found.reshape(self.size, *x.shape[1:])

    def reach(self, *reached: Array) -> Array:
        return replace(self, matrix=self.matrix.astype(bool)).run(*reached)

    def only(self, rows: Array, restrict: Restrict) -> Node:
        matrix = self.matrix[rows]
        used = np.union1d(matrix.indices, [] if matrix.nnz else [0]).astype(int)
        return linear(matrix[:, used], restrict(self.inputs[0], used))


class Reduced(Node):
    """The greatest, the least, or the like, of each run of its input's rows."""

    @property
    def work(self) -> int:
        return self.inputs[0].size

    def _runs(self, x: Array) -> Array:
        whole = np.broadcast_to(x, (self.inputs[0].size, *x.shape[1:]))
        return whole.reshape(self.size, -1, *x.shape[1:])

    def run(self, *values: Array) -> Array:
        return self.function(self._runs(*values), axis=1)

    def reach(self, *reached: Array) -> Array:
        return self._runs(*reached).any(axis=1)

    def only(self, rows: Array, restrict: Restrict) -> Node:
        runs = np.arange(self.inputs[0].size).reshape(self.size, -1)[rows]
        return Reduced(len(rows), (restrict(self.inputs[0], runs.ravel()),), self.function)


class Lookup(Node):
    """Rows of a table, at positions that depend on the coordinates."""

    @property
    def work(self) -> int:
        return 4 * self.size

    def run(self, *values: Array) -> Array:
        table, positions = values
        return np.take_along_axis(table, positions.astype(int).clip(0, len(table) - 1), axis=0)

    def reach(self, *reached: Array) -> Array:
        return reached[0].any(axis=0) | reached[1]

    def only(self, rows: Array, restrict: Restrict) -> Node:
        return Lookup(len(rows), (self.inputs[0], restrict(self.inputs[1], rows)))


def switch(condition: Array, a: Array, b: Array) -> Array:
    """Choose between two values. A density's guards mostly choose the same one everywhere."""
    return a if condition.all() else np.where(condition, a, b) if condition.any() else b


def product(*factors: Array) -> Array:
    """Multiply, the smallest arrays first."""
    return reduce(np.multiply, sorted(factors, key=np.size))


def total(*terms: Array) -> Array:
    """Add, the smallest arrays first."""
    return reduce(np.add, sorted(terms, key=np.size))


def constant(values: Array | float) -> Constant:
    """Hold data: truth values as they are, and all numbers as floats."""
    flat = np.ravel(values)
    return Constant(flat.size, (), values=flat if flat.dtype == bool else flat.astype(float))


def take(x: Node, index: Array) -> Node:
    """Give a node's rows in any order, with any repeats."""
    index = np.ravel(index).astype(int)
    match x:
        case Constant():
            return constant(x.values[index])
        case Take():
            return take(x.inputs[0], x.index[index])
        case Coordinates() if len(np.unique(index)) == len(index):
            return Coordinates(len(index), (), numbers=x.numbers[index])
    return x if np.array_equal(index, np.arange(x.size)) else Take(len(index), (x,), index=index)


def joined(parts: Sequence[Node]) -> Node:
    """Give the rows of several nodes."""
    return parts[0] if len(parts) == 1 else folded(Joined(sum(x.size for x in parts), (*parts,)))


def linear(matrix: sparse.csr_array, x: Node) -> Node:
    """Multiply by a matrix."""
    if np.all(np.diff(matrix.indptr) == 1) and np.all(matrix.data == 1):
        return take(x, matrix.indices)
    return folded(Linear(matrix.shape[0], (x,), matrix=matrix))


def apply(function: Callable[..., Array], inputs: Sequence[Node], size: int) -> Node:
    """Apply a function row by row, and only once to rows that are all the same."""
    first, *others = inputs = [_one_row(x) for x in inputs]
    if function is switch and isinstance(first, Constant) and first.size == 1:
        found = others[0] if first.values[0] else others[1]
    else:
        found = folded(Elementwise(max(x.size for x in inputs), tuple(inputs), function))
    return found if found.size == size else take(found, np.zeros(size))


def _one_row(x: Node) -> Node:
    rows = x.values if isinstance(x, Constant) else x.index if isinstance(x, Take) else None
    return take(x, np.zeros(1)) if rows is not None and x.size and np.all(rows == rows[0]) else x


def folded(x: Node) -> Node:
    """Replace a function of data by its value."""
    if not all(isinstance(each, Constant) for each in x.inputs):
        return x
    value = x.run(*(each.run() for each in x.inputs))
    return constant(np.broadcast_to(value, (x.size, 1, 1)))


def restricted(nodes: Iterable[tuple[Node, Array]]) -> list[Node]:
    """Give some rows of each of some nodes, with no work done for the other rows."""
    known: dict[tuple[Node, bytes], Node] = {}

    def restrict(x: Node, index: Array) -> Node:
        rows, order = np.unique(index, return_inverse=True)
        if (key := (x, rows.tobytes())) not in known:
            whole = len(rows) == x.size and not isinstance(x, Take)
            known[key] = x if whole else x.only(rows, restrict)
        return take(known[key], order)

    return [restrict(x, np.asarray(rows, int)) for x, rows in nodes]
