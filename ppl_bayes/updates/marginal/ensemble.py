"""Hamiltonian Monte Carlo on many short chains at once, which NumPy runs with no compilation.

The chains share their tuning, so a few dozen steps of each are enough to find the scales.
"""

import numpy as np
from numpy.random import Generator

from ...numerics import Array
from ...numerics.rules import Unsure
from .density import Density
from .frame import Frame

CHAINS = 32
_MOST_WINDOWS = 25
MOST_LEAPS = 24
_ACCEPTANCE = 0.85


class Ensemble:
    """Chains on one density.

    Attributes
    ----------
    points, heights
        Where each chain is, and the log density there.
    diverged
        How many transitions diverged in the last ``draw``.
    """

    def __init__(self, density: Density, starts: Array, rng: Generator) -> None:
        self._density, self._rng, self._moving = density, rng, ~density.discrete
        possible = starts[np.isfinite(density.with_slopes(starts)[0])]
        if not len(possible):
            raise Unsure("the density is 0 at every point where a chain could start")
        self.points = np.resize(possible, (CHAINS, starts.shape[1]))
        self._strides = np.ones(starts.shape[1], int)
        size = int(self._moving.sum())
        self._frame = Frame(self.points[:, self._moving].mean(axis=0), np.eye(size))
        self.heights, self._slopes = self._evaluate(self.points)
        self._steps, self._length, self.diverged = np.full(CHAINS, 0.5), 1.5, 0
        self._room = 1.0  # below 1 where whole paths would mostly end at a wall
        self._unevenness = np.inf

    @property
    def leaps(self) -> int:
        """The gradients that a transition would need, to cross the density."""
        return int(np.ceil(self._length / np.median(self._steps)))

    @property
    def difficulty(self) -> float:
        """A measure by which to choose among forms of one density.

        The log density varies far more from chain to chain in a funnel than under a normal law.
        """
        return self.leaps * self._unevenness

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        heights, slopes = self._density.with_slopes(points)
        self._has_slopes = slopes is not None
        if slopes is None:  # any force gives a valid chain, and the fitted normal law's is near
            z = self._frame.standard(points[:, self._moving])
            return heights, -np.linalg.solve(self._frame.factor.T, z.T).T
        return heights, np.nan_to_num(slopes[:, self._moving], nan=0, posinf=0, neginf=0)

    def _glide(self, leaps: int) -> Array:
        """Move the continuous coordinates, and give each chain's gain in log probability.

        That is nan for a chain that met a wall, which no shorter step would have avoided.
        """
        rng, factor = self._rng, self._frame.factor
        # Some steps are much shorter, so that a chain can enter a narrow place and leave it.
        shrink = rng.uniform(0.6, 1.3, CHAINS) * np.where(rng.random(CHAINS) < 0.1, 0.25, 1)
        step = (self._room * self._steps * shrink)[:, None]
        momenta = rng.standard_normal(self._slopes.shape)
        points, slopes = self.points.copy(), self._slopes
        before = self.heights - (momenta**2).sum(axis=1) / 2
        gains = np.zeros(CHAINS)
        for _ in range(leaps):
            momenta += step / 2 * (slopes @ factor)
            points[:, self._moving] += step * (momenta @ factor.T)
            heights, slopes = self._evaluate(points)
            momenta += step / 2 * (slopes @ factor)
            last, gains = gains, np.fmax(heights - (momenta**2).sum(axis=1) / 2 - before, -np.inf)
            gains[np.isneginf(heights) & ~(last < -5)] = np.nan
        self._accept(gains, points, heights, slopes)
        return gains

    def _jump(self) -> None:
        """Take steps at random, where gradients are no guide: if discrete, and beside a wall."""
        rng, size = self._rng, self._slopes.shape[1]
        for i in np.flatnonzero(~self._moving).tolist():
            sizes = rng.integers(self._strides[i], size=CHAINS) + 1
            self._offer([i], (sizes * rng.choice([-1, 1], CHAINS))[:, None])
        for _ in range(3 * (self._room < 0.8)):
            z = rng.standard_normal((CHAINS, size)) * 2 / np.sqrt(size)
            self._offer(self._moving, z @ self._frame.factor.T)
        self.heights, self._slopes = self._evaluate(self.points)

    def _offer(self, columns: Array | list[int], moves: Array) -> None:
        points = self.points.copy()
        points[:, columns] += moves
        heights = self._density.log(points)
        self._accept(heights - self.heights, points, heights, self._slopes)

    def _accept(self, gains: Array, points: Array, heights: Array, slopes: Array) -> None:
        taken = gains > -self._rng.standard_exponential(CHAINS)
        self.points = np.where(taken[:, None], points, self.points)
        self.heights = np.where(taken, heights, self.heights)
        self._slopes = np.where(taken[:, None], slopes, self._slopes)

    def _transition(self, most_leaps: int) -> Array:
        leaps = min(self.leaps, most_leaps)
        gains = self._glide(int(self._rng.integers(-(-2 * leaps // 3), leaps + 1)))
        if self._room < 0.8 or not self._moving.all():
            self._jump()
        return gains

    def tune(self) -> None:
        """Run until the chains stop climbing, while learning the density's scales.

        A chain that is left far below the best is given up. Those on modes of like height stay.
        """
        size = self._slopes.shape[1]
        allowance, level, settled = 7 + 4 * np.sqrt(size / 2), -np.inf, 0
        length = max(6, size // 5)  # enough for the better chains to outnumber the coordinates
        seen: list[tuple[Array, Array]] = []
        for _ in range(_MOST_WINDOWS):
            window = [self._tuning_step(shared=settled > 0) for _ in range(length)]
            points, slopes, heights = (np.array(column) for column in zip(*window, strict=True))
            recent = heights[length // 2 :].mean(axis=0)
            level, rise = np.median(recent), np.median(recent) - level
            still = abs(rise) < 1 + np.sqrt(size) / 4
            good = recent >= (recent.max() - allowance if still else level)
            settled = settled + 1 if still and good.mean() > 0.7 else 0
            kept = np.s_[0 if settled else length // 2 :, good]
            seen = seen if settled > 1 else []
            seen.append((np.concatenate(points[kept]), np.concatenate(slopes[kept])))
            if still:
                self._keep(good)
            self._rescale(*map(np.concatenate, zip(*seen, strict=True)))
            if settled >= 3:
                break
        self._unevenness = np.var([self._tuning_step(shared=True)[2] for _ in range(12)])

    def _tuning_step(self, shared: bool) -> tuple[Array, Array, Array]:
        """Make a transition, and adjust the steps: each chain's own, until they are all alike."""
        chances = np.exp(np.minimum(self._transition(MOST_LEAPS // (1 if shared else 3)), 0))
        walls = np.isnan(chances)
        chances[walls] = _ACCEPTANCE
        self._room = np.clip(self._room * np.exp(0.35 - walls.mean()), 0.05, 1)
        if shared:
            self._steps[:] = np.median(self._steps) * np.exp(1.5 * (chances.mean() - _ACCEPTANCE))
        else:
            self._steps *= np.where(chances < 0.01, 0.2, np.exp(2 * (chances - 0.7)))
        self._steps = np.minimum(self._steps, 1.0 if shared else np.inf)
        return self.points[:, self._moving], self._slopes, self.heights

    def _keep(self, good: Array) -> None:
        """Put a copy of a good chain in the place of each other."""
        source = np.where(good, np.arange(CHAINS), self._rng.choice(np.flatnonzero(good), CHAINS))
        self.points, self.heights = self.points[source], self.heights[source]
        self._slopes, self._steps = self._slopes[source], self._steps[source]

    def _rescale(self, points: Array, slopes: Array) -> None:
        spreads = np.where(self._moving, 0, self.points.std(axis=0))
        self._strides = np.maximum(3 * spreads, 1).astype(int)
        if not points.size or not np.ptp(points, axis=0).all():
            return
        old, frame = self._frame, Frame.fitted(points, slopes if self._has_slopes else None)
        if not np.isfinite(frame.log_volume):
            return
        self._frame = frame
        count, size = points.shape
        stretches = np.linalg.svdvals(old.standard(old.centre + frame.factor.T))
        if np.abs(np.log(stretches)).max() > 1.5:  # the steps were learnt in other units
            self._steps[:] = 0.5 / size**0.25
        # A density that is not normal reaches farther than its curvature suggests.
        widest = np.linalg.norm(frame.standard(points), 2) / (np.sqrt(count) + np.sqrt(size))
        self._length = 1.8 * float(np.clip(widest, 1, 4))
        self.heights, self._slopes = self._evaluate(self.points)

    def shorten_steps(self) -> None:
        """Make later transitions more careful, and dearer."""
        self._steps /= 2

    def draw(self, count: int) -> Array:
        """Give the next draws, with axes (chain, draw, coordinate)."""
        draws, self.diverged = np.empty((CHAINS, count, self.points.shape[1])), 0
        for i in range(count):
            self.diverged += int(np.sum(self._transition(2 * MOST_LEAPS) < -1000))
            draws[:, i] = self.points
        return draws
