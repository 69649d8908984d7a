"""Warnings that point at the user's own line, however deep they arise."""

import functools
import warnings
from pathlib import Path

import numpy as np

_NOT_THE_CALLER = (
    str(Path(__file__).parents[1]),
    str(Path(np.__file__).parent),
    functools.__file__.removesuffix(".py"),
)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside the library and its decorators."""
    warnings.warn(message, category, skip_file_prefixes=_NOT_THE_CALLER)
