"""Numbers as text, with as many digits as their uncertainty calls for."""

import math
from collections.abc import Sequence

import numpy as np

from . import Numbers


def number(value: object, spread: Numbers = 0.0, digits: int = 3) -> str:
    """Write a value with ``digits`` figures, or more where it takes more to resolve ``spread``.

    >>> number(1234.5, spread=0.2), number(6e-8), number(0.38)
    ('1234.5', '6e-08', '0.38')
    """
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, bool | np.bool_) or not isinstance(value, int | float | np.number):
        return str(value)
    value = float(value)
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    power = math.floor(math.log10(abs(value)))
    if 0 < spread < math.inf:
        digits = min(16, max(digits, power - math.floor(math.log10(spread)) + 2))
    if -5 < power < max(digits, 7):
        text = f"{value:.{max(0, digits - 1 - power)}f}"
        short = text.rstrip("0").rstrip(".") if "." in text else text
        # A zero that was rounded to is a digit like any other.
        return text if spread and abs(float(short) - value) > 1e-13 * abs(value) else short
    return f"{value:.{digits}g}"


def typed(value: Numbers) -> str:
    """Write a number that the user gave: in full, unless it is a recurring decimal."""
    full = number(value, digits=13)
    return full if float(full) == value else number(value, spread=np.minimum(np.abs(value), 1) / 50)


def measured(value: object, mcse: float, spread: Numbers = 0.0) -> str:
    """Write a value with its Monte Carlo error, if it has one."""
    text = number(value, spread)
    return f"{text} (± {number(mcse, digits=2)} Monte Carlo error)" if mcse > 0 else text


def chance(p: float, mcse: float = 0.0) -> str:
    """Write a probability so that one near 1 does not print as 1.

    Where two of its errors would reach past 0 or 1, it is written as a bound.

    >>> chance(0.0005, 0.0005), chance(0.92, 0.2)
    ('below 0.0015 (a bound from simulation)', 'above 0.52 (a bound from simulation)')
    """
    low, high = p - 2 * mcse, p + 2 * mcse
    if mcse > 0 and low <= 0 and high >= 1:
        return "anywhere from 0 to 1 (the simulation cannot tell)"
    if mcse > 0 and low <= 0:
        return f"below {number(_rounded_up(high), digits=2)} (a bound from simulation)"
    if mcse > 0 and high >= 1:
        least = 1 - _rounded_up(max(1 - low, 1e-12))
        return f"above {number(least, digits=14)} (a bound from simulation)"
    if mcse > 0.02:  # a third digit would be noise
        return f"{p:.2f} (± {mcse:.2f} Monte Carlo error)"
    return measured(p, mcse, 10 * (1 - p) if 1e-7 < 1 - p < 0.01 else 0.0)


def _rounded_up(x: float) -> float:
    """Give the least number of two figures that is not below a positive one."""
    unit = 10.0 ** (math.floor(math.log10(max(x, 1e-300))) - 1)
    return math.ceil(max(x, 1e-300) / unit - 1e-9) * unit


def in_short(p: float, mcse: float = 0.0) -> str:
    """Write a probability for a table's cell, as ``0.3 ± 0.01`` or ``below 0.002``."""
    value, _, rest = chance(p, mcse).partition(" (")
    return f"{value} {rest.removesuffix(' Monte Carlo error)')}" if "±" in rest else value


def p_equals(p: float, mcse: float = 0.0) -> str:
    """Write a p-value as ``p = 0.3``, or as a bound such as ``p < 0.002``."""
    if p == mcse == 0:
        return "p < 1e-300"
    word, _, rest = (text := chance(p, mcse)).partition(" ")
    signs = {"below": f"< {rest}", "above": f"> {rest}", "anywhere": f"is {text}"}
    return f"p {signs.get(word, f'= {text}')}"


def percent(p: float) -> str:
    """Write a probability as a percentage."""
    return f"{number(100 * p, 1000 * (1 - p) if 1e-12 < 1 - p < 0.001 else 0.0)}%"


def span(lower: Numbers, upper: Numbers) -> str:
    """Write an interval with enough digits to tell its ends apart."""
    width = (upper - lower) / 4
    return f"{number(lower, width)} to {number(upper, width)}"


def brief(values: Numbers | Sequence[float], digits: int = 6) -> str:
    """Write a number or an array on one line, cutting a long one short."""
    if not (values := np.asarray(values)).ndim:
        return number(values[()], digits=digits)
    cut = len(values) > 6
    items = [brief(v, digits) for v in ([*values[:3], values[-1]] if cut else values)]
    return f"[{', '.join([*items[:3], '…', items[3]] if cut else items)}]"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Write some names on one line, cutting a long list short."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def show(value: object) -> str:
    """Write a value as the user would have typed it."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)
    return repr(value)
