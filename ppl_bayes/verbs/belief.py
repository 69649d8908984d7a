"""The relative belief ratio, posterior over prior, and the ordering that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..distributions.draws import Draws
from ..distributions.ordering import Line, Ordering
from ..distributions.region import Region
from ..distributions.transformed import Monotone
from ..distributions.univariate import Univariate
from ..distributions.zoomed import Zoomed
from ..formatting import span
from ..inputs.containers import show
from ..inputs.labels import Estimate
from ..inputs.rules import require
from ..numerics import Array, Function, Shape
from ..numerics.batches import rows_of
from ..results import stack

PLAUSIBLE = "plausible region"
CREDIBLE = "relative-belief region"
ENOUGH = 10
"""Independent draws that it takes to estimate a density or a probability, and not just bound it."""


@dataclass(frozen=True, eq=False)
class Belief:
    """A quantity's prior and posterior.

    The ratio does not change under a one-to-one map, so it is taken on the parameter's own scale,
    and ``change`` carries values to and from the user's. ``likelihood`` is the log ratio and its
    peak, where the quantity is the whole parameter.
    """

    prior: Univariate
    posterior: Univariate
    change: Monotone | None = None
    likelihood: tuple[Function, Array] | None = None

    def __post_init__(self) -> None:
        """Resolve a simulated prior's density where the posterior lies."""
        if isinstance(self.prior, Draws) and self.prior._parts()[2]:
            focus = self.posterior._ppf(np.array([0.002, 0.998]))
            object.__setattr__(self, "prior", Zoomed._on(self.prior, focus))

    @property
    def method(self) -> str:
        """How the answers are found."""
        return self.posterior.method if self.posterior.method != "exact" else self.prior.method

    @property
    def simulated(self) -> bool:
        """Whether either law is known only through draws."""
        return isinstance(self.posterior, Draws) or isinstance(self.prior, Draws)

    def inward(self, value: Array) -> Array:
        """Carry values to the parameter's scale, refusing those that the prior rules out."""
        atoms, _, line = self.prior._parts()
        if atoms and not atoms._numeric:
            possible, where = (
                atoms._logpdf(value) > -np.inf,
                f"one of {', '.join(map(show, atoms.values))}",
            )
        else:
            lower, upper = self.change.support if self.change else self.prior._support
            possible = (value >= lower) & (value <= upper) & np.isfinite(value)
            where = f"in the prior's support, {span(np.min(lower), np.max(upper))}"
            if not line and not self.simulated:
                possible, where = self.prior._logpdf(value) > -np.inf, "a value with prior mass"
        require(
            possible,
            f"value must be {where}",
            "No data could be evidence for it.",
            None,
            value=value,
        )
        return self.change.inverse(value) if self.change else value

    def outward(self, region: Region) -> Region:
        """Carry a region to the user's scale."""
        region = (
            region._mapped(self.change.forward, self.change.increasing) if self.change else region
        )
        if isinstance(self.posterior, Draws):
            return self._with_error(region)
        return replace(region, method=self.method)

    def log_ratio(self, x: Array) -> Array:
        """Give the log ratio, on the parameter's scale."""
        if self.likelihood:
            return self.likelihood[0](x)
        return self.posterior._logpdf(x) - self.prior._logpdf(x)

    def limit(self, x: Array) -> Array:
        """Give the log ratio at a point, or its limit at an end of the support; otherwise nan."""
        log = self.log_ratio(x)
        if self.likelihood or np.all(sound := np.isfinite(self.prior._logpdf(x))):
            return log
        (lower, upper), (first, last) = self.prior._support, self.prior._inside()
        nearest = np.where(x == lower, np.maximum(first, lower + 1e-100), last)
        near, nearer = self.log_ratio(x + 64 * (nearest - x)), self.log_ratio(nearest)
        limit = np.where(
            np.abs(nearer - near) < 1e-7, nearer, np.where(nearer < near, -np.inf, np.nan)
        )
        limit = np.where(nearer == -np.inf, -np.inf, limit)
        return np.where(sound, log, np.where((x == lower) | (x == upper), limit, np.nan))

    @cached_property
    def ordering(self) -> Ordering:
        """The posterior's values, ranked by the ratio."""
        law, rest = self.posterior, self.posterior._parts()[2]
        line = None
        if rest and self.likelihood:
            line = Line.turning_at(rest, self.score, self.likelihood[1], np.True_)
        elif rest:
            grids = [rest._grid()] if self.simulated else [rest._grid(), self.prior._body()]
            noise = max(law._noise, self.prior._noise, 1e-11)
            line = Line.scanned(rest, self.score, rows_of(grids), noise)
        return law._ordered_by(self.score, self.score, line)

    def score(self, x: Array) -> Array:
        """Give the log ratio as the ordering has it, steadied where draws are sparse."""
        law = self.posterior
        if not self.simulated:
            return self.log_ratio(x)
        seen = True
        if isinstance(law, Draws) and law._parts()[2]:
            seen = (x >= law._sorted[0]) & (x <= law._sorted[-1])
            x = np.clip(x, *law._quantile(np.array([0.004, 0.996])))
        (after, _), (before, prior_count) = (density(each, x) for each in (law, self.prior))
        if isinstance(self.prior, Draws):  # where the prior has no draw, allow it one
            before = np.where(prior_count < 1, bound(self.prior, x, -2.0), before)
        return np.where(seen, after - before, -np.inf)

    def variance(self, x: Array) -> Array:
        """Give the Monte Carlo variance of the log ratio."""
        return sum(1 / np.maximum(density(law, x)[1], 1) for law in (self.posterior, self.prior))

    def estimate(self) -> Any:
        """Give the value that the data favour most."""
        x = self.ordering.top()
        law = self.posterior
        if isinstance(law, Draws) and law.values.dtype != object:
            grid = law._quantile(np.linspace(0.004, 0.996, 250))
            rivals = grid[
                self.score(grid)
                >= self.score(x) - 2 * np.sqrt(self.variance(grid) + self.variance(x))
            ]
            return Estimate(x, np.ptp(np.append(rivals, x)) / 4)
        return self.change.forward(x) if self.change else x

    def plausible(self) -> Region:
        """Give the values with evidence in their favour."""
        return self.outward(self.ordering.above(np.zeros(self.posterior.batch_shape), PLAUSIBLE))

    def region(self, prob: float) -> Region:
        """Give the smallest level set of the ratio with this posterior content."""
        if not self.simulated:
            return self.outward(self.ordering.holding(prob, CREDIBLE))
        return self.outward(self.ordering.above(self.ordering._level(prob), CREDIBLE, ties=True))

    def _with_error(self, region: Region) -> Region:
        """Give a region from draws the error of its ends: the ratio's noise over its slope."""
        assert isinstance(self.posterior, Draws)
        region = self.posterior._with_error(region)
        if not region.intervals:
            return region
        ends, step = np.array([region.lower, region.upper]), (region.upper - region.lower) / 10
        slope = np.abs(self.score(ends + np.array([step, -step])) - self.score(ends)) / step
        moved = np.fmin(np.sqrt(self.variance(ends)) / slope, 5 * step).max()
        return replace(region, mcse=float(np.hypot(region.mcse, moved)))

    def ratio(self, value: Array) -> Array:
        """Give the ratio on the user's scale; nan where it is not defined, or draws cannot tell."""
        x = self.change.inverse(value) if self.change else value
        if np.asarray(x).dtype == object:
            return np.exp(self.log_ratio(x))
        lower, upper = self.change.support if self.change else self.prior._support
        known = (value >= lower) & (value <= upper)
        if not self.prior._parts()[2]:
            known &= self.prior._logpdf(x) > -np.inf
        if not self.simulated:
            return np.where(known, np.exp(self.limit(x)), np.nan)
        (after, count), (before, prior_count) = (
            density(law, x) for law in (self.posterior, self.prior)
        )
        known &= np.minimum(count, prior_count) >= ENOUGH
        return np.where(known, np.exp(after - before), np.nan)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The same for a batch whose members are answered one at a time."""

    members: Sequence[Any]
    shape: Shape

    @property
    def method(self) -> str:
        """How the answers are found."""
        return self.members[0].method

    @cached_property
    def estimates(self) -> list[Any]:
        """Each member's estimate, with its Monte Carlo error."""
        return [member.estimate() for member in self.members]

    def estimate(self) -> Any:
        """Give each member's estimate."""
        return stack(self.estimates, self.shape)

    def plausible(self) -> Any:
        """Give each member's plausible region."""
        return stack([member.plausible() for member in self.members], self.shape)

    def region(self, prob: float) -> Any:
        """Give each member's credible region."""
        return stack([member.region(prob) for member in self.members], self.shape)

    def ratio(self, value: Array) -> Array:
        """Give each member's ratio."""
        value = np.broadcast_to(value, np.broadcast_shapes(np.shape(value), self.shape))
        pairs = zip(self.members, np.ndindex(self.shape), strict=True)
        return stack([member.ratio(value[..., *index][()]) for member, index in pairs], self.shape)


def density(law: Univariate, x: Array) -> tuple[Array, Array]:
    """Give the log density, and the number of independent draws behind it; inf if it is exact."""
    if not isinstance(law, Draws):
        return law._logpdf(x), np.inf
    count, width = law._near(x)
    return np.log(count / (width * law.values.size)), count * law._efficiency


def bound(law: Draws, x: Array, count: Array) -> Array:
    """Give the log of an upper limit, at about 95%, on a density that ``count`` draws inform."""
    return np.log(at_most(count) / (law._near(x)[1] * law.values.size * law._efficiency))


def at_most(count: Array) -> Array:
    """Give an upper limit on the expected number of draws, where ``count`` were seen."""
    return count + 2 * np.sqrt(np.maximum(count, 0)) + 3
