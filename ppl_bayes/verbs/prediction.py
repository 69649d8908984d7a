"""The law of a new quantity whose own model depends on the parameters."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..families.family import Family
from ..families.parameters import Named
from ..laws.built.compound import Compound
from ..laws.built.each import Each
from ..laws.built.mixture import from_parts, mix
from ..laws.built.sampled_compound import SampledCompound
from ..laws.draws.draws import Draws, Simulated
from ..laws.foreign.external import as_law, suggesting
from ..laws.joint import DRAWS
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.batches import objects
from ..numerics.estimate import fixed
from ..numerics.functions import Portable, UserFunction, arguments_of
from ..updates.posterior import Known, Posterior

CALLS = 4_000
"""How many draws are taken when the function must be called for each."""
_RETURN = (
    "Return the new quantity's distribution, such as pb.Normal(...) or stats.binom(...). For a "
    "number that the parameters fix, use posterior(g) or prior(g)."
)


@dataclass(frozen=True)
class Given(Portable):
    """Maps one parameter's values, or positions among draws, to the new quantity's laws."""

    g: UserFunction
    fixed: dict[str, object]
    name: str | None = None
    draws: dict[Hashable, Array] | None = None

    def __call__(self, values: Array) -> Univariate:
        """Give the laws."""
        if self.draws is None:
            named = {self.name: values} if self.name else {}
        else:  # with the draws' axes last, `b[0]` is a vector's first element
            axes = range(np.ndim(values))
            named = {
                str(k): np.moveaxis(v[values], axes, [a - len(axes) for a in axes])[()]
                for k, v in self.draws.items()
            }
        returned = self.g(**named, **self.fixed)
        with suggesting(_RETURN):
            law = as_law("What g returns", returned)
        if not isinstance(law, Univariate):
            raise TypeError(
                f"g must return one quantity's distribution, but it returned {law!r}. Take its "
                "marginal."
            )
        return law

    def takes_arrays(self, values: Array) -> bool:
        """Say whether the function gives a batch of laws for an array, one for each value."""
        try:
            law = self(values)
            return law.batch_shape == values.shape and not law.parts()[0]
        except (TypeError, ValueError, KeyError, IndexError):
            return False  # a real fault is raised again when it is called on one value


def wanted(g: UserFunction, parameters: Posterior) -> tuple[list[Hashable], bool]:
    """Give the parameters that ``g`` takes, and whether it takes the data ``x``."""
    known = (*parameters.names, *parameters.vectors)
    names = arguments_of("g", g, (*known, "x"))
    return [name for name in names if name in known], "x" in names and "x" not in known


def predict(g: UserFunction, parameters: Posterior, data: Callable[[int], Array]) -> Univariate:
    """Average ``g``'s law over the parameters. ``data`` gives a member's observations."""
    names, takes_data = wanted(g, parameters)
    shape = parameters.batch_shape
    laws = [
        _averaged(g, parameters.member(shape, i), names, {"x": data(i)} if takes_data else {})
        for i in range(prod(shape))
    ]
    return Each.of(laws, shape)


def predict_before(g: UserFunction, family: Family[Any], prior: Law, n: Array) -> Univariate:
    """Average ``g``'s law over a prior, and over samples of size ``n`` if it takes them."""
    before = Known(family.space, prior)
    names, takes_data = wanted(g, before)
    if not takes_data:
        return predict(g, before, np.empty)
    if prior.batch_shape:
        raise ValueError(
            "g may take x only under one prior, but this is a batch of them. Loop over the priors."
        )
    values = family.space.draw(prior, (CALLS,), rng := fixed())
    draws = {name: family.space.named(values)[name] for name in names}
    rows = (row for block in family.simulate(values, n, rng) for row in block)
    return one_from_each(
        [
            Given(g, {"x": family.as_given(x)}, draws=draws)(np.asarray(i))
            for i, x in enumerate(rows)
        ]
    )


def _averaged(
    g: UserFunction, parameters: Posterior, names: list[Hashable], x: dict[str, object]
) -> Univariate:
    if not names:
        return Given(g, x)(np.empty(0))
    law = parameters.marginal(names[0]) if names[0] in parameters.names else None
    if len(names) == 1 and law and not isinstance(law, Simulated):
        given, (values, weights) = Given(g, x, str(names[0])), law.nodes(400)
        if values.dtype != object and given.takes_arrays(values[:: 1 + len(values) // 7]):
            return Compound(law, given, None)
        mixed = mix([given(value) for value in values], np.log(weights))
        return mixed if mixed.parts().line else from_parts(*mixed.parts())
    named, shape = parameters.draws(DRAWS, fixed())
    count = prod(shape)
    given = Given(
        g, x, draws={k: named[k].reshape(count, *named[k].shape[len(shape) :]) for k in names}
    )
    if not given.takes_arrays(np.arange(7) % count):
        return one_from_each(
            [given(i) for i in np.linspace(0, count - 1, min(count, CALLS)).astype(int)]
        )
    efficiency = law.efficiency if isinstance(law, Simulated) else 1.0
    law_of = partial(parameters.of_moment, tuple(names), partial(_at_rows, given))
    return SampledCompound.over(count, given, count * efficiency, law_of)


def _at_rows(given: Given, rows: Named) -> Univariate:
    return replace(given, draws=dict(rows))(np.arange(len(next(iter(rows.values())))))


def one_from_each(laws: list[Univariate]) -> Draws:
    """Draw one value from each law."""
    rng = fixed(1)
    values = [np.asarray(law.draw((), rng)).item() for law in laws]
    return Draws.of(objects(values) if isinstance(values[0], str) else np.array(values))
