"""Adaptive quadrature of many positive functions at once, in logs.

SciPy's rules miss a peak that is far narrower than its interval, and underflow far in a tail.
Here each panel has nodes at its ends and is judged by its log values, so the panels beside a
hidden peak dominate the total, and are split until it is resolved.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from . import Array, Numbers
from .rules import Unsure
from .warp import Warp

type Integrand = Callable[[Array, Array], Array]
"""Maps points, and the number of the integral that each belongs to, to the log integrand."""

NODES = chebyshev.chebpts2(25)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, len(NODES) - 1)).T
_AREAS = chebyshev.chebval(1, chebyshev.chebint(np.eye(len(NODES)), lbnd=-1))
_QUARTERS = np.linspace(0, 1, 5)
_WORST_ERROR = 1e-2  # of the series; an integral is then good to about four digits
_MOST_PANELS = 1500  # of one integral; rounding noise in an integrand cannot be split away


class Panels(NamedTuple):
    """Pieces of integrands in u: ``exp(height)`` times a Chebyshev series on (left, right)."""

    owner: Array
    left: Array
    right: Array
    height: Array
    series: Array

    @property
    def log_area(self) -> Array:
        """The log integral over each panel."""
        return self.height + np.log((self.right - self.left) / 2 * (self.series @ _AREAS))

    @property
    def roughness(self) -> Array:
        """The error of each series, relative to its greatest value."""
        return np.abs(self.series[:, -3:]).max(axis=1)

    def where(self, index: Array) -> "Panels":
        """Select some panels."""
        return Panels(*(field[index] for field in self))


class Integral(NamedTuple):
    """Log integrals, with the panels and the two ends that make them up."""

    log_value: Array
    panels: Panels
    log_ends: Array


def integrate(
    f: Integrand, warp: Warp, knots: Array, tolerance: float = 1e-9, floor: Numbers = -700.0
) -> Integral:
    """Integrate ``exp(f)`` from the least to the greatest of each row of ``knots``.

    A row that reaches an end of the support is continued there as a power law, since floating
    point stops short of it. The integral is infinite where that law does not decay.
    ``tolerance`` bounds each series; its integral is several digits better than that. The warp
    may have a centre and a scale for each row. An integral that does not converge is refused,
    unless its log is below ``floor``, where the caller has no use for its digits.
    """

    def warped(x: Array, owner: Array) -> Array:
        return np.fmax(f(x, owner) + np.log(warp.of(owner).slope(x)), -np.inf)

    def evaluate(owner: Array, left: Array, right: Array) -> Panels:
        u = (left + right)[:, None] / 2 + (right - left)[:, None] / 2 * NODES
        u[:, 0], u[:, -1] = left, right  # so that neighbours see the same side of a jump
        logs = warped(warp.of(owner[:, None]).inverse(u), owner[:, None])
        logs = np.where(logs == np.inf, -np.inf, logs)  # a node on a pole has no width
        height = logs.max(axis=1, initial=-np.inf)
        values = np.exp(logs - np.where(height > -np.inf, height, 0.0)[:, None])
        return Panels(owner, left, right, height, values @ _TO_SERIES)

    count, everyone = len(knots), np.arange(len(knots))[:, None]
    ends, whole = np.array(warp.inside(1e-130)), warp.of(everyone)
    u = np.sort(whole.forward(np.clip(knots, *ends)), axis=1)
    owner, column = np.nonzero(np.diff(u, axis=1) > 0)
    panels = evaluate(owner, u[owner, column], u[owner, column + 1])
    stalled = np.zeros(len(owner), bool)
    for _ in range(40):
        log_total = _log_totals(panels, count)
        total = log_total[panels.owner]
        width = panels.right - panels.left
        log_error = panels.height + np.log(width * panels.roughness)
        split = log_error > total + np.log(np.maximum(tolerance, 1e-15 * np.abs(total)))
        # Where rounding moves the nodes by a good share of a panel, splitting only adds noise.
        own = warp.of(panels.owner)
        x = own.inverse(panels.left)
        grain = np.maximum(np.abs(panels.left), np.abs(x) / own.slope(x)) * 4e-15
        split &= ~stalled & (
            panels.roughness * width > grain * (panels.roughness < 1e-3) + grain / 100
        )
        split &= np.bincount(panels.owner, minlength=count)[panels.owner] < _MOST_PANELS
        if not split.any():
            break
        parents = panels.where(split)
        cuts = parents.left[:, None] + width[split, None] * _QUARTERS
        parts = evaluate(parents.owner.repeat(4), cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
        noise = np.minimum(1e-7 + 1e-9 * np.abs(total[split]), 1e-3).repeat(4)
        noisy = (parts.roughness < noise) & (parts.roughness > parents.roughness.repeat(4) / 2)
        noisy &= noisy.reshape(-1, 4).sum(axis=1).repeat(4) > 1  # one alone may hide a slope
        stalled = np.concatenate([stalled[~split], noisy])
        panels = Panels(*map(np.concatenate, zip(panels.where(~split), parts, strict=True)))

    log_ends = np.full((count, 2), -np.inf)
    reached = np.stack([knots.min(axis=1) <= ends[0], knots.max(axis=1) >= ends[1]], axis=1)
    if reached.any():
        outer = np.broadcast_to(ends, (count, 2))
        inner = whole.inverse(whole.forward(outer) + np.array([2, -2]))
        logs = warped(np.hstack([outer, inner]), everyone)
        decay = (logs[:, 2:] - logs[:, :2]) / np.abs(whole.forward(inner) - whole.forward(outer))
        matters = reached & (logs[:, :2] > _log_totals(panels, count)[:, None] - 400)
        log_ends[matters] = np.where(decay > 1e-7, logs[:, :2] - np.log(decay), np.inf)[matters]
    log_value = np.logaddexp(_log_totals(panels, count), np.logaddexp(*log_ends.T))
    errors = np.exp(panels.height - log_value[panels.owner]) * panels.roughness
    error = np.bincount(panels.owner, np.nan_to_num(errors * (panels.right - panels.left)), count)
    error[np.log1p(error) + log_value < floor] = 0.0
    if (error > _WORST_ERROR + 1e-13 * np.abs(log_value)).any():
        raise Unsure(
            f"An integral must converge, but its relative error is {error.max():.1g}. The function "
            "is too rough, or too narrow for floating point: centre or rescale the quantity."
        )
    return Integral(log_value, panels, log_ends)


def _log_totals(panels: Panels, count: int) -> Array:
    log_area = np.fmax(panels.log_area, -np.inf)
    top = np.full(count, -1e308)
    np.maximum.at(top, panels.owner, log_area)
    return top + np.log(np.bincount(panels.owner, np.exp(log_area - top[panels.owner]), count))
