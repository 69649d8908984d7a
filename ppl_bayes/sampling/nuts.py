"""NUTS on a likelihood of the sufficient statistic, compiled once for each family and kind of prior."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.replace import graph_replace

from ..distributions.univariate import Univariate
from ..family import Family, Summary
from ..numerics import Array
from ..numerics.warp import Warp
from .priors import Recipe
from .standardise import log_integral, standardise

_compiled: dict[Any, "Sampler"] = {}
_lock = threading.Lock()  # a compiled model holds one data set at a time


@dataclass(frozen=True)
class Run:
    """Draws from one continuous prior's posterior."""

    points: Array
    stats: xr.Dataset
    log_evidence: float


@dataclass(frozen=True)
class Sampler:
    """A model whose free vector z is moved and scaled by data, so that it is always standard."""

    compiled: Any
    shared: dict[str, Any]
    size: int

    @classmethod
    def compile(cls, model: Family, recipe: Recipe, s: Summary) -> "Sampler":
        """Build the plain model with its hyperparameters and summaries as data, and standardise it."""
        with pm.Model(coords=dict(model._coords().values())) as plain:
            arguments = {k: _data(f"prior_{k}", v) for k, v in recipe.arguments.items()}
            v = Recipe(recipe.kind, arguments).add(model)
            summary = s._make(_data(f"data_{k}", value) for k, value in s._asdict().items())
            pm.Potential("likelihood", model._pymc_log_likelihood(pt, v, summary))
        names = [name for name in v if name not in ("sigma", "sigma2")]
        (point,) = plain.replace_rvs_by_values(
            [pt.concatenate([v[name].ravel() for name in names])]
        )
        # The precision goes last, as it does in a point.
        values = sorted(plain.value_vars, key=lambda value: value.name.startswith("precision"))
        vector = (len(model._prior.coordinates) - 1,) if model._coords() else ()
        shapes = [vector if value.ndim else () for value in values]
        size = sum(int(np.prod(shape)) for shape in shapes)
        with pm.Model() as standard:
            z = pm.Flat("z", shape=size)
            step = (_data("factor", np.eye(size)) * z).sum(axis=1)
            if recipe.kind == "NormalGamma":
                # Measuring the locations in units of sigma leaves no funnel when the data are few.
                stretch = -_data("funnel", 0.0) * step[-1] / 2
                step = pt.concatenate([step[:-1] * pt.exp(stretch), step[-1:]])
                pm.Potential("stretch", (size - 1) * stretch)
            u = _data("centre", np.zeros(size)) + step
            pieces = (
                [u[:-1] if shapes[0] else u[0], u[-1]]
                if len(values) == 2
                else [u if shapes[0] else u[0]]
            )
            logp, point = graph_replace(
                [plain.logp(), point], dict(zip(values, pieces, strict=True)), strict=False
            )
            pm.Potential("density", logp)
            pm.Deterministic("point", point)
        compiled = nutpie.compile_pymc_model(standard)
        return cls(
            compiled, {variable.name: variable for variable in compiled.shared_var_keys}, size
        )

    def _density(self, u: Array) -> tuple[float, Array]:
        self.shared["centre"].set_value(u, borrow=True)
        height, gradient = self.compiled.logp_func(np.zeros(self.size))
        return float(np.fmax(height, -np.inf)), gradient

    def run(
        self,
        data: dict[str, Array],
        starts: list[Array],
        weigh: bool,
        rng: np.random.Generator,
        options: dict[str, Any],
    ) -> Run:
        """Sample, with these hyperparameters and summaries."""
        data = {
            k: np.array(v, float)
            for k, v in (data | {"factor": np.eye(self.size), "funnel": 0.0}).items()
            if k in self.shared
        }
        for name, value in data.items():
            self.shared[name].set_value(value)
        centre, factor, _ = max(
            (standardise(self._density, u) for u in starts), key=lambda found: found[2]
        )
        # A triangular factor keeps the last coordinate to itself.
        factor = np.linalg.qr(factor[::-1].T, mode="r").T[::-1, ::-1]
        data |= {"centre": centre, "factor": factor} | (
            {"funnel": np.array(1.0)} if "funnel" in data else {}
        )
        tree = nutpie.sample(
            self.compiled.with_data(**data), seed=int(rng.integers(2**63)), **options
        )
        z, evidence = tree.posterior["z"].values.reshape(-1, self.size), np.nan
        if weigh:
            for name, value in data.items():
                self.shared[name].set_value(value)
            evidence = log_integral(
                lambda at: (float(self.compiled.logp_func(at)[0]), None), z, rng
            )
            evidence += np.log(np.abs(np.diag(factor))).sum()
        return Run(tree.posterior["point"].values, tree.sample_stats.to_dataset(), evidence)


def _data(name: str, value: Array) -> Any:
    """Hold a value that can be swapped for another of the same shape."""
    value = np.array(value, float)
    return (
        pt.specify_shape(pm.Data(name, value), value.shape) if value.ndim else pm.Data(name, value)
    )


def run_nuts(
    model: Family,
    prior: Any,
    s: Summary,
    weigh: bool,
    rng: np.random.Generator,
    options: dict[str, Any],
) -> Run:
    """Sample the posterior under one continuous prior. With ``weigh``, estimate its evidence too."""
    recipe, summary = Recipe.of(prior), model._pymc_summary(s)
    data = {f"prior_{k}": v for k, v in recipe.arguments.items()}
    data |= {f"data_{k}": np.nan_to_num(v) for k, v in summary._asdict().items()}
    with _lock:
        key = type(model), recipe.key
        if key not in _compiled:
            _compiled[key] = Sampler.compile(model, recipe, summary)
        sampler = _compiled[key]
        run = sampler.run(
            data, _starts(prior, model._estimate(s), sampler.size), weigh, rng, options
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
