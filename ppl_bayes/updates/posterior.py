"""What an update gives the verbs: the parameters' laws, however they were found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from math import prod
from numbers import Integral
from typing import Self

import numpy as np
from numpy.random import Generator

from ..families.parameters import Named, Space
from ..laws.built.each import Each
from ..laws.built.image import Piecewise
from ..laws.built.integrated import Integrated
from ..laws.built.mixture import parts_of
from ..laws.built.sampled_compound import Moment
from ..laws.built.slices import Slices
from ..laws.draws.draws import Draws, Simulated
from ..laws.joint import DRAWS, Assembled
from ..laws.law import Improper, Law, NoPrior
from ..laws.univariate import Univariate
from ..numerics import NONE, Array, Function, Shape
from ..numerics.estimate import fixed
from ..numerics.functions import Elementwise, arguments_of, describe
from ..numerics.text import show
from .paths import FunctionDraws, Paths
from .psi import Psi

FUNCTION_DRAWS = 100_000
_MOST_DRAWS = 2 * 10**8  # held at once, over a batch


class Posterior(ABC):
    """What is known of the parameters. A prior is the posterior given no data.

    >>> import ppl_bayes as pb
    >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).after.marginal("theta")
    Beta(alpha=19, beta=31)
    """

    names: tuple[Hashable, ...]
    """The single numbers that have a name."""
    vectors: tuple[str, ...] = ()
    """Further arguments that a function may take."""
    batch_shape: Shape = ()
    unmoved: Array = NONE
    """The members that have seen no data, and so are still the prior."""

    @abstractmethod
    def marginal(self, name: Hashable) -> Univariate:
        """Give one named quantity's law."""

    @abstractmethod
    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        """Give joint draws for one data set, and the shape of their first axes."""

    @property
    def headline(self) -> tuple[Hashable, ...]:
        """The names to show, without those that only restate another."""
        return self.names

    @property
    def compared(self) -> tuple[Hashable, ...]:
        """The names on which a sampler is held against it."""
        return self.names

    def whole(self) -> Law:
        """Give the law of the whole parameter."""
        if len(self.names) > 1:
            listed = ", ".join(map(show, self.names[:20]))
            raise ValueError(
                f"psi must be given, as there are several parameters: {listed}. Name one."
            )
        return self.marginal(self.names[0])

    def elements(self, vector: str) -> Univariate | None:
        """Give the laws of a vector's elements as one batch, if they are offered that way."""
        return None

    def takes_elements(self, psi: Psi) -> bool:
        """Say whether ``psi`` is a function that takes each element of a vector by itself."""
        name, *others = psi.arguments
        if others or name not in self.vectors or self.batch_shape:
            return False
        named, shape = self.draws(1, fixed())
        return psi.is_elementwise(named[name][(0,) * len(shape)])

    def of_elements(self, psi: Psi) -> Univariate | None:
        """Give the laws of such a function's values as one batch, if they are offered that way."""
        if not (psi.function and self.takes_elements(psi)):
            return None
        if not (law := self.elements(str(psi.arguments[0]))):
            return None
        if not isinstance(law, Each) and (function := Piecewise.on(psi.function, law)):
            return function.image(law)
        each = [
            Draws.of(psi.of_one(own.draw((DRAWS,), fixed())))
            if not isinstance(own, Simulated)
            else own.mapped(psi.of_one)
            for own in law.members()
        ]
        return Each.of(each, law.batch_shape)

    def member(self, shape: Shape, position: int) -> Self:
        """Select one member of a batch."""
        return self

    def likelihood(self) -> tuple[Function, Array] | None:
        """Give the log ratio to the prior, and its peak, if there is one parameter and one peak."""
        return None

    def neutral(self, psi: Psi) -> float | None:
        """Give the value that means no difference, if there is one."""
        return None

    def read(self, psi: object) -> Psi:
        """Check the user's ``psi``."""
        if callable(psi):
            if not (arguments := arguments_of("psi", psi, (*self.names, *self.vectors))):
                raise ValueError(
                    f"psi must take a parameter, such as {self.names[0]}, but it takes none."
                )
            return Psi(describe(psi, arguments, trace=True), arguments, Elementwise(psi, arguments))
        if isinstance(psi, Hashable) and psi in self.names:
            return Psi(psi if isinstance(psi, str) else f"{self.vectors[0]}[{psi}]", (psi,))
        if psi is None and len(self.headline) == 1:
            return self.read(self.names[0])
        listed = ", ".join([*map(show, self.names[:20]), *["…"] * (len(self.names) > 20)])
        raise ValueError(
            f"psi must be one of {listed}, or a function of them, but psi={show(psi)}. Pick one."
        )

    def argument(self, psi: Psi) -> Univariate | None:
        """Give the law of psi's one argument, if that is all that it takes and the law is exact."""
        if len(psi.arguments) > 1 or psi.arguments[0] not in self.names:
            return None
        law = self.marginal(psi.arguments[0])
        return None if isinstance(law, Simulated | Each) else law

    def of(self, psi: Psi, count: int = FUNCTION_DRAWS) -> Univariate:
        """Give the law of ``psi``: exact where it can be, and otherwise from ``count`` draws."""
        if not psi.function:
            return self.marginal(psi.arguments[0])
        if law := self.argument(psi):
            atoms, _, line = law.parts()
            if atoms and not line:
                return atoms.mapped(psi.of_one)
            if function := Piecewise.on(psi.function, law):
                return function.image(law)
        if not (shape := self.batch_shape):
            return self.simulated(psi, count, fixed())
        if prod(shape) * count > _MOST_DRAWS and isinstance(
            self.member(shape, 0).of(psi, 100), Simulated
        ):
            raise ValueError(
                f"A batch must have at most {_MOST_DRAWS // count:,} members when psi is "
                f"simulated, but it has {prod(shape):,}. Take it in parts, or chunk it with Dask."
            )
        return Each.of([self.member(shape, i).of(psi, count) for i in range(prod(shape))], shape)

    def of_moment(
        self, names: tuple[Hashable, ...], given: Callable[[Named], Univariate], moment: Moment
    ) -> Univariate:
        """Give the law of a moment of a new quantity, whose law ``given`` makes of draws."""

        def function(*values: Array) -> Array:
            shape = values[0].shape[names[0] in self.vectors :]
            rows = [v.reshape(-1, prod(shape)).T for v in values]
            # Far along a tail, a law would refuse the values that have overflowed.
            usable = np.abs(np.hstack(rows)).max(axis=1) < 1e130
            usable &= np.abs(np.hstack(rows)).min(axis=1) > 1e-130
            pairs = zip(names, rows, strict=True)
            named = {k: v[usable] if k in self.vectors else v[usable, 0] for k, v in pairs}
            found = np.full(prod(shape), np.nan)
            found[usable] = moment(given(named))
            return found.reshape(shape)

        try:
            return self.of(Psi("a moment", names, Elementwise(function)), DRAWS)
        except ValueError:  # it takes only part of the range, so the draws alone must tell
            named, shape = self.draws(DRAWS, fixed())
            rows = {k: named[k].reshape(prod(shape), *named[k].shape[len(shape) :]) for k in names}
            return Draws.of(moment(given(rows)))

    def proper(self, psi: Psi) -> Univariate | None:
        """Give the same, or None under a prior that is improper or cannot be drawn."""
        try:
            return self.of(psi)
        except NoPrior:
            return None

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        """Give one data set's law of ``psi`` by drawing."""
        return Draws.of(psi.at(*self.draws(count, rng)))


class Known(Posterior):
    """A family's parameters, under a law that is known exactly."""

    def __init__(
        self,
        space: Space,
        law: Law,
        ratio: Callable[[], tuple[Function, Array] | None] | None = None,
        unmoved: Array = NONE,
    ) -> None:
        self.space, self.law, self._ratio, self.unmoved = space, law, ratio, unmoved
        self.names, self.vectors, self.batch_shape = (
            space.names,
            tuple(space.vectors),
            law.batch_shape,
        )
        self._laws: dict[Hashable, Univariate] = {}

    @property
    def headline(self) -> tuple[Hashable, ...]:
        return self.space.headline

    def whole(self) -> Law:
        return self.law.refuse() if isinstance(self.law, Improper) else self.law

    def marginal(self, name: Hashable) -> Univariate:
        if name not in self._laws:
            self._laws[name] = self.space.marginal(self.law, name)
        return self._laws[name]

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return self.space.named(self.space.draw(self.law, (count,), rng)), (count,)

    def member(self, shape: Shape, position: int) -> Self:
        unmoved = np.broadcast_to(self.unmoved, shape).flat[position]
        return type(self)(self.space, self.law.take(shape, position), unmoved=unmoved)

    def likelihood(self) -> tuple[Function, Array] | None:
        return self._ratio() if self._ratio else None

    def read(self, psi: object) -> Psi:
        """Take a position too, for one vector whose labels could not be mistaken for positions."""
        only_vector = len(self.space.parameters) == len(self.vectors) == 1
        numbered = any(name in range(len(self.names)) for name in self.names)
        if (
            only_vector
            and not numbered
            and isinstance(psi, Integral)
            and 0 <= int(psi) < len(self.names)
        ):
            psi = self.names[int(psi)]
        return super().read(psi)

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        values = psi.at(*self.draws(count, rng))
        parts = (Slices(p) if isinstance(p, Integrated) else p for p in parts_of(self.law))
        paths = [Paths(self.space, part, psi) for part in parts if isinstance(part, Assembled)]
        if values.dtype.kind != "f" or not paths:
            return Draws.of(values)
        for each in paths:
            each.require_in_range()
        return FunctionDraws.following(Draws.of(values), paths)
