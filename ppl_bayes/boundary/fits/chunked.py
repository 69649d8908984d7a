"""Run a fit and a question on each chunk of a Dask-backed batch."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...laws.law import Improper
from ...numerics import Array
from ...numerics.batches import numbered
from ...numerics.imports import is_a
from ..distributions.distribution import held
from ..inputs.categories import category_axis
from ..inputs.kinds import Answer
from ..inputs.labels import Labels, labelled, match
from .exact import ExactFit

if TYPE_CHECKING:
    import xarray as xr

    from ..models.model import Model

type Members = Mapping[Hashable, slice | int]
"""The positions of some members, on each of the batch's axes."""

_MEMBER = "one member"


def is_lazy(data: object, dim: str | None, given: Mapping[str, object]) -> bool:
    """Say whether the input is a batch in a Dask-backed DataArray."""

    def chunked(value: object) -> bool:
        return is_a(value, "xarray", "DataArray") and bool(cast("xr.DataArray", value).chunks)

    if data is None:
        return any(map(chunked, given.values()))
    return (
        chunked(data)
        and dim in cast("xr.DataArray", data).dims
        and np.ndim(cast("Array", data)) > 1
    )


@dataclass(frozen=True, eq=False)
class Chunked:
    """A call of ``fit`` whose arrays are not loaded. ``prior`` among them holds the priors' positions."""

    model: "Model"
    arrays: "xr.Dataset"
    core: Hashable  # the dimension of each member's observations or categories
    options: Mapping[str, Any]

    @classmethod
    def of(
        cls, model: "Model", inputs: Mapping[str, object], dim: str | None, missing: str
    ) -> Self:
        """Match the inputs by label, and give them the same chunks."""
        import xarray as xr

        arrays = {name: a for name, value in inputs.items() if (a := labelled(value)) is not None}
        options = {name: value for name, value in inputs.items() if name not in arrays}
        bare = [
            name
            for name, value in options.items()
            if np.ndim(cast("Array", value)) > (dim is not None)
        ]
        if model.prior.labels:
            arrays["prior"] = model.prior.labels.positions
        elif bare := bare + ["prior"] * bool(model.prior.batch_shape):
            raise ValueError(
                f"{bare[0]} must be labelled in a lazy batch, but it is a bare array. Pass a DataArray."
            )
        together = xr.Dataset(dict(zip(arrays, match(arrays), strict=True))).unify_chunks()
        core: Hashable = dim
        if "counts" in arrays:
            core = category_axis(arrays["counts"], getattr(model, "categories", ()))
        if len(together.chunksizes.get(core, ())) > 1:  # each member needs all its observations
            together = together.chunk(dict.fromkeys(together.dims, "auto") | {core: -1})
        together = together.chunk(
            {d: together.chunksizes.get(d, -1) for d in together.dims}
        ).unify_chunks()
        return cls(model, together, core, options | {"dim": dim, "missing": missing})

    @cached_property
    def labels(self) -> Labels:
        """The batch's labels."""
        import xarray as xr

        sizes = {dim: size for dim, size in self.arrays.sizes.items() if dim != self.core}
        coords = self.arrays.drop_dims([self.core], errors="ignore").coords
        return Labels(xr.DataArray(numbered(tuple(sizes.values())), coords, tuple(sizes)))

    def fit(self, arrays: "xr.Dataset") -> ExactFit:
        """Fit some members, whose arrays are loaded."""
        model, given = self.model, {str(name): array for name, array in arrays.items()}
        if (positions := given.pop("prior", None)) is not None:
            prior = model.prior.law.take(model.prior.batch_shape, positions.values)
            model = model.with_prior(
                held(prior, Labels.like(positions) if positions.ndim else None)
            )
        return model.fit(**given, **self.options)

    @cached_property
    def probe(self) -> ExactFit:
        """A batch of one member with next to no data, on which a question shows what it gives."""
        import xarray as xr

        prior = self.model.prior.law
        data = np.arange(3.0 * isinstance(prior, Improper))  # that prior gives no posterior without
        extras = {
            name: self.model.family.extras[name].default
            for name in self.model.family.extras
            if name in {*self.arrays, *self.options}
        }
        first = self.model.with_prior(held(prior.take(prior.batch_shape, 0)))
        return first.fit(
            xr.DataArray(data[None], dims=(_MEMBER, "observation")), dim="observation", **extras
        )

    def placed(self, value: object) -> object:
        """Put an argument that has a value for each member in the batch's order."""
        import xarray as xr

        if isinstance(value, tuple):
            return tuple(map(self.placed, value))
        positions = self.labels.positions
        if isinstance(value, np.ndarray) and value.shape == positions.shape:
            value = xr.DataArray(value, dims=positions.dims)
        return (
            value
            if (array := labelled(value)) is None
            else match({"the batch": positions, "the argument": array})[1]
        )

    def ask(
        self,
        question: Callable[[ExactFit, Members], Sequence[Answer]],
        dtypes: Sequence[type | None],
    ) -> "list[xr.DataArray]":
        """Give the lazy arrays that a question gives on each chunk. A dtype of None is the probe's."""
        import xarray as xr

        dims, arrays = self.labels.positions.dims, self.arrays
        shown = [xr.DataArray(x) for x in question(self.probe, dict.fromkeys(dims, 0))]
        others = [[dim for dim in x.dims if dim != _MEMBER] for x in shown]
        kinds = [dtype or x.dtype for dtype, x in zip(dtypes, shown, strict=True)]
        # A block does not know its own place, so it is given its members' positions on each axis.
        places = [
            xr.DataArray(np.arange(arrays.sizes[d]), dims=d).chunk({d: arrays.chunksizes[d]})
            for d in dims
        ]
        names, layout = list(arrays), arrays.drop_vars(list(arrays))
        own = {name: arrays[name].dims for name in names}
        block = partial(
            _block,
            replace(self, arrays=layout),
            dims,
            own,
            question,
            list(zip(others, kinds, strict=True)),
        )
        found = xr.apply_ufunc(
            block,
            *places,
            *(arrays[name] for name in names),
            input_core_dims=[[]] * len(dims)
            + [[self.core] * (self.core in own[name]) for name in names],
            output_core_dims=others,
            dask="parallelized",
            output_dtypes=kinds,
            dask_gufunc_kwargs={
                "output_sizes": {
                    dim: x.sizes[dim]
                    for x, extra in zip(shown, others, strict=True)
                    for dim in extra
                }
            },
            keep_attrs=False,
        )
        found = found if isinstance(found, tuple) else (found,)
        return [
            x.transpose(*(d for d in extra if d != "component"), ...)
            .rename(None)
            .assign_coords({d: like[d] for d in extra if d in like.coords})
            for x, extra, like in zip(found, others, shown, strict=True)
        ]


def _block(
    source: Chunked,
    dims: tuple[Hashable, ...],
    own: Mapping[Hashable, tuple[Hashable, ...]],
    question: Callable[[ExactFit, Members], Sequence[Answer]],
    outputs: Sequence[tuple[list[Hashable], type]],
    *blocks: Array,
) -> Array | tuple[Array, ...]:
    """Label one chunk again, fit it, and give the question's answers as plain arrays."""
    import xarray as xr

    members = {dim: slice(at.min(), at.max() + 1) for dim, at in zip(dims, blocks, strict=False)}
    sizes = {dim: at.stop - at.start for dim, at in members.items()}
    arrays = source.arrays.isel(members, missing_dims="ignore")
    for (name, axes), values in zip(own.items(), blocks[len(dims) :], strict=True):
        kept = [dim for dim in (*dims, source.core) if dim in axes]
        arrays[name] = kept, values.reshape([sizes.get(dim, values.shape[-1]) for dim in kept])
    found = tuple(
        np.asarray(xr.DataArray(x).variable.set_dims(sizes | {d: x.sizes[d] for d in extra}), dtype)
        for x, (extra, dtype) in zip(question(source.fit(arrays), members), outputs, strict=True)
    )
    return found if len(found) > 1 else found[0]


def narrowed(value: object, members: Members) -> object:
    """Keep the part of a placed argument that belongs to some members."""
    if isinstance(value, tuple):
        return tuple(narrowed(part, members) for part in value)
    if (array := labelled(value)) is None:
        return value
    return array.isel({dim: at for dim, at in members.items() if dim in array.dims}, drop=True)
