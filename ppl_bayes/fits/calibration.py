"""Simulation-based calibration of a sampler (Talts and others, 2018)."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..family import Family, select
from ..formatting import chance, number
from ..inputs.rules import PROBABILITY, generator, single, whole
from ..numerics import Array, quiet
from ..progress import progress_bar
from ..results import Result
from ..shown import Plotted, Rows
from ..verbs.quantity import without_restated

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Calibration(Result, Plotted):
    """The ranks of true values among their posterior draws, which are uniform if all is right.

    Attributes
    ----------
    ranks
        For each parameter, its rank in each simulation: from 0 to ``among``.
    p_values
        For each parameter, the test that its ranks are uniform.
    passed
        Whether each of the k p-values is at least ``level`` / k.
    failed
        How many simulations could not be drawn or fitted, and were left out.
    """

    ranks: dict[Any, Array]
    among: int
    p_values: dict[Any, float]
    passed: bool
    level: float
    failed: int

    def to_dataframe(self) -> "pd.DataFrame":
        """Give the ranks, with one row for each simulation."""
        import pandas as pd

        return pd.DataFrame(self.ranks).rename_axis("simulation")

    def _sentence(self) -> str:
        finding = "no fault found" if self.passed else "FAILS, as the ranks are not uniform"
        return f"Calibration: {finding} at level {number(self.level)}"

    def _details(self) -> Rows:
        return [
            (str(name), f"p = {chance(p)}")
            for name, p in sorted(self.p_values.items(), key=lambda pair: pair[1])[:12]
        ]

    def _notes(self) -> list[str]:
        return super()._notes() + [
            f"{self.failed:,} simulations failed, and were left out."
        ] * bool(self.failed)


@quiet
def calibrate(
    model: Any,
    n: int | None = None,
    simulations: int = 200,
    draws: int = 500,
    seed: Any = None,
    simulator: Any = None,
    level: float = 0.01,
) -> Calibration:
    """Draw parameters and data from a model, fit it by MCMC, and rank the truth among the draws.

    The model is compiled once.

    Parameters
    ----------
    model
        One of this library's models, or a PyMC model.
    n
        The size of each data set. A PyMC model's own data fix it.
    simulations, draws
        How many data sets, and the length of the chain on each.
    simulator
        What makes the parameters and the data, if not ``model``: another model of the same kind,
        or for a PyMC model a function from a Generator to the values by name.
    level
        The chance that a right model fails.
    """
    from ..anymodel.ranks import uniformity

    rng, level = generator(seed), float(single("level", level, PROBABILITY))
    simulations = int(single("simulations", simulations, whole(10, "200 is usual.")))
    draws = int(single("draws", draws, whole(20, "500 is usual.")))
    run = _of_ours if isinstance(model, Family) else _of_pymc
    ranks, among, failed = run(model, n, simulations, draws, rng, simulator)
    p_values = {name: uniformity(found, among) for name, found in ranks.items()}
    count = simulations - failed
    return Calibration(
        ranks=ranks,
        among=among,
        p_values=p_values,
        passed=min(p_values.values()) >= level / len(p_values),
        level=level,
        failed=failed,
        method=f"{count:,} simulations, each ranked among {among} draws",
        mcse=float((12 * count) ** -0.5),  # of a mean rank, as a share of the range
    )


def _of_pymc(
    model: Any, n: Any, simulations: int, draws: int, rng: Any, simulator: Any
) -> tuple[dict[Any, Array], int, int]:
    from ..anymodel.adoption import as_pymc
    from ..anymodel.calibration import pymc_ranks
    from ..anymodel.simulation import observed_data

    model = as_pymc(model)
    if n is not None and n not in (sizes := [len(np.atleast_1d(x)) for x in observed_data(model)]):
        warnings.warn(
            f"n={n} is not used: a PyMC model's data fix the size, which is {sizes}. To set the "
            "number of data sets, pass simulations=.",
            stacklevel=4,
        )
    found = pymc_ranks(model, simulations, draws, rng, simulator)
    return found.ranks, found.among, found.failed


def _of_ours(
    model: Family, n: Any, simulations: int, draws: int, rng: Any, simulator: Any
) -> tuple[dict[Any, Array], int, int]:
    from ..anymodel.ranks import rank_among, thinned_size
    from ..sampling.posterior import sample_posterior

    source = model if simulator is None else simulator
    if n is None:
        raise TypeError(
            "n must be given for this model, but n=None. Pass the size of each data set."
        )
    if type(source) is not type(model) or model.prior.batch_shape or source.prior.batch_shape:
        raise TypeError(
            f"model and simulator must each be a {type(model).__name__} with one prior, but they "
            f"are {model!r} and {source!r}. Pass two of a kind."
        )
    names = without_restated(model.parameters)

    def numbers(points: Array) -> Array:
        if points.dtype == object:
            return model._prior._find(points)[:, None]
        return np.stack([model._named(points)[name] for name in names], axis=-1)

    truths = source._prior._rvs((simulations,), rng)
    summaries = source._draw_summaries(truths, single("n", n, model._size), rng)
    ranks = []
    for i in progress_bar(range(simulations), "Calibration"):
        s = select(summaries, (simulations,), i)
        if np.isfinite(
            model._log_likelihood(s, truths[i : i + 1])
        ).all():  # a wild draw may overflow
            points, _ = sample_posterior(model, s, draws, 1, rng)
            ranks.append(rank_among(numbers(truths[i : i + 1])[0], numbers(points[0]), rng))
    if not ranks:
        raise ValueError(
            f"model must fit some simulated data, but all {simulations} simulations overflowed. "
            "Use a less extreme prior."
        )
    return (
        dict(zip(names, np.transpose(ranks), strict=True)),
        thinned_size(draws),
        simulations - len(ranks),
    )
