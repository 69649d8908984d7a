"""Find in a model's graph what is known of each observation: its predictors and its groups."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.shape import Shape as ShapeOp
from pytensor.tensor.shape import Shape_i

from ...numerics import Array, Shape

_MOST_PREDICTORS = 20


class Covariates(NamedTuple):
    """Columns with a value for each row, under the names of their checks."""

    predictors: dict[str, Array]
    groups: dict[str, Array]
    """Numbered from 0."""
    centred: bool = False
    """Whether a predictor with a mean of 0 was made so behind its user's back, as Bambi does."""


def covariates(
    model: pm.Model, law: TensorVariable, rows: Shape, y: Array, data: Mapping[str, Array]
) -> Covariates:
    """Give the arrays that a law rests on, and any ``pm.Data`` that the model leaves unused.

    ``rows`` is the shape that its observations ``y`` have, without any axis of components.
    """
    upstream = _sources(law.owner.inputs, model.observed_RVs)
    clients: dict[TensorVariable, list[Apply]] = {}
    for node in dict.fromkeys(x.owner for x in [law, *upstream] if x.owner):
        for x in node.inputs:
            clients.setdefault(x, []).append(node)
    responses = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    used = set(_sources([*model.basic_RVs, *model.potentials, *responses], []))
    unused = [x for x in model.data_vars if x not in used]
    found, named = Covariates({}, {}, _is_bambi(model)), {*model.basic_RVs, *model.deterministics}
    arrays = {x: v for x in [*upstream, *unused] if (v := _value(x, data)) is not None}
    if len(rows) == 1:
        arrays = _without_missing(arrays, rows[0])
    for x, values in sorted(arrays.items(), key=lambda item: (not item[0].name, -item[1].ndim)):
        if not (columns := _columns(values, rows)):
            continue
        indexed = _indexed(x, clients, named)
        for name, column in zip(_names(model, x, len(columns), clients), columns, strict=True):
            if not (np.isfinite(column).all() and np.ptp(column)) or _restates(column, y):
                continue
            if indexed or (x in unused and _numbers_groups(column)):
                # Bambi calls an effect "1|g".
                label = x.name or (indexed.split("|")[-1] if "|" in indexed else f"of {indexed}")
                _add_groups(found.groups, f"groups {label}", column)
            elif len(found.predictors) < _MOST_PREDICTORS:
                _add_predictor(found.predictors, f"predictor {name}".strip(), column)
    if len(rows) > 1:
        for axis, column in enumerate(np.indices(rows)):
            _add_groups(found.groups, f"groups along axis {axis}", column.ravel())
    return found


def _is_bambi(model: pm.Model) -> bool:
    return "__obs__" in model.coords


def _sources(outputs: list[TensorVariable], stop: list[TensorVariable]) -> list[TensorVariable]:
    """Give all that some expressions are made of, but for arrays that lend only their shape."""
    shapes = [
        x for x in ancestors(outputs) if x.owner and isinstance(x.owner.op, ShapeOp | Shape_i)
    ]
    return list(ancestors(outputs, [*stop, *shapes]))


def _value(x: TensorVariable, data: Mapping[str, Array]) -> Array | None:
    if isinstance(x, Constant | SharedVariable):
        values = x.data if isinstance(x, Constant) else x.get_value(borrow=True)
    else:
        values = data.get(x.name or "")
    return values if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" else None


def _without_missing(arrays: dict[TensorVariable, Array], n: int) -> dict[TensorVariable, Array]:
    """Keep the rows that PyMC has picked as observed, if some are missing."""
    for mask in arrays.values():
        if mask.dtype == bool and mask.ndim == 1 and len(mask) > n == mask.sum():
            return {x: v[mask] if v.shape[:1] == mask.shape else v for x, v in arrays.items()}
    return arrays


def _columns(values: Array, rows: Shape) -> list[Array]:
    """Give an array as flat columns, if it has one value or one row for each observation."""
    if values.ndim == len(rows) + 1 and values.shape[:-1] == rows:
        few = 0 < values.shape[-1] <= _MOST_PREDICTORS
        return list(values.reshape(-1, values.shape[-1]).T.astype(float)) if few else []
    sizes = zip(values.shape[::-1], rows[::-1], strict=False)
    if 0 < values.ndim <= len(rows) and all(own in (1, size) for own, size in sizes):
        return [np.broadcast_to(values, rows).ravel().astype(float)]
    if values.shape == (1, *rows):
        return [values.ravel().astype(float)]
    return []


def _restates(column: Array, y: Array) -> bool:
    """Say whether a column is the response on another scale, which the residuals would follow."""
    if y.size != len(column):
        return False
    order = np.argsort(y, axis=None)
    steps, moves = np.sign(np.diff(column[order])), np.diff(y.ravel()[order]) > 0
    # Among continuous data, a sorted predictor may rise with a response that has little noise.
    alike = np.array_equal(steps, moves) or np.array_equal(-steps, moves)
    return bool(alike and (not moves.all() or _is_transform(column, y.ravel())))


def _is_transform(column: Array, y: Array) -> bool:
    pairs = (column, y), (column, np.log(y)), (np.log(column), y), (column, np.sqrt(y))
    return any(abs(np.corrcoef(a, b)[0, 1]) > 1 - 1e-12 for a, b in pairs)


def _numbers_groups(column: Array) -> bool:
    codes = np.unique(column)
    counted = codes[0] in (0, 1) and np.all(np.diff(codes) == 1)
    return bool(counted and 2 < len(codes) <= len(column) / 2)


def _add_groups(groups: dict[str, Array], name: str, column: Array) -> None:
    codes = np.unique(column, return_inverse=True)[1]
    count = codes.max() + 1
    same = (
        other.max() + 1 == count == len(np.unique(other * count + codes))
        for other in groups.values()
    )
    if 1 < count <= 0.75 * len(codes) and not any(same):
        groups[_free(name, groups)] = codes


def _add_predictor(predictors: dict[str, Array], name: str, column: Array) -> None:
    if all(abs(np.corrcoef(column, other)[0, 1]) < 1 - 1e-9 for other in predictors.values()):
        predictors[_free(name, predictors)] = column


def _free(name: str, taken: Mapping[str, Array]) -> str:
    options = (name if i == 1 else f"{name} ({i})" for i in range(1, len(taken) + 2))
    return next(option for option in options if option not in taken)


def _uses(
    x: TensorVariable, clients: Mapping[TensorVariable, list[Apply]]
) -> Iterator[tuple[TensorVariable, Apply]]:
    """Give the operations that take an array, or something made of it, nearest first."""
    waiting = [x]
    for each in waiting:
        for node in clients.get(each, ()):
            yield each, node
            waiting += [output for output in node.outputs if output not in waiting]


def _nearest(inputs: list[TensorVariable], named: set[TensorVariable]) -> list[TensorVariable]:
    return [x for x in ancestors(inputs, named) if x in named]


def _indexed(
    x: TensorVariable, clients: Mapping[TensorVariable, list[Apply]], named: set[TensorVariable]
) -> str:
    """Name the variable that an array of whole numbers indexes, if there is one."""
    for each, node in _uses(x, clients) if "int" in x.dtype else ():
        is_index = type(node.op).__name__.startswith("AdvancedSubtensor") and "int" in each.dtype
        if is_index and each is not node.inputs[0]:
            return next((str(v.name) for v in _nearest(node.inputs[:1], named)), "")
    return ""


def _names(
    model: pm.Model, x: TensorVariable, count: int, clients: Mapping[TensorVariable, list[Apply]]
) -> list[str]:
    """Name an array's columns. One with no name goes by the coefficients that it meets first."""
    if x.name:
        return _elements(model, x, count)
    named = {*model.free_RVs, *model.deterministics}
    of = "" if _is_bambi(model) else "of "  # Bambi names a coefficient as its predictor
    for each, node in _uses(x, clients):
        if met := _nearest([v for v in node.inputs if v is not each], named):
            met.sort(key=lambda v: list(model.named_vars).index(v.name))
            names = [name for v in met for name in _elements(model, v, count if met == [v] else 0)]
            if len(names) == count:
                return [of + name for name in names]
            if count == 1:
                return [f"of {met[0].name}{_position(node, met[0])}"]
            break
    return [""] if count == 1 else [f"column {i}" for i in range(count)]


def _position(node: Apply, vector: TensorVariable) -> str:
    """Write which one element of a vector an operation uses, if it is one."""
    picks = [x.owner for x in ancestors(node.inputs, [vector]) if x.owner]
    places = [own.inputs[1:] for own in picks if own.inputs[:1] == [vector]]
    if len(places) == 1 and len(places[0]) == 1 and isinstance(place := places[0][0], Constant):
        return f"[{place.data}]" if np.ndim(place.data) == 0 else ""
    return ""


def _elements(model: pm.Model, x: TensorVariable, count: int) -> list[str]:
    """Name a variable's elements along its last axis, of which there may be ``count``."""
    if count == 1 or not x.ndim:
        return [str(x.name)]
    labels = model.coords.get((model.named_vars_to_dims.get(x.name) or [None])[-1])
    return [f"{x.name}[{label}]" for label in labels or range(count)]
