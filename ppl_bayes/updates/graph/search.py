"""Find where a density of the shared coordinates lies: its cells, and each one's peaks."""

from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Function
from ...numerics.humps import locate
from ...numerics.peaks import Field, Peaks, distinct_peaks
from . import nodes
from .cells import MOST_BREAKS, Cells, breaks
from .groups import Groups
from .program import Program
from .roles import MOST_CASES

_TRIALS = 1024
_SEARCH = 3e7  # operations that trial points may take


def prior_frame(groups: Groups) -> tuple[Array, Array]:
    """Give each shared coordinate's centre and spread under its own term; nan where it is flat."""
    density, roles = groups.density, groups.roles
    centre, scale = density.start[roles.shared], np.ones(len(roles.shared))
    for k, number in enumerate(roles.shared):
        program = Program([nodes.joined(density.terms[density.variables[number]])])

        def f(u: Array, _: Array, number: int = number, program: Program = program) -> Array:
            def read(numbers: Array) -> Array:
                return np.where(
                    numbers[:, None, None] == number, u, density.start[numbers, None, None]
                )

            return program(read)[0].sum(axis=0, keepdims=True) + 0 * u

        top, spread, _ = (x.item() for x in locate(f, centre[k, None, None], np.ones((1, 1))))
        is_level = not np.ptp(f(centre[k] + np.arange(-1.0, 2).reshape(1, 3, 1), centre))
        has_hump = 0 < spread < 1e12 and not is_level
        centre[k], scale[k] = (top, spread) if has_hump else (centre[k], np.nan)
    return centre, scale


def trial_points(centre: Array, scale: Array, count: int, rng: Generator) -> Array:
    """Scatter points as the priors would, and more widely; under a flat one, at every scale."""
    shape = count, len(centre)
    widths = np.where(rng.random(shape) < 0.7, 1, 10 ** rng.uniform(-2, 1.5, shape)) * scale
    points = centre + rng.normal(size=shape) * np.where(
        scale > 0, widths, 10 ** rng.uniform(-1, 4, shape)
    )
    points[0] = centre
    return points


def find_cells(groups: Groups, centre: Array, scale: Array, rng: Generator) -> Cells:
    """Cut the shared coordinates at their breaks, and leave out the ends that have no density."""
    density, roles = groups.density, groups.roles
    supports = [density.support(name) for name in density.variables[roles.listed]]
    cuts = breaks(groups, centre, np.nan_to_num(scale, nan=1.0))
    edges = [np.array([-np.inf, *own, np.inf]) for own in cuts]
    if cut := [k for k, own in enumerate(cuts) if len(own)]:
        listed = [rng.choice(own, _TRIALS) for own in supports]
        points = np.array([*trial_points(centre, scale, _TRIALS, rng).T, *listed])
        for k in cut:
            inside = _within(cuts[k])
            options = points[k], rng.choice(inside[[0, -1]], _TRIALS), rng.choice(inside, _TRIALS)
            points[k] = np.choose(rng.integers(3, size=_TRIALS), options)
        logs = np.fmax(groups.run(groups.common, points)[0, 0], -np.inf)
        if (possible := points[:, np.argsort(-logs)[: min(np.sum(logs > -np.inf), 16)]]).size:
            for k in cut:
                edges[k] = _true_edges(partial(_moved, groups, possible, k), cuts[k])
    # Beyond so many cells, the lattice must cope with the breaks by being fine.
    most = max(min(MOST_BREAKS + 1, MOST_CASES // prod(map(len, supports))), 1)
    while prod(len(own) - 1 for own in edges) > most:
        longest = np.argmax(list(map(len, edges)))
        edges[longest] = edges[longest][[0, -1]]
    return Cells.of(supports, edges)


def _moved(groups: Groups, points: Array, row: int, values: Array) -> Array:
    """Give the common terms at some points, with one coordinate at each of some values."""
    moved = points.repeat(len(values), axis=1)
    moved[row] = np.tile(values, points.shape[1])
    return np.fmax(groups.run(groups.common, moved)[0, 0], -np.inf).reshape(-1, len(values))


def _true_edges(along: Function, cuts: Array) -> Array:
    """Keep the stretches that have a density, and the cuts where it is truly not smooth.

    Many a comparison only chooses between two formulas for one smooth function.
    """
    edges, inside = np.array([-np.inf, *cuts, np.inf]), _within(cuts)
    step = np.minimum(inside[1:] - cuts, cuts - inside[:-1]).clip(max=cuts[0] - inside[0]) / 8
    a, b, c, d, e = (along(cuts + i * step) for i in range(-2, 3))
    # A kink or a jump is as plain in the fourth difference as in the second.
    smooth = np.abs(a - 4 * b + 6 * c - 4 * d + e) <= 1e-4 * np.abs(b - 2 * c + d) + 1e-11 * np.abs(
        c
    )
    kept = np.array([True, *~(smooth & np.isfinite(c)).all(axis=0), True])
    if (alive := np.flatnonzero((along(inside) > -np.inf).any(axis=0))).size:
        kept[: alive[0]] = kept[alive[-1] + 2 :] = False
        kept[[alive[0], alive[-1] + 1]] = True
    return edges[kept]


def _within(cuts: Array) -> Array:
    """Give a point in each of the stretches that some cuts make."""
    margin = 1e-3 * (np.ptp(cuts) or abs(cuts[0]) or 1.0)
    return np.array([cuts[0] - margin, *(cuts[1:] + cuts[:-1]) / 2, cuts[-1] + margin])


def find_peaks(
    f: Field, groups: Groups, cells: Cells, centre: Array, scale: Array, rng: Generator
) -> Peaks:
    """Climb from the best of many trial points in each cell, and from some others."""
    cases, size = np.arange(cells.count), len(centre)
    if not size:
        empty = np.empty((cells.count, 1, 0))
        return Peaks(empty.swapaxes(0, 1), np.empty((1, cells.count, 0, 0)), f(empty, cases).T)
    count = int(np.clip(_SEARCH / (groups.work * cells.count), 8, 2048))
    ways = int(np.clip(count // 16, 2, 4 if len(groups.roles.effects) else 24))
    spreads = np.where(cells.cut, 1.0, np.nan_to_num(scale, nan=1.0))

    def climbed(trials: Array, known: Array) -> Peaks:
        heights = np.fmax(f(trials, cases), -np.inf)
        # The best few may all be on one hill, so half of the starts are any that are possible.
        best = np.argsort(-heights, axis=1)[:, : (ways + 1) // 2]
        others = np.argsort(heights == -np.inf, axis=1, kind="stable")[:, : ways // 2]
        starts = np.take_along_axis(trials, np.hstack([best, others])[..., None], axis=1)
        return distinct_peaks(f, np.concatenate([known, starts.swapaxes(0, 1)]), spreads)

    u = trial_points(centre, scale, count, rng)
    trials = cells.links(np.tile(u, (cells.count, 1)), cases.repeat(count))
    trials = np.where(np.isfinite(trials), trials, rng.normal(0, 2, trials.shape))
    trials = trials.reshape(cells.count, count, size)
    peaks = climbed(trials, np.empty((0, cells.count, size)))
    if size == 1 or count < 16:
        return peaks
    # Another mode often differs from the first by a sign, an exchange or one coordinate.
    top = np.broadcast_to(peaks.centre[0][:, None], trials.shape)
    flipped = top * rng.choice([-1, 1], trials.shape)
    exchanged = np.take_along_axis(top, rng.random(trials.shape).argsort(axis=-1), axis=-1)
    moved = np.where(rng.random(trials.shape) < 0.4, trials, top)
    kind = rng.integers(8, size=(1, count, 1))
    trials = np.select(
        [kind == 0, kind == 1, kind == 2],
        [flipped, exchanged, exchanged * rng.choice([-1, 1], trials.shape)],
        moved,
    )
    near = peaks.distances(trials).min(axis=0) < 50
    return climbed(np.where(near[..., None], np.nan, trials), peaks.centre)
