"""The conjugate priors."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self, cast

import numpy as np

from ...laws.formulas import continuous, dirichlet, normal_gamma
from ...numerics import Array, quiet
from ...numerics.rules import FINITE, POSITIVE, PROBABILITY, PROPER, one_of
from ...numerics.text import brief, percent, span
from ...verbs.elicitation import (
    beta_between,
    beta_matching,
    gamma_between,
    gamma_matching,
    normal_between,
    normal_gamma_between,
    normal_matching,
)
from ..inputs.arguments import (
    checked,
    pair,
)
from ..inputs.categories import by_category
from ..inputs.containers import as_numbers
from ..inputs.kinds import Container
from ..results.shown import Card
from .distribution import JointDistribution, held
from .elicitable import Elicitable, between, read_intervals
from .making import Argument, made


class Beta(Elicitable, holds=continuous.Beta):
    """The distribution on [0, 1] with density ∝ x^(alpha - 1) (1 - x)^(beta - 1).

    >>> Beta(2, 8).mean()
    0.2
    """

    alpha, beta = Argument(), Argument()
    _between = staticmethod(beta_between)
    _matching = staticmethod(beta_matching)
    _range = PROBABILITY._replace(
        remedy="Write 0.6 for 60%, and leave some room at each end for the tails."
    )

    def __init__(self, alpha: Container, beta: Container) -> None:
        super().__init__(*made(continuous.Beta, alpha=(alpha, PROPER), beta=(beta, PROPER)))


class Normal(Elicitable, holds=continuous.Normal):
    """The normal distribution with mean ``mu`` and standard deviation ``sigma``.

    >>> Normal(0, 2).hpd()
    95% highest-density credible region: -3.92 to 3.92
    """

    mu, sigma = Argument(), Argument()
    _between = staticmethod(normal_between)
    _matching = staticmethod(normal_matching)

    def __init__(self, mu: Container, sigma: Container) -> None:
        super().__init__(*made(continuous.Normal, mu=(mu, FINITE), sigma=(sigma, PROPER)))


class Gamma(Elicitable, holds=continuous.Gamma):
    """The distribution with density ∝ x^(shape - 1) exp(-rate x).

    >>> Gamma(3, 2).mean()
    1.5
    """

    shape, rate = Argument(), Argument()
    _between = staticmethod(gamma_between)
    _matching = staticmethod(gamma_matching)
    _range = POSITIVE

    def __init__(self, shape: Container, rate: Container) -> None:
        super().__init__(*made(continuous.Gamma, shape=(shape, PROPER), rate=(rate, PROPER)))


class NormalGamma(JointDistribution, holds=normal_gamma.NormalGamma):
    """The prior with mu | σ² ~ N(mu0, tau0² σ²) and 1/σ² ~ Gamma(alpha0, beta0).

    For a regression, the last axis of ``mu0`` and ``tau0`` holds the coefficients.

    >>> NormalGamma(0, 1, 2, 2).marginal("precision").mean()
    1.0
    """

    law: normal_gamma.NormalGamma
    mu0, tau0, alpha0, beta0 = Argument(), Argument(), Argument(), Argument()
    stated: tuple[Sequence[Array], Sequence[Array], float] | None = None
    """The intervals for the mean and the half-width, and the certainty, that it came from."""

    def __init__(
        self, mu0: Container, tau0: Container, alpha0: Container, beta0: Container
    ) -> None:
        arguments = {"tau0": (tau0, PROPER), "alpha0": (alpha0, PROPER), "beta0": (beta0, PROPER)}
        super().__init__(*made(normal_gamma.NormalGamma, mu0=(mu0, FINITE), **arguments))

    @classmethod
    @quiet
    def elicit(
        cls,
        mean: tuple[Container, Container],
        half_width: tuple[Container, Container],
        certainty: float = 0.99,
        coverage: str = "at_least",
    ) -> Self:
        """Give the prior that fits two intervals of virtual certainty.

        Parameters
        ----------
        mean
            ``(m1, m2)``: where the mean lies.
        half_width
            ``(s1, s2)``: bounds on the half-width of the interval that holds virtually all
            measurements.
        certainty
            The probability that "virtually certain" stands for.
        coverage
            With ``"at_least"``, the mean's interval has that probability even at the largest
            spread. With ``"exact"``, it has it on average, which gives a wider prior.

        Examples
        --------
        >>> NormalGamma.elicit(mean=(60, 76), half_width=(3, 12))
        NormalGamma(mu0=68, tau0=0.666667, alpha0=4.051, beta0=15.0049)
          stated with 99% certainty  mean 60 to 76, half-width 3 to 12
          mu                         99% equal-tailed credible interval: 63.7 to 72.3
          sigma                      99% equal-tailed credible interval: 1.16 to 4.66
          one measurement            99% equal-tailed credible interval: 60.3 to 75.7
        """
        one_of("coverage", coverage, ("at_least", "exact"))
        intervals = {
            "mean's ": (*pair("mean", mean), FINITE),
            "half_width's ": (*pair("half_width", half_width), POSITIVE),
        }
        ends, tail, labels = read_intervals(certainty, **intervals)
        found = held(normal_gamma_between(ends[:2], ends[2:], tail, coverage == "exact"), labels)
        said = (
            f"{percent(certainty)} certain that the mean lies in {between(*ends[:2])}, and the "
            f"half-width in {between(*ends[2:])}"
        )
        if coverage == "at_least":
            mu = cast("JointDistribution", found).law.marginal("mu").interval(certainty)
            gives = (between if found.batch_shape else span)(mu.lower, mu.upper)
            said += (
                f"\nThe prior is narrower than stated: it gives {percent(certainty)} to a mean in "
                f"{gives}.\nThe stated interval holds at the largest half-width; coverage='exact' "
                "keeps it on average."
            )
        vars(found).update(stated=(ends[:2], ends[2:], certainty), statement=said)
        return cast("Self", found)

    @quiet
    def card(self) -> Card:
        if self.batch_shape or not self.stated:
            return super().card()
        (mean, width, certainty), law = self.stated, self.law
        implied = {name: law.marginal(name) for name in ("mu", "sigma")}
        implied["one measurement"] = law.t(law.mu0, np.hypot(1, law.tau0))
        stated = (
            f"stated with {percent(certainty)} certainty",
            f"mean {span(*mean)}, half-width {span(*width)}",
        )
        return Card(
            repr(law),
            [stated, *((name, str(each.interval(certainty))) for name, each in implied.items())],
        )

    def __repr__(self) -> str:
        """Give the call that makes this law; for an elicited one, also what it implies."""
        return str(self.card()) if self.stated else super().__repr__()


class Dirichlet(JointDistribution, holds=dirichlet.Dirichlet):
    """The distribution of a vector of shares, with density ∝ Π θᵢ^(alphaᵢ - 1).

    ``alpha`` is a vector, or a mapping from each category's label to its weight.

    >>> Dirichlet({"yes": 3, "no": 1}).marginal("yes").mean()
    0.75
    """

    alpha = Argument()

    def __init__(self, alpha: Container | Mapping[Hashable, Container]) -> None:
        alpha, names, labels = by_category(alpha)
        weights, _ = checked("alpha", as_numbers("alpha", alpha), PROPER)
        if weights.ndim == 0 or weights.shape[-1] < 2:
            raise ValueError(
                "alpha must have a weight for each of two or more categories, but "
                f"alpha={brief(weights)}. Pass a list or a mapping."
            )
        super().__init__(
            dirichlet.Dirichlet(weights, names or tuple(range(weights.shape[-1]))), labels
        )

    @property
    def categories(self) -> tuple[Hashable, ...]:
        """The categories' labels, in order."""
        return self.coordinates
