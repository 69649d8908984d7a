"""What every distribution is: an immutable batch of laws, with labels on the outside only."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from ..formatting import brief
from ..inputs.labels import Labels, dress, join
from ..inputs.rules import COUNT, NUMBER, Rule, batch, generator, single
from ..numerics import Array, Shape, quiet
from ..shown import Plotted


class Distribution(Plotted):
    """The law of one quantity or of several together; with array arguments, a batch of laws.

    Methods with an underscore take and give plain arrays, with the batch's axes last. The public
    ones check their arguments, and give floats, arrays or labelled arrays to suit the batch.
    """

    _labels: Labels | None = None

    _fields: ClassVar[tuple[str, ...]] = ()
    """The attributes that define a law: arrays, other laws, or anything that has no batch."""
    _events: ClassVar[dict[str, int]] = {}
    """For a field that holds a vector or a matrix for each member, its number of such axes."""
    _shared: ClassVar[tuple[str, ...]] = ()
    """The array fields that belong to the whole batch."""

    @property
    def method(self) -> str:
        """How its answers are found."""
        return "exact"

    @property
    def mcse(self) -> Any:
        """The Monte Carlo error of its mean. Each simulated number has its own ``.mcse`` too."""
        return 0.0

    @classmethod
    def _of(cls, *values: Any) -> Self:
        """Make a plain law from fields that are known to be sound."""
        self = object.__new__(cls)
        self.__dict__.update(zip(cls._fields, values, strict=True))
        return self

    def _declare(self, **arguments: tuple[Any, Rule]) -> None:
        """Finish a public constructor whose arguments are its fields."""
        values, _, labels = batch(**arguments)
        self._become(self._of(*values), labels)

    def _become(self, plain: "Distribution", labels: Labels | None) -> None:
        self.__dict__.update(plain._dressed(labels).__dict__)

    def _dressed(self, labels: Labels | None = None, **extra: Any) -> Self:
        """Give the twin that users see, whose attributes are floats or labelled arrays."""
        twin = object.__new__(type(self))
        for name in self._fields:
            value = self.__dict__[name]
            if isinstance(value, tuple) and value and isinstance(value[0], Distribution):
                value = tuple(part._dressed(labels if part.batch_shape else None) for part in value)
            elif self._is_batched(name) and name not in self._events:
                value = dress(value, labels)
            elif self._is_batched(name) and labels and self._events[name] == 1:
                value = labels.wrap(value, ("component",))
            twin.__dict__[name] = value
        twin.__dict__.update(_twin=self, _labels=labels, **extra)
        return twin

    @property
    def _plain(self) -> Self:
        """The same law, as plain arrays."""
        return self.__dict__.get("_twin", self)

    def _is_batched(self, name: str) -> bool:
        return name not in self._shared and isinstance(self.__dict__[name], np.ndarray | np.generic)

    @cached_property
    def batch_shape(self) -> Shape:
        """The batch's shape, which is ``()`` for one law."""
        if self._labels:
            return self._labels.shape
        plain, shapes = self._plain, set()
        for name in self._fields:
            value = plain.__dict__[name]
            if plain._is_batched(name):
                shapes.add(value.shape[: value.ndim - self._events.get(name, 0)])
            for part in value if isinstance(value, tuple) else [value]:
                if isinstance(part, Distribution):
                    shapes.add(part.batch_shape)
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def _take(self, shape: Shape, positions: Array) -> Self:
        """Select members of the batch, once broadcast to ``shape``, by their flat positions."""
        if not self.batch_shape:
            return self
        index = np.unravel_index(positions, shape)

        def taken(value: Any, axes: int = 0) -> Any:
            if isinstance(value, tuple):
                return tuple(map(taken, value))
            if isinstance(value, Distribution):
                return value._take(shape, positions)
            if isinstance(value, np.ndarray) and value.ndim > axes:
                return np.broadcast_to(value, shape + value.shape[value.ndim - axes :])[index]
            return value

        fields = ((name, self.__dict__[name]) for name in self._fields)
        return self._of(
            *(
                v if name in self._shared else taken(v, self._events.get(name, 0))
                for name, v in fields
            )
        )

    def _placed(self, positions: Array) -> Self:
        """Give the plain law with its members where ``join`` has put them."""
        return self._plain if positions is None else self._plain._take(self.batch_shape, positions)

    def _members(self) -> list[Self]:
        """List the laws of the batch."""
        return [self._take(self.batch_shape, i) for i in range(prod(self.batch_shape))]

    @quiet
    def _ask(self, question: Callable[..., Array], **arguments: tuple[Any, Rule]) -> Any:
        """Put a question to the plain law, matching the arguments' labels with the batch's."""
        plain, labels = self._plain, self._labels
        if not arguments:
            answer = question(plain)
            spread = self.batch_shape and np.shape(answer) != self.batch_shape
            return dress(np.broadcast_to(answer, self.batch_shape) if spread else answer, labels)
        values, shape, own = batch(**arguments)
        paired = shape == self.batch_shape and "q" not in arguments
        if labels and not own and not paired:  # bare points are asked of every member
            values = [np.reshape(v, np.shape(v) + (1,) * len(self.batch_shape)) for v in values]
        elif shape and (own or (self.batch_shape and not labels)):
            asked = (" and ".join(arguments), shape, own)
            _, labels, (mine, theirs) = join(("the batch", self.batch_shape, labels), asked)
            plain = self._placed(mine if labels and labels.shape != self.batch_shape else None)
            values = [v.flat[theirs] if own and v.ndim else v for v in values]
        return dress(question(plain, *values), labels)

    def logpdf(self, x: Any) -> Any:
        """Give the log density at x, or the log mass where the law is discrete."""
        return self._ask(type(self)._logpdf, x=(x, NUMBER))

    def pdf(self, x: Any) -> Any:
        """Give the density at x, or the mass where the law is discrete."""
        log = self.logpdf(x)
        with np.errstate(over="ignore"):
            return float(np.exp(log)) if isinstance(log, float) else np.exp(log)

    def p_value(self, x: Any) -> Any:
        """Give P(density ≤ density at x). It is small where x is surprising."""
        return self._ask(type(self)._p_value, x=(x, NUMBER))

    def mean(self) -> Any:
        """Give the mean: ``inf`` where it is infinite, ``nan`` where it is undefined."""
        return self._ask(type(self)._mean)

    def std(self) -> Any:
        """Give the standard deviation: ``inf`` where it is infinite."""
        return self._ask(type(self)._std)

    @quiet
    def rvs(self, size: int | Shape | None = None, seed: Any = None) -> Any:
        """Draw values. ``size`` counts the draws of each member, and its axes come first."""
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        shape = tuple(int(single("size", length, COUNT)) for length in sizes)
        draws = self._plain._rvs(shape + self.batch_shape, generator(seed))
        if self._labels and np.ndim(draws) > len(shape + self.batch_shape):
            return self._labels.wrap(draws, ("component",))
        return dress(draws, self._labels)

    def _centre(self) -> Array:
        """Give a point where the density is high, and can be evaluated."""
        raise NotImplementedError

    def _logpdf(self, x: Array) -> Array:
        raise NotImplementedError

    def _p_value(self, x: Array) -> Array:
        raise NotImplementedError

    def _mean(self) -> Array:
        raise NotImplementedError

    def _std(self) -> Array:
        raise NotImplementedError

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        """Draw an array of this shape, whose last axes are the batch's."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        """Refuse: a distribution never changes."""
        raise AttributeError(
            f"A distribution cannot be changed, but {name} was set. Make a new one instead."
        )

    def __repr__(self) -> str:
        """Give the call that makes this law; for an elicited one, also what it implies."""
        return self._text() if self.__dict__.get("stated") else self._title()

    def _title(self) -> str:
        fields = ((name, self._plain.__dict__[name]) for name in self._fields if name[0] != "_")
        listed = (f"{k}={v if isinstance(v, Distribution) else brief(v)}" for k, v in fields)
        return f"{type(self).__name__}({', '.join(listed)})"
