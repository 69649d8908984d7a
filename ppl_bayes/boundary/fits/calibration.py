"""Simulation-based calibration of a sampler (Talts and others, 2018)."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ...families.parameters import Values, at_rows
from ...laws.formulas.finite import Finite
from ...numerics import Array, quiet
from ...numerics.batches import select
from ...numerics.progress import progress_bar
from ...numerics.rules import NUMBER, whole
from ...numerics.text import chance, number
from ...numerics.warning import warn
from ...verbs.ranks import Refit, rank_among, thinned_size, uniformity
from ..inputs.arguments import generator, probability, single
from ..inputs.kinds import Seed
from ..models.model import Model
from ..results.result import Result
from ..results.shown import Card, Plotted, Rows

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from ...updates.sampling.adoption import UserModel
    from ...verbs.pymc_checks.refits import Simulate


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

    ranks: dict[Hashable, Array]
    among: int
    p_values: dict[Hashable, float]
    passed: bool
    level: float
    failed: int

    def __bool__(self) -> bool:
        """Give ``passed``."""
        return self.passed

    def to_dataframe(self) -> "pd.DataFrame":
        """Give the ranks, with one row for each simulation."""
        import pandas as pd

        return pd.DataFrame(self.ranks).rename_axis("simulation")

    def sentence(self) -> str:
        finding = "no fault found" if self.passed else "FAILS, as the ranks are not uniform"
        return f"Calibration: {finding} at level {number(self.level)}"

    def details(self) -> Rows:
        worst = sorted(self.p_values, key=self.p_values.__getitem__)[:12]
        return [(str(name), f"p = {chance(self.p_values[name])}") for name in worst]

    def card(self) -> Card:
        card = super().card()
        lost = [f"{self.failed:,} simulations failed, and were left out."] if self.failed else []
        return card._replace(notes=[*card.notes, *lost])


@quiet
def calibrate(
    model: "Model | UserModel",
    n: int | None = None,
    simulations: int = 200,
    draws: int = 500,
    seed: Seed = None,
    simulator: "Model | pm.Model | Simulate | None" = None,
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
    seed
        A whole number or a Generator; by default the draws are fresh.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> pb.calibrate(pb.BernoulliModel(pb.Beta(2, 8)), n=20, seed=1).passed  # doctest: +SKIP
    True
    """
    rng, level = generator(seed), probability("level", level)
    simulations = int(single("simulations", simulations, whole(10, "200 is usual.")))
    draws = int(single("draws", draws, whole(20, "500 is usual.")))
    if isinstance(model, Model):
        refits = _of_model(
            model, model if simulator is None else simulator, n, simulations, draws, rng
        )
    else:
        refits = _of_pymc(model, simulator, n, draws, rng)
    rows = [
        {name: rank_among(truth, chain, rng) for name, (truth, chain) in refit.items()}
        for _ in progress_bar(range(simulations), "Calibration")
        if (refit := next(refits))
    ]
    if not rows:
        raise ValueError(
            f"model must fit some simulated data, but all {simulations} simulations failed. Use a "
            "less extreme prior, and check that the data are within the likelihood's support."
        )
    ranks = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    count, among = len(rows), thinned_size(draws)
    p_values = {name: uniformity(found, among) for name, found in ranks.items()}
    return Calibration(
        ranks=ranks,
        among=among,
        p_values=p_values,
        passed=min(p_values.values()) >= level / len(p_values),
        level=level,
        failed=simulations - count,
        method=f"{count:,} simulations, each ranked among {among} draws",
        mcse=float((12 * count) ** -0.5),  # of a mean rank, as a share of the range
    )


def _of_pymc(
    model: "UserModel",
    simulator: "pm.Model | Simulate | None",
    n: int | None,
    draws: int,
    rng: Generator,
) -> Iterator[Refit | None]:
    from ...updates.sampling.adoption import observed_data, private_copy
    from ...verbs.pymc_checks.refits import refits

    model = private_copy(model)
    sizes = [len(np.atleast_1d(x)) for x in observed_data(model).values()]
    if n is not None and n not in sizes:
        warn(
            f"n={n} is not used: a PyMC model's data fix the size, which is {sizes}. To set the "
            "number of data sets, pass simulations=."
        )
    return refits(model, simulator, draws, rng)


def _of_model(
    model: Model, source: object, n: int | None, count: int, draws: int, rng: Generator
) -> Iterator[Refit | None]:
    from ...updates.sampling.posterior import sample_posterior

    if n is None:
        raise TypeError(
            "n must be given for this model, but n=None. Pass the size of each data set."
        )
    if not isinstance(source, type(model)) or model.prior.batch_shape or source.prior.batch_shape:
        raise TypeError(
            f"model and simulator must each be a {type(model).__name__} with one prior, but they "
            f"are {model!r} and {source!r}. Pass two of a kind."
        )

    family, prior = model.family, model.prior.law

    def numbers(values: Values, name: Hashable) -> Array:
        x = family.space.named(values)[name]
        return prior.find(x) if isinstance(prior, Finite) and prior.labelled else x

    truths = family.space.draw(source.prior.law, (count,), rng)
    size = single("n", model.sizes(n)[0], NUMBER)
    if source is not model and family.constants:  # a summary would hold the simulator's own
        summaries = family.summarize_blocks(source.family.simulate(truths, size, rng))
    else:
        summaries = source.family.draw_summaries(truths, size, rng)
    for i in range(count):
        s, truth = select(summaries, (count,), i), at_rows(truths, slice(i, i + 1))
        if not np.isfinite(family.log_likelihood(s, truth)).all():  # a wild draw may overflow
            yield None
            continue
        chains, _ = sample_posterior(family, prior, s, rng, {"draws": draws, "chains": 1})
        yield {
            name: (numbers(truth, name)[0], numbers(chains, name)[0])
            for name in family.space.headline
        }
