"""Plain numbers: special functions, roots and integrals, their rules, and their text."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
"""A NumPy array or scalar, of numbers or labels. One data set is the batch of shape ``()``."""

type Numbers = Array | float
type Shape = tuple[int, ...]
type Function = Callable[[Array], Array]

quiet = np.errstate(all="ignore")
"""Decorates entry points: ``log(0)`` and its like are right answers here, not accidents."""

scalar = cast("Callable[[Numbers], Array]", np.float64)
"""Gives a number as the batch of shape ``()``, whose arithmetic overflows as an array's does."""

ALL, NONE = np.array(True), np.array(False)
"""Flags that are the same for every member of a batch."""
