"""From ``psi``, a name or a function of the parameters, to that quantity's law."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ..distributions.draws import Draws
from ..distributions.each import Each
from ..distributions.transformed import Monotone
from ..distributions.univariate import Univariate
from ..family import Family
from ..inputs.containers import show
from ..inputs.rules import fixed
from ..numerics import Array, Shape
from .functions import Elementwise, arguments_of, describe

DRAWS = 100_000
_MOST_DRAWS = 2 * 10**8  # held at once, over a batch


@dataclass(frozen=True)
class Psi:
    """The quantity of interest: one parameter, or a function of some."""

    name: str
    arguments: tuple[Hashable, ...]
    function: Elementwise | None = None

    def at(self, named: dict[Hashable, Array], shape: Shape) -> Array:
        """Give its values at draws of the parameters."""
        if not self.function:
            return named[self.arguments[0]]
        values = self.function(*(named[name] for name in self.arguments), shape=shape)
        if values.dtype.kind == "f" and (bad := np.isnan(values)).any():
            index = np.unravel_index(np.argmax(bad), shape)
            where = ", ".join(f"{name}={show(named[name][index])}" for name in self.arguments)
            raise ValueError(
                f"psi must be defined for every value of the parameters, but {self.name} is nan at "
                f"{where}. Choose a function that is, or a prior that excludes such values."
            )
        return values


def without_restated(names: Collection[Hashable]) -> tuple[Hashable, ...]:
    """Leave out the parameters that only restate sigma."""
    return tuple(n for n in names if n not in ("sigma2", "precision") or "sigma" not in names)


class Parameters:
    """What is known of the parameters, before or after the data."""

    names: tuple[Hashable, ...]
    """The quantities of one dimension that have a name."""
    vectors: tuple[str, ...] = ()
    """Further arguments that a function may take."""
    batch_shape: Shape = ()

    def whole(self) -> Any:
        """Give the law of the whole parameter."""
        if len(self.names) > 1:
            listed = ", ".join(map(show, self.names[:20]))
            raise ValueError(
                f"psi must be given, as there are several parameters: {listed}. Name one."
            )
        return self.marginal(self.names[0])

    def marginal(self, name: Hashable) -> Univariate:
        """Give one named quantity's law."""
        raise NotImplementedError

    def draws(self, count: int, rng: np.random.Generator) -> tuple[dict[Hashable, Array], Shape]:
        """Give joint draws for one data set, and the shape of their first axes."""
        raise NotImplementedError

    def member(self, shape: Shape, position: int) -> "Parameters":
        """Select one member of a batch."""
        return self

    def read(self, psi: Any) -> Psi:
        """Check the user's ``psi``."""
        if callable(psi):
            arguments = arguments_of("psi", psi, (*self.names, *self.vectors))
            if not arguments:
                raise ValueError(
                    f"psi must take a parameter, such as {self.names[0]}, but it takes none."
                )
            return Psi(describe(psi, arguments), arguments, Elementwise(psi, arguments))
        if isinstance(psi, Hashable) and psi in self.names:
            return Psi(psi if isinstance(psi, str) else f"theta[{psi}]", (psi,))
        if psi is None and len(self.names) == 1:
            return self.read(self.names[0])
        if (
            isinstance(psi, int | np.integer)
            and "theta" in self.vectors
            and 0 <= psi < len(self.names)
        ):
            return self.read(self.names[psi])
        listed = ", ".join([*map(show, self.names[:20]), *["…"] * (len(self.names) > 20)])
        raise ValueError(
            f"psi must be one of {listed}, or a function of them, but psi={show(psi)}. Pick one."
        )

    def base(self, psi: Psi) -> tuple[Univariate, Monotone | None] | None:
        """Give the law of any parameter that ``psi`` is one-to-one in, and the function."""
        if len(psi.arguments) > 1 or psi.arguments[0] not in self.names:
            return None
        law = self.marginal(psi.arguments[0])
        if not psi.function:
            return law, None
        change = None if isinstance(law, Each) else Monotone.on(psi.function, law)
        return (law, change) if change else None

    def of(
        self, psi: Psi, count: int = DRAWS, rng: np.random.Generator | None = None
    ) -> Univariate:
        """Give the law of ``psi``: exact where it can be, and otherwise from ``count`` draws."""
        if found := self.base(psi):
            return found[1].image(found[0]) if found[1] else found[0]
        if len(psi.arguments) == 1 and psi.arguments[0] in self.names:
            law = self.marginal(psi.arguments[0])
            atoms, _, line = law._parts()
            if atoms and not line:
                return atoms._mapped(lambda x: psi.at({psi.arguments[0]: x}, x.shape))
        if shape := self.batch_shape:
            if prod(shape) * count > _MOST_DRAWS and not self.member(shape, 0).base(psi):
                raise ValueError(
                    f"A batch must have at most {_MOST_DRAWS // count:,} members when psi is "
                    f"simulated, but it has {prod(shape):,}. Take it in parts, or chunk it with "
                    "Dask."
                )
            return Each._from(
                [self.member(shape, i).of(psi, count, rng) for i in range(prod(shape))], shape
            )
        return Draws._from(psi.at(*self.draws(count, rng or fixed())))


class Known(Parameters):
    """A family's parameters, under a law that is known exactly."""

    def __init__(self, model: Family, law: Any) -> None:
        self.model, self.law, self.names = model, law, model.parameters
        self.vectors, self.batch_shape = tuple(model._coords()), law.batch_shape

    def whole(self) -> Any:
        """Give the law of the whole parameter."""
        return self.law

    def marginal(self, name: Hashable) -> Univariate:
        """Give one named quantity's law."""
        return self.model._marginal(self.law, name)

    def draws(self, count: int, rng: np.random.Generator) -> tuple[dict[Hashable, Array], Shape]:
        """Give independent joint draws."""
        return self.model._named(self.law._rvs((count,), rng)), (count,)

    def member(self, shape: Shape, position: int) -> "Known":
        """Select one member of a batch."""
        return Known(self.model, self.law._take(shape, position))
