"""Simulation-based calibration of nutpie on a PyMC model that is compiled once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from numpy.typing import ArrayLike, NDArray

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.ranks import rank_among, thinned_size
from ppl_bayes.anymodel.result import require_count
from ppl_bayes.anymodel.simulation import Simulator, observed_data, private_copy, require_simulable
from ppl_bayes.anymodel.structure import is_imputed
from ppl_bayes.progress import progress_bar
from ppl_bayes.sampling.variables import element_names

type Simulate = Callable[[np.random.Generator], Mapping[str, ArrayLike]]


@dataclass(frozen=True, eq=False)
class Ranks:
    """The ranks of the true values among their posterior draws.

    Attributes
    ----------
    ranks
        For each scalar parameter, as ``"mu"`` or ``"b[north]"``, its rank in each simulation.
    among
        The number of thinned draws, so that a rank runs from 0 to this.
    failed
        The number of simulations that could not be drawn or fitted, and were left out.
    """

    ranks: dict[str, NDArray[np.int64]]
    among: int
    failed: int


def pymc_ranks(
    model: pm.Model,
    simulations: int,
    draws: int,
    rng: np.random.Generator,
    simulator: pm.Model | Simulate | None = None,
    progress: bool = True,
) -> Ranks:
    """Simulate parameters and data, fit the model to the data, and rank the parameters.

    Parameters
    ----------
    model
        A PyMC model, which is left as it is. Its data give only their shape.
    simulations
        The number of data sets.
    draws
        The length of the one chain run on each, before thinning.
    rng
        The source of randomness.
    simulator
        What makes the parameters and data, if not `model`: another PyMC model, or a function
        from a generator to a mapping by name. It must give every observed variable, and the
        free variables that it gives are ranked.
    progress
        Whether to show a bar on slow work.

    Returns
    -------
    Ranks
        They are uniform if the simulator, the model and the sampler agree.
    """
    if simulator is None or not isinstance(model, pm.Model):
        require_simulable(model)
    require_count("simulations", simulations, 1)
    require_count("draws", draws, 20)
    simulate = _as_function(model if simulator is None else simulator, rng)
    refit = Refitter(model)
    ranks: dict[str, list[int]] = {}
    failed = 0
    for _ in progress_bar(range(simulations), "Calibration", progress):
        truth = simulate(rng)
        posterior = None if truth is None else refit(truth, draws, rng)
        if truth is None or posterior is None:
            failed += 1
            continue
        for name, values in posterior.items():
            found = rank_among(truth[name], values, rng).ravel()
            for label, rank in zip(
                element_names(model, name, values.shape[1:]), found, strict=True
            ):
                ranks.setdefault(label, []).append(int(rank))
    if not ranks:
        raise ValueError(
            f"model must fit some simulated data, but all {simulations} simulations failed. "
            "Check that the data are finite and within the likelihood's support."
        )
    return Ranks({label: np.array(r) for label, r in ranks.items()}, thinned_size(draws), failed)


def _as_function(
    simulator: pm.Model | Simulate, rng: np.random.Generator
) -> Callable[[np.random.Generator], Mapping[str, ArrayLike] | None]:
    """Give a function that makes one simulation, or None when that fails."""
    if isinstance(simulator, pm.Model):
        require_simulable(simulator)
        variables = simulator.basic_RVs + simulator.deterministics
        draw = Simulator(simulator, variables, rng)
        return lambda _: {v.name: x[0] for v, x in zip(variables, draw(1), strict=False)} or None
    if not callable(simulator):
        raise TypeError(
            f"simulator must be a PyMC model or a function, but it is a "
            f"{type(simulator).__name__}. Pass a function from a generator to values by name."
        )
    return simulator


class Refitter:
    """A model compiled for nutpie, with its observed values as an input."""

    def __init__(self, model: pm.Model):
        self._names = [rv.name for rv in model.free_RVs if not is_imputed(rv)]
        self._data = {
            rv.name: x for rv, x in zip(model.observed_RVs, observed_data(model), strict=True)
        }
        if discrete := [value.name for value in model.discrete_value_vars]:
            raise ValueError(
                f"model must have continuous free variables for NUTS, but {discrete} are "
                "discrete. Sum them out, for example with pm.Mixture, or drop missing counts."
            )
        copy = private_copy(model)
        for rv in copy.observed_RVs:
            data = self._data[rv.name].astype(rv.dtype)
            copy.rvs_to_values[rv] = graphs.as_shared(data, _slot(rv.name), shape=data.shape)
        self._compiled = nutpie.compile_pymc_model(copy, var_names=self._names)

    def __call__(
        self, truth: Mapping[str, ArrayLike], draws: int, rng: np.random.Generator
    ) -> dict[str, NDArray[Any]] | None:
        """Give one chain's draws of the parameters that `truth` names, or None on failure."""
        self._require_complete(truth)
        names = [name for name in self._names if name in truth]
        if not all(np.isfinite(truth[name]).all() for name in [*names, *self._data]):
            return None
        compiled = self._compiled.with_data(
            **{_slot(name): np.array(truth[name]) for name in self._data}
        )
        try:
            trace = nutpie.sample(
                compiled,
                draws=draws,
                chains=1,
                cores=1,
                seed=graphs.draw_seed(rng),
                progress_bar=False,
                save_warmup=False,
            )
        except RuntimeError:  # no starting point has a finite density
            return None
        return {name: trace.posterior[name].to_numpy()[0] for name in names}

    def _require_complete(self, truth: Mapping[str, ArrayLike]) -> None:
        if not isinstance(truth, Mapping):
            raise TypeError(
                f"simulator must return a mapping, but it returned a {type(truth).__name__}. "
                f"Return a dict with the keys {[*self._names, *self._data]}."
            )
        if not (set(self._data) <= set(truth) and set(self._names) & set(truth)):
            raise ValueError(
                f"simulator must give {list(self._data)} and some of {self._names}, but it gave "
                f"{list(truth)}. Use the model's names."
            )
        for name, data in self._data.items():
            if np.shape(truth[name]) != data.shape:
                raise ValueError(
                    f"simulator must give {name!r} the shape of the model's data, {data.shape}, "
                    f"but it gave {np.shape(truth[name])}. Simulate as many values."
                )


def _slot(name: str) -> str:
    return f"{name}_simulated__"
