"""Tell quickly that a density has no finite integral, before overflow can hide that."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special

from ...numerics import Array
from .groups import Groups
from .program import Program

_FAR = 23.0  # e-folds: ten orders of magnitude


def improper(reason: str) -> ValueError:
    """Give the refusal of an improper posterior."""
    return ValueError(
        f"The posterior must be proper, but this one is improper, or too nearly so: {reason}. "
        "Give that variable a proper prior, or one that falls off faster."
    )


class Watch:
    """Looks for mass at points that are as good as infinite.

    ``flat`` names the improper priors, and ``scale`` has each shared coordinate's prior spread.
    """

    def __init__(self, groups: Groups, flat: Sequence[str], scale: Array) -> None:
        self._groups, self._flat, self._scale = groups, flat, scale

    @property
    def doubt(self) -> str:
        """What to say if the integral fails, where a flat prior is the likeliest cause."""
        return bool(self._flat) * (
            f"The posterior must be proper, but under the flat prior of "
            f"{', '.join(map(repr, self._flat))} its integral does not converge: it is improper, "
            "or else too rough for quadrature. Use proper priors."
        )

    @cached_property
    def _exponents(self) -> list[Program | None]:
        """For each shared coordinate, the logs and logits that it alone decides."""
        steps = self._groups.common.steps | self._groups.effects.steps
        found = [step.inputs[0] for step in steps if step.function in (np.exp, special.expit)]
        return self._groups.single_rows(found)

    def _runs_off(self, row: int) -> ValueError:
        name = str(self._groups.density.variables[self._groups.roles.shared[row]])
        return improper(f"its mass does not fall off toward an end of {name!r}")

    def require_near(self, shared: Array, origin: Array, folds: float = _FAR) -> None:
        """Refuse mass at points that are so many e-folds from another."""
        for row, program in enumerate(self._exponents if shared.size else ()):
            if np.abs(shared[row] - origin[row]).max() > 1e15 * np.fmax(self._scale[row], 1):
                raise self._runs_off(row)
            if program:
                change = self._groups.run(program, shared) - self._groups.run(program, origin)
                if np.abs(change).min(axis=0).max() > folds:
                    raise self._runs_off(row)

    def require_falling(self, top: Array, spreads: Array) -> None:
        """Refuse a peak at infinity, and a density that levels off however far below its peak."""
        self.require_near(top, np.zeros_like(top), 200)
        for row, spread in enumerate(spreads if self._flat else ()):
            shared = top.repeat(4, axis=1)
            shared[row] += max(_FAR, 10 * spread) * np.array([-0.6, 0.6, -0.9, 0.9])
            near, far = self._groups(shared, np.arange(4), np.full(4, -np.inf)).reshape(2, 2)
            if np.any(np.abs(far - near) < 1e-3):
                raise self._runs_off(row)
