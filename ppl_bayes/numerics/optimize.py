"""Minimise many functions of the same form at once, by preconditioned L-BFGS.

SciPy's minimisers take one problem at a time, and their overhead would be most of the work.
Each row's path depends on that row alone, so its result is a statistic of its own data
whether or not it has converged.
"""

from collections.abc import Callable, Sequence

import numpy as np

from . import Array

type Objective = Callable[[Array, Array], tuple[Array, Array]]

_ROUNDS = 8
_STEPS = 12  # in a round, after which the curvature is measured afresh
_TRIALS = 25  # in a line search


@np.errstate(all="ignore")
def minimize(
    objective: Objective, start: Array, blocks: Sequence[slice], reach: Array, tolerance: float
) -> tuple[Array, Array]:
    """Give each row's best point and value. A row that is not finite at its start stays there.

    ``objective`` takes points and the rows that they belong to, and gives values and gradients.
    Curvature is measured for each of ``blocks`` at once, ``reach`` is the longest safe first step
    in each coordinate, and a row stops once it stands to gain less than ``tolerance``.
    """
    x = start.copy()
    value, gradient = objective(x, np.arange(len(x)))
    inverse = np.ones_like(x)
    rows = np.flatnonzero(np.isfinite(value))
    for _ in range(_ROUNDS):
        if not rows.size:
            break
        curvature = _curvature(objective, x[rows], gradient[rows], rows, blocks, inverse[rows])
        curvature = np.maximum(curvature, np.abs(gradient[rows]) / reach)
        # No measurable curvature means that the probe was too short for this coordinate.
        inverse[rows] = np.where(curvature > 0, 1 / curvature, 1e4 * inverse[rows])
        before = value[rows]
        _descend(objective, x, value, gradient, rows, inverse, tolerance)
        rows = rows[before - value[rows] > 100 * tolerance]
    return x, value


def _curvature(
    objective: Objective,
    x: Array,
    gradient: Array,
    rows: Array,
    blocks: Sequence[slice],
    inverse: Array,
) -> Array:
    """Measure the size of the Hessian's diagonal, with one difference of gradients a block."""
    steps = signs(x.shape[1]) * np.maximum(1e-4 * np.sqrt(np.minimum(inverse, 1e4)), 1e-9 * abs(x))
    curvature = np.zeros_like(x)
    for block in blocks:
        probe = x.copy()
        probe[:, block] += steps[:, block]
        size = np.abs((objective(probe, rows)[1] - gradient)[:, block] / steps[:, block])
        # Terms off the diagonal may cancel an element by chance.
        curvature[:, block] = np.maximum(size, np.median(size, axis=1, keepdims=True) / 2)
    return np.nan_to_num(curvature, posinf=0)


def signs(size: int) -> Array:
    """Give a fixed pattern of +1 and -1 that no model's structure is likely to share."""
    return np.where(np.random.default_rng(0).random(size) < 0.5, -1.0, 1.0)


def _descend(
    objective: Objective,
    x: Array,
    value: Array,
    gradient: Array,
    rows: Array,
    inverse: Array,
    tolerance: float,
) -> None:
    """Take one round of L-BFGS steps, updating `x`, `value` and `gradient` in place."""
    history: list[tuple[Array, Array, Array]] = []
    for _ in range(_STEPS):
        origin, before, old_gradient = x[rows], value[rows], gradient[rows]
        direction = _direction(old_gradient, inverse[rows], history)
        _line_search(objective, x, value, gradient, rows, direction)
        step, change = x[rows] - origin, gradient[rows] - old_gradient
        bend = _dot(step, change)
        history.append((step, change, np.where(bend > 1e-300, 1 / bend, 0)))
        going = before - value[rows] > tolerance
        if not going.any():
            return
        if not going.all():
            rows = rows[going]
            history = [(s[going], y[going], weight[going]) for s, y, weight in history]


def _direction(gradient: Array, inverse: Array, history: list[tuple[Array, Array, Array]]) -> Array:
    """Apply the two-loop recursion."""
    direction, shares = -gradient, []
    for step, change, weight in reversed(history):
        shares.append(weight * _dot(step, direction))
        direction = direction - shares[-1] * change
    direction = inverse * direction
    for step, change, weight in history:
        direction += (shares.pop() - weight * _dot(change, direction)) * step
    return direction


def _line_search(
    objective: Objective, x: Array, value: Array, gradient: Array, rows: Array, direction: Array
) -> None:
    """Shorten each row's step until it descends, or lengthen it while the slope stays steep."""
    origin, slope = x[rows], _dot(gradient[rows], direction)[:, 0]
    length = np.ones(len(rows))
    resolution = 1e-13 * (1 + np.abs(value[rows]))  # a smaller gain is lost in rounding
    live = np.flatnonzero(-slope > resolution)
    for _ in range(_TRIALS):
        if not live.size:
            return
        trial = origin[live] + length[live, None] * direction[live]
        new_value, new_gradient = objective(trial, rows[live])
        better = new_value < value[rows[live]]
        moved = rows[live[better]]
        x[moved], value[moved] = trial[better], new_value[better]
        gradient[moved] = new_gradient[better]
        steep = _dot(new_gradient, direction[live])[:, 0] < 0.33 * slope[live]
        again = np.where(better, steep & (length[live] >= 1), length[live] <= 1)
        length[live] *= np.where(better, 3, 0.2)
        live = live[again & (-slope[live] * length[live] > resolution[live])]


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])
