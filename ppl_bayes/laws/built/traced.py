"""A law on the real line whose density is an integral at each point, kept as a table of its log."""

from typing import Self

import numpy as np

from ...numerics import Array, Function
from ...numerics.batches import rows_of
from ...numerics.log_table import LogTable
from ...numerics.rules import Unsure
from ...numerics.warp import Link, Warp
from ..univariate import Ends
from .tabulated import Kernel, Tabulated


class _Logs(Kernel):
    """The table, and the integrals that it was made from."""

    table: LogTable
    exact: Function
    pole: float

    tolerance = 1e-10

    def __call__(self, u: Array) -> Array:
        return self.table(u)

    def frame(self) -> tuple[Warp, Array]:
        return self.table.warp, np.array([-np.inf, *self.table.edges, np.inf])


class Traced(Tabulated):
    """One such law. A question about a single point beyond the table makes the table grow."""

    kernel: _Logs
    noise, deepest = 1e-5, -1e4

    @classmethod
    def through(cls, table: LogTable, exact: Function, pole: float = np.nan) -> Self:
        """Make the law of a density whose total should be 1, and which is infinite at any pole."""
        law = cls.of(_Logs(table, exact, pole))
        if not abs(law.log_total) < 1e-4:
            raise Unsure(
                f"A marginal density must integrate to 1, but this one gives "
                f"{np.exp(law.log_total):.5f}, so some of its integrals missed a mode or a bound. "
                "Ask about another quantity, or sample the model."
            )
        return law

    @property
    def support(self) -> Ends:
        return self.kernel.table.support

    def _reach_for(self, u: Array) -> bool:
        """Extend the table toward a single point, and say whether that is still beyond it."""
        if np.ndim(u) or not abs(u) < 1e100:
            return False
        self.kernel.table.deepen(u)
        return not self.kernel.table.holds(u)

    @property
    def grows(self) -> bool:
        return True

    def extend_to(self, points: Array) -> None:
        """Extend the table toward a user's points, as it would be for each alone."""
        self.kernel.table.deepen(points)

    def tails(self, u: Array) -> tuple[Array, Array]:
        self._reach_for(u)
        return super().tails(u)

    def invert(self, p: Array, q: Array) -> Array:
        u, table = super().invert(p, q), self.kernel.table
        while not np.all(table.holds(u)):  # such a quantile moves as the table grows
            before = len(table.edges)
            table.deepen(u)
            if len(table.edges) == before:
                break
            u = super().invert(p, q)
        return u

    def logpdf(self, u: Array) -> Array:
        beyond, log = self._reach_for(u), super().logpdf(u)
        if beyond:  # the density underflows there, but a ratio needs its log
            own = self.kernel.exact(np.ravel(u)).reshape(np.shape(u))
            log = np.where(np.isfinite(own), own, log)
        return np.where(u == self.kernel.pole, np.inf, log)

    def bounded_grid(self, link: Link, *others: Array) -> Array:
        edges = self.kernel.table.edges
        return np.clip(rows_of([super().bounded_grid(link, *others), edges]), edges[0], edges[-1])
