"""A plain law in print: on a line, in rows, or for a batch as a labelled table."""

from collections.abc import Hashable
from dataclasses import replace
from math import prod

import numpy as np

from ...laws.draws.heavy_tails import Unresolved
from ...laws.joint import Joint
from ...laws.law import Law
from ...laws.level_sets.region import Region
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, Shape
from ...numerics.estimate import mcse_of
from ...numerics.text import chance, measured, number
from ..inputs.labels import Labels
from ..results.shown import Card, Rows, member_names

ALL = 1 - 1e-9
"""A region that needs every value to reach its probability says nothing."""
_NEGLIGIBLE = 5e-4  # a probability that would not show in a region's printed content
_MOST_ROWS, _AT_EACH_END = 60, 5  # as in pandas
_MOST_COLUMNS = 8


def labels_of(law: Univariate) -> Array:
    """List the values of a law on labels."""
    atoms = law.take(law.batch_shape, 0).parts().atoms
    assert atoms
    return atoms.values


def slight_points(law: Univariate, region: Region) -> dict[Hashable, float]:
    """Give the point masses that are in one region only because they outrank any density."""
    if not (region.points and region.spans):
        return {}
    masses = {x: float(law.among(np.array([x]))) for x in region.points}
    slight = {x: mass for x, mass in masses.items() if mass < _NEGLIGIBLE}
    return slight if sum(slight.values()) < _NEGLIGIBLE else {}


def for_summary(law: Univariate, region: Region) -> Region:
    """Leave out of one region any point masses of negligible probability."""
    if not (slight := slight_points(law, region)):
        return region
    return replace(region, points=tuple(x for x in region.points if x not in slight))


def in_brief(law: Univariate, prob: float = 0.95) -> str:
    """Describe one plain law on a line."""
    if law.labelled:
        shown, left = _likeliest(law, 4)
        return ", ".join(
            [*(f"P({x}) = {chance(*p)}" for x, p in shown.items()), *["…"] * bool(left)]
        )
    mean, std, region = law.mean(), law.std(), for_summary(law, law.hpd(prob))
    moments = f"mean {_moment(mean, std)}, sd {_spread(std)}"
    return moments if std and region.prob > ALL > prob else f"{moments}; {region}"


def one_table(law: Law) -> Card:
    """Describe one law, in rows."""
    if isinstance(law, Joint):
        return Card("", [(str(name), in_brief(law.marginal(name))) for name in law.names[:20]])
    if not isinstance(law, Univariate):
        return Card("")
    if law.labelled:
        return Card("", [(str(x), _mass(law, x)) for x in labels_of(law)[:20]])
    mean, std, region = law.mean(), law.std(), for_summary(law, law.hpd(0.95))
    rows: Rows = [("mean", _moment(mean, std)), ("standard deviation", _spread(std))]
    return Card("", [*rows, tuple(str(region).split(": ", 1))])


def batch_table(law: Law, shape: Shape, labels: Labels | None) -> Card:
    """Give a row for each member of a batch; of a long one, for the first and the last."""
    size, header = prod(shape), ("mean", "sd", "95% highest-density region")
    names = law.coordinates[:_MOST_COLUMNS] if isinstance(law, Joint) else ()
    if not (size and isinstance(law, Univariate | Joint)):
        return Card("")
    cut = size * max(len(names), 1) > _MOST_ROWS and size > 2 * _AT_EACH_END
    positions = [*range(_AT_EACH_END), *range(size - _AT_EACH_END, size)] if cut else range(size)
    dims, members = member_names(shape, labels, positions)
    values: list[object] = []
    if isinstance(law, Univariate) and law.labelled:
        values = labels_of(law)[:_MOST_COLUMNS].tolist()
    rows: Rows = []
    for member, position in zip(members, positions, strict=True):
        if cut and position == size - _AT_EACH_END:
            rows.append(("…",) * len(rows[0]))
        own = law.take(shape, position)
        if isinstance(own, Joint):
            rows += [(*member, str(name), *_cells(own.marginal(name))) for name in names]
        else:
            rows.append((*member, *([_mass(own, x) for x in values] or _cells(own))))
    columns = [f"P({x})" for x in values] or header
    return Card("", rows, header=(*dims, *[""] * bool(names), *columns))


def _cells(law: Univariate) -> tuple[str, str, str]:
    mean, std, region = law.mean(), law.std(), for_summary(law, law.hpd(0.95))
    error = f" (ends ± {number(region.mcse, digits=2)})" if region.mcse else ""
    return _moment(mean, std), _spread(std), region.where() + error


def _mass(law: Univariate, value: object) -> str:
    mass = law.among(np.array([value], object))
    return chance(float(mass), mcse_of(mass))


def _likeliest(law: Univariate, most: int) -> tuple[dict[object, tuple[float, float]], int]:
    """Give the likeliest listed values in order, with masses and errors; and count the rest."""
    atoms = law.parts().atoms
    assert atoms
    chosen = atoms.ordered[np.sort(np.argsort(-atoms.log_masses, kind="stable")[:most])]
    masses = {x: law.among(chosen[i : i + 1]) for i, x in enumerate(chosen.tolist())}
    return {x: (float(p), mcse_of(p)) for x, p in masses.items()}, len(atoms.ordered) - len(chosen)


def _moment(value: Numbers, spread: Numbers = 0.0) -> str:
    if value != value:
        return "beyond the draws" if isinstance(value, Unresolved) else "undefined"
    return measured(value if isinstance(value, float) else float(value), mcse_of(value), spread)


def _spread(std: Numbers) -> str:
    """Write a standard deviation, without any Monte Carlo error of its own."""
    return _moment(std if np.isnan(std) else float(std))
