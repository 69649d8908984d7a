"""The names of a variable's elements, and labels that samplers and files can hold."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import product


def as_text(label: Hashable) -> str:
    """Write a label; a tuple as its parts."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def plain_labels(labels: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """Give the labels as they are if they are numbers or times of one type, and else as text."""
    import pandas as pd

    kind = pd.Index(list(labels), tupleize_cols=False).dtype
    plain = not isinstance(kind, pd.api.extensions.ExtensionDtype) and kind.kind in "biufMm"
    return tuple(labels if plain else map(as_text, labels))


def element_names(name: Hashable, axes: Iterable[Iterable[Hashable]]) -> list[str]:
    """Name each element, as ``b[north]``: by position on an axis whose labels repeat."""
    texts = [list(map(as_text, labels)) for labels in axes]
    distinct = [t if len(set(t)) == len(t) else map(str, range(len(t))) for t in texts]
    return [f"{name}[{', '.join(at)}]" if at else str(name) for at in product(*distinct)]


def bare(name: str) -> str:
    """Strip an element's name of spaces and quotes, so that its other spellings match it."""
    return name.translate(str.maketrans("", "", " '\"()"))


def variable_name(name: Hashable) -> str:
    """Give a parameter's name as PyMC and netCDF allow it."""
    return str(name).replace("/", "÷").replace("::", ":")
