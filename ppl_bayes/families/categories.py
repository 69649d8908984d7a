"""What families of categorical outcomes share: their data reduce to a table of counts."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ..distributions.dirichlet import by_category
from ..distributions.finite import Finite
from ..family import Columns, Discrepancy, Variables
from ..inputs.containers import as_numbers, show
from ..inputs.labels import Labels
from ..inputs.rules import COUNT, Rule, checked
from ..inputs.sample import Sample
from ..model import Model
from ..numerics import Array
from ..numerics.special import power_log
from ..results import objects


class Counts(NamedTuple):
    """``counts`` has one entry, on its last axis, for each category."""

    n: Array
    counts: Array


class CategoricalModel(Model):
    """A family whose observations are labels. Inside, they are positions among ``categories``."""

    categories: tuple[Hashable, ...]
    _numeric = False
    _conflicts_in_batch = False
    _summary_form = ("counts",)

    def _shares(self, points: Array) -> Array:
        """Give the categories' probabilities at each point."""
        raise NotImplementedError

    def _tables(self, law: Any, n: Array) -> Any:
        """Give the law of the counts of ``n`` outcomes."""
        raise NotImplementedError

    def _next(self, law: Any) -> Array:
        """Give the probabilities of one outcome."""
        raise NotImplementedError

    def _pymc_shares(self, pt: Any, v: Variables) -> Any:
        raise NotImplementedError

    @property
    def _known(self) -> str:
        return f"one of {', '.join(map(show, self.categories))}"

    def _clean(self, sample: Sample) -> Columns:
        import pandas as pd

        codes, seen = pd.factorize(sample.x)
        places = {category: i for i, category in enumerate(self.categories)}
        codes = np.array([places.get(label, -1) for label in seen.tolist()], np.int32)[codes]
        remedy = "Check its spelling, or add it to the model. For a table of counts, pass counts=."
        sample.require("data", Rule(self._known, lambda code: code >= 0, remedy), codes)
        return {"data": codes}

    def _summarize(self, sample: Sample) -> Counts:
        k = len(self.categories)
        cells = sample.x if sample.group is None else sample.group * k + sample.x
        counts = np.bincount(cells, minlength=k * np.size(sample.n)).astype(float)
        return Counts(sample.n, counts.reshape(*sample.shape, k))

    def _from_summaries(self, counts: Any = None) -> tuple[Counts, Labels | None]:
        counts, names, labels = by_category(counts, self.categories)
        counts, k = checked("counts", as_numbers("counts", counts), COUNT)[0], len(self.categories)
        if names is not None:
            if unknown := [name for name in names if name not in self.categories]:
                raise ValueError(
                    f"Each label of counts must be {self._known}, but one is {show(unknown[0])}. "
                    "Check its spelling."
                )
            counts = counts @ np.array(
                [[name == category for category in self.categories] for name in names], float
            )
        if counts.shape[-1:] != (k,):
            raise ValueError(
                f"counts must have one entry for each of the {k} categories, but its shape is "
                f"{counts.shape}. Pass a mapping from label to count."
            )
        return Counts(counts.sum(axis=-1), counts), labels

    def _log_likelihood(self, s: Counts, point: Array) -> Array:
        shares, best = self._shares(point), self._best(s)
        return power_log(s.counts, shares, best, shares - best).sum(axis=-1)

    def _log_constant(self, s: Counts) -> Array:
        n = s.n[..., None]
        return power_log(s.counts, s.counts, n, s.counts - n).sum(axis=-1)

    @staticmethod
    def _best(s: Counts) -> Array:
        return s.counts / s.n[..., None]

    def _conflicts(self, prior: Any, s: Counts, invariant: bool) -> dict[str, Discrepancy]:
        return {
            "theta": Discrepancy(self._tables(prior, s.n), s.counts, "table of counts", s.n > 0)
        }

    @property
    def _labels(self) -> Array:
        numbers = all(isinstance(c, int | float) for c in self.categories)
        return np.array(self.categories) + 0 if numbers else objects(self.categories)

    def _predictive(self, law: Any, n: Array, at: Any = None) -> Any:
        return (
            self._tables(law, n)
            if n > 1
            else Finite._weighted(self._labels, np.log(self._next(law)))
        )

    def _observation(self, points: Array, columns: Columns) -> Finite:
        return Finite._weighted(np.arange(len(self.categories)), np.log(self._shares(points)))

    def _as_given(self, x: Array) -> Array:
        return self._labels[x]

    def _draw_summaries(self, points: Array, n: Array, rng: np.random.Generator) -> Counts:
        return Counts(
            np.full(len(points), n), rng.multinomial(int(n), self._shares(points)).astype(float)
        )

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        import pytensor.tensor as pt

        return pm.Categorical(
            "y", p=self._pymc_shares(pt, v), observed=columns["data"], dims="observation"
        )

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Counts) -> Any:
        return pt.special.xlogy(s.counts, self._pymc_shares(pt, v)).sum(axis=-1)

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        import pytensor.tensor as pt

        shares = self._pymc_shares(pt, v)
        return pm.Multinomial.dist(np.int64(n), shares) if n > 1 else pm.Categorical.dist(shares)

    def _pymc_statistics(self, pm: Any, v: Variables, s: Counts, invariant: bool) -> Variables:
        import pytensor.tensor as pt

        return {"theta": pm.Multinomial.dist(np.int64(s.n), self._pymc_shares(pt, v))}

    def _predicted(self, draws: Array, n: float) -> tuple[Array, Any]:
        return (self._as_given(draws), self._labels) if n == 1 else (draws, self.categories)
