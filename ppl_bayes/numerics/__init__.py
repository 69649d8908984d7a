"""Special functions, roots and integrals on plain broadcast arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

type Array = Any
"""A NumPy array or scalar. One data set is the batch whose shape is ``()``."""

type Shape = tuple[int, ...]
type Function = Callable[[Array], Array]

quiet = np.errstate(all="ignore")
"""Decorates entry points: ``log(0)`` and its like are right answers here, not accidents."""
