"""A hypothesis about one quantity, and its test."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.finite import Finite
from ..distributions.univariate import Univariate
from ..formatting import chance, typed
from ..inputs.containers import show
from ..inputs.labels import Labels, mcse_of
from ..inputs.rules import NUMBER, batch, pair, require
from ..numerics import Array, Shape
from ..results import Result
from ..shown import Rows


@dataclass(frozen=True)
class Event:
    """A closed interval, which may be one point, or a set of values."""

    lower: Array = np.nan
    upper: Array = np.nan
    values: tuple[Any, ...] | None = None
    is_point: bool = False

    @classmethod
    def read(cls, value: Any) -> "tuple[Event, Shape, Labels | None]":
        """Check a value, a pair ``(a, b)`` or a set. Numbers may be arrays, one for each member."""
        if isinstance(value, Set | range):
            return cls(values=tuple(value)), (), None
        if isinstance(value, str):
            return cls(values=(value,), is_point=True), (), None
        if not isinstance(value, tuple | list):
            (x,), shape, labels = batch(value=(value, NUMBER))
            return cls(x, x, is_point=True), shape, labels
        a, b = pair("The interval", value)
        (a, b), shape, labels = batch(lower=(a, NUMBER), upper=(b, NUMBER))
        require(
            a <= b, "An interval must have lower ≤ upper", "Swap them.", labels, lower=a, upper=b
        )
        return cls(a, b, is_point=bool(np.all(a == b))), shape, labels

    def taken(self, shape: Shape, positions: Array) -> "Event":
        """Select members of a batch."""
        a, b = (
            np.broadcast_to(end, shape).flat[positions] if np.ndim(end) else end
            for end in (self.lower, self.upper)
        )
        return Event(a, b, self.values, self.is_point)

    def prob(self, law: Univariate) -> Array:
        """Give its probability."""
        return (
            law._closed(self.lower, self.upper)
            if self.values is None
            else law._among(list(self.values))
        )

    def logs(self, law: Univariate) -> tuple[Array, Array]:
        """Give the log probability of the event, and of its complement."""
        if self.values is None:
            return law._log_closed(self.lower, self.upper), law._log_outside(self.lower, self.upper)
        if isinstance(law, Finite):
            chosen = law._chosen(list(self.values))
            return law._log_share(chosen), law._log_share(~chosen)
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
            return f"{name} ≥ {typed(a)}"
        return f"{typed(a)} ≤ " * bool(np.isfinite(a)) + f"{name} ≤ {typed(b)}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Test(Result):
    """The Bayes rule under 0-1 loss: reject when the posterior probability is at most 1/2."""

    __test__ = False  # not a test for pytest to collect

    hypothesis: str
    prior_prob: Any
    posterior_prob: Any
    reject: Any

    _columns = ("prior_prob", "posterior_prob", "reject")

    def _sentence(self) -> str:
        return f"{'Reject' if self.reject else 'Do not reject'} {self.hypothesis}"

    def _details(self) -> Rows:
        return [
            ("prior probability", chance(self.prior_prob, mcse_of(self.prior_prob))),
            ("posterior probability", chance(self.posterior_prob, self.mcse)),
        ]


def test(
    name: str, event: Event, prior: Univariate, posterior: Univariate, labels: Labels | None
) -> Test:
    """Test a hypothesis that the prior allows."""
    before, after, hypothesis = event.prob(prior), event.prob(posterior), event.about(name)
    possible = (before > 0) | (after > 0)
    if not np.all(possible) and not event.is_point:
        possible = mcse_of(before) > 0 or event.logs(prior)[0] > -np.inf
    require(
        possible,
        f"A tested hypothesis must have positive prior probability, but {hypothesis} has none",
        "It would be rejected whatever the data. Use evidence(), or a prior with a point mass.",
        labels if np.ndim(possible) else None,
    )
    return Test(
        hypothesis=hypothesis,
        prior_prob=before,
        posterior_prob=after,
        reject=np.less_equal(after, 0.5 + 1e-14),
        method=posterior.method,
        mcse=mcse_of(after),
    )
