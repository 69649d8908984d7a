"""Laws on whole numbers, at a cost that does not grow with the number of trials."""

from math import prod

import numpy as np

from ..numerics import Array, Shape
from ..numerics import special as stable
from ..numerics.batches import chunks, lead, pick, rows_of
from ..numerics.exceedance import exceedance, log_overlap
from .ordering import Line
from .region import Region
from .univariate import HPD, Univariate

_SPREADS = np.linspace(-8, 8, 33)
_FROM_AN_END = np.unique(np.floor(1.4 ** np.arange(100))) - 1
_LARGEST_RATE = 1e18  # NumPy draws Poisson counts up to here; beyond, they equal their mean


class Count(Univariate):
    """A law on whole numbers whose mass turns once at most."""

    _integer = True

    def _log_mass(self, k: Array) -> Array:
        """Give the log mass of a value in the support."""
        raise NotImplementedError

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        """Give both tails at a value in the support other than its last."""
        raise NotImplementedError

    def _turn(self) -> Array:
        """Give the value after which the mass starts, or stops, rising."""
        raise NotImplementedError

    def _logpdf(self, x: Array) -> Array:
        lower, upper = self._support
        held = (x >= lower) & (x <= upper) & (x == np.floor(x)) & (x < np.inf)
        return np.where(held, self._log_mass(np.where(held, x, lower)), -np.inf)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        lower, upper = self._support
        inner, past = (x >= lower) & (x < upper), x >= upper
        below, beyond = self._inner_tails(np.where(inner, np.floor(x), np.nan))
        return np.where(inner, below, past), np.where(inner, beyond, ~past)

    def _line(self) -> Line:
        return Line.turning_at(self, self._logpdf, self._turn(), np.False_)

    def _body(self) -> Array:
        (lower, upper), ndim = self._inside(), len(self.batch_shape)
        around = np.round(self._turn() + np.fmin(self._std(), 1e130) * lead(_SPREADS, ndim))
        return np.clip(np.fmax(around, lower), lower, upper)

    def _grid(self) -> Array:
        (lower, upper), steps = self._inside(), lead(_FROM_AN_END, len(self.batch_shape))
        return np.clip(rows_of([self._body(), lower + steps, upper - steps]), lower, upper)

    def _hpd(self, prob: float) -> Region:
        """Rank the values near the peak, where they are few and the region is one run of them."""
        body, ndim = self._body(), len(self.batch_shape)
        first = body.min(axis=0)
        count = int(min(np.max(body.max(axis=0) - first) + 1, 1000))
        if count * prod(self.batch_shape) > 2**22:
            parts = [
                self._take(self.batch_shape, i)._hpd(prob)
                for i in chunks(self.batch_shape, 2**22 // 1000)
            ]
            return Region._joined(parts, self.batch_shape)
        values = first + lead(np.arange(count), ndim)
        logs = self._logpdf(values)
        ranked = -np.sort(-logs, axis=0)
        enough = np.cumsum(np.exp(ranked), axis=0) >= prob - 1e-12
        level = pick(ranked, enough.argmax(axis=0))
        held = logs >= level - self._noise * (1 + np.abs(level))
        lower, upper = (
            np.where(held, values, np.inf).min(axis=0),
            np.where(held, values, -1).max(axis=0),
        )
        # The mass turns once, so if it is low beside the run and at both ends, it is low elsewhere.
        others = np.array(np.broadcast_arrays(lower - 1, upper + 1, *self._inside()))
        rivals = (self._logpdf(others) >= level - 1e-9) & ((others < lower) | (others > upper))
        if np.all(enough[-1] & (held.sum(axis=0) == upper - lower + 1) & ~rivals.any(axis=0)):
            return Region.between(HPD, (lower, upper), self._closed(lower, upper), _integer=True)
        return super()._hpd(prob)

    def _mode(self) -> Array:
        line = self._line()
        tied = self._ordering.above(line.scores.max(axis=0), "", ties=True)
        return tied.lower


class Binomial(Count):
    """The number of successes in ``n`` trials."""

    n: Array
    theta: Array
    _fields = ("n", "theta")

    @property
    def _support(self) -> tuple[Array, Array]:
        return 0.0, self.n

    def _log_mass(self, k: Array) -> Array:
        a, b = k + 1, self.n - k + 1
        kernel = stable.beta_kernel(self.theta, 1 - self.theta, a, b, 1)
        return kernel + stable.beta_height(a, b) - np.log1p(self.n)

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.beta_tails(self.theta, k + 1, self.n - k)[::-1]

    def _turn(self) -> Array:
        return np.floor((self.n + 1) * self.theta)

    def _mean(self) -> Array:
        return self.n * self.theta

    def _std(self) -> Array:
        return np.sqrt(self.n * self.theta * (1 - self.theta))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.binomial(np.int64(self.n), self.theta, shape)


class Poisson(Count):
    """The number of events when ``mu`` are expected."""

    mu: Array
    _fields = ("mu",)
    _support = (0.0, np.inf)

    def _log_mass(self, k: Array) -> Array:
        return stable.gamma_kernel(self.mu, k + 1, 1) + stable.gamma_height(k + 1)

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.gamma_tails(self.mu, k + 1)[::-1]

    def _turn(self) -> Array:
        return np.floor(self.mu)

    def _mean(self) -> Array:
        return self.mu

    def _std(self) -> Array:
        return np.sqrt(self.mu)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        if np.all(self.mu < _LARGEST_RATE):
            return rng.poisson(self.mu, shape)
        drawn = rng.poisson(np.fmin(self.mu, _LARGEST_RATE), shape)
        return np.where(self.mu < _LARGEST_RATE, drawn, self.mu)


class NegativeBinomial(Count):
    """``start`` plus the failures before ``r`` successes, when failure has the given ``odds``."""

    r: Array
    odds: Array
    start: Array
    _fields = ("r", "odds", "start")

    @property
    def _support(self) -> tuple[Array, Array]:
        return self.start, np.inf

    def _log_mass(self, k: Array) -> Array:
        a, b = self.r + 1, k - self.start + 1
        kernel = stable.beta_kernel(1 / (1 + self.odds), 1 / (1 + 1 / self.odds), a, b, 1)
        total = self.r + (b - 1)
        return kernel + stable.beta_height(a, b) + np.log(self.r / total) - np.log1p(total)

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        return stable.beta_odds_tails(1 / self.odds, self.r, k - self.start + 1)

    def _turn(self) -> Array:
        return self.start + np.floor(np.maximum(self.r - 1, 0) * self.odds)

    def _mean(self) -> Array:
        return self.start + self.r * self.odds

    def _std(self) -> Array:
        return np.sqrt(self.r * self.odds * (1 + self.odds))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        failures = Poisson._of(rng.standard_gamma(self.r, shape) * self.odds)._rvs(shape, rng)
        return failures + np.int64(self.start)


class BetaBinomial(Count):
    """The number of successes in ``n`` trials whose chance is Beta(alpha, beta)."""

    n: Array
    alpha: Array
    beta: Array
    _fields = ("n", "alpha", "beta")

    @property
    def _support(self) -> tuple[Array, Array]:
        return 0.0, self.n

    def _log_mass(self, k: Array) -> Array:
        a, b, n = self.alpha, self.beta, self.n
        total = a + b + n
        factor = total / (a + k) * (total + 1) / (b + (n - k)) / (n + 1)
        return log_overlap(a, b, k + 1, n - k + 1) + np.log(factor)

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        # At most k succeed just when the chance is below the (k + 1)th of n uniform variables.
        return exceedance(k + 1, self.n - k, self.alpha, self.beta)

    def _turn(self) -> Array:
        a, b = self.alpha - 1, self.beta - 1
        return np.where(a * b > 0, np.floor((self.n + 1) * (a / (a + b))), (a > b) * self.n)

    def _mean(self) -> Array:
        return self.n * self.alpha / (self.alpha + self.beta)

    def _std(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self._mean() * self.beta / total * (total + self.n) / (total + 1))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return Binomial._of(self.n, rng.beta(self.alpha, self.beta, shape))._rvs(shape, rng)


class BetaNegativeBinomial(Count):
    """The number of trials up to the ``n``th success, when the chance is Beta(alpha, beta)."""

    n: Array
    alpha: Array
    beta: Array
    _fields = ("n", "alpha", "beta")

    @property
    def _support(self) -> tuple[Array, Array]:
        return self.n, np.inf

    def _log_mass(self, k: Array) -> Array:
        # The last trial is a success in n of every k orders.
        return BetaBinomial._of(k, self.alpha, self.beta)._log_mass(self.n) + np.log(self.n / k)

    def _inner_tails(self, k: Array) -> tuple[Array, Array]:
        return exceedance(self.alpha, self.beta, self.n, k - self.n + 1)

    def _turn(self) -> Array:
        return self.n + np.floor((self.n - 1) * np.maximum(self.beta - 1, 0) / (self.alpha + 1))

    def _mean(self) -> Array:
        return np.where(self.alpha > 1, self.n * (1 + self.beta / (self.alpha - 1)), np.inf)

    def _std(self) -> Array:
        a, b, n = self.alpha - 1, self.beta, self.n
        return np.where(a > 1, np.sqrt(n * b * (n + a) * (b + a) / (a - 1)) / a, np.inf)

    def _body(self) -> Array:
        # The spread may be infinite, so scale by that of the logarithm.
        spread = np.sqrt(
            1 / self.n + 1 / self.alpha + 1 / self.beta + self.alpha / (self.n * self.beta)
        )
        steps = np.exp(np.minimum(spread, 3.0) * lead(_SPREADS, len(self.batch_shape)))
        return self.n + np.round(self.n * self.beta / self.alpha * steps)

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        odds = rng.standard_gamma(self.beta, shape) / rng.standard_gamma(self.alpha, shape)
        return NegativeBinomial._of(self.n, odds, self.n)._rvs(shape, rng)
