"""One group's likelihood, averaged over a normal law of its effect."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...numerics import Array
from ...numerics.batches import pick
from ...numerics.bumps import gauss, peaks, survey
from ...numerics.quadrature import Integrand
from ...numerics.special import LOG_2PI

_DEPTH = 21.0
_STEPS = (
    20,
    30,
    44,
    66,
    100,
    150,
    230,
    400,
)  # of the trapezoid rule, in the order that they are tried
_FEATURES = np.array([-64.0, -16.0, -5.0, -2.0, 0.0, 2.0, 5.0, 16.0, 64.0])


@dataclass(frozen=True, eq=False)
class Averages:
    """A row of integrals, each of one group's likelihood against one normal law.

    ``estimate`` and ``error`` say roughly where that likelihood changes, and how quickly. The
    variable of integration is the distance from ``anchor``, which keeps its digits at any ``tau``.
    """

    log_likelihood: Integrand
    group: Array
    estimate: Array
    error: Array
    mu: Array
    tau: Array
    anchor: Array

    def __call__(self, distance: Array, row: Array) -> Array:
        """Give the log integrand, but for the normal law's constant."""
        z = distance + (self.anchor[row] - self.mu[row])
        z /= self.tau[row]
        z *= z
        z *= -0.5
        z += self.log_likelihood(self.anchor[row] + distance, self.group[row])
        return z

    def where(self, index: Array) -> "Averages":
        """Select some integrals."""
        rows = self.group, self.estimate, self.error, self.mu, self.tau, self.anchor
        return Averages(self.log_likelihood, *(row[index] for row in rows))

    @property
    def spread(self) -> Array:
        """Each integrand's, if its likelihood were a normal curve."""
        return self.tau * np.where(
            self.anchor == self.mu, 1.0, self.error / np.hypot(self.tau, self.error)
        )

    def knots(self, concave: bool) -> Array:
        """Survey each integrand, which may peak with the normal law and with the likelihood."""
        if concave:
            return survey(self, np.zeros((1, len(self.mu))), self.spread).knots
        starts = np.array([self.mu, self.estimate]) - self.anchor
        return survey(self, starts, np.array([self.tau, np.minimum(self.tau, self.error)])).knots

    def logs(self, concave: bool) -> Array:
        """Give each integral's log. A concave log likelihood allows a much quicker rule."""
        found = _of_concave(self) if concave else np.full(len(self.mu), np.nan)
        if (rest := np.flatnonzero(np.isnan(found))).size:
            some = self.where(rest)
            knots = some.knots(concave)
            features = (some.estimate - some.anchor)[:, None] + some.error[:, None] * _FEATURES
            knots = np.sort(np.hstack([knots, np.clip(features, knots[:, :1], knots[:, -1:])]))
            found[rest] = gauss(some, knots, 1e-9).totals(len(rest))
        return found - np.log(self.tau) - LOG_2PI / 2


def averages(
    log_likelihood: Integrand, group: Array, estimate: Array, error: Array, mu: Array, tau: Array
) -> Averages:
    """Set up the integrals, each anchored near its peak.

    That is where a normal likelihood would put it, unless it is higher at mu or the estimate.
    """
    own, other = ((v / np.hypot(tau, error)) ** 2 for v in (tau, error))
    between = np.where(own < 0.5, mu + own * (estimate - mu), estimate + other * (mu - estimate))
    places = np.array([between, mu, estimate])
    heights = np.fmax(log_likelihood(places, group[None]) - ((places - mu) / tau) ** 2 / 2, -np.inf)
    anchor = pick(places, heights.argmax(axis=0))
    return Averages(log_likelihood, group, estimate, error, mu, tau, anchor)


def _ends(f: Averages, centre: Array, scale: Array, height: Array) -> Array:
    """Give the two points beyond which each concave log integrand is spent."""
    reach, live = scale * np.array([[-6.7], [6.7]]), np.arange(len(centre))
    while live.size:
        drop = height[live] - f(centre[live] + reach.take(live, axis=1), live[None])
        wanted = np.where(drop < _DEPTH, _DEPTH / np.maximum(drop, 1e-9), 1.0)
        reach[:, live] *= np.minimum(wanted, 1.5)  # it falls at least as fast as its chord does
        live = live[(wanted > 1.5).any(axis=0)]
        live = live[np.abs(reach[:, live]).max(axis=0) < 1e140]
    return centre + reach


class _Stretch(NamedTuple):
    """A coordinate t whose unit covers ``near`` at a cliff, and grows to cover ``far``."""

    cliff: Array
    near: Array
    far: Array

    def forward(self, x: Array) -> Array:
        """Give t, at points that are within some hundreds of ``far`` of the cliff."""
        return np.arcsinh(self.far / self.near * np.sinh((x - self.cliff) / self.far))

    def integrand(self, f: Integrand, t: Array, row: Array) -> Array:
        """Give a log integrand in this coordinate."""
        cliff, near, far = (v[row] for v in self)
        inner = near / far * (sine := np.sinh(t))
        log_slope = np.log(near**2 * (1 + sine**2) / (1 + inner**2)) / 2
        return f(cliff + far * np.arcsinh(inner), row) + log_slope


def _trapezoids(f: Integrand, low: Array, high: Array, fewest: Array, height: Array) -> Array:
    """Integrate by the trapezoid rule, and give nan where no number of its steps is enough.

    Its error is the integrand's Fourier transform at the frequency of the steps, which is below
    the square of that at under half the frequency.
    """
    found = np.full(len(low), np.nan)
    for steps in _STEPS:
        if (rows := np.flatnonzero(np.isnan(found) & (fewest <= steps))).size:
            k, width = np.arange(steps) + 0.5, (high - low)[rows] / steps
            terms = f(low[rows] + width * k[:, None], rows[None])
            terms -= height[rows]
            waves = np.array([np.ones(steps), np.cos(2.7 * k), np.sin(2.7 * k)])
            total, real, imaginary = waves @ np.exp(terms, out=terms)
            sound = np.hypot(real, imaginary) < 5e-4 * total
            found[rows] = np.where(sound, height[rows] + np.log(total * width), np.nan)
    return found


def _of_concave(f: Averages) -> Array:
    """Integrate concave log integrands, or give nan.

    A likelihood with no events falls off a cliff, which could hide from the rule's own test. So no
    step is wide beside one.
    """
    centre, scale, height = peaks(f, np.zeros(len(f.mu)), f.spread)
    rounding = np.abs(height) > 1e12  # there the digits of the integrand are gone
    low, high = _ends(f, centre, scale, np.where(rounding, np.inf, height))
    cliff = f.estimate - f.anchor
    near = (cliff + 4 * f.error > low) & (cliff - 4 * f.error < high) & (high - low > 16 * f.error)
    fewest = np.where(rounding, np.inf, np.where(near, (high - low) / (0.33 * f.error), 0.0))
    steep = fewest > _STEPS[4]
    found = _trapezoids(f, low, high, np.where(steep, np.inf, fewest), height)
    if (steep := steep & ~rounding).any():
        stretch = _Stretch(cliff, 2 * f.error, (high - low) / 4)
        low, high = stretch.forward(low), stretch.forward(high)
        fewest = np.where(steep, (high - low) / 0.14, np.inf)
        found[steep] = _trapezoids(partial(stretch.integrand, f), low, high, fewest, height)[steep]
    return np.where(rounding, height + np.log(scale), found)
