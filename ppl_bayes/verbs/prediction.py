"""The law of a new quantity whose own model depends on the parameters."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ..distributions.compound import Compound, SampledCompound
from ..distributions.draws import Draws
from ..distributions.each import Each
from ..distributions.external import as_distribution
from ..distributions.finite import Finite
from ..distributions.mixture import mix
from ..distributions.univariate import Univariate
from ..inputs.rules import fixed
from ..numerics import Array
from ..results import objects
from .functions import Portable, arguments_of
from .quantity import Parameters

_DRAWS = 20_000
CALLS = 4_000
"""How many draws are taken when the function must be called for each."""


@dataclass(frozen=True)
class Given(Portable):
    """Maps one parameter's values, or positions among draws, to the new quantity's laws."""

    g: Callable[..., Any]
    fixed: dict[str, Any]
    name: str | None = None
    draws: dict[Any, Array] | None = None

    def __call__(self, values: Array) -> Univariate:
        """Give the laws."""
        if self.draws is None:
            named = {self.name: values} if self.name else {}
        else:  # with the draws' axes last, `b[0]` is a vector's first element
            axes = range(np.ndim(values))
            named = {
                k: np.moveaxis(v[values], axes, [a - len(axes) for a in axes])[()]
                for k, v in self.draws.items()
            }
        law = as_distribution("What g returns", self.g(**named, **self.fixed))._plain
        if not isinstance(law, Univariate):
            raise TypeError(
                f"g must return the law of one quantity, but it returned {law!r}. Take its "
                "marginal."
            )
        return law

    def takes_arrays(self, values: Array) -> bool:
        """Say whether the function gives a batch of laws for an array, one for each value."""
        try:
            law = self(values)
            return law.batch_shape == values.shape and not law._parts()[0]
        except (TypeError, ValueError, KeyError, IndexError):
            return False  # a real fault is raised again when it is called on one value


def wanted(g: Callable[..., Any], parameters: Parameters) -> tuple[list[Hashable], bool]:
    """Give the parameters that ``g`` takes, and whether it takes the data ``x``."""
    known = (*parameters.names, *parameters.vectors)
    names = arguments_of("g", g, (*known, "x"))
    return [name for name in names if name in known], "x" in names and "x" not in known


def predict(
    g: Callable[..., Any], parameters: Parameters, data: Callable[[int], Array]
) -> Univariate:
    """Average ``g``'s law over the parameters. ``data`` gives a member's observations."""
    names, takes_data = wanted(g, parameters)
    shape = parameters.batch_shape
    laws = [
        _averaged(g, parameters.member(shape, i), names, {"x": data(i)} if takes_data else {})
        for i in range(prod(shape))
    ]
    return Each._from(laws, shape)


def _averaged(
    g: Callable[..., Any], parameters: Parameters, names: list[Hashable], x: dict[str, Any]
) -> Univariate:
    if not names:
        return Given(g, x)(None)
    law = parameters.marginal(names[0]) if names[0] in parameters.names else None
    if len(names) == 1 and law and not isinstance(law, Draws):
        given, (values, weights) = Given(g, x, str(names[0])), law._nodes(400)
        if values.dtype != object and given.takes_arrays(values[:: 1 + len(values) // 7]):
            return Compound._of(law, given, None)
        mixed = mix([given(value) for value in values], np.log(weights))
        return mixed._parts()[0] if not mixed._parts()[2] else mixed
    named, shape = parameters.draws(_DRAWS, fixed())
    count = prod(shape)
    given = Given(
        g, x, draws={k: named[k].reshape(count, *named[k].shape[len(shape) :]) for k in names}
    )
    if not given.takes_arrays(np.arange(7) % count):
        return one_from_each(
            [given(i) for i in np.linspace(0, count - 1, min(count, CALLS)).astype(int)]
        )
    efficiency = law._efficiency if isinstance(law, Draws) else 1.0
    return SampledCompound._of(
        Finite._weighted(np.arange(count), np.zeros(count)), given, None, count * efficiency
    )


def one_from_each(laws: list[Univariate]) -> Draws:
    """Draw one value from each law."""
    rng = fixed(1)
    values = [np.asarray(law._rvs((), rng)).item() for law in laws]
    return Draws._from(objects(values) if isinstance(values[0], str) else values)
