"""What the distributions that users make have in common, and taking in those that they pass."""

from collections.abc import Callable, Mapping

from ...laws.foreign.external import as_prior
from ...laws.law import Law
from ...numerics import Array, Shape
from ...numerics.rules import Rule
from ..inputs.arguments import (
    batch,
)
from ..inputs.kinds import Answer, Container
from ..inputs.labels import Labels, dress, join
from .distribution import Distribution, held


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


def made(
    kind: Callable[..., Law], **arguments: tuple[Container, Rule]
) -> tuple[Law, Labels | None]:
    """Check the arguments of a plain law, and make it."""
    values, _, labels = batch(**arguments)
    return kind(*values), labels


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
