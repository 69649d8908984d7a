"""A prior from what is believed: an interval, some quantiles, or a mean and a spread."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import ClassVar, Self, cast

import numpy as np

from ...numerics import Array, Numbers, quiet
from ...numerics.rules import FINITE, POSITIVE, Rule, require
from ...numerics.text import brief, number, percent
from ...verbs.elicitation import nearest
from ..inputs.arguments import (
    batch,
    probability,
)
from ..inputs.kinds import Container
from ..inputs.labels import Labels, naming
from ..results.shown import Card
from .distribution import Distribution, one_quantity


def read_intervals(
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


def between(lower: Numbers, upper: Numbers) -> str:
    """Write a stated interval, or a batch of them."""
    return f"{brief(lower)} to {brief(upper)}"


class Elicitable(Distribution):
    """A distribution with two hyperparameters, which two quantiles or two moments fix."""

    _between: ClassVar["staticmethod[[Array, Array, float, float], tuple[Array, Array]]"]
    _matching: ClassVar["staticmethod[[Array, Array], tuple[Array, Array]]"]
    _range: ClassVar[Rule] = FINITE
    stated: tuple[Array, Array, float] | None = None
    """The interval and the certainty that it was elicited from, if it was."""
    distance: float = 0.0
    """The most by which its cdf misses a stated quantile's probability."""

    @classmethod
    @quiet
    def elicit(
        cls,
        lower: Container | None = None,
        upper: Container | None = None,
        certainty: float = 0.99,
        *,
        quantiles: Mapping[float, Container] | None = None,
        mean: Container | None = None,
        sd: Container | None = None,
    ) -> Self:
        """Give the member that matches an interval, some quantiles, or a mean and an sd.

        Parameters
        ----------
        lower, upper, certainty
            An interval that has the probability ``certainty``, with equal tails outside it.
        quantiles
            A mapping from a probability to the value that has that much below it. Two are matched
            exactly. With more, the member is the nearest by least squares in the probabilities,
            and its ``distance`` is the greatest miss.
        mean, sd
            Its mean and its standard deviation.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.Beta.elicit(0.1, 0.6).interval(0.99)
        99% equal-tailed credible interval: 0.1 to 0.6
        >>> round(pb.Beta.elicit(quantiles={0.5: 0.3, 0.9: 0.5}).cdf(0.5), 6)
        0.9
        >>> pb.Gamma.elicit(mean=4, sd=2).shape
        4.0
        """
        forms = {"lower": lower, "upper": upper, "quantiles": quantiles, "mean": mean, "sd": sd}
        match [name for name, value in forms.items() if value is not None]:
            case ["lower", "upper"]:
                return cls._from_interval(lower, upper, certainty)
            case ["quantiles"] if certainty == 0.99:
                return cls._from_quantiles(quantiles)
            case ["mean", "sd"] if certainty == 0.99:
                return cls._from_moments(mean, sd)
            case given:
                given += ["certainty"] * (certainty != 0.99)
                raise TypeError(
                    "elicit takes lower and upper with any certainty, or quantiles, or mean and "
                    f"sd, but it was given {', '.join(given) or 'nothing'}. Pass one of those."
                )

    @classmethod
    def _found(cls, pair: Iterable[Array], labels: Labels | None, **said: object) -> Self:
        found = cast("Callable[..., Self]", cls)(*pair)
        vars(found).update(said, labels=labels)
        return found

    @classmethod
    def _from_interval(cls, lower: Container, upper: Container, certainty: float) -> Self:
        (low, high), tail, labels = read_intervals(certainty, **{"": (lower, upper, cls._range)})
        return cls._found(
            cls._between(low, high, tail, tail),
            labels,
            stated=(low, high, certainty),
            statement=f"{percent(certainty)} certain that it lies in {between(low, high)}",
        )

    @classmethod
    def _from_moments(cls, mean: Container, sd: Container) -> Self:
        (centre, spread), _, labels = batch(mean=(mean, cls._range), sd=(sd, POSITIVE))
        with naming(labels):
            pair = cls._matching(centre, spread)
        return cls._found(pair, labels, statement=f"mean {brief(centre)} and sd {brief(spread)}")

    @classmethod
    def _from_quantiles(cls, quantiles: object) -> Self:
        if not isinstance(quantiles, Mapping) or len(quantiles) < 2:
            raise TypeError(
                "quantiles must map two or more probabilities to values, but "
                f"quantiles={quantiles!r}. Write {{0.5: median, 0.9: high}}, say."
            )
        stated = {probability("quantiles' key", p): x for p, x in quantiles.items()}
        levels = sorted(stated)
        named = {f"quantiles[{p!r}]": (stated[p], cls._range) for p in levels}
        values, shape, labels = batch(**named)
        with naming(labels):
            for (a, low), (b, high) in pairwise(zip(named, values, strict=True)):
                message = "quantiles must rise with their probabilities"
                require(low < high, message, "Did you swap them?", **{a: low, b: high})
            pair = cls._between(values[0], values[-1], levels[0], 1 - levels[-1])
        said = " and ".join(
            f"{percent(p)} below {brief(x)}" for p, x in zip(levels, values, strict=True)
        )
        if len(levels) == 2:
            return cls._found(pair, labels, statement=said)
        if shape:
            raise ValueError(
                f"More than two quantiles must be single numbers, but their shape is {shape}. Loop "
                "over the priors."
            )
        start = one_quantity(cls._found(pair, None).law)
        law, distance = nearest(start, np.array(levels), np.array(values))
        said += f"; the nearest misses by up to {number(distance, digits=2)}" * (distance > 1e-6)
        return cls._found(law.fields.values(), None, statement=said, distance=distance)

    def card(self) -> Card:
        card = super().card()
        if self.batch_shape or not self.statement:
            return card
        return card._replace(rows=[("stated", self.statement), *card.rows])

    def __repr__(self) -> str:
        """Give the call that makes it; for an elicited one, also what it implies."""
        return str(self.card()) if self.statement else super().__repr__()
