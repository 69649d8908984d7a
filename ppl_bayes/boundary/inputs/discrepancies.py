"""The arguments of ``check_model``."""

from collections.abc import Mapping, Sequence

from ...verbs.discrepancies import Statistic
from .arguments import probability

type Statistics = Statistic | Sequence[Statistic] | Mapping[str, Statistic]


def level_and_discrepancies(
    level: float | Statistics, discrepancy: Statistics | None
) -> tuple[float, dict[str, Statistic] | None]:
    """Give the level, and any functions by name. Functions that come alone need no keyword."""
    functions = isinstance(level, Sequence) and len(level) and all(map(callable, level))
    if discrepancy is None and (callable(level) or isinstance(level, Mapping) or functions):
        return 0.05, _named(level)
    return probability("level", level), None if discrepancy is None else _named(discrepancy)


def _named(discrepancy: object) -> dict[str, Statistic]:
    if isinstance(discrepancy, Mapping):
        named = dict(discrepancy)
    else:
        functions = discrepancy if isinstance(discrepancy, Sequence) else [discrepancy]
        names = [getattr(f, "__name__", "<") for f in functions]
        names = ["discrepancy" if name.startswith("<") else name for name in names]
        named = {
            name if names.count(name) == 1 else f"{name} {number}": function
            for number, (name, function) in enumerate(zip(names, functions, strict=True), 1)
        }
    if not named or not all(map(callable, named.values())):
        raise TypeError(
            f"discrepancy must be a function, or a list or mapping of them, but it is "
            f"{discrepancy!r}. Pass a function of the data, such as np.max."
        )
    return named
