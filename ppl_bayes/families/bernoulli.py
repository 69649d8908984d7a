"""Trials that succeed or fail."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..laws.formulas.continuous import Beta
from ..laws.formulas.counts import BetaBinomial, Binomial
from ..numerics import Array
from ..numerics.rules import COUNT, Rule, require
from ..numerics.special import beta_kernel, log_choose, log_odds_kernel, log_share_power
from .capabilities import (
    Checked,
    Conjugate,
    Discrepancy,
    OneStatistic,
    Summarised,
    pymc_power,
    weighing,
)
from .family import Extra, Tensor, Variables
from .misfit.runs import runs, shuffled
from .misfit.shares import dealt, of_shares
from .parameters import Parameter, Values
from .sample import Columns, Sample

_SWAPPED = "Did you swap them?"
_BINARY = Rule(
    "0 or 1", lambda x: (x == 0) | (x == 1), "For counts, pass trials=, or n= and successes=."
)


class Trials(NamedTuple):
    """``total`` successes in ``trials``, in ``n`` counts. ``constant`` is Σ log C(trials, x)."""

    n: Array
    trials: Array
    total: Array
    constant: Array


class Bernoulli(OneStatistic[Trials], Conjugate[Trials, Beta], Summarised[Trials], Checked[Trials]):
    """Each observation counts the successes, of probability ``theta``, in one trial or several."""

    parameters = (Parameter("theta", 0, 1),)
    description = "independent trials that succeed with probability theta"
    extras = {"trials": Extra(COUNT, 1)}
    summaries = {"n": COUNT, "successes": COUNT, "trials": COUNT}
    conjugate = Beta
    statistic_name = "number of successes"
    model_checks = ("runs",)

    def clean(self, sample: Sample) -> Columns:
        if "trials" not in sample.columns:
            sample.require("data", _BINARY)
            return sample.columns
        sample.require("data", COUNT)
        sample.require("trials", COUNT)
        trials = sample.columns["trials"]
        sample.require("data", Rule("at most trials", lambda x: x <= trials, _SWAPPED))
        return sample.columns

    def summarize(self, sample: Sample) -> Trials:
        if (trials := sample.columns.get("trials")) is None:
            return self.summary(sample.sum(sample.x), sample.n)
        ways = log_choose(trials.astype(float), sample.x.astype(float))
        return Trials(sample.n, sample.sum(trials), sample.sum(sample.x), sample.sum(ways))

    def from_summaries(self, given: Mapping[str, Array]) -> Trials:
        if "n" in given and "trials" in given:
            raise TypeError("successes goes with n or trials, but both were given. Leave one out.")
        n, successes = self.needed(given, "trials" if "trials" in given else "n", "successes")
        require(successes <= n, "successes must be at most n", _SWAPPED, successes=successes, n=n)
        return self.summary(successes, n)

    def statistic(self, s: Trials) -> tuple[Array, Array]:
        return s.total, s.trials

    def summary(self, t: Array, size: Array) -> Trials:
        return Trials(size, size, t, 0 * size)

    def as_observations(self, s: Trials) -> Columns:
        return {"data": s.total, "trials": s.trials}

    def log_likelihood(self, s: Trials, at: Values) -> Array:
        return beta_kernel(at["theta"], 1 - at["theta"], s.total, s.trials - s.total)

    def log_likelihood_on_link(self, s: Trials, u: Array) -> Array:
        return log_odds_kernel(u, s.total, s.trials - s.total)

    def log_constant(self, s: Trials) -> Array:
        return s.constant + log_share_power(s.total, s.trials - s.total)

    def best(self, s: Trials) -> Array:
        return s.total / s.trials

    def information(self, theta: Array) -> Array:
        return 1 / (theta * (1 - theta))

    def law_at(self, theta: Array, size: Array) -> Binomial:
        return Binomial(size, theta)

    def observation(self, at: Values, columns: Columns) -> Binomial:
        return Binomial(self.column(columns, "trials").astype(float), at["theta"])

    def update(self, prior: Beta, s: Trials) -> Beta:
        return Beta(prior.alpha + s.total, prior.beta + (s.trials - s.total))

    def averaged(self, prior: Beta, n: Array, rows: Array | None = None) -> BetaBinomial:
        return BetaBinomial(n, prior.alpha, prior.beta)

    def remark(self, prior: Beta, s: Trials) -> str:
        return weighing("the share of successes", s.trials / (s.trials + prior.alpha + prior.beta))

    def misfits(self, columns: Columns, s: Trials) -> dict[str, Discrepancy]:
        if "trials" in columns:
            return {"dispersion": of_shares(columns["data"], columns["trials"])}
        return {"runs": runs(columns["data"], np.array([s.total, s.trials - s.total]))}

    def given_summary(self, columns: Columns, s: Trials, count: int, rng: Generator) -> Array:
        if "trials" in columns:
            return dealt(columns["trials"].astype(int), int(s.total), count, rng)
        return shuffled(columns["data"].astype(int), count, rng)

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        if "trials" in columns:
            trials = pm.Data("trials", columns["trials"].astype(int), dims="observation")
            return pm.Binomial("y", n=trials, p=at["theta"], **options)
        return pm.Bernoulli("y", p=at["theta"], **options)

    def pymc_log_likelihood(self, s: Trials, at: Variables) -> Tensor:
        failures = pymc_power(s.trials - s.total, np.log1p(-at["theta"]))
        return pymc_power(s.total, np.log(at["theta"])) + failures
