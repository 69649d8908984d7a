"""Check users' arguments, and take their labels off."""

from collections.abc import Mapping, Sequence, Set
from numbers import Real
from typing import cast

import numpy as np
from numpy.random import Generator

from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, Shape, scalar
from ...numerics.batches import objects
from ...numerics.rules import FINITE, NUMBER, PROBABILITY, Rule, enforce, require, whole
from ...numerics.text import show
from ...verbs.events import Event
from .containers import as_numbers
from .kinds import Container, Seed
from .labels import Labels, Points, join, labelled, naming


def checked(name: str, value: object, rule: Rule) -> tuple[Array, Labels | None]:
    """Give a private, read-only float copy of a number or an array that keeps the rule."""
    labels = None
    if type(value) in (int, float):
        array: Array = scalar(cast("float", value))
    else:
        if (named := labelled(value)) is not None:
            value, labels = named.values, Labels.like(named)
        array = as_numbers(name, value).astype(float)
        array.flags.writeable = False
        array = array[()]
    with naming(labels):
        enforce(name, array, rule)
    return array, labels


def single(name: str, value: object, rule: Rule) -> Array:
    """Give one number that keeps the rule."""
    number, _ = checked(name, value, rule)
    if number.ndim:
        raise ValueError(
            f"{name} must be one number, but its shape is {number.shape}. Loop over the values."
        )
    return number


def batch(**arguments: tuple[object, Rule]) -> Points:
    """Check numbers or arrays that belong together, and match their members."""
    parts = {name: checked(name, value, rule) for name, (value, rule) in arguments.items()}
    arrays = [array for array, _ in parts.values()]
    if not any(array.ndim for array in arrays):
        return Points(arrays, (), None)
    shape, labels, places = join(*((name, a.shape, own) for name, (a, own) in parts.items()))
    arrays = [a if i is None else a.flat[i] for a, i in zip(arrays, places, strict=True)]
    return Points(arrays, shape, labels)


def read_points(x: object, are_labels: bool) -> Points:
    """Check numbers; or take labels, of which a tuple is one."""
    if not are_labels:
        return batch(x=(x, NUMBER))
    values = objects([x]).reshape(()) if isinstance(x, tuple) else np.asarray(x, object)
    if (named := labelled(x)) is None:
        return Points([values], values.shape, None)
    return Points([values.reshape(named.shape)], named.shape, Labels.like(named))


def pair(name: str, value: object) -> tuple[Container, Container]:
    """Give the two ends of an interval."""
    if isinstance(value, tuple | list | np.ndarray) and np.iterable(value) and len(value) == 2:
        return value[0], value[1]
    raise TypeError(
        f"{name} must be a pair (lower, upper), but {name}={show(value)}. Write both ends, "
        "with np.inf for one that is open."
    )


def generator(seed: Seed) -> Generator:
    """Give the random numbers that ``seed`` stands for; fresh ones if it is None."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be a whole number of at least 0 or a Generator, but seed={show(seed)}. "
            "Pass seed=1, for example."
        ) from None


def either_seed(seed: Seed, options: dict[str, object]) -> Seed:
    """Take ``random_seed``, as PyMC spells it, out of a sampler's options."""
    other = cast("Seed", options.pop("random_seed", None))
    if seed is not None and other is not None:
        raise TypeError(
            f"seed and random_seed mean the same, but seed={seed!r} and "
            f"random_seed={other!r}. Pass one."
        )
    return other if seed is None else seed


def sampler_options(draws: int, chains: int, options: Mapping[str, object]) -> dict[str, object]:
    """Check the options of ``sample``, and spell them as nutpie does."""
    if "target_accept" in options:
        probability("target_accept", options["target_accept"])
    return {
        "chains": int(single("chains", chains, whole(1, "Four is usual."))),
        "draws": int(single("draws", draws, whole(20, "1,000 is usual."))),
        **{
            "progress_bar" if name == "progressbar" else name: value
            for name, value in options.items()
        },
    }


def probability(name: str, value: object) -> float:
    """Give one number strictly between 0 and 1."""
    return float(single(name, value, PROBABILITY))


def one_value(name: str, value: object) -> Array:
    """Give one finite number, or one label."""
    return np.array(value, object) if isinstance(value, str) else single(name, value, FINITE)


def read_event(value: object) -> tuple[Event, Shape, Labels | None]:
    """Check a value, a pair ``(a, b)`` or a set. Numbers may be arrays, one for each member."""
    if isinstance(value, Set | range):
        numbers = all(isinstance(x, Real | np.bool_) for x in value)
        values = checked("event", list(value), NUMBER)[0] if numbers else objects(list(value))
        return Event(values=values), (), None
    if isinstance(value, str):
        return Event(values=objects([value]), is_point=True), (), None
    if not isinstance(value, tuple | list):
        (x,), shape, labels = batch(value=(value, NUMBER))
        return Event(x, x, is_point=True), shape, labels
    if len(value) != 2 or any(isinstance(end, str) for end in value):
        raise TypeError(
            f"An interval must be a pair of numbers (lower, upper), but it is {show(value)}. For "
            "a set of values, use braces."
        )
    lower, upper = value
    (a, b), shape, labels = batch(lower=(lower, NUMBER), upper=(upper, NUMBER))
    with naming(labels):
        require(a <= b, "An interval must have lower <= upper", "Swap them.", lower=a, upper=b)
    return Event(a, b, is_point=bool(np.all(a == b))), shape, labels


def read_values(value: object, names: Sequence[str]) -> Array:
    """Check one value for all of some quantities, or a list with one for each."""
    values = None if isinstance(value, tuple | Set) else checked("value", value, FINITE)[0]
    if values is None or values.shape not in ((), (len(names),)):
        raise ValueError(
            f"A hypothesis on {len(names)} quantities must be one value, or a list with one for "
            f"each, but it is {show(value)}. For an interval, ask about one quantity, or a "
            "function of them."
        )
    return np.broadcast_to(values, len(names))


def require_plain_meaning(event: object, law: Law) -> None:
    """Refuse a list of two values where it could be an interval or could be a set."""
    listed = isinstance(event, list | np.ndarray) and np.shape(event) == (2,)
    if not (listed and isinstance(law, Univariate)):
        return
    ends, (atoms, _, line) = np.asarray(event), law.take(law.batch_shape, 0).parts()
    if law.integer or not line or (atoms and len(np.intersect1d(ends, atoms.ordered)) == 2):
        a, b = map(show, ends)
        raise TypeError(
            f"On discrete values a list could be a set or an interval, but [{a}, {b}] was given. "
            f"Write {{{a}, {b}}} for those two values, or ({a}, {b}) for all from one to the other."
        )
