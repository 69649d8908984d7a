"""A regression's residuals against its design: curvature, changing spread and row order.

Given the sufficient statistic the fitted mean is fixed, and the residuals' direction is uniform on
the unit sphere of the space that the design leaves. Each statistic is a function of that direction.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...laws.draws.draws import SizeRanked, TailRanked
from ...laws.formulas.derived import StudentT
from ...laws.univariate import Univariate
from ...numerics import Array, scalar
from ...numerics.text import number
from ..capabilities import Discrepancy
from . import meanings, residuals
from .leverage import sums_of_design
from .pictures import FITTED, Scatter
from .reference import MOST_SIMULATED, matched, simulate
from .residuals import off

NAMES = ("curvature", "spread", "order", *residuals.NAMES)
SORTED = "the rows seem to be sorted by the response; if they are not, it has a trend"
_MOST_TERMS = 12  # with more, searching them all would cost more power than it gains
_HEAVY = 1 / 300  # a row with less of a sum's variance is one of many that add up to a normal
_MOST_HEAVY = 100
_AIM = 4  # the z score of the slope that a search for changing spread is best at finding


class _Axes(NamedTuple):
    """What the residuals are set against, and a row of weights for each."""

    names: list[str]
    values: list[Array]
    weights: Array


def of_regression(
    y: Array, design: Array, to_basis: Array, fitted: Array, terms: Sequence[str]
) -> dict[str, Discrepancy]:
    """Locate every discrepancy, for a design that ``to_basis`` makes orthonormal."""
    n, rank, errors = len(y), to_basis.shape[1], y - fitted
    if n - rank < 2:
        return dict.fromkeys(NAMES, Discrepancy.lacking())
    if np.ptp(errors) <= 1e-13 * np.abs(y).max():
        return dict.fromkeys(NAMES, Discrepancy.lacking(residuals.ALL_EQUAL))
    basis, left, size = design @ to_basis, n - rank, np.ptp(errors)
    sd = size * np.linalg.norm(errors / size) / np.sqrt(left)
    errors /= sd
    columns = _varying(design, terms, fitted)
    tilts, covariance = _tilts(columns, basis)
    large = n > MOST_SIMULATED
    aimed = None if large or len(tilts.names) < 2 else _aimed(tilts.weights, basis)

    def slopes(squares: Array) -> Array:
        if aimed is None:
            return squares @ tilts.weights.T
        return np.maximum((squares @ aimed.mT).max(axis=0) + _AIM / 2, 0)

    def statistics(rows: Array) -> Array:
        squares = rows * rows
        total = squares.sum(axis=1)
        spread = _largest(slopes(squares * (left / total)[:, None]))
        order = np.vecdot(rows[:, 1:], rows[:, :-1]) / total
        return np.column_stack([spread, order, residuals.shape(rows)])

    def draw(count: int, rng: Generator) -> Array:
        return statistics(off(basis, rng.standard_normal((count, n))))

    order_law: Univariate | None
    if large and (shapes := residuals.large_laws(n, rank, sums_of_design(design, to_basis))):
        spreads, order_law = _large_spreads(tilts.weights, covariance, basis), _large_order(basis)
    else:
        spreads, orders, *shape = simulate(draw, n).T
        shapes = residuals.drawn_laws(n, *shape)
        order_law = TailRanked.of(np.sort(orders), (-1, 1)) if np.ptp(orders) > 1e-6 else None
    _, order, *_ = statistics(errors[None].copy())[0]
    return {
        "curvature": _curvature(_bends(columns, basis), errors, left),
        "spread": _spread(tilts, errors, sd, spreads, slopes(errors[None] ** 2)),
        "order": Discrepancy.lacking(SORTED)
        if seems_sorted(y, columns.values())
        else _order(errors, order_law, order),
    } | residuals.located(errors.copy(), shapes)


def seems_sorted(y: Array, predictors: Iterable[Array], within_groups: bool = False) -> bool:
    """Say whether nearly every step of the response goes one way, and no predictor's does so too.

    Noise, dependent or not, steps up as often as down. Sorting ``within_groups`` leaves fewer such
    steps, but still far more than chance would.
    """

    def one_way(x: Array) -> int:
        up, down = int(np.sum(x[1:] > x[:-1])), int(np.sum(x[1:] < x[:-1]))
        net, steps = abs(up - down), up + down
        mostly = within_groups and net >= 0.4 * steps and net**2 > 16 * steps / 3
        return steps if mostly or net >= 5 / 6 * steps else 0

    steps = one_way(y)
    return steps > 0 and all(one_way(x) < steps / 2 for x in predictors)


def _largest(values: Array) -> Array:
    """Give each row's only value, or else the largest size among its values."""
    return values[:, 0] if values.shape[1] == 1 else np.abs(values).max(axis=1, initial=0)


def _varying(design: Array, terms: Sequence[str], fitted: Array) -> dict[str, Array]:
    named = dict(zip(terms, design.T, strict=True)) if len(terms) <= _MOST_TERMS + 1 else {}
    named[FITTED] = fitted
    return {k: x for k, x in named.items() if np.ptp(x) > 1e-13 * np.abs(x).max()}


def _distinct(columns: dict[str, Array], weights: Array, products: Array) -> tuple[_Axes, Array]:
    """Keep one of each direction that is not 0, and scale it and their products to length 1."""
    lengths, kept = np.sqrt(np.maximum(np.diagonal(products), 1e-300)), list[int]()
    cosines = products / np.outer(lengths, lengths)
    for i in np.flatnonzero(lengths > 1e-6):
        if np.all(np.abs(cosines[i, kept]) < 1 - 1e-9):
            kept.append(int(i))
    names = [list(columns)[i] for i in kept]
    axes = _Axes(names, [columns[name] for name in names], weights[kept] / lengths[kept, None])
    return axes, cosines[np.ix_(kept, kept)]


def _scaled(columns: dict[str, Array], n: int, centred: bool) -> Array:
    rows = np.array(list(columns.values()), float).reshape(-1, n)
    rows -= rows.mean(axis=1, keepdims=True) * centred
    return rows / np.abs(rows).max(axis=1, keepdims=True)


def _bends(columns: dict[str, Array], basis: Array) -> tuple[_Axes, Array]:
    """Give what the design leaves of each column's square."""
    n = len(basis)
    has_constant = bool(np.abs(off(basis, np.ones(n))).max() < 1e-5)
    squares = off(basis, off(basis, _scaled(columns, n, has_constant) ** 2))
    return _distinct(columns, squares, squares @ squares.T)


def _curvature(found: tuple[_Axes, Array], errors: Array, left: int) -> Discrepancy:
    """Locate the t statistic that a square would have as one more term, or the largest of them."""
    bends, cosines = found
    if not (k := len(bends.names)):
        return Discrepancy.lacking("the terms already allow any curve")

    def t(correlation: Array) -> Array:
        return correlation * np.sqrt((left - 1) / np.maximum(1 - correlation**2, 1e-16))

    correlations = bends.weights @ errors / np.sqrt(left)
    name = bends.names[worst := int(np.abs(correlations).argmax())]
    law: Univariate = StudentT(mu=scalar(0), sigma=scalar(1), nu=scalar(left - 1))
    statistic = f"t statistic of the square of {name}"
    if k > 1:  # the direction matters only within the squares' span, and by its length outside
        root = _root(cosines)

        def draw(count: int, rng: Generator) -> Array:
            z = rng.standard_normal((count, root.shape[1]))
            rest = 2 * rng.standard_gamma(max(left - root.shape[1], 0) / 2, count)
            return t(_largest(z @ root.T) / np.sqrt(np.vecdot(z, z) + rest))

        law, statistic = SizeRanked.of(simulate(draw, k), (0, np.inf)), "largest t of a square"
    return Discrepancy(
        law,
        t(_largest(correlations[None]))[0],
        statistic,
        meaning=meanings.of_curve(None if name == FITTED else name, correlations[worst] > 0),
        picture=Scatter(bends.values[worst], errors, name),
    )


def _root(covariance: Array) -> Array:
    sizes, directions = np.linalg.eigh(covariance)
    return directions[:, sizes > 1e-9] * np.sqrt(sizes[sizes > 1e-9])


def _tilts(columns: dict[str, Array], basis: Array) -> tuple[_Axes, Array]:
    """Give weights under which the squared residuals' sum has mean 0 and variance 1."""
    leverage = np.vecdot(basis, basis)
    rows = _scaled(columns, len(basis), True)
    rows -= (rows @ (1 - leverage) / np.sum(1 - leverage))[:, None]
    inner = np.array([(basis.T * row) @ basis for row in rows])
    inner = inner.reshape(len(rows), basis.shape[1] ** 2)
    return _distinct(columns, rows, 2 * ((rows * (1 - 2 * leverage)) @ rows.T + inner @ inner.T))


def _aimed(weights: Array, basis: Array) -> Array:
    """Bend the weights to those of a likelihood ratio, for a log variance that rises or falls.

    A slope's z score is the best test of a slight slope, but a search among several can find only
    steep ones (King, 1987). The two agree as the rows grow many, once half the aim is added.
    """
    free = 1 - np.vecdot(basis, basis)
    logs = np.clip(2 * _AIM * weights, -3, 3)  # so that no far row outweighs the rest
    logs -= (logs @ free / free.sum())[:, None]
    return -np.expm1([-logs, logs]) / (2 * _AIM)


def _large_spreads(weights: Array, covariance: Array, basis: Array) -> Array:
    """Draw the heaviest rows' residuals exactly, and the others' share from its normal limit."""
    shares = 2 * np.max(weights**2, axis=0, initial=0)
    heavy = np.flatnonzero(shares > _HEAVY)
    heavy = heavy[np.argsort(-shares[heavy])[:_MOST_HEAVY]]
    own, among = weights[:, heavy], np.eye(len(heavy)) - basis[heavy] @ basis[heavy].T
    root, rest = _root(among), _root(covariance - 2 * own @ among**2 @ own.T)

    def draw(count: int, rng: Generator) -> Array:
        squares = (rng.standard_normal((count, root.shape[1])) @ root.T) ** 2
        light = rng.standard_normal((count, rest.shape[1])) @ rest.T
        return _largest((squares - np.diagonal(among)) @ own.T + light)

    return simulate(draw, 250 + 5 * len(heavy))


def _spread(tilts: _Axes, errors: Array, sd: float, draws: Array, slopes: Array) -> Discrepancy:
    """Locate the squared residuals' slope (Breusch and Pagan, 1979), or the steepest of them."""
    if np.ptp(draws) < 1e-6:
        return Discrepancy.lacking("the terms give the spread nothing to change with")
    worst = int(np.abs(slopes).argmax())
    name, x, alone = tilts.names[worst], tilts.values[worst], len(tilts.names) == 1
    above = x > (x.mean() if x.mean() < x.max() else x.min())
    low, high = (number(sd * np.sqrt(np.mean(errors[side] ** 2))) for side in (~above, above))
    return Discrepancy(
        TailRanked.of(np.sort(draws)) if alone else SizeRanked.of(draws, (0, np.inf)),
        _largest(slopes)[0],
        f"z score of the spread's slope on {name}" if alone else "largest z of the spread's slope",
        finding=f"The model expected one standard deviation, but the residuals have {low} where "
        f"{name} is below its average, and {high} where it is above.",
        meaning=meanings.of_spread(name),
        picture=Scatter(x, errors, name, sizes=True),
    )


def _large_order(basis: Array) -> Univariate:
    """Match the exact mean and variance of a ratio of quadratic forms (Durbin and Watson, 1950)."""
    n, left = len(basis), len(basis) - basis.shape[1]
    lagged = basis[1:].T @ basis[:-1]
    inner = (lagged + lagged.T) / 2
    ends = np.vdot(basis[0], basis[0]) + np.vdot(basis[-1], basis[-1])
    shifted = (2 * basis.shape[1] - ends + 2 * np.vdot(basis[2:], basis[:-2])) / 4
    first, second = -np.trace(inner), (n - 1) / 2 - 2 * shifted + np.vdot(inner, inner)
    return matched(first / left, 2 * (second - first**2 / left) / (left * (left + 2)))


def _order(errors: Array, law: Univariate | None, observed: Array) -> Discrepancy:
    if law is None:
        return Discrepancy.lacking(residuals.FIXED)
    return Discrepancy(
        law,
        observed,
        "correlation of neighbouring residuals",
        meaning=meanings.NEIGHBOURS,
        picture=Scatter(np.arange(len(errors)), errors, "row"),
    )
