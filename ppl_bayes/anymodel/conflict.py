"""Check each prior of a PyMC model for conflict with the data.

The check is that of Evans and Moshonov: the prior predictive probability that a sufficient
statistic's density is at most its observed value. Where the likelihood is an exponential family
in a variable, its score is an affine function of the sufficient statistic, and is used as such.
Elsewhere the maximum likelihood estimate stands in.
"""

from collections.abc import Iterator

import numpy as np
import pymc as pm
from pytensor.gradient import NullTypeGradError

from ppl_bayes.anymodel import graphs
from ppl_bayes.anymodel.estimation import Data, Estimator
from ppl_bayes.anymodel.result import (
    Conflict,
    Floats,
    not_checked,
    require_count,
    simulated_p_value,
)
from ppl_bayes.anymodel.simulation import Simulator, observed_data, require_simulable
from ppl_bayes.anymodel.structure import Roles, find_roles
from ppl_bayes.anymodel.surprise import DensityRanking, DistanceRanking
from ppl_bayes.progress import progress_bar

_FEWEST = 20  # replicates from which a p-value is given
# Extra replicates sharpen the density of a sufficient statistic. Their number follows from the
# size of the model and never from the clock, so that a seed fixes the result.
_SCORED_ELEMENTS = 10_000_000
_FITTED_ELEMENTS = 600_000
_MOST_BATCHED = 200_000
_MOST_UNBATCHED = 4000
_IMPOSSIBLE = (
    "The likelihood of the data is zero, or not a number, at every parameter value tried from the "
    "prior. Either the data are outside the model's support, or the prior all but rules them out."
)


def prior_conflict(
    model: pm.Model,
    draws: int = 1000,
    rng: np.random.Generator | None = None,
    progress: bool = True,
) -> dict[str, Conflict]:
    """Check each prior of a model against its data.

    Parameters
    ----------
    model
        A PyMC model with observed data, which is left as it is.
    draws
        The number of prior predictive replicates. The least p-value is ``1 / (1 + draws)``.
    rng
        The source of randomness; fresh by default.
    progress
        Whether to show a bar on slow work.

    Returns
    -------
    dict
        A `Conflict` for each free variable that has a prior of its own. Group effects, centred
        or not, have none: their hyperparameters are checked with them integrated out. The
        statistic shown is a scalar's estimate, or a vector's distance from its replicates.

    Raises
    ------
    ValueError
        If the model cannot be simulated.
    """
    require_simulable(model)
    require_count("draws", draws, _FEWEST)
    rng = np.random.default_rng(rng)
    data, roles = observed_data(model), find_roles(model)
    results = {
        rv.name: not_checked(f"The data do not depend on {rv.name!r}, so cannot conflict with it.")
        for rv in roles.idle
    }
    if reason := _obstacle(roles):
        results |= {rv.name: not_checked(reason) for rv in roles.checked}
    elif roles.checked:
        try:
            check = PriorCheck(model, rng)
        except (NotImplementedError, NullTypeGradError) as error:
            reason = f"The check needs the likelihood and its gradient, but PyMC says: {error}"
            results |= {rv.name: not_checked(reason) for rv in roles.checked}
        else:
            results |= check.rank([x[None] for x in data], draws, progress)[0]
    return {rv.name: results[rv.name] for rv in model.free_RVs if rv.name in results}


def _obstacle(roles: Roles) -> str | None:
    discrete = [rv.name for rv in roles.checked + roles.latent if not rv.dtype.startswith("float")]
    if not discrete:
        return None
    return (
        f"The check needs continuous free variables, but {', '.join(map(repr, discrete))} is "
        "discrete. Sum it out, for example with pm.Mixture."
    )


class PriorCheck:
    """A model compiled for the check, which serves any data sets of the same shape.

    Attributes
    ----------
    simulate
        Draws data sets from the prior predictive.
    """

    def __init__(self, model: pm.Model, rng: np.random.Generator):
        data = observed_data(model)
        self._rng, self._roles = rng, find_roles(model)
        self._estimator = Estimator(model, self._roles, data, rng)
        self.simulate = Simulator(model, model.observed_RVs, rng)
        self._elements = sum(values.size for values in data) + 4 * self._estimator.size
        self._scored = self._exponential_family()

    def rank(self, data: Data, draws: int, progress: bool = False) -> list[dict[str, Conflict]]:
        """Rank each data set among one fresh set of `draws` replicates."""
        replicates = self._summarise_replicates(draws, progress)
        failed = draws - len(replicates)
        if len(replicates) < max(_FEWEST, draws / 4):
            refusal = not_checked(
                f"{failed} of {draws} prior predictive replicates failed, as they do when a prior "
                "is so vague that its draws overflow. Use priors that give plausible data.",
                failed,
            )
            return [{rv.name: refusal for rv in self._roles.checked} for _ in data[0]]
        pool = np.vstack([replicates, self._extra_replicates(draws, failed, progress)])
        observed = self._summarise(data)
        columns = {
            rv.name: self._rank_variable(index, observed, pool, len(replicates), failed)
            for index, rv in enumerate(self._roles.checked)
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _rank_variable(
        self, index: int, observed: Floats, pool: Floats, kept: int, failed: int
    ) -> Iterator[Conflict]:
        """Rank one variable in each row of `observed`. The pool's first `kept` rows are shown."""
        size = self._estimator.size
        reference, shown = (
            self._estimator.values(rows[:, :size])[index] for rows in (pool[:kept], observed)
        )
        ranking: DensityRanking | DistanceRanking
        if index in self._scored:
            column = size + self._scored.index(index)
            ranking, ranked = DensityRanking(pool[:, column], self._rng), observed[:, column]
            statistic = "density of the sufficient statistic"
        else:
            estimates, ranked = self._estimator.values(pool[:, :size])[index], shown[:, 0]
            if shown.shape[1] == 1:
                ranking = DensityRanking(estimates[:, 0], self._rng)
                statistic = "density of the maximum likelihood estimate"
            else:
                ranking = DistanceRanking(estimates)
                ranked = ranking.distance(shown)
                reference, shown = ranking.distances[:kept, None], ranked[:, None]
                statistic = "distance of the maximum likelihood estimates from their centre"
        latent = ", ".join(rv.name for rv in self._roles.latent)
        method = f"The {statistic}, ranked among {kept} prior predictive replicates"
        method += f", with {latent} integrated out." if latent else "."
        for value, display in zip(ranked, shown[:, 0], strict=True):
            if np.isnan(value):
                yield not_checked(_IMPOSSIBLE, failed)
                continue
            share, error = ranking.tail(value)
            p_value, mcse = simulated_p_value(share, kept), float(np.hypot(error, 0.5 / kept))
            yield Conflict(p_value, mcse, method, failed, reference[:, 0], float(display))

    def _exponential_family(self) -> list[int]:
        """Find the scalar variables in which the likelihood is an exponential family.

        Just then are its scores at any two values affine functions of one another.
        """
        scalars = [i for i, s in enumerate(self._estimator.spans) if s.stop - s.start == 1]
        if self._roles.latent or not scalars:
            return []
        scores = []
        for data in self._batches(_FEWEST * 2, progress=False):
            x = self._estimator.fit(data)
            scores.append([[self._score(x, data, i, at) for at in (0, 0.7)] for i in scalars])
        if not scores:
            return []
        pairs = np.concatenate(scores, axis=-1)
        return [i for i, pair in zip(scalars, pairs, strict=True) if _is_affine(pair)]

    def _score(self, x: Floats, data: Data, index: int, at: float = 0) -> Floats:
        return self._estimator.score(x, data, self._estimator.spans[index].start, at)

    def _summarise(self, data: Data, fit: bool = True) -> Floats:
        """Give a row for each data set: its best point, then its sufficient statistics."""
        x = self._estimator.fit(data) if fit else np.zeros((len(data[0]), 1))
        rows = np.column_stack([x, *(self._score(x, data, index) for index in self._scored)])
        return np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, np.nan)

    def _summarise_replicates(self, draws: int, progress: bool, fit: bool = True) -> Floats:
        parts = [self._summarise(data, fit) for data in self._batches(draws, progress)]
        rows = np.vstack([np.empty((0, self._estimator.size + len(self._scored))), *parts])
        return rows[~np.isnan(rows[:, 0])]

    def _extra_replicates(self, draws: int, failed: int, progress: bool) -> Floats:
        """Simulate as many more as are cheap, where there is an exact answer to come close to."""
        fit = self._estimator.size > 1  # a lone variable's score needs no estimate of the others
        budget = _FITTED_ELEMENTS if fit else _SCORED_ELEMENTS
        most = _MOST_BATCHED if self.simulate.batched and not failed else _MOST_UNBATCHED
        wanted = min(most, budget // self._elements) if self._scored else 0
        return self._summarise_replicates(wanted - draws, progress, fit)

    def _batches(self, draws: int, progress: bool) -> Iterator[Data]:
        size = graphs.batch_size(self._elements)
        for start in progress_bar(range(0, draws, size), "Prior predictive replicates", progress):
            if data := self.simulate(min(size, draws - start)):
                yield data


@np.errstate(all="ignore")
def _is_affine(pair: Floats) -> bool:
    """Say whether two rows vary, and lie on one line up to rounding."""
    a, b = pair[:, np.isfinite(pair).all(axis=0)]
    if len(a) < _FEWEST // 2 or np.ptp(a) <= 1e-9 * np.abs(a).max():
        return False
    # Each point is held to its own size, or the largest of a heavy tail would decide alone.
    low, high = np.argsort(a)[len(a) // 2], np.abs(a - np.median(a)).argmax()
    slope = (b[high] - b[low]) / (a[high] - a[low])
    error = np.abs(b - b[low] - slope * (a - a[low]))
    return bool(slope > 0 and (error <= 1e-7 * (np.abs(b) + np.median(np.abs(b)))).all())
