"""A hierarchical model in PyMC, and its quantities from draws."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from ...families.family import Family, Tensor
from ...families.parameters import Named
from ...families.sample import Sample
from ...laws.built.each import Each
from ...laws.law import Law
from ...laws.univariate import Univariate
from ...numerics import Array, Shape
from ...numerics.batches import Summary, rebuilt
from ...numerics.warp import Link
from ..pooling.posterior import EFFECT, NEW_EFFECT, GroupNames, Hierarchy
from ..psi import Psi
from .chains import Chains
from .factory import add_observations, add_scalar


def _unlinked(link: Link, u: Tensor) -> Tensor:
    if link.is_identity:
        return u
    if np.isinf(link.lower):
        return link.upper - pt.exp(-u)
    size = pt.exp(u) if np.isinf(link.upper) else pt.sigmoid(u)
    if np.isfinite(width := link.upper - link.lower) and width != 1:
        size = width * size
    return link.lower + size if link.lower else size


def non_centred(
    family: Family[Any],
    mu: Univariate,
    tau: Univariate,
    coords: Mapping[str, Sequence[Hashable]],
    s: Summary,
    sample: Sample | None,
) -> pm.Model:
    """Build the model of a row of groups: from their observations, or else from their summaries."""
    parameter, held = family.parameters[0], np.flatnonzero(s.n > 0)
    s = rebuilt(s, (field[held] for field in s))
    if sample is None and (columns := family.as_observations(s)):
        sample = Sample(columns, held)
    rows = {"observation": np.arange(len(sample.x))} if sample else {}
    with pm.Model(coords={**coords, **rows}) as built:
        u = add_scalar("mu", mu) + add_scalar("tau", tau) * pm.Normal("z", dims=tuple(coords))
        effect = pm.Deterministic(EFFECT, _unlinked(parameter.link, u), dims=tuple(coords)).ravel()
        if sample:
            somewhere = parameter.restated(parameter.name, parameter.link.inverse(np.zeros(1)))
            at = parameter.restated(parameter.name, effect[sample.group])
            add_observations(family, at, sample.columns, somewhere)
        else:
            at = parameter.restated(parameter.name, effect[held])
            pm.Potential("likelihood", family.pymc_log_likelihood(s, at))
    return built


def drawn_from(law: Law, shape: Shape, rng: Generator) -> Chains:
    """Draw once from a law for each posterior draw."""
    bounds = (law.link.lower, law.link.upper) if isinstance(law, Univariate) else (-np.inf, np.inf)
    return Chains.of(law.draw(shape, rng), bounds)


class SampledHierarchy(Hierarchy):
    """The laws from (chain, draw, ...) values. The priors give supports and point masses."""

    def __init__(
        self,
        groups: GroupNames,
        values: Mapping[str, Array],
        priors: Mapping[str, Univariate],
        link: Link,
    ) -> None:
        super().__init__(groups)
        effects = np.moveaxis(values[EFFECT].reshape(*values["mu"].shape, -1), -1, 0)
        self.named = dict([*values.items(), *zip(groups.positions, effects, strict=True)])
        self._priors, self._link = priors, link

    def find(self, name: Hashable) -> Univariate:
        if not (prior := self._priors.get(str(name))):
            return Chains.of(self.named[name], (self._link.lower, self._link.upper))
        atoms = prior.parts().atoms
        return Chains.of(self.named[name], prior.support, atoms.ordered if atoms else ())

    def elements(self, vector: str) -> Univariate:
        return Each.of(list(map(self.marginal, self.groups.positions)), self.groups.shape)

    def draws(self, count: int, rng: Generator) -> tuple[Named, Shape]:
        return self.named, self.named[NEW_EFFECT].shape

    def simulated(self, psi: Psi, count: int, rng: Generator) -> Univariate:
        return Chains.of(psi.at(*self.draws(count, rng)))
