"""A hypothesis about one quantity, and its test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..laws.formulas.finite import Finite
from ..laws.univariate import Univariate
from ..numerics import ALL, Array, Shape, scalar
from ..numerics.batches import Positions
from ..numerics.estimate import mcse_of
from ..numerics.rules import require
from ..numerics.text import show, typed

_NOWHERE = scalar(np.nan)


@dataclass(frozen=True)
class Event:
    """A closed interval, which may be one point, or a set of values."""

    lower: Array = _NOWHERE
    upper: Array = _NOWHERE
    values: Array | None = None
    is_point: bool = False

    def taken(self, shape: Shape, positions: Positions) -> "Event":
        """Select members of a batch."""
        a, b = (
            np.broadcast_to(end, shape).flat[positions] if np.ndim(end) else end
            for end in (self.lower, self.upper)
        )
        return Event(a, b, self.values, self.is_point)

    @property
    def point(self) -> Array:
        """Its one value, where it is a point."""
        return self.lower if self.values is None else self.values[:1].reshape(())

    def prob(self, law: Univariate) -> Array:
        """Give its probability."""
        return (
            law.between(self.lower, self.upper) if self.values is None else law.among(self.values)
        )

    def holds(self, x: Array) -> Array:
        """Say which values are in it."""
        if self.values is None:
            return (x >= self.lower) & (x <= self.upper)
        return np.isin(x, self.values)

    def logs(self, law: Univariate) -> tuple[Array, Array]:
        """Give the log probability of the event, and of its complement."""
        if self.values is None:
            return law.log_between(self.lower, self.upper), law.log_outside(self.lower, self.upper)
        if isinstance(law, Finite):
            chosen = law.chosen(self.values)
            return law.log_share(chosen), law.log_share(~chosen)
        prob = self.prob(law)
        return np.log(prob), np.log1p(-prob)

    def about(self, name: str) -> str:
        """Write the hypothesis."""
        if self.values is not None:
            listed = ", ".join(sorted(map(show, self.values)))
            return f"{name} = {listed}" if len(self.values) == 1 else f"{name} in {{{listed}}}"
        a, b = self.lower, self.upper
        if np.ndim(a) or np.ndim(b):
            return f"each member's hypothesis on {name}"
        if self.is_point:
            return f"{name} = {typed(a)}"
        if np.isinf(b) and np.isfinite(a):
            return f"{name} >= {typed(a)}"
        return f"{typed(a)} <= " * bool(np.isfinite(a)) + f"{name} <= {typed(b)}"


def all_equal(names: Sequence[str], values: Array) -> str:
    """Write the hypothesis that each of some quantities has its value."""
    if np.ptp(values):
        return ", ".join(f"{name} = {typed(x)}" for name, x in zip(names, values, strict=True))
    shown = names if len(names) <= 5 else [*names[:2], "…", names[-1]]
    return " = ".join([*shown, typed(values[0])])


def test(
    name: str, event: Event, prior: Univariate | None, posterior: Univariate
) -> tuple[Array, Array]:
    """Give the prior and posterior probabilities of a hypothesis that the prior allows.

    An improper prior, which is None, gives it none, but allows any interval.
    """
    before, after = event.prob(prior) if prior else scalar(np.nan), event.prob(posterior)
    possible = (before > 0) | (after > 0)
    if not np.all(possible) and not event.is_point:
        if prior and mcse_of(before):  # draws may miss an interval, unless it is out of bounds
            possible = ~((event.upper <= prior.support[0]) | (event.lower >= prior.support[1]))
        else:
            possible = event.logs(prior)[0] > -np.inf if prior else ALL
    require(
        possible,
        "A tested hypothesis must have positive prior probability, but "
        f"{event.about(name)} has none",
        "It would be rejected whatever the data. Use evidence(), or a prior with a point mass.",
    )
    return before, after
