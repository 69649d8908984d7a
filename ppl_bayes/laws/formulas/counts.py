"""Laws on whole numbers, at a cost that does not grow with the number of trials."""

from math import prod

import numpy as np
from numpy.random import Generator

from ...numerics import NONE, Array, Shape
from ...numerics import special as stable
from ...numerics.batches import chunks, lead, pick, rows_of
from ...numerics.exceedance import exceedance, log_overlap
from ..level_sets.ordering import Line
from ..level_sets.region import HPD, Region
from ..univariate import Ends, Univariate
from .on_link import LogitBeta

_SPREADS = np.linspace(-8, 8, 33)
_FROM_AN_END = np.unique(np.floor(1.4 ** np.arange(100))) - 1
_LARGEST_RATE = 1e18  # NumPy draws Poisson counts up to here; beyond, they equal their mean


class Count(Univariate):
    """A law on whole numbers whose mass turns once at most."""

    integer = True

    def log_mass(self, k: Array) -> Array:
        """Give the log mass of a value in the support."""
        raise NotImplementedError

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        """Give both tails at a value in the support other than its last."""
        raise NotImplementedError

    def turn(self) -> Array:
        """Give the value after which the mass starts, or stops, rising."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        lower, upper = self.support
        held = (x >= lower) & (x <= upper) & (x == np.floor(x)) & (x < np.inf)
        return np.where(held, self.log_mass(np.where(held, x, lower)), -np.inf)

    def tails(self, x: Array) -> tuple[Array, Array]:
        lower, upper = self.support
        inner, past = (x >= lower) & (x < upper), x >= upper
        below, beyond = self.inner_tails(np.where(inner, np.floor(x), np.nan))
        return np.where(inner, below, past), np.where(inner, beyond, ~past)

    def line(self) -> Line:
        return Line.turning_at(self, self.logpdf, self.turn(), NONE)

    def body(self) -> Array:
        (lower, upper), ndim = self.inside(), len(self.batch_shape)
        around = np.round(self.turn() + np.fmin(self.std(), 1e130) * lead(_SPREADS, ndim))
        return np.clip(np.fmax(around, lower), lower, upper)

    def grid(self) -> Array:
        (lower, upper), steps = self.inside(), lead(_FROM_AN_END, len(self.batch_shape))
        return np.clip(rows_of([self.body(), lower + steps, upper - steps]), lower, upper)

    def hpd(self, prob: float) -> Region:
        """Rank the values near the peak, where they are few and the region is one run of them."""
        body, ndim = self.body(), len(self.batch_shape)
        first = body.min(axis=0)
        count = int(min(np.max(body.max(axis=0) - first) + 1, 1000))
        if count * prod(self.batch_shape) > 2**22:
            parts = [
                self.take(self.batch_shape, i).hpd(prob)
                for i in chunks(self.batch_shape, 2**22 // 1000)
            ]
            return Region.joined(parts, self.batch_shape)
        values = first + lead(np.arange(count), ndim)
        logs = self.logpdf(values)
        ranked = -np.sort(-logs, axis=0)
        enough = np.cumsum(np.exp(ranked), axis=0) >= prob - 1e-12
        level = pick(ranked, enough.argmax(axis=0))
        held = logs >= level - self.noise * (1 + np.abs(level))
        lower, upper = (
            np.where(held, values, np.inf).min(axis=0),
            np.where(held, values, -1).max(axis=0),
        )
        # The mass turns once, so if it is low beside the run and at both ends, it is low elsewhere.
        others = np.array(np.broadcast_arrays(lower - 1, upper + 1, *self.inside()))
        rivals = (self.logpdf(others) >= level - 1e-9) & ((others < lower) | (others > upper))
        if np.all(enough[-1] & (held.sum(axis=0) == upper - lower + 1) & ~rivals.any(axis=0)):
            return Region.between(HPD, (lower, upper), self.between(lower, upper), integer=True)
        return super().hpd(prob)

    def mode(self) -> Array:
        line = self.line()
        tied = self.ordering.above(line.scores.max(axis=0), "", ties=True)
        return tied.lower


class Binomial(Count):
    """The number of successes in ``n`` trials."""

    n: Array
    theta: Array

    @property
    def support(self) -> Ends:
        return 0.0, self.n

    def log_mass(self, k: Array) -> Array:
        a, b = k + 1, self.n - k + 1
        kernel = stable.beta_kernel(self.theta, 1 - self.theta, a, b, 1)
        return kernel + stable.beta_height(a, b) - np.log1p(self.n)

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.beta_tails(self.theta, k + 1, self.n - k)[::-1]

    def turn(self) -> Array:
        return np.floor((self.n + 1) * self.theta)

    def mean(self) -> Array:
        return self.n * self.theta

    def std(self) -> Array:
        return np.sqrt(self.n * self.theta * (1 - self.theta))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.binomial(np.int64(self.n), self.theta, shape)


class Poisson(Count):
    """The number of events when ``mu`` are expected."""

    mu: Array
    support = (0.0, np.inf)

    def log_mass(self, k: Array) -> Array:
        return stable.gamma_kernel(self.mu, k + 1, 1) + stable.gamma_height(k + 1)

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.gamma_tails(self.mu, k + 1)[::-1]

    def turn(self) -> Array:
        return np.floor(self.mu)

    def mean(self) -> Array:
        return self.mu

    def std(self) -> Array:
        return np.sqrt(self.mu)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        if np.all(self.mu < _LARGEST_RATE):
            return rng.poisson(self.mu, shape)
        drawn = rng.poisson(np.fmin(self.mu, _LARGEST_RATE), shape)
        return np.where(self.mu < _LARGEST_RATE, drawn, self.mu)


class NegativeBinomial(Count):
    """``start`` plus the failures before ``r`` successes, when failure has the given ``odds``."""

    r: Array
    odds: Array
    start: Array

    @property
    def support(self) -> Ends:
        return self.start, np.inf

    def log_mass(self, k: Array) -> Array:
        a, b = self.r + 1, k - self.start + 1
        kernel = stable.beta_kernel(1 / (1 + self.odds), 1 / (1 + 1 / self.odds), a, b, 1)
        total = self.r + (b - 1)
        return kernel + stable.beta_height(a, b) + np.log(self.r / total) - np.log1p(total)

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.beta_odds_tails(1 / self.odds, self.r, k - self.start + 1)

    def turn(self) -> Array:
        return self.start + np.floor(np.maximum(self.r - 1, 0) * self.odds)

    def mean(self) -> Array:
        return self.start + self.r * self.odds

    def std(self) -> Array:
        return np.sqrt(self.r * self.odds * (1 + self.odds))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        failures = Poisson(rng.standard_gamma(self.r, shape) * self.odds).draw(shape, rng)
        return failures + np.int64(self.start)


class BetaBinomial(Count):
    """The number of successes in ``n`` trials whose chance is Beta(alpha, beta)."""

    n: Array
    alpha: Array
    beta: Array

    @property
    def support(self) -> Ends:
        return 0.0, self.n

    def log_mass(self, k: Array) -> Array:
        a, b, n = self.alpha, self.beta, self.n
        total = a + b + n
        factor = total / (a + k) * (total + 1) / (b + (n - k)) / (n + 1)
        return log_overlap(a, b, k + 1, n - k + 1) + np.log(factor)

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        # At most k succeed just when the chance is below the (k + 1)th of n uniform variables.
        return exceedance(k + 1, self.n - k, self.alpha, self.beta)

    def turn(self) -> Array:
        a, b = self.alpha - 1, self.beta - 1
        return np.where(a * b > 0, np.floor((self.n + 1) * (a / (a + b))), (a > b) * self.n)

    def mean(self) -> Array:
        return self.n * self.alpha / (self.alpha + self.beta)

    def std(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self.mean() * self.beta / total * (total + self.n) / (total + 1))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return Binomial(self.n, rng.beta(self.alpha, self.beta, shape)).draw(shape, rng)


class BetaNegativeBinomial(Count):
    """The number of trials up to the ``n``th success, when the chance is Beta(alpha, beta)."""

    n: Array
    alpha: Array
    beta: Array

    @property
    def support(self) -> Ends:
        return self.n, np.inf

    def log_mass(self, k: Array) -> Array:
        # The last trial is a success in n of every k orders.
        return BetaBinomial(k, self.alpha, self.beta).log_mass(self.n) + np.log(self.n / k)

    def inner_tails(self, k: Array) -> tuple[Array, Array]:
        return exceedance(self.alpha, self.beta, self.n, k - self.n + 1)

    def turn(self) -> Array:
        return self.n + np.floor((self.n - 1) * np.maximum(self.beta - 1, 0) / (self.alpha + 1))

    def mean(self) -> Array:
        return np.where(self.alpha > 1, self.n * (1 + self.beta / (self.alpha - 1)), np.inf)

    def std(self) -> Array:
        a, b, n = self.alpha - 1, self.beta, self.n
        return np.where(a > 1, np.sqrt(n * b * (n + a) * (b + a) / (a - 1)) / a, np.inf)

    def body(self) -> Array:
        # The spread may be infinite, so scale by that of the logarithm.
        spread = np.sqrt(
            1 / self.n + 1 / self.alpha + 1 / self.beta + self.alpha / (self.n * self.beta)
        )
        steps = np.exp(np.minimum(spread, 3.0) * lead(_SPREADS, len(self.batch_shape)))
        return self.n + np.round(self.n * self.beta / self.alpha * steps)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        odds = np.exp(LogitBeta(self.beta, self.alpha).draw(shape, rng))
        return NegativeBinomial(self.n, odds, self.n).draw(shape, rng)
