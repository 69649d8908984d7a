"""Simulate data from a PyMC model, and fit it to each set by nutpie, compiling only once."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import nutpie
import pymc as pm
import pytensor
from numpy.random import Generator
from numpy.typing import ArrayLike

from ...numerics import Array
from ...updates.sampling.adoption import observed_data, private_copy, require_simulable
from ...updates.sampling.forward import Simulator
from ...updates.sampling.interrupts import run_nutpie
from ...updates.sampling.structure import imputed
from ...updates.sampling.variables import Elements
from ..ranks import Refit

type Simulate = Callable[[Generator], Mapping[str, ArrayLike]]


def refits(
    model: pm.Model, simulator: pm.Model | Simulate | None, draws: int, rng: Generator
) -> Iterator[Refit | None]:
    """Simulate and refit without end. The model's own data give only their shape."""
    simulate = _as_function(model if simulator is None else simulator, rng)
    free = [rv.name for rv in model.free_RVs if rv not in imputed(model)]
    data = observed_data(model)
    compiled, places = _compile(model, free, data), Elements(model).places

    def refit(truth: Mapping[str, ArrayLike]) -> Refit | None:
        _require_complete(truth, free, data)
        if not all(np.isfinite(truth[name]).all() for name in [*free, *data] if name in truth):
            return None
        fresh = compiled.with_data(**{_slot(name): np.array(truth[name]) for name in data})
        try:
            trace = run_nutpie(
                fresh, rng, draws=draws, chains=1, cores=1, progress_bar=False, save_warmup=False
            )
        except RuntimeError:  # no starting point has a finite density
            return None
        chain = {name: trace.posterior[name].to_numpy()[0] for name in free if name in truth}
        for name, values in chain.items():
            _require_shape(name, truth[name], values.shape[1:])
        return {
            label: (np.asarray(truth[name])[index], chain[name][:, *index])
            for label, (name, index) in places.items()
            if name in chain
        }

    while True:
        yield None if (truth := simulate()) is None else refit(truth)


def _as_function(
    simulator: pm.Model | Simulate, rng: Generator
) -> Callable[[], Mapping[str, ArrayLike] | None]:
    """Give a function that makes one simulation, or None when that fails."""
    if isinstance(simulator, pm.Model):
        require_simulable(simulator)
        variables = simulator.basic_RVs + simulator.deterministics
        draw = Simulator(simulator, variables, rng)
        return lambda: {v.name: x[0] for v, x in zip(variables, draw(1), strict=False)} or None
    if not callable(simulator):
        raise TypeError(
            f"simulator must be a PyMC model or a function, but it is a "
            f"{type(simulator).__name__}. Pass a function from a generator to values by name."
        )
    return lambda: simulator(rng)


def _compile(
    model: pm.Model, free: list[str], data: Mapping[str, Array]
) -> nutpie.compile_pymc.CompiledPyMCModel:
    """Compile a model with its observed values as an input."""
    if discrete := [value.name for value in model.discrete_value_vars]:
        raise ValueError(
            f"model must have continuous free variables for NUTS, but {discrete} are "
            "discrete. Sum them out, for example with pm.Mixture, or drop missing counts."
        )
    copy = private_copy(model)
    for rv in copy.observed_RVs:
        values = data[rv.name].astype(rv.dtype)
        copy.rvs_to_values[rv] = pytensor.shared(values, _slot(rv.name), shape=values.shape)
    return nutpie.compile_pymc_model(copy, var_names=free)


def _slot(name: str) -> str:
    return f"{name}_simulated__"


def _require_complete(truth: object, free: list[str], data: Mapping[str, Array]) -> None:
    if not isinstance(truth, Mapping):
        raise TypeError(
            f"simulator must return a mapping, but it returned a {type(truth).__name__}. "
            f"Return a dict with the keys {[*free, *data]}."
        )
    if not (set(data) <= set(truth) and set(free) & set(truth)):
        raise ValueError(
            f"simulator must give {list(data)} and some of {free}, but it gave {list(truth)}. "
            "Use the model's names."
        )
    for name, values in data.items():
        _require_shape(name, truth[name], values.shape)


def _require_shape(name: str, value: ArrayLike, shape: tuple[int, ...]) -> None:
    if np.shape(value) != shape:
        raise ValueError(
            f"simulator must give {name!r} the shape that it has in the model, {shape}, but it "
            f"gave {np.shape(value)}. Simulate as many values."
        )
