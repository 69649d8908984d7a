"""What families of categorical outcomes share: their data reduce to a table of counts."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..laws.formulas.dirichlet import Multinomial
from ..laws.formulas.finite import Finite
from ..laws.joint import Joint
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.batches import objects
from ..numerics.rules import COUNT, Rule
from ..numerics.special import power_log
from ..numerics.text import show
from .capabilities import Conditioned, Discrepancy, Sufficient, Summarised
from .family import Tensor, Variables
from .misfit.runs import shuffled
from .parameters import Values
from .sample import Columns, Sample


class Counts(NamedTuple):
    """``counts`` has one entry, on its last axis, for each category."""

    n: Array
    counts: Array

    @property
    def shares(self) -> Array:
        """The counts as shares of their total."""
        return self.counts / self.n[..., None]


@dataclass(frozen=True, eq=False)
class Categorical(Sufficient[Counts], Summarised[Counts], Conditioned[Counts]):
    """A family whose observations are labels. Inside, they are positions among ``categories``."""

    categories: tuple[Hashable, ...]

    summaries = {"counts": COUNT}

    @abstractmethod
    def shares(self, at: Values) -> Array:
        """Give the categories' probabilities."""

    def pymc_shares(self, at: Variables) -> Tensor:
        """Give the same in PyMC's terms."""
        return self.shares(at)

    @property
    def constants(self) -> Mapping[str, object]:
        return {}

    @property
    def known(self) -> str:
        """The rule for a label, in words."""
        return f"one of {', '.join(map(show, self.categories))}"

    def clean(self, sample: Sample) -> Columns:
        import pandas as pd

        codes, seen = pd.factorize(sample.x)
        places = {category: i for i, category in enumerate(self.categories)}
        codes = np.array([places.get(label, -1) for label in seen.tolist()], np.int32)[codes]
        remedy = "Check its spelling, or add it to the model. For a table of counts, pass counts=."
        sample.require("data", Rule(self.known, lambda code: code >= 0, remedy), codes)
        return {"data": codes}

    def as_given(self, x: Array) -> Array:
        numbers = all(isinstance(c, int | float) for c in self.categories)
        return (np.array(self.categories) + 0 if numbers else objects(self.categories))[x]

    def summarize(self, sample: Sample) -> Counts:
        k = len(self.categories)
        cells = sample.x if sample.group is None else sample.group * k + sample.x
        counts = np.bincount(cells, minlength=k * np.size(sample.n)).astype(float)
        return Counts(sample.n, counts.reshape(*sample.shape, k))

    def from_summaries(self, given: Mapping[str, Array]) -> Counts:
        return Counts(given["counts"].sum(axis=-1), given["counts"])

    def log_likelihood(self, s: Counts, at: Values) -> Array:
        shares = self.shares(at)
        return power_log(s.counts, shares, s.shares, shares - s.shares).sum(axis=-1)

    def log_constant(self, s: Counts) -> Array:
        n = s.n[..., None]
        return power_log(s.counts, s.counts, n, s.counts - n).sum(axis=-1)

    def observation(self, at: Values, columns: Columns) -> Finite:
        return Finite.weighted(np.arange(len(self.categories)), np.log(self.shares(at)))

    def sampling(self, at: Values, n: Array, rows: Array | None = None) -> Multinomial:
        return Multinomial(n, self.shares(at), self.categories)

    def one_outcome(self, table: Joint) -> Univariate:
        """Turn the law of a table of one outcome into the law of its label."""
        shares = np.broadcast_arrays(*(table.marginal(c).mean() for c in self.categories))
        return Finite.weighted(
            self.as_given(np.arange(len(shares))), np.log(np.stack(shares, axis=-1))
        )

    def draw_summaries(self, at: Values, n: Array, rng: Generator) -> Counts:
        counts = rng.multinomial(int(n), self.shares(at)).astype(float)
        return Counts(np.full(len(counts), n), counts)

    def conflicts(self, s: Counts, predictive: Callable[[Array], Law]) -> dict[str, Discrepancy]:
        given = partial(self.sampling, n=s.n)
        return {
            "theta": Discrepancy(predictive(s.n), s.counts, "table of counts", s.n > 0, given=given)
        }

    def given_summary(self, columns: Columns, s: Counts, count: int, rng: Generator) -> Array:
        return shuffled(columns["data"], count, rng)

    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        import pymc as pm

        return pm.Categorical("y", p=self.pymc_shares(at), **options)

    def pymc_log_likelihood(self, s: Counts, at: Variables) -> Tensor:
        import pytensor.tensor as pt

        return pt.special.xlogy(s.counts, self.pymc_shares(at)).sum(axis=-1)
