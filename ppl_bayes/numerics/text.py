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
    """Write a probability so that one near 1 does not print as 1."""
    if mcse > 0.02:  # a third digit would be noise
        return f"{p:.2f} (± {mcse:.2f} Monte Carlo error)"
    return measured(p, mcse, 10 * (1 - p) if 1e-7 < 1 - p < 0.01 else 0.0)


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
