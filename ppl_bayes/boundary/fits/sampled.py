"""A fit of a ``Model`` by PyMC."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.random import Generator

from ...families.capabilities import Discrepancy
from ...families.categories import Categorical
from ...families.parameters import Values, at_rows
from ...laws.built.each import Each
from ...laws.joint import DRAWS
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Shape, quiet
from ...numerics.batches import Summary
from ...numerics.estimate import Estimate
from ...numerics.rules import NUMBER
from ...updates.marginal.conditioned import Conditioner, conditioner_of
from ...updates.psi import Psi
from ...updates.sampling.chains import Chains, Sampled, diagnose
from ...updates.sampling.posterior import sample_posterior
from ...verbs.conflict import by_simulation, conflicts
from ...verbs.joint_belief import joint_law
from ..distributions.distribution import Distribution, predicted
from ..inputs.arguments import generator, single
from ..inputs.kinds import Answer, Container, Seed, Table
from .data import Data
from .drawn import DrawnFit
from .exact import ExactFit
from .likelihood import likelihood_at
from .of_model import ModelFit

if TYPE_CHECKING:
    from ..models.model import Model


class SampledFit(ModelFit, DrawnFit):
    """A fit whose posterior is PyMC's draws. Each of its numbers carries a Monte Carlo error.

    The prior is known, so it stays exact; the model check does not involve the posterior.
    """

    _seed: Seed
    _options: Mapping[str, Any]
    _values: Values
    _stats: xr.Dataset | None
    _stream: int
    _problems: tuple[str, ...]

    @quiet
    def __init__(
        self, model: "Model", data: Data, seed: Seed, options: Mapping[str, object]
    ) -> None:
        super().__init__(model, data)
        rng = generator(seed)
        values, stats = sample_posterior(model.family, model.prior.law, data.summary, rng, options)
        named = model.family.space.named(values)
        headline = {name: named[name] for name in self.before.headline}
        problems = diagnose(headline, stats["diverging"].values) if stats else ()
        vars(self).update(
            _seed=seed,
            _options=options,
            _values=values,
            _stats=stats,
            _stream=int(rng.integers(2**63)),
            _problems=tuple(problems),
        )

    @cached_property
    def after(self) -> Sampled:
        return Sampled(self.model.family.space, self._values, self.model.prior.law)

    @property
    def problems(self) -> tuple[str, ...]:
        return self._problems

    @cached_property
    def idata(self) -> xr.DataTree:
        """The sampler's output, as a DataTree."""
        return self.to_datatree(["posterior", "sample_stats"])

    @property
    def _shape(self) -> Shape:
        return self._options["chains"], self._options["draws"]

    @property
    def method(self) -> str:
        how = "NUTS" if self._stats else "independent draws"
        return f"{how} from PyMC, {self._shape[0]} × {self._shape[1]:,} draws"

    @quiet
    def predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        """Give the law of a new sample's total or mean, drawn once at each posterior draw.

        ``n`` is its size. A regression takes the new rows as ``at``, and gives a batch of them.

        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).sample(seed=1)
        >>> round(fit.predictive(n=50).mean())
        19
        """
        family, size = self.model.family, single("n", self.model.sizes(n)[0], NUMBER)
        rows, labels = self.model.new_rows(at, None)
        rng = np.random.default_rng([self._stream, 1])
        if rows is not None:
            law = family.sampling(at_rows(self._values, np.s_[:, :, None]), size, rows)
            draws = law.draw((*self._shape, len(rows)), rng)
        elif isinstance(family, Categorical) and size == 1:
            drawn = family.law(self._values, {}).draw(self._shape, rng)
            everyone = np.arange(len(family.categories))
            return predicted(Chains.of(family.as_given(drawn), atoms=family.as_given(everyone)))
        else:
            draws = (law := family.sampling(self._values, size)).draw(self._shape, rng)
            if isinstance(law, Univariate):
                return predicted(Chains.of(draws, (law.link.lower, law.link.upper)))
        if draws.ndim == 2:
            return predicted(Chains.of(draws))
        return predicted(
            Each.of([Chains.of(x) for x in np.moveaxis(draws, -1, 0)], draws.shape[2:]), labels
        )

    def _conflicts(self, prior: Law, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        """Replace each statistic's law by prior predictive draws of it."""
        found = conflicts(self.model.family, prior, s, invariant)
        rng = np.random.default_rng([self._stream, 0])
        if not any(each.given for each in found.values()):
            return found
        values = self.model.family.space.draw(prior, (DRAWS,), rng)
        return {name: by_simulation(each, values, rng) for name, each in found.items()}

    def _conditioner(self) -> Conditioner:
        family, rng = self.model.family, np.random.default_rng([self._stream, 2])
        return conditioner_of(family, self.model.prior.law, self.data.summary, rng)

    def _log_stated(self, psis: Sequence[Psi], values: Sequence[float]) -> Estimate | None:
        if len(psis) == 1:  # its own law is at hand
            return None
        return Estimate(joint_law(self.before, psis).logpdf(np.array(values)))

    @quiet
    def update(self, data: Container | Table | None = None, **options: Container) -> "SampledFit":
        """Give the fit to all the data so far, sampled afresh; see ``ExactFit.update``.

        ``data`` and ``options`` are the new data, as ``fit`` takes them.

        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).sample(seed=1)
        >>> fit.update(n=10, successes=4).n
        50
        """
        return self._exact.update(data, **options).sample(seed=self._seed, **self._options)

    @property
    @quiet
    def _exact(self) -> ExactFit:
        return ExactFit(self.model, self.given).remembering(self.repairing)

    def repair(self, level: float = 0.05) -> "SampledFit":
        # The exact check chooses the rung, which then does not depend on the seed.
        if (found := (exact := self._exact).repair(level)) is exact:
            return self
        return found.sample(seed=self._seed, **self._options)

    def map(self) -> dict[Hashable, Answer]:
        return self._exact.map()

    def likelihood(self, values: Container) -> Answer:
        return likelihood_at(self, values)

    def draws(self, rng: Generator, count: int) -> tuple[Values, xr.Dataset | None]:
        return {name: np.array(x) for name, x in self._values.items()}, self._stats
