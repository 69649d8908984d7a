"""Decisions about a vector, under a loss that adds up over its elements."""

from collections.abc import Hashable

import numpy as np

from ..numerics import Array
from ..numerics.functions import UserFunction
from ..updates.posterior import Posterior


def elements_of(known: Posterior, psi: object) -> list[Hashable]:
    """List the elements of a vector that ``psi`` names; with no ``psi``, all the parameters."""
    if psi is None:
        return list(known.headline)
    if not (isinstance(psi, str) and psi in known.vectors and psi not in known.names):
        return []
    if (space := getattr(known, "space", None)) and psi in space.vectors:
        return list(space.vectors[psi].labels)
    return [name for name in known.names if str(name).startswith(f"{psi}[")]


def require_separable(loss: object, actions: object) -> None:
    """Refuse a decision that cannot be taken element by element."""
    if callable(loss) or actions is not None:
        given = "loss is a function" if callable(loss) else "actions are listed"
        raise TypeError(
            f"A vector takes the loss 'quadratic' or 'absolute' and any action, but {given}. Make "
            "psi a function that gives one number."
        )


def element_of(rule: UserFunction, index: int, count: int, data: Array) -> Array:
    """Give one element of the action that a rule takes."""
    if (action := np.asarray(rule(data), float)).shape != (count,):
        raise ValueError(
            f"rule must give a number for each of the {count} elements, but it gave {action!r}. "
            "Return them in order."
        )
    return action[index]
