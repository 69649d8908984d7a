"""NUTS on the sufficient statistic, compiled once for each family and kind of prior."""

import ctypes
import threading
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from numpy.random import Generator
from nutpie.compile_pymc import CompiledPyMCModel
from pytensor.graph.replace import graph_replace

from ...families.family import Family
from ...families.parameters import Space, Values
from ...laws.built.integrated import Independent
from ...laws.foreign.wrapped import pickled
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.joint import Joint
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, Shape, scalar
from ...numerics.batches import Summary, rebuilt
from ...numerics.triangles import log_determinant
from ..marginal.bridge import bridge
from ..marginal.density import OneByOne
from .graphs import Compiled, batch_size, compile_batched, evaluate
from .interrupts import run_nutpie
from .priors import Recipe, add_recipes, recipes
from .standardise import Density, standardise

type Inputs = dict[Hashable, Array]
"""All that a compiled model can swap: hyperparameters, summaries and the family's constants."""

_WEIGHED = 2048  # draws that give a run's evidence
_compiled: dict[Hashable, "Sampler"] = {}
_lock = threading.Lock()  # PyTensor compiles or runs one graph at a time


class Run(NamedTuple):
    """Draws from one continuous prior's posterior."""

    values: Values
    stats: xr.Dataset | None
    log_evidence: float


@dataclass(frozen=True)
class Sampler:
    """A model whose free variables are moved and scaled by data, so that they are always standard.

    Its unconstrained point u lists the free variables, with any scale of the others last.
    """

    compiled: CompiledPyMCModel
    point: Compiled

    @classmethod
    def compile(
        cls, family: Family[Any], listed: Sequence[Recipe], s: Summary, inputs: Inputs
    ) -> Self:
        """Build the plain model with its inputs as data, and standardise it."""
        space, size = family.space, _size(family.space, listed)
        inputs = inputs | _frame(np.zeros(size), np.eye(size), 0.0)
        # One vector holds them all, since nutpie compiles for a second for each that it is given.
        packed = pytensor.shared(_pack(inputs), "packed", shape=_pack(inputs).shape)
        ends = np.cumsum([np.size(value) for value in inputs.values()])
        data = {
            key: packed[end - np.size(x) : end].reshape(x.shape) if np.ndim(x) else packed[end - 1]
            for (key, x), end in zip(inputs.items(), ends.tolist(), strict=True)
        }
        symbolic = copy(family)
        for name in family.constants:
            if ("constant", name) in data:
                vars(symbolic)[name] = data["constant", name]
        listed = [r._replace(arguments={k: data[r.name, k] for k in r.arguments}) for r in listed]
        with pm.Model(check_bounds=False) as plain:
            at = add_recipes(space, listed, labelled=False)
            summary = rebuilt(s, (data["summary", k] for k in s._fields))
            pm.Potential("likelihood", symbolic.pymc_log_likelihood(summary, at))
        with pm.Model() as standard:
            z, factor = pm.Flat("z", shape=size), data["factor"]
            # Measuring the locations in units of sigma leaves no funnel when the data are few.
            stretch = data["funnel"] * factor[-1, -1] * z[-1]
            step = (factor[:, :-1] * z[:-1]).sum(axis=1) * pt.exp(stretch) if size > 1 else 0.0
            u, moved, start = data["centre"] + step + factor[:, -1] * z[-1], {}, 0
            for variable in reversed(plain.value_vars):
                length = size - len(plain.value_vars) + 1 if variable.ndim else 1
                own = u[start : start + length] if variable.ndim else u[start]
                moved[variable], start = variable.type.filter_variable(own), start + length
            point = pt.concatenate([pt.atleast_1d(at[p.name]) for p in space.parameters])
            outputs = [plain.logp(), *plain.replace_rvs_by_values([point])]
            logp, point = graph_replace(outputs, moved, strict=False)
            pm.Potential("density", logp + (size - 1) * stretch)
        # NumPy turns draws into parameters, which saves a third of the time spent compiling.
        slots = {z: z.type(), packed: packed.type()}
        to_point = compile_batched([*slots.values()], graph_replace([point], slots))
        compiled = nutpie.compile_pymc_model(standard)
        # Any start within 1 of 0 is right, so PyMC need not compile a function to find one.
        return cls(replace(compiled, initial_point_func=partial(_start, size)), to_point)

    def _with(
        self, inputs: Inputs, centre: Array, factor: Array, funnel: float
    ) -> CompiledPyMCModel:
        return self.compiled.with_data(packed=_pack(inputs | _frame(centre, factor, funnel)))

    def standardised(
        self, inputs: Inputs, starts: list[Array], funnel: float
    ) -> tuple[CompiledPyMCModel, float]:
        """Give the model for these inputs, and the log of the volume that its scaling removes."""
        size = self.compiled.n_dim
        density = _density(self._with(inputs, np.zeros(size), np.eye(size), 0.0))
        climbs = [standardise(density, u) for u in starts]
        centre, factor, _ = max(climbs, key=lambda found: found[2])
        # In a triangular factor the last variable depends on its own z alone.
        factor = np.linalg.qr(factor[::-1].T, mode="r").T[::-1, ::-1]
        return self._with(inputs, centre, factor, funnel), float(log_determinant(factor))

    def points(self, standardised: CompiledPyMCModel, z: Array) -> Array:
        """Give the parameters at each of a standardised model's draws."""
        (packed,), rows = standardised.shared_data.values(), z.reshape(-1, z.shape[-1])
        step = batch_size(packed.size)
        blocks = np.split(rows, range(step, len(rows), step))
        with _lock:
            found = [self.point(x, np.broadcast_to(packed, (len(x), packed.size))) for x in blocks]
        return np.concatenate([x for (x,) in found]).reshape(*z.shape[:-1], -1)


def _start(size: int, seed: int | None) -> Array:
    return np.random.default_rng(seed).uniform(-1, 1, size)


def _density(compiled: "CompiledPyMCModel") -> Density:
    """Call the density that nutpie compiled, as its sampler does: through its C interface."""
    x, gradient, height = (np.empty(length) for length in (compiled.n_dim, compiled.n_dim, 1))
    pointers = [a.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for a in (x, gradient, height)]

    def density(u: Array) -> tuple[float, Array]:
        x[:] = u
        failed = compiled.compiled_logp_func.ctypes(
            len(x), *pointers, compiled.user_data.ctypes.data
        )
        return (-np.inf, x * np.nan) if failed else (float(height[0]), gradient.copy())

    return density


def _size(space: Space, listed: Sequence[Recipe]) -> int:
    """Count the unconstrained coordinates."""
    return len(space.headline) - sum(recipe.kind in ("Fixed", "Dirichlet") for recipe in listed)


def _frame(centre: Array, factor: Array, funnel: float) -> Inputs:
    """Name the move and the scaling."""
    return {"centre": centre, "factor": factor, "funnel": scalar(funnel)}


def _pack(inputs: Inputs) -> Array:
    flat = [np.ravel(value) for value in inputs.values()]
    return np.nan_to_num(np.concatenate(flat, dtype=float))


def _sampler(family: Family[Any], listed: Sequence[Recipe], s: Summary) -> tuple[Sampler, Inputs]:
    """Find or compile the model. A constant that cannot be data is a part of its identity."""
    inputs: Inputs = {
        (r.name, k): np.asarray(v, float) for r in listed for k, v in r.arguments.items()
    }
    inputs |= {("summary", k): np.asarray(v, float) for k, v in zip(s._fields, s, strict=True)}
    others = {}
    for name, value in family.constants.items():
        if isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f":
            inputs["constant", name] = np.asarray(value)
        else:
            others[name] = value
    shapes = [(key, value.shape) for key, value in inputs.items()]
    key = type(family), *(recipe[:2] for recipe in listed), *shapes, pickled(others)
    with _lock:
        if key not in _compiled:
            _compiled[key] = Sampler.compile(family, listed, s, inputs)
    return _compiled[key], inputs


def run_nuts(
    family: Family[Any],
    prior: Law,
    s: Summary,
    weigh: bool,
    rng: Generator,
    options: Mapping[str, Any],
) -> Run:
    """Sample the posterior under one continuous prior. ``weigh`` asks for its evidence."""
    space, listed = family.space, recipes(family.space, prior)
    if not (size := _size(space, listed)):
        return _at_one_point(family, prior, s, (options["chains"], options["draws"]))
    sampler, inputs = _sampler(family, listed, s)
    funnel = {"GivenSigma": -0.5, "Flat": float(size > 1)}.get(listed[-1].kind, 0.0)
    compiled, log_volume = sampler.standardised(inputs, _starts(family, prior, s, size), funnel)
    try:
        # Steps are so cheap that keeping every other draw gives a larger effective size for
        # little. nutpie's mindepth would too, but it biases the draws from a skewed posterior.
        tree = run_nutpie(compiled, rng, **{**options, "draws": 2 * options["draws"]})
    except AttributeError as error:
        raise TypeError(
            "sample's options must be nutpie.sample's, such as tune and target_accept, but one is "
            f"not. {error}"
        ) from None
    z, evidence = tree.posterior["z"].values[:, 1::2], np.nan
    if weigh:
        some = z[:, :: 1 + z[..., 0].size // _WEIGHED]
        evidence = bridge(OneByOne(_density(compiled), size), some, rng) + log_volume
    stats = tree.sample_stats.to_dataset()
    diverging = stats["diverging"].values
    stats = stats.isel(draw=slice(1, None, 2)).assign_coords(draw=np.arange(options["draws"]))
    stats["diverging"] = ("chain", "draw"), diverging[:, ::2] | diverging[:, 1::2]
    return Run(space.split(space.headline, sampler.points(compiled, z)), stats, evidence)


def _at_one_point(family: Family[Any], prior: Law, s: Summary, shape: Shape) -> Run:
    """Stand in for a run where the prior fixes every parameter."""
    at = family.space.values(prior, prior.centre())
    log = family.pymc_log_likelihood(s, {name: pt.as_tensor(x) for name, x in at.items()})
    return Run({name: np.full(shape, x) for name, x in at.items()}, None, float(evaluate([log])[0]))


def _starts(family: Family[Any], prior: Law, s: Summary, size: int) -> list[Array]:
    """Give the data's own estimate and the prior's centre, on PyMC's unconstrained scale."""
    space = family.space
    if isinstance(prior, Dirichlet):
        return [np.zeros(size)]
    if isinstance(prior, Univariate):
        prior = Independent((prior,), space.headline)
    order = prior.coordinates if isinstance(prior, Joint) else space.headline
    points = [space.join(order, family.estimate(s))]
    if isinstance(prior, Joint):
        points.append(prior.centre())
    links = dict(enumerate(p.link for p in space.parameters for _ in p.labels or (p.name,)))
    links = prior.links if isinstance(prior, Independent) else links
    starts = np.array([[link.forward(point[i]) for i, link in links.items()] for point in points])
    starts[0] = np.where(np.isfinite(starts[0]), starts[0], starts[-1])
    return [u for u in starts if np.isfinite(u).all()] or [np.zeros(size)]
