"""Check each prior of a PyMC model for conflict with the data.

The check is that of Evans and Moshonov: the prior predictive probability that a sufficient
statistic's density is at most its observed value. Where the likelihood is an exponential family
in a variable, its score is an affine function of the sufficient statistic, and is used as such.
Elsewhere the maximum likelihood estimate stands in.
"""

from collections.abc import Iterator

import numpy as np
import pymc as pm
from numpy.random import Generator
from pytensor.gradient import NullTypeGradError

from ...families.capabilities import Discrepancy
from ...laws.draws.draws import Draws, SizeRanked
from ...numerics import Array, Numbers
from ...numerics.angles import direction, unwrap
from ...numerics.estimate import estimated, mcse_of
from ...numerics.progress import progress_bar
from ...updates.sampling import graphs
from ...updates.sampling.adoption import observed_data, require_simulable
from ...updates.sampling.forward import Simulator
from ...updates.sampling.structure import Roles, find_roles
from ...updates.sampling.transforms import bounds, is_angle
from .estimation import DataSets, Estimator
from .surprise import DistanceRanking

FEWEST = 20  # replicates from which a p-value is given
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


def prior_conflict(model: pm.Model, draws: int, rng: Generator) -> dict[str, Discrepancy]:
    """Check each free variable that has a prior of its own, on so many replicates.

    Group effects, centred or not, have none: their hyperparameters are checked with them
    integrated out. What is shown is a scalar's estimate, or a vector's distance.
    """
    require_simulable(model)
    data, roles = observed_data(model), find_roles(model)
    idle = "The data do not depend on {!r}, so cannot conflict with it."
    results = {rv.name: Discrepancy.lacking(idle.format(rv.name)) for rv in roles.idle}
    if reason := _obstacle(roles):
        results |= {rv.name: Discrepancy.lacking(reason) for rv in roles.checked}
    elif roles.checked:
        try:
            check = PriorCheck(model, rng)
        except (NotImplementedError, NullTypeGradError) as error:
            reason = f"The check needs the likelihood and its gradient, but PyMC says: {error}"
            results |= {rv.name: Discrepancy.lacking(reason) for rv in roles.checked}
        else:
            results |= check.rank([x[None] for x in data.values()], draws)[0]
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

    def __init__(self, model: pm.Model, rng: Generator):
        data = list(observed_data(model).values())
        self._model, self._rng, self._roles = model, rng, find_roles(model)
        self._estimator = Estimator(model, self._roles, data, rng)
        self.simulate = Simulator(model, model.observed_RVs, rng)
        self._elements = sum(values.size for values in data) + 4 * self._estimator.size
        self._scored = self._exponential_family()

    def rank(self, data: DataSets, draws: int) -> list[dict[str, Discrepancy]]:
        """Rank each data set among one fresh set of `draws` replicates."""
        replicates = self._summarise_replicates(draws)
        failed = draws - len(replicates)
        if len(replicates) < max(FEWEST, draws / 4):
            refusal = Discrepancy.lacking(
                f"{failed} of {draws} prior predictive replicates failed, as they do when a prior "
                "is so vague that its draws overflow. Use priors that give plausible data."
            )._replace(failed=failed)
            return [{rv.name: refusal for rv in self._roles.checked} for _ in data[0]]
        pool = np.vstack([replicates, self._extra_replicates(draws, failed)])
        observed = self._summarise(data)
        columns = {
            rv.name: self._rank_variable(index, observed, pool, len(replicates), failed)
            for index, rv in enumerate(self._roles.checked)
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _rank_variable(
        self, index: int, observed: Array, pool: Array, kept: int, failed: int
    ) -> Iterator[Discrepancy]:
        """Rank one variable in each row of `observed`. The pool's first `kept` rows are shown."""
        rv, size = self._roles.checked[index], self._estimator.size
        estimates, seen = (
            self._estimator.values(rows[:, :size])[index]
            for rows in (pool[: kept if index in self._scored else None], observed)
        )
        ranked, values = estimates, seen
        if is_angle(self._model, rv):
            ranked, values = (unwrap(x, direction(estimates, 0)) for x in (estimates, seen))
        law: Draws
        among: Draws
        if seen.shape[1] > 1:
            ranking, how = DistanceRanking(ranked), "maximum likelihood estimates by distance"
            values = shown = ranking.distance(values)
            law = SizeRanked.of(ranking.distances[:kept], (0, np.inf))
            among = SizeRanked.of(ranking.distances)
            statistic = "distance from the replicates' centre"
        else:
            how = "maximum likelihood estimate by density"
            if index in self._scored:
                column, how = [size + self._scored.index(index)], "sufficient statistic by density"
                ranked, values = pool[:, column], observed[:, column]
            among, values = Draws.of(ranked[:, 0]), values[:, 0]
            law = _within(estimates[:kept, 0], *bounds(self._model, rv))
            shown, statistic = seen[:, 0], f"estimate of {rv.name}"
        note = f"ranking the {how} among prior predictive replicates"
        if latent := ", ".join(rv.name for rv in self._roles.latent):
            note += f", with {latent} integrated out"
        for value, display in zip(values, shown, strict=True):
            if np.isnan(value):
                yield Discrepancy.lacking(_IMPOSSIBLE)._replace(failed=failed)
                continue
            p = among.p_value(value)
            if p < 1 / (1 + kept):  # the extra replicates sharpen a p-value, but set no new floor
                p = estimated(1 / (1 + kept), np.hypot(mcse_of(p), 1 / kept))
            yield Discrepancy(law, display, statistic, note=note, p_value=p, failed=failed)

    def _exponential_family(self) -> list[int]:
        """Find the scalar variables in which the likelihood is an exponential family.

        Just then are its scores at any two values affine functions of one another.
        """
        scalars = [i for i, s in enumerate(self._estimator.spans) if s.stop - s.start == 1]
        if self._roles.latent or not scalars:
            return []
        scores = []
        for data in self._batches(FEWEST * 2):
            x = self._estimator.fit(data)
            scores.append([[self._score(x, data, i, at) for at in (0, 0.7)] for i in scalars])
        if not scores:
            return []
        pairs: Array = np.concatenate(scores, axis=-1)
        return [i for i, pair in zip(scalars, pairs, strict=True) if _is_affine(pair)]

    def _score(self, x: Array, data: DataSets, index: int, at: float = 0) -> Array:
        return self._estimator.score(x, data, self._estimator.spans[index].start, at)

    def _summarise(self, data: DataSets, fit: bool = True) -> Array:
        """Give a row for each data set: its best point, then its sufficient statistics."""
        x = self._estimator.fit(data) if fit else np.zeros((len(data[0]), 1))
        rows = np.column_stack([x, *(self._score(x, data, index) for index in self._scored)])
        return np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, np.nan)

    def _summarise_replicates(self, draws: int, fit: bool = True) -> Array:
        parts = [self._summarise(data, fit) for data in self._batches(draws)]
        rows = np.vstack([np.empty((0, self._estimator.size + len(self._scored))), *parts])
        return rows[~np.isnan(rows[:, 0])]

    def _extra_replicates(self, draws: int, failed: int) -> Array:
        """Simulate as many more as are cheap, where there is an exact answer to come close to."""
        fit = self._estimator.size > 1  # a lone variable's score needs no estimate of the others
        budget = _FITTED_ELEMENTS if fit else _SCORED_ELEMENTS
        most = _MOST_BATCHED if self.simulate.batched and not failed else _MOST_UNBATCHED
        wanted = min(most, budget // self._elements) if self._scored else 0
        return self._summarise_replicates(wanted - draws, fit)

    def _batches(self, draws: int) -> Iterator[DataSets]:
        size = graphs.batch_size(self._elements)
        for start in progress_bar(range(0, draws, size), "Prior predictive replicates"):
            if data := self.simulate(min(size, draws - start)):
                yield data


def _within(estimates: Array, lower: Numbers, upper: Numbers) -> Draws:
    """Give the law of some estimates, with the prior's bounds if they keep to them."""
    estimates = estimates[np.isfinite(estimates)]
    inside = np.all((lower <= estimates) & (estimates <= upper))
    return Draws.of(estimates, (np.min(lower), np.max(upper)) if inside else (-np.inf, np.inf))


@np.errstate(all="ignore")
def _is_affine(pair: Array) -> bool:
    """Say whether two rows vary, and lie on one line up to rounding."""
    a, b = pair[:, np.isfinite(pair).all(axis=0)]
    if len(a) < FEWEST // 2 or np.ptp(a) <= 1e-9 * np.abs(a).max():
        return False
    # Each point is held to its own size, or the largest of a heavy tail would decide alone.
    low, high = np.argsort(a)[len(a) // 2], np.abs(a - np.median(a)).argmax()
    slope = (b[high] - b[low]) / (a[high] - a[low])
    error = np.abs(b - b[low] - slope * (a - a[low]))
    return bool(slope > 0 and (error <= 1e-7 * (np.abs(b) + np.median(np.abs(b)))).all())
