"""Fits to Dask arrays, whose results are computed chunk by chunk when they are asked for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import numpy as np

from ..distributions.distribution import Distribution
from ..inputs.containers import is_a
from ..inputs.labels import Labels, labelled, match
from ..results import Result, table
from .fit import Fit

if TYPE_CHECKING:
    import xarray as xr

_WHOLE = ("to_dataframe", "to_datatree", "plot", "report", "update", "rvs", "intervals", "sample")
"""What needs the whole batch at once, and so computes it."""


def is_lazy(data: Any, dim: str | None, given: dict[str, Any]) -> bool:
    """Say whether the input is a batch in a Dask-backed DataArray."""

    def chunked(value: Any) -> bool:
        return is_a(value, "xarray", "DataArray") and value.chunks is not None and value.ndim > 0

    if data is None:
        return any(map(chunked, given.values()))
    return chunked(data) and dim in data.dims and data.ndim > 1


class Step(NamedTuple):
    """An attribute, or with ``args`` a call of it."""

    name: str
    args: tuple[Any, ...] | None = None
    options: Mapping[str, Any] = {}

    def on(self, target: Any, narrow: Callable[[Any], Any] = lambda array: array) -> Any:
        """Take the step, with any labelled argument narrowed to the members at hand."""

        def fitted(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(fitted, value))
            return value if (array := labelled(value)) is None else narrow(array)

        found = getattr(target, self.name)
        if self.args is None:
            return found
        return found(*fitted(self.args), **{k: fitted(v) for k, v in self.options.items()})


@dataclass(frozen=True)
class Recipe:
    """A call of ``fit`` less its arrays, and the steps from that fit to a result."""

    model: Any
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    def on(self, arrays: "xr.Dataset") -> Any:
        """Fit some members and follow the steps. ``prior`` holds their priors' positions."""
        model, given = self.model, {str(name): array for name, array in arrays.items()}
        if (positions := given.pop("prior", None)) is not None:
            prior = model._prior._take(model.prior.batch_shape, positions.values)
            model = model._but(
                prior=prior._dressed(Labels.like(positions) if positions.ndim else None)
            )
        found = model.fit(**given, **self.options)
        for step in self.steps:
            found = step.on(
                found, lambda a: a.sel({d: arrays[d] for d in a.dims if d in arrays.dims})
            )
        return found

    def block(
        self, dims: tuple[Any, ...], dtype: Any, arrays: "xr.Dataset", _key: str
    ) -> "xr.DataArray":
        """Give one chunk of a result."""
        import xarray as xr

        found = self.on(arrays)
        values = found.transpose(*dims) if isinstance(found, xr.DataArray) else found
        coords = {name: c for name, c in arrays.coords.items() if set(c.dims) <= set(dims)}
        return xr.DataArray(np.asarray(values, dtype), coords, dims)


class Lazy:
    """Stands for a fit, a distribution or a result. Its numbers are Dask-backed DataArrays.

    Each step is tried on one member with no data, which shows what it gives and finds bad
    arguments at once. ``compute()`` gives the real object, for the whole batch in memory.
    """

    def __init__(self, recipe: Recipe, arrays: "xr.Dataset", core: Any, probe: Any) -> None:
        self._recipe, self._arrays, self._core, self._probe = recipe, arrays, core, probe

    @property
    def _sizes(self) -> dict[Any, int]:
        return {dim: size for dim, size in self._arrays.sizes.items() if dim != self._core}

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The batch's shape."""
        return tuple(self._sizes.values())

    def compute(self) -> Any:
        """Load the data, and give what this stands for."""
        return self._recipe.on(self._arrays.compute())

    def sel(self, **labels: Any) -> Any:
        """Load some members alone, and give what this stands for."""
        return self._recipe.on(self._arrays.sel(labels, drop=True).compute())

    def __getattr__(self, name: str) -> Any:
        """Follow an attribute or a method."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "to_dataframe" and isinstance(self._probe, Result):
            return self._to_dataframe
        if name in _WHOLE:
            return getattr(self.compute(), name)
        if isinstance(self._probe, Mapping) and name in ("keys", "values", "items"):
            return getattr({key: self[key] for key in self}, name)
        if callable(getattr(self._probe, name)):
            return lambda *args, **options: self._then(Step(name, args, options))
        return self._then(Step(name))

    def __getitem__(self, key: str) -> Any:
        """Follow one check of a set."""
        return self._then(Step("__getitem__", (key,)))

    def __iter__(self) -> Iterator[Any]:
        """Give the names in a set of checks."""
        return iter(self._probe)

    def _to_dataframe(self) -> Any:
        import xarray as xr

        columns = {name: getattr(self, name) for name in (*self._probe._columns, "mcse")}
        return table(dict(xr.Dataset(columns).compute().data_vars))

    def _placed(self, value: Any) -> Any:
        """Give an argument that has a value for each member the batch's own labels."""
        import xarray as xr

        if isinstance(value, tuple):
            return tuple(map(self._placed, value))
        if isinstance(value, np.ndarray) and value.shape == self.batch_shape:
            value = xr.DataArray(value, dims=tuple(self._sizes))
        if (array := labelled(value)) is None:
            return value
        own = {d: self._arrays[d].values for d in self._sizes}
        members = xr.DataArray(np.broadcast_to(0, self.batch_shape), own, tuple(own))
        array = array.assign_coords(
            {d: own[d] for d in array.dims if d in own and d not in array.indexes}
        )
        return match({"the batch": members, "the argument": array})[1]

    def _then(self, step: Step) -> Any:
        import dask.array
        import xarray as xr

        if step.args is not None and step.name != "ppf":
            options = {name: self._placed(value) for name, value in step.options.items()}
            step = Step(step.name, self._placed(step.args), options)
        found = step.on(
            self._probe, lambda a: a.isel({d: 0 for d in a.dims if d in self._sizes}, drop=True)
        )
        recipe = Recipe(self._recipe.model, self._recipe.options, (*self._recipe.steps, step))
        if isinstance(found, Fit | Distribution | Result | Mapping):
            return Lazy(recipe, self._arrays, self._core, found)
        if not (isinstance(found, xr.DataArray) and _MEMBER in found.dims):
            return found
        # With no data a check has no verdict, so the probe cannot show the type of one.
        dtype = object if step.name in ("passed", "bound") else found.dtype
        sizes = {dim: size for dim, size in found.sizes.items() if dim != _MEMBER} | self._sizes
        chunks = [self._arrays.chunksizes.get(dim, size) for dim, size in sizes.items()]
        empty = dask.array.empty(tuple(sizes.values()), chunks=tuple(chunks), dtype=dtype)
        coords = {name: c for name, c in self._arrays.coords.items() if self._core not in c.dims}
        template = xr.DataArray(empty, coords, tuple(sizes))
        block = partial(recipe.block, template.dims, dtype)
        # xarray names a task by its arguments alone, so two results would otherwise share one.
        return (
            xr.map_blocks(block, self._arrays, (uuid4().hex,), template=template)
            .rename(None)
            .drop_vars(self._arrays.attrs["numbered"])
        )

    def __repr__(self) -> str:
        """Describe it without computing it."""
        return f"Lazy {type(self._probe).__name__} for a batch of {self._sizes}"


_MEMBER = "one member"


def lazy_fit(model: Any, data: Any, dim: str | None, missing: str, given: dict[str, Any]) -> Lazy:
    """Hold a call of ``fit`` whose input is chunked."""
    import xarray as xr

    inputs = ({} if data is None else {"data": data}) | given
    arrays = {name: a for name, value in inputs.items() if (a := labelled(value)) is not None}
    options = {name: value for name, value in inputs.items() if name not in arrays}
    bare = [name for name, value in options.items() if np.ndim(value) > (dim is not None)]
    prior = model.prior
    if prior._labels:
        arrays["prior"] = prior._labels.positions
    elif bare := bare + ["prior"] * bool(prior.batch_shape):
        raise ValueError(
            f"{bare[0]} must be labelled in a lazy batch, but it is a bare array. Pass a DataArray."
        )
    together = xr.Dataset(dict(zip(arrays, match(arrays), strict=True))).unify_chunks()
    core = arrays["counts"].dims[-1] if "counts" in arrays else dim
    # A chunk does not know its own place, so members that have no labels are numbered.
    bare = [str(d) for d in together.dims if d != core and d not in together.indexes]
    together = together.assign_coords({d: np.arange(together.sizes[d]) for d in bare})
    together.attrs["numbered"] = bare
    if len(together.chunksizes.get(core, ())) > 1:  # each member needs all its observations
        together = together.chunk(dict.fromkeys(together.dims, "auto") | {core: -1})
    together = together.chunk(
        {d: together.chunksizes.get(d, -1) for d in together.dims}
    ).unify_chunks()
    first = model._but(prior=model._prior._take(prior.batch_shape, 0)._dressed())
    probe = first.fit(
        xr.DataArray(np.zeros((1, 0)), dims=(_MEMBER, "observation")), dim="observation"
    )
    return Lazy(Recipe(model, options | {"dim": dim, "missing": missing}), together, core, probe)
