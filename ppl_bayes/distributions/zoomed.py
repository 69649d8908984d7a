"""Prior draws, with their density estimated at the scale of the posterior."""

from functools import cached_property

import numpy as np

from ..numerics import Array
from .draws import Draws
from .smoothed import Smoothed

_FEWEST = 40


class Zoomed(Draws):
    """Draws whose density within ``window`` is estimated from the draws there alone.

    A kernel that suits a vague prior as a whole is far too wide where the posterior lies.
    """

    window: tuple[float, float]
    _fields = (*Draws._fields, "window")
    _shared = _fields

    @classmethod
    def _on(cls, law: Draws, focus: Array) -> Draws:
        """Zoom in on a range with room around it, if it holds under half of a continuous law."""
        atoms, _, pieces = law._clusters
        if atoms or len(pieces) > 1 or law._law._integer:
            return law
        x, margin = law._sorted, np.ptp(focus) / 2
        first, last = np.searchsorted(x, [focus[0] - margin, focus[1] + margin])
        short = max(0, _FEWEST - (last - first) + 1) // 2
        first, last = max(first - short, 0), min(last + short, len(x) - 1)
        if not _FEWEST / 2 <= last - first < len(x) / 2:
            return law
        return cls._of(law.values, law.bounds, law.atoms, (float(x[first]), float(x[last])))

    @cached_property
    def _local(self) -> Smoothed:
        x = self._sorted
        inside = x[(x >= self.window[0]) & (x <= self.window[1])]
        return Smoothed._of(inside, self.window, False, self._smoother)

    def _near(self, x: Array) -> tuple[Array, Array]:
        inside = (x >= self.window[0]) & (x <= self.window[1])
        count, width = np.where(inside, self._local._near(x), super()._near(x))
        return count, width
