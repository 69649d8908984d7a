"""Write out a function whose source cannot be read, by calling it on symbols."""

import ast
from collections.abc import Callable, Collection
from numbers import Real

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    np.divide: "{} / {}",
    np.power: "{} ** {}",
    np.negative: "-{}",
    np.absolute: "abs({})",
    np.greater: "{} > {}",
    np.greater_equal: "{} >= {}",
    np.less: "{} < {}",
    np.less_equal: "{} <= {}",
}
_LONGEST = 200  # letters, with the brackets


class _Symbol(NDArrayOperatorsMixin):
    """An expression, which arithmetic and NumPy's functions of numbers extend."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise TypeError("too long to serve as a name")
        self.text = text

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **more: object
    ) -> object:
        if method != "__call__" or more or not all(isinstance(x, _Symbol | Real) for x in inputs):
            return NotImplemented
        each = [f"({x.text if isinstance(x, _Symbol) else x})" for x in inputs]
        if ufunc in _OPERATORS:
            return _Symbol(_OPERATORS[ufunc].format(*each))
        return _Symbol(f"{'np.' * hasattr(np, ufunc.__name__)}{ufunc.__name__}({', '.join(each)})")

    def __getitem__(self, index: object) -> "_Symbol":
        return _Symbol(f"({self.text})[{index!r}]") if isinstance(index, int) else self._refuse()

    def _refuse(self, *_: object, **__: object) -> "_Symbol":
        raise TypeError("a symbol has no value")

    __array__ = __bool__ = __iter__ = _refuse


def traced(f: Callable[..., object], arguments: Collection[str]) -> str | None:
    """Give the expression that a function works out, if it is plain arithmetic."""
    try:
        found = f(**{name: _Symbol(name) for name in arguments})
        return ast.unparse(ast.parse(found.text)) if isinstance(found, _Symbol) else None
    except Exception:  # whatever it does with a symbol, it is called on numbers next
        return None
