"""NUTS on the sufficient statistic, compiled once for each family and kind of prior."""

import ctypes
import threading
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.replace import graph_replace

from ..distributions.normal_gamma import POWERS, log_determinant
from ..distributions.univariate import Univariate
from ..family import Family, Summary
from ..numerics import Array, Shape
from ..numerics.warp import Warp
from .priors import Recipe
from .standardise import Density, log_integral, standardise

_compiled: dict[Any, "Sampler"] = {}
_lock = threading.Lock()  # PyTensor compiles one model at a time


@dataclass(frozen=True)
class Run:
    """Draws from one continuous prior's posterior."""

    points: Array
    stats: xr.Dataset
    log_evidence: float


@dataclass(frozen=True)
class Sampler:
    """A model whose free variables are moved and scaled by data, so that they are always standard.

    Its unconstrained point u holds the parameter or the locations, then any log precision.
    """

    compiled: Any
    shape: Shape  # of the first part of u
    has_precision: bool

    @classmethod
    def compile(cls, model: Family, recipe: Recipe, s: Summary) -> "Sampler":
        """Build the plain model, with its hyperparameters and summaries as data; standardise it."""
        shape = (len(model._prior.coordinates) - 1,) if model._coords() else ()
        has_precision = recipe.kind == "NormalGamma"
        size = prod(shape) + has_precision
        inputs = _inputs(recipe, s) | _frame(shape, np.zeros(size), np.eye(size), 0.0)
        # One vector holds them all, since nutpie compiles for a second for each that it is given.
        packed = pytensor.shared(_pack(inputs), "packed", shape=_pack(inputs).shape)
        ends = np.cumsum([np.size(value) for value in inputs.values()])
        data = {
            name: packed[end - np.size(x) : end].reshape(x.shape) if np.ndim(x) else packed[end - 1]
            for (name, x), end in zip(inputs.items(), ends.tolist(), strict=True)
        }
        with pm.Model(coords=dict(model._coords().values()), check_bounds=False) as plain:
            v = Recipe(recipe.kind, {k: data[f"prior_{k}"] for k in recipe.arguments}).add(model)
            summary = s._make(data[f"data_{k}"] for k in s._fields)
            pm.Potential("likelihood", model._pymc_log_likelihood(pt, v, summary))
        with pm.Model() as standard:
            z, moved = pm.Flat("z", shape=shape), {}
            step = (data["factor"] * z).sum(axis=1) if shape else data["factor"] * z
            if has_precision:
                last = pm.Flat("z_precision") * data["precision_factor"]
                moved[plain.value_vars[0]] = data["precision_centre"] + last
                # Measuring the locations in units of sigma leaves no funnel when the data are few.
                stretch = -data["funnel"] * last / 2
                step = step * pt.exp(stretch)
                pm.Potential("stretch", prod(shape) * stretch)
                pm.Deterministic("precision", pt.exp(data["precision_centre"] + last))
            moved[plain.value_vars[-1]] = data["centre"] + step
            whole = next(v[name] for name in v if name not in POWERS)
            outputs = [plain.logp(), *plain.replace_rvs_by_values([whole])]
            logp, point = graph_replace(outputs, moved, strict=False)
            pm.Potential("density", logp)
            pm.Deterministic("point", point)
        compiled = nutpie.compile_pymc_model(standard)
        # Any start within 1 of 0 is right, so PyMC need not compile a function to find one.
        return cls(
            replace(compiled, initial_point_func=partial(_start, size)), shape, has_precision
        )

    def _with(self, data: dict[str, Array], centre: Array, factor: Array, funnel: float) -> Any:
        return self.compiled.with_data(
            packed=_pack(data | _frame(self.shape, centre, factor, funnel))
        )

    def run(
        self,
        data: dict[str, Array],
        starts: list[Array],
        weigh: bool,
        rng: np.random.Generator,
        options: dict[str, Any],
    ) -> Run:
        """Sample, with these hyperparameters and summaries."""
        size = self.compiled.n_dim
        density = _density(self._with(data, np.zeros(size), np.eye(size), 0.0))
        centre, factor, _ = max(
            (standardise(density, u) for u in starts), key=lambda found: found[2]
        )
        # In a triangular factor the precision has a column of its own, whose other entries are 0.
        factor = np.linalg.qr(factor[::-1].T, mode="r").T[::-1, ::-1]
        compiled = self._with(data, centre, factor, 1.0)
        try:
            # Steps are so cheap that keeping every other draw gives a larger effective size for
            # little. nutpie's mindepth would too, but it biases the draws from a skewed posterior.
            twice = options | {"draws": 2 * options["draws"]}
            tree = nutpie.sample(compiled, seed=int(rng.integers(2**63)), **twice)
        except AttributeError as error:
            raise TypeError(
                "sample's options must be nutpie.sample's, such as tune and target_accept, but "
                f"one is not. {error}"
            ) from None

        def joined(*names: str) -> Array:
            parts = [
                tree.posterior[name].values[:, 1::2] for name in names[: 1 + self.has_precision]
            ]
            return np.concatenate([x.reshape(*x.shape[:2], -1) for x in parts], axis=-1)

        evidence = np.nan
        if weigh:
            z = joined("z", "z_precision").reshape(-1, size)
            evidence = log_integral(_density(compiled), z, rng) + log_determinant(factor)
        stats = tree.sample_stats.to_dataset()
        diverging = stats["diverging"].values
        stats = stats.isel(draw=slice(1, None, 2)).assign_coords(draw=np.arange(options["draws"]))
        stats["diverging"] = ("chain", "draw"), diverging[:, ::2] | diverging[:, 1::2]
        return Run(joined("point", "precision"), stats, evidence)


def _start(size: int, seed: int | None) -> Array:
    return np.random.default_rng(seed).uniform(-1, 1, size)


def _density(compiled: Any) -> Density:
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


def _inputs(recipe: Recipe, s: Summary) -> dict[str, Array]:
    """Name the hyperparameters and the summaries."""
    named = {f"prior_{k}": v for k, v in recipe.arguments.items()}
    return named | {f"data_{k}": v for k, v in s._asdict().items()}


def _frame(shape: Shape, centre: Array, factor: Array, funnel: float) -> dict[str, Array]:
    """Name the move and the scaling."""
    k = prod(shape)
    return {
        "centre": centre[:k].reshape(shape),
        "factor": factor[:k, :k].reshape(shape * 2),
        "precision_centre": centre[-1],
        "precision_factor": factor[-1, -1],
        "funnel": funnel,
    }


def _pack(inputs: dict[str, Array]) -> Array:
    return np.nan_to_num(
        np.concatenate([np.ravel(value) for value in inputs.values()], dtype=float)
    )


def run_nuts(
    model: Family,
    prior: Any,
    s: Summary,
    weigh: bool,
    rng: np.random.Generator,
    options: dict[str, Any],
) -> Run:
    """Sample the posterior under one continuous prior. ``weigh`` asks for its evidence."""
    recipe, summary = Recipe.of(prior), model._pymc_summary(s)
    with _lock:
        key = type(model), recipe.key
        if key not in _compiled:
            _compiled[key] = Sampler.compile(model, recipe, summary)
    sampler = _compiled[key]
    run = sampler.run(
        _inputs(recipe, summary),
        _starts(prior, model._estimate(s), sampler.compiled.n_dim),
        weigh,
        rng,
        options,
    )
    return (
        Run(run.points[..., 0], run.stats, run.log_evidence)
        if isinstance(prior, Univariate)
        else run
    )


def _starts(prior: Any, estimate: Array, size: int) -> list[Array]:
    """Give the data's own estimate and the prior's centre, on PyMC's unconstrained scale."""
    if isinstance(prior, Univariate):
        warp, points = Warp(*prior._support), np.array([estimate, prior._bulk()[0]])
        starts = (points if np.isinf(prior._support).all() else warp.forward(points))[:, None]
    elif "precision" in prior.coordinates:
        starts = np.array([estimate, prior._centre()])
        starts[0, -1] = starts[0, -1] if 0 < starts[0, -1] < np.inf else starts[1, -1]
        starts[:, -1] = np.log(starts[:, -1])
    else:
        starts = np.zeros((1, size))
    return [u for u in starts if np.isfinite(u).all()] or [np.zeros(size)]
