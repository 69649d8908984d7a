"""What ``Mixture.approximate`` takes, and the mixture that it gives."""

import numpy as np

from ...laws.draws.draws import Simulated
from ...laws.foreign.external import as_prior
from ...laws.formulas import continuous
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.rules import Rule
from ...numerics.text import number, span
from ...numerics.warp import Link
from ...verbs.approximation import KINDS, MOST_COMPONENTS, Target, approximate
from ..inputs.arguments import checked, single
from ..inputs.containers import as_numbers
from ..inputs.kinds import is_dataarray
from ..results.shown import Card
from .distribution import Distribution
from .mixture import Mixture
from .priors import Beta, Gamma, Normal

_FEWEST_DRAWS, _FEWEST_VALUES = 50, 10
_PLAIN = {Beta: continuous.Beta, Gamma: continuous.Gamma, Normal: continuous.Normal}
_COMPONENTS = Rule(
    f"a whole number from 1 to {MOST_COMPONENTS}",
    lambda x: np.isin(x, range(1, MOST_COMPONENTS + 1)),
    "Leave it out for the fewest that fit.",
)


class Approximate(Mixture):
    """A mixture that stands in for a law.

    Attributes
    ----------
    distance
        The greatest difference between its cdf and that of the law, or of the draws.
    """

    distance: float

    def __repr__(self) -> str:
        """Give the call that makes this mixture, with every digit."""

        def call(law: Law) -> str:
            listed = ", ".join(f"{name}={float(x)!r}" for name, x in law.fields.items())
            return f"{type(law).__name__}({listed})"

        calls = ", ".join(map(call, self.law.components))
        return f"Mixture([{calls}], weights={self.law.weights.tolist()})"

    def card(self) -> Card:
        note = f"Its cdf is within a distance of {number(self.distance, digits=2)} of the source's."
        return super().card()._replace(title=repr(self), notes=[note])

    def __str__(self) -> str:
        """Give the call, a summary, and the distance."""
        return str(self.card())


def approximate_mixture(source: object, kind: object, components: object) -> Approximate:
    """Check the arguments of ``Mixture.approximate``, and find the mixture."""
    plain = next((law for own, law in _PLAIN.items() if kind is own), None)
    if plain is None:
        raise TypeError(
            f"kind must be pb.Beta, pb.Gamma or pb.Normal, but kind={kind!r}. Pass the class."
        )
    count = None if components is None else int(single("components", components, _COMPONENTS))
    law, distance = approximate(_target(source, KINDS[plain].link), KINDS[plain], count)
    found = object.__new__(Approximate)
    Distribution.__init__(found, law)
    vars(found).update(distance=distance)
    return found


def _target(source: object, link: Link) -> Target:
    if not hasattr(source, "cdf"):
        return _of_draws(source, link)
    law = as_prior("source", source)
    if isinstance(law, Simulated):
        return Target.of_draws(_checked_draws(law.values, link), law.values.size * law.efficiency)
    if not isinstance(law, Univariate) or law.batch_shape or law.parts().atoms:
        kind = f"a batch of shape {law.batch_shape}" if law.batch_shape else repr(law)
        raise ValueError(
            f"source must be one continuous distribution, but it is {kind}. Select one from a "
            "batch, and mix in any point mass afterwards."
        )
    if law.link.lower < link.lower or law.link.upper > link.upper:
        below, beyond = law.rough_tails(np.array([link.lower, link.upper]))
        if (outside := below[0] + beyond[1]) > 1e-6:
            raise ValueError(
                f"source must lie in the range of that kind, {span(link.lower, link.upper)}, but "
                f"{outside:.2g} of it lies outside. Use a kind that covers it, such as pb.Normal."
            )
    return Target.of_law(law)


def _checked_draws(draws: Array, link: Link) -> Array:
    rule = Rule(
        f"finite draws from {span(link.lower, link.upper)}",
        lambda x: np.isfinite(x) & (x >= link.lower) & (x <= link.upper),
        "Use a kind that covers them.",
    )
    draws = checked("source", draws, rule)[0]
    values = len(np.unique(draws))
    if draws.size < _FEWEST_DRAWS or values < _FEWEST_VALUES:
        raise ValueError(
            f"source must be a distribution, or at least {_FEWEST_DRAWS} draws of "
            f"{_FEWEST_VALUES} values, but it has {draws.size} of {values}. Draw more."
        )
    return draws


def _of_draws(source: object, link: Link) -> Target:
    """Take independent draws in a row, or chains with axes (chain, draw)."""
    if is_dataarray(source) and set(source.dims) == {"chain", "draw"}:
        source = source.transpose("chain", "draw")
    draws = _checked_draws(np.squeeze(as_numbers("source", source)), link)
    if draws.ndim == 1:
        return Target.of_draws(draws, draws.size)
    if draws.ndim > 2 or len(draws) > draws.shape[1]:
        raise ValueError(
            f"source must be draws of one quantity, in a row or with axes (chain, draw), but its "
            f"shape is {draws.shape}. Select one quantity."
        )
    from ...updates.sampling.chains import Chains

    return Target.of_draws(draws, draws.size * Chains.of(draws).efficiency)
