"""Tell which of a loss function's two arguments is the value, and which the action."""

import inspect
from collections.abc import Collection, Hashable
from functools import partial

import numpy as np

from ..numerics.functions import UserFunction
from ..updates.psi import Psi

_VALUE_WORDS = {"actual", "param", "parameter", "psi", "real", "state", "true", "truth", "value"}
_ACTION_WORDS = {"a", "act", "action", "choice", "decision", "do", "option"}
_ESTIMATE_WORDS = {"est", "estimate", "forecast", "guess", "hat", "pred", "prediction"}


def value_first(loss: UserFunction, psi: Psi, parameters: Collection[Hashable]) -> UserFunction:
    """Give a loss as a function of the value and then the action, whichever way its names say."""
    try:
        declared = list(inspect.signature(loss).parameters.values())
    except ValueError:  # a built-in that shows no signature
        return loss
    if isinstance(loss, np.ufunc) or any(p.kind is p.VAR_POSITIONAL for p in declared):
        return loss
    if len(declared) < 2 or any(
        p.default is p.empty and p.kind is not p.VAR_KEYWORD for p in declared[2:]
    ):
        raise TypeError(
            "loss must take a value and an action, but it takes "
            f"({', '.join(p.name for p in declared)}). Write it as lambda value, action: ..."
        )
    own, pair = {psi.name, *psi.arguments}, declared[:2]
    first, second = (_leaning(p.name, own) for p in pair)
    swapped = first < second and (second or pair[1].name != "b")  # a and b are just two letters
    value, action = pair[::-1] if swapped else pair
    if value.name in parameters and value.name not in own:
        raise ValueError(
            f"loss is given the value of {psi.name}, but its argument is called {value.name!r}, "
            "which is another parameter. Rename it, or make that one psi."
        )
    if action.kind is action.KEYWORD_ONLY or value.kind is value.KEYWORD_ONLY:
        return partial(_by_name, loss, value.name, action.name)
    return partial(_swapped, loss) if swapped else loss


def _leaning(name: str, own: Collection[Hashable]) -> int:
    """Give 1 for a name that stands for the value, -1 for the action, and otherwise 0."""
    words = set(name.lower().split("_"))
    if name in own:
        return 1
    if words & (_ACTION_WORDS | _ESTIMATE_WORDS):
        return -1
    return bool(words & {*_VALUE_WORDS, *own})


def _swapped(loss: UserFunction, value: object, action: object) -> object:
    return loss(action, value)


def _by_name(loss: UserFunction, first: str, second: str, value: object, action: object) -> object:
    return loss(**{first: value, second: action})
