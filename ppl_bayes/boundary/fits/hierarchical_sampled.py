"""The fit of a hierarchical model by PyMC."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.random import Generator

from ...families.parameters import Named
from ...numerics import quiet
from ...numerics.rules import NUMBER
from ...updates.pooling.posterior import EFFECT, NEW_EFFECT
from ...updates.sampling import groups as trees
from ...updates.sampling.chains import diagnose
from ...updates.sampling.pooled import SampledHierarchy, drawn_from
from ..distributions.distribution import Distribution, one_quantity, predicted
from ..inputs.arguments import generator, single
from ..inputs.kinds import Container, Seed, Table
from .data import Data
from .drawn import MCMCFit
from .hierarchical import HierarchicalFit
from .hierarchical_exact import ExactHierarchicalFit

if TYPE_CHECKING:
    from ..models.hierarchical import HierarchicalModel

_DEFAULTS = {"target_accept": 0.95}  # tau's tail needs shorter steps than PyMC's usual ones


class SampledHierarchicalFit(HierarchicalFit, MCMCFit):
    """A fit whose posterior is PyMC's draws. Each of its numbers carries a Monte Carlo error.

    The prior, the checks and the marginal likelihood stay exact.

    Attributes
    ----------
    idata
        What ``pm.sample`` gave.
    """

    idata: xr.DataTree
    _seed: Seed
    _options: Mapping[str, Any]
    _stream: int

    def __init__(
        self, model: "HierarchicalModel", data: Data, seed: Seed, options: Mapping[str, object]
    ) -> None:
        super().__init__(model, data)
        rng = generator(seed)
        spelt = {"progressbar" if k == "progress_bar" else k: v for k, v in options.items()}
        idata = trees.sample(self.to_pymc(), rng, _DEFAULTS | spelt)
        vars(self).update(idata=idata, _seed=seed, _options=options, _stream=rng.integers(2**63))
        _ = self.problems

    @cached_property
    @quiet
    def after(self) -> SampledHierarchy:
        model, link = self.model, self.model.family.parameters[0].link
        priors = {"mu": one_quantity(model.mu.law), "tau": one_quantity(model.tau.law)}
        values = {name: self.idata["posterior"][name].values.copy() for name in (*priors, EFFECT)}
        new = np.random.default_rng([self._stream, 0]).normal(values["mu"], values["tau"])
        return SampledHierarchy(self.names, values | {NEW_EFFECT: link.inverse(new)}, priors, link)

    @cached_property
    def problems(self) -> tuple[str, ...]:
        named = {name: self.after.named[name] for name in self.parameters[:300]}
        return tuple(diagnose(named, np.asarray(self.idata["sample_stats"].get("diverging", ()))))

    @property
    def method(self) -> str:
        return f"MCMC by PyMC, {self._options['chains']} × {self._options['draws']:,} draws"

    @quiet
    def predictive(self, n: float = 1, group: Hashable | None = None) -> Distribution:
        family, size = self.model.family, single("n", self.model.group_model.sizes(n)[0], NUMBER)
        effects, parameter = self.after.named[self.effect_of(group)], family.parameters[0]
        law = family.sampling(parameter.restated(parameter.name, effects), size)
        return predicted(drawn_from(law, effects.shape, np.random.default_rng([self._stream, 1])))

    @quiet
    def update(
        self, data: Container | Table | None = None, **options: Container
    ) -> "SampledHierarchicalFit":
        """Give the fit to all the data so far, sampled afresh; see the exact fit's ``update``.

        ``data`` and ``options`` are the new data, as ``fit`` takes them.

        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5).sample(seed=1)  # doctest: +SKIP
        >>> fit.update(mean=[0.6], se=0.5).groups  # doctest: +SKIP
        [0, 1, 2, 3]
        """
        return self._by_quadrature.update(data, **options).sample(seed=self._seed, **self._options)

    @cached_property
    def _by_quadrature(self) -> ExactHierarchicalFit:
        return ExactHierarchicalFit(self.model, self.data).remembering(self.repairing)

    def repair(self, level: float = 0.05) -> "SampledHierarchicalFit":
        if (found := self._by_quadrature.repair(level)) is self._by_quadrature:
            return self
        return found.sample(seed=self._seed, **self._options)

    def draws(self, rng: Generator, count: int) -> tuple[Named, xr.Dataset]:
        named = {name: self.after.named[name].copy() for name in (*self.after.headline, EFFECT)}
        return named, self.idata["sample_stats"].to_dataset().copy(deep=True)
