"""A set of values with its probability, as users hold it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ...laws.level_sets import region
from ...numerics import Shape
from ...numerics.batches import objects
from ...numerics.text import chance, number
from ..inputs.arguments import read_points
from ..inputs.kinds import Answer, Container
from ..inputs.labels import Labels, dress
from .result import Result, dressed
from .shown import Rows

_MOST_VALUES = 10**7


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Region(Result):
    """An equal-tailed, highest-density or relative-belief region.

    One interval unpacks into its ends.

    Attributes
    ----------
    lower, upper
        Its least and greatest points; nan where it is empty or holds labels.
    prob
        Its actual content, which passes what was asked for where values tie.
    mcse
        The Monte Carlo error of its ends; the larger of the two.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> low, high = pb.Normal(0, 1).hpd(0.95)
    >>> round(high, 2)
    1.96
    """

    kind: str
    lower: Answer
    upper: Answer
    prob: Answer
    plain: region.Region
    labels: Labels | None = None
    slight: Mapping[Hashable, float] = field(default_factory=dict)  # its negligible point masses

    columns = ("lower", "upper", "prob")
    measured = ("lower", "upper")

    @property
    def intervals(self) -> list[tuple[Answer, Answer]]:
        """Its continuous pieces, in order. In a batch, a member that lacks a piece has nan."""
        return [(dress(a, self.labels), dress(b, self.labels)) for a, b in self.plain.intervals]

    @property
    def values(self) -> Sequence[Hashable] | Answer:
        """Its discrete points, in order; a ``range`` when they are one very long run."""
        if not (shape := self.batch_shape):
            return _values(self.plain)
        members = [_values(self.plain.member(shape, index)) for index in np.ndindex(shape)]
        return dress(objects(members).reshape(shape), self.labels)

    def contains(self, x: Container) -> Answer:
        """Say whether the region holds x; for a batch, whether each member's does.

        >>> import ppl_bayes as pb
        >>> pb.Normal([0, 5], 1).hpd().contains(1)
        array([ True, False])
        """
        if not self.labels:
            return dress(self.plain.contains(cast("ArrayLike", x)), None)
        (values,), labels = read_points(x, are_labels=True).against(self.batch_shape, self.labels)
        numbers = all(isinstance(value, Real) for value in values.flat)
        return dress(self.plain.contains(values.astype(float) if numbers else values), labels)

    def __contains__(self, x: Container) -> bool:
        """Say whether one data set's region holds x."""
        if self.batch_shape:
            raise TypeError(
                f"`in` needs one region, but this is a batch of shape {self.batch_shape}. "
                "Use region.contains(x)."
            )
        return bool(self.contains(x))

    def __iter__(self) -> Iterator[Answer]:
        """Give the two ends of one interval, as in ``low, high = region``."""
        plain = self.plain
        points = objects([plain.points]) if isinstance(plain.points, tuple) else plain.points
        count = np.sum(~np.isnan(plain.pieces[:, 0]), axis=0) + np.vectorize(len, "i")(points)
        unbroken = plain.kind == region.EQUAL_TAILED or np.all(count == 1)
        if not unbroken or np.isnan(plain.lower).any():
            what = "some member is not" if self.batch_shape else f"this is {plain.where()}"
            raise ValueError(
                f"Only a region that is one interval has two ends, but {what}. Read its intervals "
                "and values, or its lower and upper."
            )
        return iter((self.lower, self.upper))

    def printed_columns(self) -> dict[str, Answer]:
        columns = super().printed_columns()
        del columns["upper"]
        return {"region": columns.pop("lower"), **columns}

    def cell(self, column: str, value: object, position: int) -> str:
        if column != "region":
            return super().cell(column, value, position)
        index = tuple(map(int, np.unravel_index(position, self.batch_shape)))
        return self.plain.member(self.batch_shape, index).where()

    def sentence(self) -> str:
        return str(self.plain)

    def details(self) -> Rows:
        why = "and is in only because a point mass ranks above any density"
        return [
            (f"{number(x)} has probability {chance(p)}, {why}",) for x, p in self.slight.items()
        ]


def held_region(plain: region.Region, shape: Shape, labels: Labels | None) -> Region:
    """Give a plain region its batch's shape and labels."""
    ends: dict[str, Any] = {"lower": plain.lower, "upper": plain.upper, "prob": plain.prob}
    found = Region(
        kind=plain.kind, **ends, plain=plain, labels=labels, method=plain.method, mcse=plain.mcse
    )
    return dressed(found, shape, labels)


def _values(plain: region.Region) -> Sequence[Hashable]:
    runs = [range(int(a), int(b) + 1) for a, b in plain.spans] if plain.integer else []
    if sum(run.stop - run.start for run in runs) <= _MOST_VALUES:
        return [*plain.points, *(value for run in runs for value in run)]
    if len(runs) == 1:
        return runs[0]
    raise ValueError(
        f"A region lists at most {_MOST_VALUES:,} values, but this one is {plain.where()}. "
        "Test values with `x in region`."
    )
