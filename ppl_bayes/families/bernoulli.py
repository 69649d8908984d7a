"""Trials that succeed or fail."""

from typing import Any, NamedTuple

import numpy as np

from ..distributions.continuous import Beta
from ..distributions.counts import BetaBinomial, Binomial
from ..family import Columns, Discrepancy, Variables
from ..formatting import percent
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, Rule, require
from ..inputs.sample import Sample
from ..misfit.runs import runs
from ..numerics import Array
from ..numerics.special import beta_kernel, log_share_power
from .scalar import ScalarModel, pymc_power

_BINARY = Rule("0 or 1", lambda x: (x == 0) | (x == 1), "For counts, pass n= and successes=.")


class Trials(NamedTuple):
    """``total`` successes in ``n`` trials."""

    n: Array
    total: Array


class BernoulliModel(ScalarModel):
    """Observations are 1 with probability ``theta``, and otherwise 0.

    The conjugate prior is a Beta. ``fit`` takes the observations, or ``n`` and ``successes``.

    >>> BernoulliModel(Beta(2, 8)).fit(n=40, successes=17).posterior("theta").hpd()
    95% HPD region: 0.249 to 0.514
    """

    _conjugate = Beta
    _range = (0.0, 1.0)
    _statistic = "number of successes"
    _summary_form = ("n", "successes")
    _model_checks = ("runs",)
    _description = "independent trials that succeed with probability theta"

    def _clean(self, sample: Sample) -> Columns:
        sample.require("data", _BINARY)
        return sample.columns

    def _summarize(self, sample: Sample) -> Trials:
        return Trials(sample.n, sample.sum(sample.x))

    def _from_summaries(self, n: Any = None, successes: Any = None) -> tuple[Trials, Labels | None]:
        (n, successes), labels = self._together(n=(n, COUNT), successes=(successes, COUNT))
        require(
            successes <= n,
            "successes must be at most n",
            "Did you swap them?",
            labels,
            successes=successes,
            n=n,
        )
        return Trials(n, successes), labels

    def _summary(self, t: Array, size: Array) -> Trials:
        return Trials(size, t)

    def _update(self, prior: Beta, s: Trials) -> Beta:
        return Beta._of(prior.alpha + s.total, prior.beta + (s.n - s.total))

    def _log_likelihood(self, s: Trials, point: Array) -> Array:
        return beta_kernel(point, 1 - point, s.total, s.n - s.total)

    def _log_constant(self, s: Trials) -> Array:
        return log_share_power(s.total, s.n - s.total)

    def _estimate(self, s: Trials) -> Array:
        return s.total / s.n

    def _information(self, theta: Array) -> Array:
        return 1 / (theta * (1 - theta))

    def _sampling(self, theta: Array, size: Array) -> Binomial:
        return Binomial._of(size, theta)

    def _averaged(self, prior: Beta, size: Array) -> BetaBinomial:
        return BetaBinomial._of(size, prior.alpha, prior.beta)

    def _misfits(self, columns: Columns, s: Trials) -> dict[str, Discrepancy]:
        return {"runs": runs(columns["data"], np.array([s.total, s.n - s.total]))}

    def _remark(self, prior: Any, s: Trials) -> str | None:
        if not isinstance(prior, Beta):
            return None
        weight = s.n / (s.n + prior.alpha + prior.beta)
        return (
            f"The posterior mean gives a weight of {percent(weight)} to the share of successes, "
            "and the rest to the prior mean."
        )

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        return pm.Bernoulli(
            "y", p=v["theta"], observed=columns["data"].astype(int), dims="observation"
        )

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Trials) -> Any:
        return pymc_power(pt, s.total, pt.log(v["theta"])) + pymc_power(
            pt, s.n - s.total, pt.log1p(-v["theta"])
        )

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        return pm.Binomial.dist(n=np.int64(n), p=v["theta"])
