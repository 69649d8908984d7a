"""Rules for arguments. An error names the argument, the rule, the value and the remedy."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from ..numerics import Array, Shape
from .containers import as_numbers, show
from .labels import Labels, join, labelled, locate

LARGEST_COUNT = 1e15
"""Floating point holds every whole number up to nine times this."""


class Rule(NamedTuple):
    """What a number must be, its test, and what to do about one that is not."""

    text: str
    test: Callable[[Array], Array]
    remedy: str


def whole(least: int, remedy: str = "Pass a count within that range, not a share.") -> Rule:
    """Make the rule for a count that starts at ``least``."""
    return Rule(
        f"a whole number from {least} to 1e15",
        lambda x: (x >= least) & (x <= LARGEST_COUNT) & (x.dtype.kind != "f" or x == np.floor(x)),
        remedy,
    )


NUMBER = Rule("a number", lambda x: x == x, "Fill in the missing value.")
FINITE = Rule("finite", np.isfinite, "Correct or remove that value.")
POSITIVE = Rule("positive and finite", lambda x: (x > 0) & (x < np.inf), "Pass a value above 0.")
PROPER = POSITIVE._replace(remedy="A prior must be proper; elicit one if in doubt.")
NONNEGATIVE = Rule("finite and at least 0", lambda x: (x >= 0) & (x < np.inf), "Check its sign.")
COUNT = whole(0)
SIZE = whole(1, "Pass how many there should be.")
_AS_SHARE = "Write a percentage as a share: 0.95 for 95%."
PROBABILITY = Rule("strictly between 0 and 1", lambda x: (x > 0) & (x < 1), _AS_SHARE)
SHARE = Rule("between 0 and 1", lambda x: (x >= 0) & (x <= 1), _AS_SHARE)


def require(ok: Array, message: str, remedy: str, labels: Labels | None, **values: Array) -> None:
    """Refuse the first member of a batch that breaks a rule, showing its values."""
    if ok is True or ok is np.True_ or np.all(ok):
        return
    shape = np.shape(ok)
    index = tuple(map(int, np.unravel_index(np.argmin(ok), shape)))
    shown = [f"{name}={show(np.broadcast_to(v, shape)[index])}" for name, v in values.items()]
    but = f", but {' and '.join(shown)}" if shown else ""
    raise ValueError(f"{message}{but}{locate(index, labels)}. {remedy}")


def enforce(name: str, array: Array, rule: Rule, labels: Labels | None) -> None:
    """Refuse numbers that break a rule."""
    ok = rule.test(array)
    if ok is not np.True_ and not np.all(ok):
        present = ok | ~np.isnan(array)
        require(present, f"{name} must not be missing", NUMBER.remedy, labels, **{name: array})
        require(ok, f"{name} must be {rule.text}", rule.remedy, labels, **{name: array})


def checked(name: str, value: Any, rule: Rule) -> tuple[Array, Labels | None]:
    """Give a private, read-only float copy of a number or an array that keeps the rule."""
    labels = None
    if type(value) in (int, float):
        array: Array = np.float64(value)
    else:
        if (named := labelled(value)) is not None:
            value, labels = named.values, Labels.like(named)
        array = as_numbers(name, value).astype(float)
        array.flags.writeable = False
        array = array[()]
    enforce(name, array, rule, labels)
    return array, labels


def single(name: str, value: Any, rule: Rule) -> Any:
    """Give one number that keeps the rule."""
    number, _ = checked(name, value, rule)
    if number.ndim:
        raise ValueError(
            f"{name} must be one number, but its shape is {number.shape}. Loop over the values."
        )
    return number


def batch(**arguments: tuple[Any, Rule]) -> tuple[list[Array], Shape, Labels | None]:
    """Check numbers or arrays that belong together, and match their members."""
    parts = {name: checked(name, value, rule) for name, (value, rule) in arguments.items()}
    arrays = [array for array, _ in parts.values()]
    if not any(array.ndim for array in arrays):
        return arrays, (), None
    shape, labels, places = join(*((name, a.shape, own) for name, (a, own) in parts.items()))
    return (
        [a if i is None else a.flat[i] for a, i in zip(arrays, places, strict=True)],
        shape,
        labels,
    )


def one_of(name: str, value: Any, options: Collection[Any]) -> None:
    """Refuse a value that is not among the options."""
    if not any(isinstance(value, str | int | np.integer) and value == option for option in options):
        listed = ", ".join(map(show, options))
        raise ValueError(f"{name} must be one of {listed}, but {name}={show(value)}. Pick one.")


def pair(name: str, value: Any) -> tuple[Any, Any]:
    """Give the two ends of an interval."""
    if isinstance(value, tuple | list | np.ndarray) and np.iterable(value) and len(value) == 2:
        return value[0], value[1]
    raise TypeError(
        f"{name} must be a pair (lower, upper), but {name}={show(value)}. Write both ends, "
        "with np.inf for one that is open."
    )


def generator(seed: Any) -> np.random.Generator:
    """Give the random numbers that ``seed`` stands for; fresh ones if it is None."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be a whole number of at least 0 or a Generator, but seed={show(seed)}. "
            "Pass seed=1, for example."
        ) from None


def fixed(stream: int = 0) -> np.random.Generator:
    """Give the random numbers of an exact fit, whose answers are the same on every call.

    Draws that must be independent of one another take different streams.
    """
    return np.random.default_rng([20150617, stream])
