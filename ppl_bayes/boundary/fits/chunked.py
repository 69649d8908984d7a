"""Run a fit and a question on each chunk of a Dask-backed batch."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ...laws.law import Improper
from ...numerics import Array
from ...numerics.batches import numbered
from ...numerics.functions import Portable
from ..distributions.distribution import held
from ..inputs.categories import category_axis
from ..inputs.kinds import Answer, is_dataarray
from ..inputs.labels import Labels, joint_dims, labelled, match, point_dims
from .exact import ExactFit

if TYPE_CHECKING:
    import xarray as xr

    from ..models.model import Model

type Members = Mapping[Hashable, slice | int]
"""The positions of some members, on each of the batch's axes."""

_MEMBER = "one member"


def is_lazy(data: object, dim: str | None, given: Mapping[str, object]) -> bool:
    """Say whether the input is a batch in a Dask-backed DataArray."""
    if data is None:
        return any(is_dataarray(value) and value.chunks for value in given.values())
    return is_dataarray(data) and bool(data.chunks) and dim in data.dims and data.ndim > 1


@dataclass(frozen=True, eq=False)
class Chunked:
    """A call of ``fit`` whose arrays are not loaded. Among them, ``prior`` numbers the priors."""

    model: "Model"
    arrays: "xr.Dataset"
    dims: tuple[Hashable, ...]  # of the batch, in the order that a loaded one would have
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
        bare = [name for name, x in options.items() if np.asarray(x).ndim > (dim is not None)]
        if model.prior.batch_shape and not model.prior.labels:
            bare.append("prior")
        if bare:
            raise ValueError(
                f"{bare[0]} must be labelled in a lazy batch, but it is a bare array. Pass a "
                "DataArray."
            )
        arrays = dict(zip(arrays, match(arrays), strict=True))
        dims = joint_dims([array.dims for array in arrays.values()])
        core: Hashable = dim
        if "counts" in arrays:
            core = category_axis(arrays["counts"], getattr(model, "categories", ()))
        if model.prior.labels:
            arrays = {"prior": model.prior.labels.positions, **arrays}
            arrays = dict(zip(arrays, match(arrays), strict=True))
            dims = joint_dims([arrays["prior"].dims, dims])
        together = xr.Dataset(arrays).unify_chunks()
        if len(together.chunksizes.get(core, ())) > 1:  # each member needs all its observations
            together = together.chunk(dict.fromkeys(together.dims, "auto") | {core: -1})
        sizes = {d: together.chunksizes.get(d, -1) for d in together.dims}
        together = together.chunk(sizes).unify_chunks()
        dims = tuple(d for d in dims if d != core)
        return cls(model, together, dims, core, options | {"dim": dim, "missing": missing})

    @cached_property
    def labels(self) -> Labels:
        """The batch's labels."""
        import xarray as xr

        shape = tuple(self.arrays.sizes[dim] for dim in self.dims)
        coords = self.arrays.drop_dims([self.core], errors="ignore").coords
        return Labels(xr.DataArray(numbered(shape), coords, self.dims))

    def fit(self, arrays: "xr.Dataset") -> ExactFit:
        """Fit some members, whose arrays are loaded."""
        model, given = self.model, {str(name): array for name, array in arrays.items()}
        if (positions := given.pop("prior", None)) is not None:
            prior = model.prior.law.take(model.prior.batch_shape, positions.values)
            labels = Labels.like(positions) if positions.ndim else None
            model = model.with_prior(held(prior, labels))
        return model.fit(**given, **self.options)

    @cached_property
    def probe(self) -> ExactFit:
        """A batch of one member with next to no data, on which a question shows what it gives."""
        import xarray as xr

        prior, extras = self.model.prior.law, self.model.family.extras
        data = np.arange(3.0 * isinstance(prior, Improper))  # that prior gives no posterior without
        given = {"data": xr.DataArray(data[None], dims=(_MEMBER, "observation"))}
        given |= {k: extras[k].default for k in extras if k in {*self.arrays, *self.options}}
        first = self.model.with_prior(held(prior.take(prior.batch_shape, 0)))
        return first.fit(**given, dim="observation")

    def points(self, x: object, pairs: bool = True) -> object:
        """Label bare points as the whole batch would, which a chunk of it could not."""
        import xarray as xr

        if labelled(x) is not None or isinstance(x, Set | range):
            return x
        if isinstance(x, tuple):  # the ends of an interval, or one label
            return tuple(self.points(end, pairs) for end in x)
        if not (shape := np.asarray(x).shape):
            return x
        paired = pairs and shape == self.labels.shape
        return xr.DataArray(np.asarray(x), dims=self.dims if paired else point_dims(len(shape)))

    def placed(self, value: object) -> object:
        """Put an argument that has a value for each member in the batch's order."""
        if isinstance(value, tuple):
            return tuple(map(self.placed, value))
        if (array := labelled(value)) is None:
            return value
        return match({"the batch": self.labels.positions, "the argument": array})[1]

    def ask(
        self,
        question: Callable[[ExactFit, Members], Sequence[Answer]],
        dtypes: Sequence[DTypeLike | None],
    ) -> "list[xr.DataArray]":
        """Put a question to each chunk, and give lazy arrays. A dtype may be left to the probe."""
        import xarray as xr

        dims, arrays = self.dims, self.arrays
        shown = [xr.DataArray(x) for x in question(self.probe, dict.fromkeys(dims, 0))]
        others = [[dim for dim in x.dims if dim != _MEMBER] for x in shown]
        probed = (x.dtype if x.dtype.kind in "biuf" else object for x in shown)
        kinds = [dtype or own for dtype, own in zip(dtypes, probed, strict=True)]
        # A block does not know its own place, so it is given its members' positions on each axis.
        places = [
            xr.DataArray(np.arange(arrays.sizes[d]), dims=d).chunk({d: arrays.chunksizes[d]})
            for d in dims
        ]
        names, layout = list(arrays), arrays.drop_vars(list(arrays))
        own = {name: arrays[name].dims for name in names}
        outputs = list(zip(others, kinds, strict=True))
        cores = [[dim for dim in axes if dim == self.core] for axes in own.values()]
        sizes = {dim: size for x in shown for dim, size in x.sizes.items() if dim != _MEMBER}
        found = xr.apply_ufunc(
            _Block(replace(self, arrays=layout), own, question, outputs),
            *places,
            *(arrays[name] for name in names),
            input_core_dims=[*[()] * len(dims), *cores],
            output_core_dims=others,
            dask="parallelized",
            output_dtypes=kinds,
            dask_gufunc_kwargs={"output_sizes": sizes},
            keep_attrs=False,
        )
        found = found if isinstance(found, tuple) else (found,)
        return [
            x.transpose(*(d for d in extra if d != "component"), ...)
            .rename(None)
            .assign_coords({d: like[d] for d in extra if d in like.coords})
            for x, extra, like in zip(found, others, shown, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class _Block(Portable):
    """Labels one chunk again, fits it, and gives a question's answers as plain arrays."""

    source: Chunked  # with its coordinates alone
    axes: Mapping[Hashable, tuple[Hashable, ...]]  # of each of its arrays
    question: Callable[[ExactFit, Members], Sequence[Answer]]
    outputs: Sequence[
        tuple[list[Hashable], DTypeLike]
    ]  # each one's further dimensions, and its type

    def __call__(self, *blocks: Array) -> Array | tuple[Array, ...]:
        import xarray as xr

        source, dims = self.source, self.source.dims
        members = {d: slice(at.min(), at.max() + 1) for d, at in zip(dims, blocks, strict=False)}
        sizes = {dim: at.stop - at.start for dim, at in members.items()}
        arrays = source.arrays.isel(members, missing_dims="ignore")
        for (name, axes), values in zip(self.axes.items(), blocks[len(dims) :], strict=True):
            kept = [dim for dim in (*dims, source.core) if dim in axes]
            shape = tuple(values.shape[-1] if dim == source.core else sizes[dim] for dim in kept)
            arrays[name] = kept, values.reshape(shape)
        answers, found = self.question(source.fit(arrays), members), []
        for answer, (extra, dtype) in zip(answers, self.outputs, strict=True):
            x = xr.DataArray(answer).variable
            found.append(np.asarray(x.set_dims(sizes | {d: x.sizes[d] for d in extra}), dtype))
        return tuple(found) if len(found) > 1 else found[0]


def narrowed(value: object, members: Members) -> object:
    """Keep the part of a placed argument that belongs to some members."""
    if isinstance(value, tuple):
        return tuple(narrowed(part, members) for part in value)
    if (array := labelled(value)) is None:
        return value
    return array.isel({dim: at for dim, at in members.items() if dim in array.dims}, drop=True)
