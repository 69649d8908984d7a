"""A fixed quadrature rule on panels, which can also integrate up to any point within them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev, legendre

from . import Array, Function
from .quadrature import NODES

PANEL_NODES = len(NODES)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, PANEL_NODES - 1))
_TO_AREA = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_WEIGHTS = _TO_AREA.sum(axis=0)
_UP_TO_NODES = chebyshev.chebvander(NODES, PANEL_NODES) @ _TO_AREA
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(PANEL_NODES + 7)
_FROM_MOMENTS = (legendre.legvander(NODES, PANEL_NODES - 1) * (np.arange(PANEL_NODES) + 0.5)).T


@dataclass(frozen=True, eq=False)
class Grid:
    """Panels from each ``left`` to its ``right``, in order, with Chebyshev's nodes on each."""

    left: Array
    right: Array

    @classmethod
    def through(cls, edges: Array) -> "Grid":
        """Put a panel between each point and the next."""
        edges = np.unique(edges)
        return cls(edges[:-1], edges[1:])

    @property
    def edges(self) -> Array:
        """The panels' ends."""
        return np.union1d(self.left, self.right)

    @cached_property
    def _half(self) -> Array:
        return (self.right - self.left)[:, None] / 2

    @cached_property
    def nodes(self) -> Array:
        """Where a function is evaluated."""
        return (self.left[:, None] + self._half * (NODES + 1)).ravel()

    @cached_property
    def weights(self) -> Array:
        """Each node's weight in the integral."""
        return (self._half * _WEIGHTS).ravel()

    def _locate(self, x: Array) -> tuple[Array, Array]:
        """Give each point's panel, and its place there from -1 to 1."""
        panel = np.minimum(np.searchsorted(self.right, x), len(self.right) - 1)
        return panel, np.clip((x - self.left[panel]) / self._half[panel, 0] - 1, -1, 1)

    def below(self, x: Array) -> Array:
        """Give a row for each x, of the share of each weight that integrates up to there."""
        panel, place = self._locate(x)
        earlier = np.arange(len(self.left)) < panel[:, None]
        shares = np.repeat(earlier[:, :, None], PANEL_NODES, axis=2).astype(float)
        shares[np.arange(len(x)), panel] = (
            chebyshev.chebvander(place, PANEL_NODES) @ _TO_AREA / _WEIGHTS
        )
        return shares.reshape(len(x), -1)

    def cumulative(self, values: Array) -> Array:
        """Integrate columns of values up to each node."""
        areas = _UP_TO_NODES * self._half[:, None] @ self._by_panel(values)
        areas[1:] += areas[:-1, -1:].cumsum(axis=0)
        return areas.reshape(values.shape)

    def _by_panel(self, values: Array) -> Array:
        return values.reshape(len(self.left), PANEL_NODES, -1)

    def projected(self, shares: Array) -> Array:
        """Turn rows of such shares into the values of the polynomials nearest to their steps."""
        weighed = shares.reshape(-1, PANEL_NODES) * _WEIGHTS
        moments = weighed @ legendre.legvander(NODES, PANEL_NODES - 1)
        return (moments @ _FROM_MOMENTS).reshape(shares.shape)

    def cut_off(self, f: Function, x: Array) -> tuple[Array, Array]:
        """Stand in for functions that drop to 0 at x, by the nearest polynomial on that panel.

        ``f`` takes a row of points for each x. Gives rows of the panel's nodes, and values there.
        """
        panel, place = self._locate(x)
        share = (place[:, None] + 1) / 2
        inner = share * (_GAUSS_NODES + 1) - 1
        heights = f(self.left[panel, None] + self._half[panel] * (inner + 1)) * share
        moments = np.vecmat(heights * _GAUSS_WEIGHTS, legendre.legvander(inner, PANEL_NODES - 1))
        return panel[:, None] * PANEL_NODES + np.arange(PANEL_NODES), moments @ _FROM_MOMENTS

    def interpolation(self, x: Array) -> Function:
        """Give the map that carries rows of values from the nodes to other points."""
        panel, place = self._locate(x)
        terms = chebyshev.chebvander(place, PANEL_NODES - 1) @ _TO_SERIES
        starts = np.flatnonzero(np.diff(panel, prepend=-1))  # of the runs that share a panel
        runs = [(slice(start, stop), panel[start]) for start, stop in pairwise([*starts, len(x)])]

        def carried(values: Array) -> Array:
            found, panels = np.empty((len(x), values.shape[1])), self._by_panel(values)
            for run, own in runs:
                np.matmul(terms[run], panels[own], out=found[run])
            return found

        return carried

    def heights(self, values: Array) -> Array:
        """Give a row for each panel, of each column's greatest value there."""
        return self._by_panel(values).max(axis=1)

    def roughness(self, values: Array) -> Array:
        """Give a row for each panel, of the error of each column's integral there."""
        return np.abs(_TO_SERIES[-3:] @ self._by_panel(values)).max(axis=1) * self._half

    def errors(self, values: Array, density: Array | None = None) -> Array:
        """Give each panel's greatest error among columns of values, weighed by any density."""
        height = 1.0 if density is None else self.heights(density)[:, 0]
        return self.roughness(values).max(axis=1) * height

    def halved(self, chosen: Array) -> "Grid":
        """Give the same grid with some panels cut in two."""
        return Grid.through(np.append(self.edges, (self.left + self._half[:, 0])[chosen]))

    def quartered(self, chosen: Array) -> "Grid":
        """Give the quarters of some panels."""
        cuts = self.left[chosen, None] + self._half[chosen] * np.linspace(0, 2, 5)
        cuts[:, -1] = self.right[chosen]
        return Grid(cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
