"""The conjugate mixture that is nearest to a law, or to some draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..laws.built.mixture import UnivariateMixture
from ..laws.formulas.continuous import Beta, Gamma, Normal
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.rules import Unsure
from ..numerics.special import log_sum
from ..numerics.threads import one_thread
from ..numerics.warp import IDENTITY, LOG, LOGIT, Link

TOLERANCE = 0.002
MOST_COMPONENTS = 10
_POINTS = 300
_STEP = 1e-4
_NUDGES = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])


class Kind(NamedTuple):
    """A conjugate law, its link, and its two arguments from a centre and a spread on that link.

    Every shape is above 1, since a density with a pole has no effective sample size.
    """

    law: Callable[[Array, Array], Univariate]
    link: Link
    arguments: Callable[[Array, Array], tuple[Array, Array]]


_LEAST_SHAPE = 1.01
KINDS = {
    Beta: Kind(
        Beta,
        LOGIT,
        lambda m, s: (
            _LEAST_SHAPE + (1 + np.exp(m)) / s**2,
            _LEAST_SHAPE + (1 + np.exp(-m)) / s**2,
        ),
    ),
    Gamma: Kind(
        Gamma, LOG, lambda m, s: (_LEAST_SHAPE + s**-2, (_LEAST_SHAPE + s**-2) * np.exp(-m))
    ),
    Normal: Kind(Normal, IDENTITY, lambda m, s: (m, s)),
}


class Target(NamedTuple):
    """Sorted points that stand in for a law, with their weights.

    The cdf rises from ``below`` to ``above`` at each of ``marks``, and is held to ``tolerance``.
    """

    x: Array
    weights: Array
    marks: Array
    below: Array
    above: Array
    tolerance: float

    @classmethod
    def of_law(cls, law: Univariate) -> "Target":
        """Take a continuous law."""
        x, weights = law.normal_scores(_POINTS, 4.5, law.rough_ppf, lambda q: law.rough_ppf(1 - q))
        marks = law.rough_ppf((np.arange(4000) + 0.5) / 4000)
        marks = np.union1d(marks, np.linspace(marks[0], marks[-1], 1000))  # across any gap too
        levels = law.rough_tails(marks)[0]
        return cls(x, weights, marks, levels, levels, TOLERANCE)

    @classmethod
    def of_draws(cls, draws: Array, effective: float) -> "Target":
        """Take draws that are worth so many independent ones. Those in the tails count singly."""
        values, ties = np.unique(draws, return_counts=True)
        # Draws that were rounded are spread out again, or a component would close in on each value.
        count, middles = draws.size, np.cumsum(ties) - (ties + 1) / 2
        ordered = np.interp(np.arange(count), middles, values)
        edges = np.unique(np.round(count * special.ndtr(np.linspace(-6, 6, 2 * _POINTS)))).astype(
            int
        )
        x = np.add.reduceat(ordered - ordered[0], edges[:-1]) / np.diff(edges) + ordered[0]
        marks = np.unique(ordered[:: 1 + count // 20_000])
        below, above = (np.searchsorted(ordered, marks, side) / count for side in ("left", "right"))
        # A fitted law that is right stays this near to its own draws 19 times in 20.
        return cls(x, np.diff(edges) / count, marks, below, above, max(TOLERANCE, effective**-0.5))

    def distance(self, law: Univariate) -> float:
        """Give the greatest difference between its cdf and another."""
        levels = law.tails(self.marks)[0]
        return float(max(np.max(levels - self.below), np.max(self.above - levels)))


@dataclass(frozen=True)
class _Search:
    """Mixtures as arrays of three rows: centres, log spreads and log weights, in standard units."""

    target: Target
    kind: Kind

    @cached_property
    def _x(self) -> Array:
        return np.clip(self.target.x, *self.kind.link.inside(1e-100))

    @cached_property
    def _weights(self) -> Array:
        """The points' weights, but for the last mass of a pole, which a spike would follow."""
        link, weights = self.kind.link, self.target.weights
        u, levels, tails = link.forward(self._x), np.cumsum(weights), np.array([1e-3, 2e-4])
        low, high = np.interp([tails, 1 - tails], levels, u)
        flat = np.log(tails[0] / tails[1])  # how far apart those are under a flat density
        below = (u < low[0]) & (low[0] - low[1] > flat) & np.isfinite(link.lower)
        above = (u > high[0]) & (high[1] - high[0] > flat) & np.isfinite(link.upper)
        return (kept := np.where(below | above, 0.0, weights)) / kept.sum()

    @cached_property
    def _units(self) -> tuple[float, float]:
        u, levels = self.kind.link.forward(self._x), np.cumsum(self.target.weights)
        low, middle, high = np.interp([0.16, 0.5, 0.84], levels, u)
        return middle, (high - low) / 2 or u.std()

    @cached_property
    def _z(self) -> Array:
        return (self.kind.link.forward(self._x) - self._units[0]) / self._units[1]

    def arguments(self, guess: Array) -> tuple[Array, Array]:
        """Give the components' two arguments."""
        centre, unit = self._units
        return self.kind.arguments(centre + unit * guess[0], unit * np.exp(guess[1]))

    def mixture(self, guess: Array) -> UnivariateMixture:
        """Give the mixture."""
        logs, laws = special.log_softmax(guess[2]), map(self.kind.law, *self.arguments(guess))
        return UnivariateMixture(tuple(laws), np.exp(logs), logs)

    def _nudged(self, guess: Array) -> tuple[Univariate, Array]:
        """Give the components as they are, and with each centre and each spread moved both ways.

        Also gives the lengths of those moves.
        """
        steps = _STEP * np.array([np.exp(guess[1]), np.ones(guess.shape[1])])
        moved = guess[:2, None] + steps[:, None] * _NUDGES[..., None]
        return self.kind.law(*self.arguments(moved[..., None])), 2 * steps

    def _divergence(self, flat: Array) -> tuple[Array, Array]:
        """Give Kullback and Leibler's divergence, but for a constant, and its gradient."""
        guess = flat.reshape(3, -1)
        laws, steps = self._nudged(guess)
        logs = np.maximum(laws.logpdf(self._x), -1e15)
        log_weights = special.log_softmax(guess[2])
        total = log_sum(terms := logs[0] + log_weights[:, None])
        shares = np.exp(terms - total) * self._weights
        slopes = np.sum(shares * (logs[1::2] - logs[2::2]), axis=-1) / steps
        gradient = np.append(slopes, shares.sum(axis=1) - np.exp(log_weights))
        return -total @ self._weights - self._offset, -gradient

    @cached_property
    def _offset(self) -> Array:
        return np.log(self._units[1]) + self.kind.link.log_slope(np.asarray(self._units[0]))

    def _misfit(self, flat: Array) -> tuple[Array, Array]:
        """Give a smooth stand-in for the greatest difference of the cdfs, and its gradient."""
        guess, target = flat.reshape(3, -1), self.target
        some = slice(None, None, 1 + len(target.marks) // 200)
        laws, steps = self._nudged(guess)
        levels, weights = laws.tails(target.marks[some])[0], special.softmax(guess[2])
        gaps = (weights @ levels[0] - (target.below + target.above)[some] / 2) / target.tolerance
        size = np.mean(gaps**8) ** (1 / 8)
        moves = (levels[1::2] - levels[2::2]) / steps[..., None]
        slopes = np.vstack([*moves, levels[0] - weights @ levels[0]])
        pull = (gaps / size) ** 7 / (len(gaps) * target.tolerance)
        return size, np.tile(weights, 3) * (slopes @ pull)

    def _descend(
        self, cost: Callable[[Array], tuple[Array, Array]], guess: Array, room: float
    ) -> tuple[float, Array]:
        from scipy import optimize

        # No component may lie beyond the points, or be a point itself, or vanish.
        z = self._z[self._weights > 0]
        floor, ceiling = np.array([[z[0], -14, -9], [z[-1], np.inf, np.inf]])[..., None]
        guess = np.clip(guess, floor, ceiling)
        least, most = np.maximum(guess - room, floor), np.minimum(guess + room, ceiling)
        # Each centre moves in units of its own spread, and each component as its weight allows.
        units = np.vstack([np.exp(guess[1]), np.ones((2, guess.shape[1]))])
        units, start = np.ravel(units / np.sqrt(special.softmax(guess[2]))), guess.ravel()

        def scaled(step: Array) -> tuple[Array, Array]:
            value, gradient = cost(start + units * step)
            return value, gradient * units

        bounds = optimize.Bounds((least.ravel() - start) / units, (most.ravel() - start) / units)
        options = {"maxiter": 150, "ftol": 1e-10, "gtol": 1e-6, "maxcor": 30}
        found = optimize.minimize(scaled, 0 * start, jac=True, bounds=bounds, options=options)
        return found.fun, (start + units * found.x).reshape(3, -1)

    def _starts(self, last: Array) -> Iterator[Array]:
        """Give mixtures with one more component: over the worst gap, wide, and all afresh."""
        count, z, target = last.shape[1] + 1, self._z, self.target
        edges = np.interp(np.arange(0.25, count, 0.5) / count, np.cumsum(target.weights), z)
        spreads = np.log(np.maximum(edges[1::2] - edges[::2], 1e-3))
        yield np.array([(edges[1::2] + edges[::2]) / 2, spreads, np.zeros(count)])
        if count > 1:
            last = np.array([*last[:2], special.log_softmax(last[2])])
            gaps = target.below - self.mixture(last).tails(target.marks)[0]
            end = np.argmax(gaps - np.minimum.accumulate(gaps))
            start = np.argmin(gaps[: end + 1])
            # The middle half of the missing mass says where it lies.
            missing = np.maximum.accumulate(gaps[start : end + 1])
            marks = np.interp(
                np.linspace(missing[0], missing[-1], 5)[[1, 3]],
                missing,
                target.marks[start : end + 1],
            )
            low, high = np.interp(marks, self._x, z)
            yield np.column_stack([last, [(low + high) / 2, np.log(high - low + 1e-6), -2.0]])
            yield np.column_stack([last, [0.0, last[1].max() + 0.7, -3.0]])

    def fits(self) -> Iterator[Array]:
        """Give the best mixture of one component, then of two, and so on."""
        last = np.empty((3, 0))
        while True:
            found = (self._descend(self._divergence, start, 30.0) for start in self._starts(last))
            best = last = min(found, key=lambda pair: np.nan_to_num(pair[0], nan=np.inf))[1]
            # The likeliest mixture has the best tails. It moves a little if that saves a component.
            if 1 < self.target.distance(self.mixture(last)) / self.target.tolerance < 4:
                moved = self._descend(self._misfit, last, 0.5)[1]
                near = self.target.distance(self.mixture(moved)) < 0.97 * self.target.tolerance
                best = moved if near else last
            yield best


class Approximation(NamedTuple):
    """A mixture whose numbers are short enough to print in full, and its cdf's greatest error."""

    law: UnivariateMixture
    distance: float


def _rounded(search: _Search, guess: Array) -> Approximation:
    """Order the components by weight, and keep only the digits that matter."""
    guess = guess[:, np.argsort(-guess[2])]
    exact = search.target.distance(search.mixture(guess))
    for digits in range(4, 18):
        weights = np.maximum(np.round(special.softmax(guess[2]), digits), 10.0**-digits)
        weights[0] = np.round(1 - weights[1:].sum(), digits)
        short = (np.array([float(f"{x:.{digits}g}") for x in v]) for v in search.arguments(guess))
        law = UnivariateMixture(tuple(map(search.kind.law, *short)), weights, np.log(weights))
        if (distance := search.target.distance(law)) < exact + 3e-5:
            break
    return Approximation(law, distance)


@one_thread()
def approximate(target: Target, kind: Kind, components: int | None) -> Approximation:
    """Give the mixture with so many components, or with the fewest that are near enough."""
    search, nearest = _Search(target, kind), np.inf
    for count, guess in zip(
        range(1, 1 + (components or MOST_COMPONENTS)), search.fits(), strict=False
    ):
        found = _rounded(search, guess)
        if count == components or (components is None and found.distance <= target.tolerance):
            return found
        nearest = min(nearest, found.distance)
    raise Unsure(
        f"A mixture's cdf must come within {target.tolerance:.2g} of the source's, but with up to "
        f"{MOST_COMPONENTS} components the nearest is {nearest:.2g} away. Use the source as "
        "the prior, or pass components= to take the distance that it gives."
    )
