"""Log densities and tails that keep their digits when a shape is 1e12.

A difference of log-gamma values cancels. These forms measure each density from its centre
instead, and keep only Stirling's small remainder of each log-gamma.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import special

from . import Array, Numbers, Shape

LOG_2PI = float(np.log(2 * np.pi))


def stirling_error(x: Array) -> Array:
    """Give log Γ(x) - [(x - 1/2) log x - x + log(2π)/2]."""
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    small = x < 16
    if not np.any(small):
        return series
    return np.where(small, special.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_2PI / 2, series)


def power_log(k: Array, x: Array, centre: Array, gap: Array) -> Array:
    """Give k log(x / centre) from an accurate ``gap`` = x - centre; 0 where k is 0."""
    relative = gap / centre
    log = np.where(relative > -0.5, np.log1p(relative), np.log(x / centre))
    return np.where(k == 0, 0.0, k * np.minimum(log, 1e3))  # the quotient may overflow


def log_beta(a: Array, b: Array) -> Array:
    """Give log B(a, b)."""
    return log_share_power(a, b) - log_beta_scale(a, b)


def log_share_power(a: Array, b: Array) -> Array:
    """Give log(p^a q^b), with p = a / (a + b) and q = 1 - p."""
    total = a + b
    return power_log(a, a, total, -b) + power_log(b, b, total, -a)


def log_beta_scale(a: Array, b: Array) -> Array:
    """Give log(p^a q^b / B(a, b)), which is of the order of log(a + b)."""
    total = a + b
    remainder = stirling_error(total) - stirling_error(a) - stirling_error(b)
    return (np.log(a / total * b) - LOG_2PI) / 2 + remainder


def log_choose(n: Array, k: Array) -> Array:
    """Give the log of the binomial coefficient; -inf outside 0 ≤ k ≤ n."""
    value = -np.log1p(n) - log_beta(k + 1.0, n - k + 1.0)
    return np.where((k >= 0) & (k <= n), value, -np.inf)


def beta_kernel(x: Array, y: Array, a: Array, b: Array, offset: float = 0.0) -> Array:
    """Give log[(x/p)^(a - offset) (y/q)^(b - offset)], with y = 1 - x and p = a / (a + b)."""
    total = a + b
    p, q = a / total, b / total
    gap = np.where(p < 0.5, x - p, q - y)
    return power_log(a - offset, x, p, gap) + power_log(b - offset, y, q, -gap)


def beta_height(a: Array, b: Array) -> Array:
    """Give the log density of Beta(a, b) at its mean."""
    total = a + b
    return log_beta_scale(a, b) - np.log(a / total) - np.log(b / total)


def gamma_kernel(x: Array, shape: Array, offset: float = 0.0) -> Array:
    """Give log[(x/shape)^(shape - offset) exp(shape - x)]."""
    gap = x - shape
    return power_log(shape - offset, x, shape, gap) - gap


def rate_kernel(rate: Array, events: Array, time: Array) -> Array:
    """Give log[rate^events exp(-rate time)], less its greatest value."""
    return gamma_kernel(rate * time, events)


def log_rate_power(events: Array, time: Array) -> Array:
    """Give that greatest value."""
    return special.xlogy(events, np.where(events > 0, events / time, 1.0)) - events


def log_odds_kernel(u: Array, a: Array, b: Array) -> Array:
    """Give ``beta_kernel`` at the log odds u, however near to 0 or 1 that puts x."""
    total, rarer = a + b, np.minimum(a, b)
    share = np.maximum(rarer, 1e-3) / total  # any share would do; this one loses no digits
    # In place, as each new array would cost more than its arithmetic.
    step = np.asarray(np.where(a <= b, 1.0, -1.0) * u)
    step -= special.logit(share)
    rise = np.asarray(np.minimum(step, 600.0))
    np.expm1(rise, out=rise)
    rise *= share
    np.log1p(rise, out=rise)
    if np.any(step > 600):
        rise += np.maximum(step - 600, 0)
    rise *= total
    step *= rarer
    step -= rise
    return step if np.all(rarer) else step + np.where(rarer > 0, 0.0, total * np.log1p(-share))


def log_rate_kernel(u: Array, events: Array, time: Array) -> Array:
    """Give ``rate_kernel`` at the log rate u."""
    expected = np.maximum(events, 1e-3)
    step = u - np.log(expected / time)
    return events * step - expected * np.expm1(step) + (events - expected)


def gamma_height(shape: Array) -> Array:
    """Give the log density of Gamma(shape, 1) at its mean."""
    return -(np.log(shape) + LOG_2PI) / 2 - stirling_error(shape)


def log_rising(a: Array, k: Numbers) -> Array:
    """Give log Γ(a + k) - log Γ(a), for a + k > 0."""
    remainder = stirling_error(a + k) - stirling_error(a)
    return (a - 0.5) * np.log1p(k / a) + k * np.log(a + k) - k + remainder


def beta_tails(x: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Give both tails of Beta(a, b) at x, each to full relative precision."""
    # SciPy's shortcut for equal shapes loses digits when they are large.
    b = np.where((a == b) & (a > 1e4), np.nextafter(b, np.inf), b)
    lower = special.betainc(a, b, x)
    return lower, _upper_tail(lower, _beta_beyond, a, b, x)


def _beta_beyond(a: Array, b: Array, x: Array) -> Array:
    """Give ``betaincc``: five times sooner from the other end, where 1 - x keeps the digits."""
    found, hard = special.betainc(b, a, 1 - x), x < np.clip(1e-6 * b, 1e-3, 0.1)
    found[hard] = special.betaincc(a[hard], b[hard], x[hard])
    return found


def _upper_tail(lower: Array, exactly: Callable[..., Array], *arguments: Array) -> Array:
    """Give what a lower tail leaves, by a function of its own only where that is small."""
    upper = 1 - lower
    if (far := upper < 1e-3).any():
        upper = np.array(upper)
        upper[far] = exactly(*(np.broadcast_to(v, far.shape)[far] for v in arguments))
    return upper


def beta_odds_tails(odds: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Give both tails of Beta(a, b) at the point with these odds, however large they are."""
    low = odds < 1
    nearer = np.where(low, odds, 1.0) / (1 + odds)
    near, far = beta_tails(nearer, np.where(low, a, b), np.where(low, b, a))
    return np.where(low, near, far), np.where(low, far, near)


def gamma_tails(x: Array, shape: Array) -> tuple[Array, Array]:
    """Give both tails of Gamma(shape, 1) at x."""
    lower = special.gammainc(shape, x)
    upper = _upper_tail(lower, special.gammaincc, shape, x)[()]
    # SciPy cuts its series short in the lower tail of a large shape (by 80 times at 1e12).
    # There the first term of Temme's uniform expansion is right to 1 / (500 shape).
    far = (shape > 2e5) & (x < shape - 4 * np.sqrt(shape))
    if np.any(far):
        deviance = -gamma_kernel(x, shape)
        z = np.sqrt(2 * deviance)
        correction = 1 / z + np.sqrt(shape) / (x - shape)
        temme = special.ndtr(-z) - np.exp(-deviance - LOG_2PI / 2) * correction
        lower = np.where(far, np.maximum(temme, 0), lower)
        upper = np.where(far, 1 - lower, upper)
    return lower, upper


def log_sum(logs: Array, axis: int = 0) -> Array:
    """Give log Σ exp(logs); SciPy's ``logsumexp`` costs 100 µs a call."""
    top = np.max(logs, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    return np.log(np.exp(logs - top).sum(axis=axis)) + np.squeeze(top, axis)


def log_gamma_draws(shape: Array, size: Shape, rng: Generator) -> Array:
    """Draw the log of Gamma(shape, 1), which a small shape would make underflow."""
    return np.log(rng.standard_gamma(shape + 1, size)) - rng.exponential(size=size) / shape
