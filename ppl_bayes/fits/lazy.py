"""Fits to Dask arrays, whose results are computed chunk by chunk when they are asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.distribution import Distribution
from ..inputs.labels import Labels, is_a, labelled, match
from ..numerics import Array
from ..results import Result, table
from .fit import Fit

type Step = tuple[str, Any, Any]
"""An attribute (its name, None, None), or a call of it (its name, arguments, keywords)."""

_WHOLE = ("to_dataframe", "to_datatree", "plot", "report", "sel", "sample", "update", "rvs")
"""What needs the whole batch at once."""


def _chunked(value: Any) -> bool:
    return is_a(value, "xarray", "DataArray") and value.chunks is not None


def is_lazy(data: Any, dim: str | None, given: dict[str, Any]) -> bool:
    """Say whether the input is a batch in a Dask-backed DataArray."""
    if data is not None:
        return dim is not None and _chunked(data) and dim in data.dims
    return any(map(_chunked, given.values()))


def _follow(target: Any, steps: tuple[Step, ...]) -> Any:
    for name, args, options in steps:
        target = getattr(target, name)
        target = target if args is None else target(*args, **options)
    return target


@dataclass(frozen=True)
class Source:
    """A call of ``fit``, held until a chunk of its input arrives."""

    model: Any
    arrays: dict[str, Any]
    others: dict[str, Any]
    dim: str | None

    def fit(self, blocks: dict[str, Any]) -> Any:
        """Fit to some members, as plain arrays with one batch axis."""
        import xarray as xr

        model, blocks = self.model, dict(blocks)
        if "prior" in blocks:
            prior = model._prior._take(model.prior.batch_shape, blocks.pop("prior"))
            model = model._but(
                prior=prior._dressed(
                    Labels.like(xr.DataArray(np.zeros(prior.batch_shape), dims="member"))
                )
            )
        axes = {name: ["member", self.core(name)][: block.ndim] for name, block in blocks.items()}
        return model.fit(
            **{k: xr.DataArray(v, dims=axes[k]) for k, v in blocks.items()}, **self.others
        )

    def core(self, name: str) -> Any:
        """Give the dimension of an input that each member needs whole, if any."""
        dims = self.arrays[name].dims
        return dims[-1] if name == "counts" else self.dim if self.dim in dims else None

    def answer(self, steps: tuple[Step, ...], dtype: Any, *blocks: Array) -> Array:
        """Follow the steps on one chunk."""
        cores = [self.core(name) is not None for name in self.arrays]
        shapes = [b.shape[: b.ndim - core] for b, core in zip(blocks, cores, strict=True)]
        shape = np.broadcast_shapes(*shapes)
        flat = [
            np.broadcast_to(b, shape + b.shape[len(own) :]).reshape(-1, *b.shape[len(own) :])
            for b, own in zip(blocks, shapes, strict=True)
        ]
        answer = np.asarray(
            _follow(self.fit(dict(zip(self.arrays, flat, strict=True))), steps), dtype
        )
        return (
            np.moveaxis(answer.reshape(answer.shape[:-1] + shape), 0, -1)
            if answer.ndim > 1
            else answer.reshape(shape)
        )


class Lazy:
    """Stands for a fit, a distribution or a result. Its numbers are Dask-backed DataArrays.

    Each step is tried on one member with no data, which shows what it gives and finds bad
    arguments at once. ``compute()`` gives the real object, for the whole batch in memory.
    """

    def __init__(self, source: Source, steps: tuple[Step, ...], probe: Any) -> None:
        self._source, self._steps, self._probe = source, steps, probe

    def compute(self) -> Any:
        """Load the data, and give what this stands for."""
        import dask

        source = self._source
        (arrays,) = dask.compute({k: v for k, v in source.arrays.items() if k != "prior"})
        return _follow(source.model.fit(**arrays, **source.others), self._steps)

    def __getattr__(self, name: str) -> Any:
        """Follow an attribute or a method."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "to_dataframe" and isinstance(self._probe, Result):
            return self._to_dataframe
        if name in _WHOLE or name in ("intervals", "batch_shape"):
            return getattr(self.compute(), name)
        if callable(getattr(self._probe, name)):
            return lambda *args, **options: self._then((name, args, options))
        return self._then((name, None, None))

    def __getitem__(self, key: Any) -> Any:
        """Follow one check of a set."""
        return (
            self._then(("__getitem__", (key,), {}))
            if isinstance(self._probe, Mapping)
            else self.compute()[key]
        )

    def __iter__(self) -> Iterator[Any]:
        """Give the names in a set of checks."""
        return iter(self._probe)

    def _to_dataframe(self) -> Any:
        import xarray as xr

        columns = xr.Dataset(
            {name: getattr(self, name) for name in (*self._probe._columns, "mcse")}
        )
        return table(dict(columns.compute().data_vars))

    def _then(self, step: Step) -> Any:
        import xarray as xr

        if isinstance(self._probe, Mapping) and step[0] in ("values", "items"):
            return getattr({name: self[name] for name in self}, step[0])()
        values = [*(step[1] or ()), *(step[2] or {}).values()]
        if any(
            is_a(v, "xarray", "DataArray") and v.ndim
            for each in values
            for v in (each if isinstance(each, tuple) else [each])
        ):
            raise TypeError(
                f"The arguments of {step[0]} must be the same for every member of a lazy batch, but "
                "one is a DataArray. Call .compute() first."
            )
        steps, source, found = (*self._steps, step), self._source, _follow(self._probe, (step,))
        if isinstance(found, Fit | Distribution | Result | Mapping):
            return Lazy(source, steps, found)
        if not (isinstance(found, xr.DataArray) and "member" in found.dims):
            return found
        if found.dims[-1] != "member" or found.ndim > 2:
            return _follow(self.compute(), (step,))
        dtype = found.dtype if step[0] not in ("passed", "bound") else object
        extra = {dim: found.sizes[dim] for dim in found.dims[:-1]}
        return xr.apply_ufunc(
            lambda *blocks: source.answer(steps, dtype, *blocks),
            *source.arrays.values(),
            input_core_dims=[[d] if (d := source.core(name)) else [] for name in source.arrays],
            output_core_dims=[list(extra)],
            dask="parallelized",
            output_dtypes=[dtype],
            dask_gufunc_kwargs={"output_sizes": extra},
            keep_attrs=False,
        ).rename(None)

    def __repr__(self) -> str:
        """Describe it without computing it."""
        sizes = {
            d: n
            for k, a in self._source.arrays.items()
            for d, n in a.sizes.items()
            if d != self._source.core(k)
        }
        return f"Lazy {type(self._probe).__name__} for a batch of {sizes}; .compute() gives it in memory"


def lazy_fit(model: Any, data: Any, dim: str | None, missing: str, given: dict[str, Any]) -> Lazy:
    """Hold a call of ``fit`` whose input is chunked."""
    import xarray as xr

    inputs = ({} if data is None else {"data": data}) | given
    arrays = {
        name: array for name, value in inputs.items() if (array := labelled(value)) is not None
    }
    others = {name: value for name, value in inputs.items() if name not in arrays}
    if model.prior._labels:
        arrays["prior"] = model.prior._labels.positions
    if bare := [name for name, value in others.items() if np.ndim(value)] + ["prior"] * (
        bool(model.prior.batch_shape) and "prior" not in arrays
    ):
        raise ValueError(
            f"{bare[0]} must be labelled in a lazy batch, but it is a bare array. Pass a DataArray."
        )
    source = Source(
        model,
        dict(zip(arrays, match(arrays), strict=True)),
        others | {"dim": dim, "missing": missing},
        dim,
    )
    for name, array in source.arrays.items():
        if (core := source.core(name)) and array.chunks and len(array.chunksizes[core]) > 1:
            source.arrays[name] = array.chunk(dict.fromkeys(array.dims, "auto") | {core: -1})
    one = {"prior": np.zeros(1, int)} if "prior" in arrays else {}
    empty = xr.DataArray(np.zeros((1, 0)), dims=("member", "obs"))
    probe = Source(model, {"data": empty}, {"dim": "obs"}, "obs").fit(one | {"data": empty.values})
    return Lazy(source, (), probe)
