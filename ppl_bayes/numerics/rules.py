"""Rules for numbers. An error names the argument, the rule, the value and the remedy."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from . import Array, Numbers, Shape
from .text import show

LARGEST_COUNT = 1e15
"""Floating point holds every whole number up to nine times this."""


class Rule(NamedTuple):
    """What a number must be, its test, and what to do about one that is not.

    Parameters
    ----------
    text
        What completes "data must be".
    test
        A function that says which entries of an array keep the rule.
    remedy
        The sentence that ends the error.

    Examples
    --------
    >>> import numpy as np
    >>> import ppl_bayes as pb
    >>> pb.Rule("positive", lambda x: x > 0, "Leave out the zeros.").test(np.array([0, 2]))
    array([False,  True])
    """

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
FACTOR = Rule(
    "finite and at least 1", lambda x: (x >= 1) & (x < np.inf), "Pass 2 to double the spread."
)
COUNT = whole(0)
SIZE = whole(1, "Pass how many there should be.")
_AS_SHARE = "Write a percentage as a share: 0.95 for 95%."
PROBABILITY = Rule("strictly between 0 and 1", lambda x: (x > 0) & (x < 1), _AS_SHARE)
SHARE = Rule("between 0 and 1", lambda x: (x >= 0) & (x <= 1), _AS_SHARE)


class Unsure(ValueError):
    """A numerical method cannot vouch for its answer, and so gives none."""


class BadMember(ValueError):
    """One member of a batch breaks a rule. Whoever knows the batch's labels can name it."""

    def __init__(self, fault: str, remedy: str, index: Shape = ()) -> None:
        super().__init__(fault, remedy, index)
        self.fault, self.remedy, self.index = fault, remedy, index

    def __str__(self) -> str:
        """Give the fault, the member's position, and the remedy."""
        where = f" at position {', '.join(map(str, self.index))}" if self.index else ""
        return f"{self.fault}{where}. {self.remedy}"


def _everywhere(ok: Array | bool) -> bool:
    return bool(ok.all() if isinstance(ok, np.ndarray) else ok)


def require(ok: Array | bool, message: str, remedy: str, /, **values: Numbers) -> None:
    """Refuse the first member of a batch that breaks a rule, showing its values."""
    if _everywhere(ok):
        return
    shape = np.shape(ok)
    index = tuple(map(int, np.unravel_index(np.argmin(ok), shape)))
    shown = [f"{name}={show(np.broadcast_to(v, shape)[index])}" for name, v in values.items()]
    raise BadMember(message + (f", but {' and '.join(shown)}" if shown else ""), remedy, index)


def enforce(name: str, array: Array, rule: Rule) -> None:
    """Refuse numbers that break a rule."""
    ok = rule.test(array)
    if not _everywhere(ok):
        present = ok | ~np.isnan(array)
        require(present, f"{name} must not be missing", NUMBER.remedy, **{name: array})
        require(ok, f"{name} must be {rule.text}", rule.remedy, **{name: array})


def one_of(name: str, value: object, options: Collection[object]) -> None:
    """Refuse a value that is not among the options."""
    if not any(isinstance(value, str | int | np.integer) and value == option for option in options):
        listed = ", ".join(map(show, options))
        raise ValueError(f"{name} must be one of {listed}, but {name}={show(value)}. Pick one.")
