"""The distributions that users make."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from ...laws.built import mixture
from ...laws.foreign.external import as_prior
from ...laws.formulas import continuous, dirichlet, finite, normal_gamma
from ...laws.law import Law
from ...numerics import Array, Shape, quiet
from ...numerics.batches import objects
from ...numerics.rules import FINITE, NUMBER, POSITIVE, PROBABILITY, PROPER, Rule, one_of, require
from ...numerics.text import brief, percent, show, span
from ...verbs.elicitation import beta_between, gamma_between, normal_between, normal_gamma_between
from ..inputs.arguments import (
    batch,
    checked,
    pair,
    probability,
    read_event,
    require_plain_meaning,
    single,
)
from ..inputs.categories import by_category, read_weights
from ..inputs.containers import as_column, as_numbers
from ..inputs.kinds import Answer, Container, Foreign, Hypothesis
from ..inputs.labels import Labels, dress, join, naming
from ..results.shown import Card
from .distribution import Distribution, JointDistribution, held

if TYPE_CHECKING:
    from .approximate import Approximate


class Argument:
    """One of a distribution's arguments, as an attribute with the batch's labels."""

    def __set_name__(self, owner: type, name: str) -> None:
        """Take the name of the plain law's field."""
        self.name = name

    def __get__(self, holder: Distribution | None, owner: type) -> Answer:
        """Give the field."""
        if holder is None:
            return self
        value = getattr(holder.law, self.name)
        if self.name not in holder.law.event_axes:
            return dress(value, holder.labels)
        return holder.labels.wrap(value, ("component",)) if holder.labels else value


def _made(
    kind: Callable[..., Law], **arguments: tuple[Container, Rule]
) -> tuple[Law, Labels | None]:
    values, _, labels = batch(**arguments)
    return kind(*values), labels


def _stated(
    certainty: float, **intervals: tuple[Container, Container, Rule]
) -> tuple[list[Array], float, Labels | None]:
    """Check stated intervals, each under the prefix of its ends' names.

    Gives all their ends, the probability in each tail, and their labels.
    """
    named = {
        f"{prefix}{side}": (end, rule)
        for prefix, (*ends, rule) in intervals.items()
        for side, end in zip(("lower", "upper"), ends, strict=True)
    }
    ends, _, labels = batch(**named)
    with naming(labels):
        for prefix, low, high in zip(intervals, ends[::2], ends[1::2], strict=True):
            require(
                low < high,
                f"{prefix}lower must be below {prefix}upper",
                "Did you swap them?",
                lower=low,
                upper=high,
            )
    return ends, (1 - probability("certainty", certainty)) / 2, labels


class Elicitable(Distribution):
    """A law with two hyperparameters, which two quantiles fix."""

    _between: ClassVar["staticmethod[[Array, Array, float], tuple[Array, Array]]"]
    _range: ClassVar[Rule] = FINITE
    stated: tuple[Array, Array, float] | None = None
    """The interval and the certainty that it was elicited from."""

    @classmethod
    @quiet
    def elicit(cls, lower: Container, upper: Container, certainty: float = 0.99) -> Self:
        """Give the member that has ``certainty`` inside an interval, and equal tails outside.

        >>> Beta.elicit(0.1, 0.6).interval(0.99)
        99% equal-tailed interval: 0.1 to 0.6
        """
        (low, high), tail, labels = _stated(certainty, **{"": (lower, upper, cls._range)})
        found = cast("Callable[..., Self]", cls)(*cls._between(low, high, tail))
        vars(found).update(labels=labels, stated=(low, high, certainty))
        return found

    def card(self) -> Card:
        card = super().card()
        if self.batch_shape or not self.stated:
            return card
        lower, upper, certainty = self.stated
        return card._replace(
            rows=[
                (f"stated {percent(certainty)} equal-tailed interval", span(lower, upper)),
                *card.rows,
            ]
        )

    def __repr__(self) -> str:
        """Give the call that makes this law; for an elicited one, also what it implies."""
        return str(self.card()) if self.stated else super().__repr__()


class Beta(Elicitable, holds=continuous.Beta):
    """The law on [0, 1] with density ∝ x^(alpha - 1) (1 - x)^(beta - 1).

    >>> Beta(2, 8).mean()
    0.2
    """

    alpha, beta = Argument(), Argument()
    _between = staticmethod(beta_between)
    _range = PROBABILITY._replace(
        remedy="Write 0.6 for 60%, and leave some room at each end for the tails."
    )

    def __init__(self, alpha: Container, beta: Container) -> None:
        super().__init__(*_made(continuous.Beta, alpha=(alpha, PROPER), beta=(beta, PROPER)))


class Normal(Elicitable, holds=continuous.Normal):
    """The normal law with mean ``mu`` and standard deviation ``sigma``.

    >>> Normal(0, 2).hpd()
    95% HPD region: -3.92 to 3.92
    """

    mu, sigma = Argument(), Argument()
    _between = staticmethod(normal_between)

    def __init__(self, mu: Container, sigma: Container) -> None:
        super().__init__(*_made(continuous.Normal, mu=(mu, FINITE), sigma=(sigma, PROPER)))


class Gamma(Elicitable, holds=continuous.Gamma):
    """The law with density ∝ x^(shape - 1) exp(-rate x).

    >>> Gamma(3, 2).mean()
    1.5
    """

    shape, rate = Argument(), Argument()
    _between = staticmethod(gamma_between)
    _range = POSITIVE

    def __init__(self, shape: Container, rate: Container) -> None:
        super().__init__(*_made(continuous.Gamma, shape=(shape, PROPER), rate=(rate, PROPER)))


class NormalGamma(JointDistribution, holds=normal_gamma.NormalGamma):
    """The law of (mu, precision) with mu | σ² ~ N(mu0, tau0² σ²) and 1/σ² ~ Gamma(alpha0, beta0).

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
        super().__init__(*_made(normal_gamma.NormalGamma, mu0=(mu0, FINITE), **arguments))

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
          mu                         99% equal-tailed interval: 63.7 to 72.3
          sigma                      99% equal-tailed interval: 1.16 to 4.66
          one measurement            99% equal-tailed interval: 60.3 to 75.7
        """
        one_of("coverage", coverage, ("at_least", "exact"))
        intervals = {
            "mean's ": (*pair("mean", mean), FINITE),
            "half_width's ": (*pair("half_width", half_width), POSITIVE),
        }
        ends, tail, labels = _stated(certainty, **intervals)
        found = held(normal_gamma_between(ends[:2], ends[2:], tail, coverage == "exact"), labels)
        vars(found).update(stated=(ends[:2], ends[2:], certainty))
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
    """The law of a vector of shares, with density ∝ Π θᵢ^(alphaᵢ - 1).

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


class Finite(Distribution, holds=finite.Finite):
    """A law on listed values. A point mass is ``Finite([value])``.

    Parameters
    ----------
    values
        Distinct numbers or labels, or a mapping from each to its weight.
    weights
        In proportion to the probabilities; equal by default.

    Examples
    --------
    >>> Finite(range(1, 7)).given({3, 6}).prob({2, 3, 6})
    1.0
    """

    law: finite.Finite
    weights = Argument()

    @quiet
    def __init__(
        self,
        values: Iterable[Hashable] | Mapping[Hashable, float],
        weights: Container | None = None,
    ) -> None:
        if isinstance(values, Mapping):
            if weights is not None:
                raise ValueError(
                    f"weights must be left out when values is a mapping, but weights={weights!r}. "
                    "The mapping holds them."
                )
            weights, values = list(values.values()), list(values)
        if isinstance(values, str) or not np.iterable(values):
            raise TypeError(f"values must be a list, but values={values!r}. Write [{values!r}].")
        if isinstance(values, Set) and weights is not None:
            raise TypeError(
                "values must be in order to have weights, but it is a set. Pass a list."
            )
        values = list(values)
        if all(isinstance(value, Real | np.bool_) for value in values):
            checked("values", values, FINITE)
            listed = as_column("values", as_numbers("values", values))
            listed = listed.astype(float if listed.dtype.kind == "f" else int)
        else:
            listed = objects([v.item() if isinstance(v, np.generic) else v for v in values])
        if len(set(listed.tolist())) < len(listed):
            twice = next(v for i, v in enumerate(values) if v in values[:i])
            raise ValueError(f"values must differ, but {show(twice)} repeats. Add up its weights.")
        shares, labels = read_weights(weights, len(listed), "values")
        listed.flags.writeable = shares.flags.writeable = False
        super().__init__(finite.Finite(listed, shares, np.log(shares)), labels)

    @property
    def values(self) -> Array:
        """The values, as they were listed."""
        return self.law.values

    @quiet
    def given(self, event: Hypothesis) -> "Finite":
        """Give the conditional law, given a set of values or a closed interval ``(a, b)``."""
        law = self.law
        require_plain_meaning(event, law)
        if isinstance(event, Set | range):
            chosen = law.chosen(cast("Array", read_event(event)[0].values))
        else:
            chosen = law.within(*(single("event", end, NUMBER) for end in pair("event", event)))
        with naming(self.labels):
            message = f"event must have positive probability, but event={event!r} has none"
            require(law.share(chosen) > 0, message, "Condition on something possible.")
        logs = np.moveaxis(np.where(chosen, law.log_masses, -np.inf), 0, -1)
        return cast("Finite", held(finite.Finite.weighted(law.ordered, logs), self.labels))


class Mixture(Distribution, holds=mixture.UnivariateMixture):
    """The law that is each of ``components`` with the probability in ``weights``.

    >>> Mixture([Normal(0, 1), Normal(500, 1)], [0.5, 0.5]).hpd(0.9)
    90% HPD region: -1.64 to 1.64 and 498.36 to 501.64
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
                f"components must be laws of the same quantities, in one order, but they are "
                f"{laws}. Mix like with like."
            )
        parts, labels, (place,) = placed(
            {f"component {i}": law for i, law in enumerate(laws)},
            ("weights", shares.shape[:-1], own),
        )
        shares = shares if place is None else shares.reshape(-1, len(laws))[place]
        shares.flags.writeable = False
        super().__init__(mixture.mixture_of(parts, shares, np.log(shares)), labels)

    @staticmethod
    @quiet
    def approximate(
        source: Foreign | Container, kind: type[Elicitable], components: int | None = None
    ) -> "Approximate":
        """Give the conjugate mixture that is nearest to a law, or to draws.

        Parameters
        ----------
        source
            A continuous distribution; or independent draws, or chains with axes (chain, draw).
        kind
            ``pb.Beta``, ``pb.Gamma`` or ``pb.Normal``. Every shape is above 1, for ``prior_ess``.
        components
            How many. By default, the fewest whose cdf is within 0.002 of the law's everywhere, or
            within the draws' own noise. The result's ``distance`` says how near it is.

        Examples
        --------
        >>> from scipy import stats
        >>> prior = Mixture.approximate(stats.t(5), Normal)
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


def as_held_prior(name: str, prior: object) -> Distribution:
    """Take one of ours as it is, and verify a copy of another library's."""
    law = as_prior(name, prior)
    return prior if isinstance(prior, Distribution) and prior.law is law else held(law)


def placed(
    laws: Mapping[str, Distribution], *others: tuple[str, Shape, Labels | None]
) -> tuple[list[Law], Labels | None, list[Array | None]]:
    """Match the batches of some distributions, and give where any others' members go too."""
    _, labels, places = join(
        *others, *((name, law.batch_shape, law.labels) for name, law in laws.items())
    )
    pairs = zip(laws.values(), places[len(others) :], strict=True)
    return (
        [law.law if at is None else law.law.take(law.batch_shape, at) for law, at in pairs],
        labels,
        places[: len(others)],
    )
