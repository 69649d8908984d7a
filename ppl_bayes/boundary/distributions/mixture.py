"""A mixture of distributions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...laws.built import mixture
from ...laws.law import Law
from ...numerics import quiet
from ...numerics.text import number
from ..inputs.categories import read_weights
from ..inputs.kinds import Container, Foreign
from ..results.shown import Rows
from .distribution import Distribution, JointDistribution, held
from .elicitable import Elicitable
from .making import Argument, as_held_prior, placed

if TYPE_CHECKING:
    from .approximate import Approximate


class Mixture(Distribution, holds=mixture.UnivariateMixture):
    """The distribution that is each of ``components`` with the probability in ``weights``.

    >>> import ppl_bayes as pb
    >>> Mixture([pb.Normal(0, 1), pb.Normal(500, 1)], [0.5, 0.5]).hpd(0.9)
    90% highest-density credible region: -1.64 to 1.64 and 498.36 to 501.64
    """

    law: mixture.Mixture[Any]
    weights = Argument()

    def __new__(cls, components: Sequence[Foreign] = (), weights: Container | None = None) -> Self:
        """Make a mixture of joint laws a joint law too."""
        joint = isinstance(components, list | tuple) and any(
            isinstance(c, JointDistribution) for c in components
        )
        return object.__new__(cast("type[Self]", _JointMixture) if joint else cls)

    @quiet
    def __init__(self, components: Sequence[Foreign], weights: Container | None = None) -> None:
        if not isinstance(components, list | tuple):
            raise TypeError(
                f"components must be a list of distributions, but components={components!r}. "
                "Put them in brackets."
            )
        laws = [as_held_prior("components", law) for law in components]
        shares, own = read_weights(weights, len(laws), "components")
        if len({getattr(law, "coordinates", None) for law in laws}) > 1:
            raise TypeError(
                f"components must be distributions of the same quantities, in one order, but they "
                f"are {laws}. Mix like with like."
            )
        parts, labels, (place,) = placed(
            {f"component {i}": law for i, law in enumerate(laws)},
            ("weights", shares.shape[:-1], own),
        )
        shares = shares if place is None else shares.reshape(-1, len(laws))[place]
        shares.flags.writeable = False
        super().__init__(mixture.mixture_of(parts, shares, np.log(shares)), labels)
        said = (f"component {i}: {law.statement}" for i, law in enumerate(laws, 1) if law.statement)
        vars(self).update(statement="; ".join(said))

    @staticmethod
    @quiet
    def approximate(
        source: Foreign | Container, kind: type[Elicitable], components: int | None = None
    ) -> "Approximate":
        """Give the conjugate mixture that is nearest to a distribution, or to draws.

        Parameters
        ----------
        source
            A continuous distribution; or independent draws, or chains with axes (chain, draw).
        kind
            ``pb.Beta``, ``pb.Gamma`` or ``pb.Normal``. Every shape is above 1, for ``prior_ess``.
        components
            How many. By default, the fewest whose cdf is within 0.002 of the source's all over, or
            within the draws' own noise. The result's ``distance`` says how near it is.

        Examples
        --------
        >>> from scipy import stats
        >>> import ppl_bayes as pb
        >>> prior = Mixture.approximate(stats.t(5), pb.Normal)
        >>> len(prior.components), prior.distance < 0.002
        (2, True)
        """
        from .approximate import approximate_mixture

        return approximate_mixture(source, kind, components)

    @property
    def components(self) -> tuple[Distribution, ...]:
        """The components, in order."""
        return tuple(
            held(law, self.labels if law.batch_shape else None) for law in self.law.components
        )


class _JointMixture(Mixture, JointDistribution, holds=mixture.JointMixture):  # type: ignore[misc]
    """A mixture of laws of the same several quantities."""


def law_rows(label: str, law: Law, most: int = 8) -> Rows:
    """Write a law for a table. A mixture of over two parts, at any depth, has a row for each."""
    if law.batch_shape or len(parts := mixture.weighted_parts(law)) <= 2:
        return [(label, repr(law))]
    texts = [f"{part!r}, with weight {number(np.exp(log), digits=4)}" for part, log in parts]
    texts[most:] = [f"and {len(parts) - most:,} more"] * (len(parts) > most)
    return [(label, f"a mixture of {len(parts)} distributions:"), *(("", text) for text in texts)]
