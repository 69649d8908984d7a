"""Sort a density's coordinates into those that the groups share, and the groups' own."""

from collections import Counter
from collections.abc import Collection
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...numerics import Array
from ...numerics.cubature import MOST_DIMENSIONS
from .density import Density

MOST_CASES = 20_000


class Roles(NamedTuple):
    """Coordinates, by their numbers. No term of the density has two of the last two kinds.

    Attributes
    ----------
    shared
        Continuous ones, integrated together by quadrature.
    listed
        Discrete ones, whose every combination is summed over.
    effects, labels
        Continuous and discrete ones that are independent given those.
    """

    shared: Array
    listed: Array
    effects: Array
    labels: Array

    def with_effect(self, number: int) -> "Roles":
        """Have one shared coordinate integrated by itself, inside the integral over the others."""
        return self._replace(shared=self.shared[self.shared != number], effects=np.array([number]))


def assign(density: Density, reach: Array, kept: Collection[int] = ()) -> Roles:
    """Share as few as will part the rest, given the coordinates that each term reaches.

    Those in ``kept`` are shared in any case.
    """
    used, discrete, variables = reach.any(axis=0), density.discrete, density.variables
    terms = sparse.csr_array(reach).astype(np.float32)
    meets = (terms.T @ terms).toarray() > 0
    np.fill_diagonal(meets, False)
    lengths = Counter(variables)
    sizes = np.array([lengths[name] for name in variables])
    common = np.isin(np.arange(len(used)), list(kept))
    degrees = meets[:, ~common].sum(axis=1) * ~common
    while degrees.any():
        chosen = np.argmax(degrees + 0.5 / sizes)
        common[chosen] = True
        degrees = (degrees - meets[chosen]) * ~common
    own = used & ~common
    common |= own & discrete & (sizes == 1) & (np.sum(own & discrete) == 1)
    effects = variables[own & ~discrete]
    few = np.sum(used & ~discrete) <= MOST_DIMENSIONS
    learnt = len(effects) == 1 and density.is_learnt(int(np.argmax(own & ~discrete)))
    if not learnt and (len(effects) == 1 or (few and len(set(effects)) == len(effects))):
        common |= own & ~discrete  # they are parameters, and not the effects of groups
    kinds = (
        common & ~discrete,
        common & discrete,
        used & ~common & ~discrete,
        used & ~common & discrete,
    )
    roles = Roles(*map(np.flatnonzero, kinds))
    _require_within_reach(density, roles)
    return roles


def _require_within_reach(density: Density, roles: Roles) -> None:
    if len(roles.shared) > MOST_DIMENSIONS:
        left = roles.shared
        raise ValueError(
            f"exact integrates at most {MOST_DIMENSIONS} continuous parameters, besides group "
            f"effects that are single numbers and independent given the rest, but this model has "
            f"{len(left)}: {_listing(density, left)}. Fix some of them, or sample the model."
        )
    if prod(len(density.support(name)) for name in density.variables[roles.listed]) > MOST_CASES:
        raise ValueError(
            f"exact sums over at most {MOST_CASES:,} combinations of discrete values, but there "
            f"are more of {_listing(density, roles.listed)}. Sum them out in the model, or "
            "sample it."
        )


def _listing(density: Density, numbers: Array) -> str:
    counts = Counter(density.variables[numbers].tolist())
    return ", ".join(name if n == 1 else f"{name} ({n})" for name, n in counts.items())
