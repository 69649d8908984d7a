"""Write the terms of a model's log density in inputs of our own, the data among them."""

from collections.abc import Mapping, Sequence

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import Transform
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...updates.sampling import graphs

type Transforms = Mapping[TensorVariable, Transform | None]
type Point = Mapping[TensorVariable, Array]


class Terms:
    """A model's expressions, with an input for each free variable's transform and for the data."""

    def __init__(
        self,
        model: pm.Model,
        transforms: Transforms,
        inputs: Mapping[TensorVariable, TensorVariable],
    ) -> None:
        self._model = model
        self._maps = {**transforms, **dict.fromkeys(model.observed_RVs)}
        self._values = {
            rv: (rv if transform is None else model.rvs_to_values[rv]).type()
            for rv, transform in self._maps.items()
        }
        self._given = {v: inputs[rv].astype(v.dtype) for rv, v in self._values.items()}

    def each(self, sources: Sequence[TensorVariable]) -> list[TensorVariable]:
        """Give the log density of some variables and Potentials, element by element."""
        variables = [x for x in sources if x in self._maps]
        potentials = [x for x in sources if x not in self._maps]
        terms = [*self._logs(variables), *self._replaced(potentials)]
        found = dict(zip(variables + potentials, self._in_inputs(terms), strict=True))
        return [found[x] for x in sources]

    def total(self, sources: Sequence[TensorVariable]) -> TensorVariable:
        """Give their sum."""
        return pt.add(0.0, 0.0, *(term.sum() for term in self.each(sources)))

    def values(self, variables: Sequence[TensorVariable]) -> list[TensorVariable]:
        """Give some variables on their own scales."""
        return self._in_inputs(self._replaced(variables))

    def depths(self, variables: Sequence[TensorVariable], jacobian: bool) -> list[TensorVariable]:
        """Give minus the log density of each variable's prior.

        Where other variables set that prior's place or spread, it is measured from the centre, so
        that it does not change with them.
        """
        depths = []
        for rv, log in zip(variables, self._logs(variables, jacobian), strict=True):
            depth = -log.sum()
            if graphs.parents(self._model, rv.owner.inputs):
                centre, transform = support_point(rv), self._maps[rv]
                centre = (
                    centre if transform is None else transform.forward(centre, *rv.owner.inputs)
                )
                moved = {self._values[rv]: self._replaced([centre])[0].astype(rv.dtype)}
                depth -= clone_replace(depth, moved, rebuild_strict=False)
            depths.append(depth)
        return self._in_inputs(depths)

    def _logs(
        self, variables: Sequence[TensorVariable], jacobian: bool = True
    ) -> list[TensorVariable]:
        if not variables:
            return []
        return list(
            transformed_conditional_logp(
                variables,
                rvs_to_values=self._values,
                rvs_to_transforms=self._maps,
                jacobian=jacobian,
            )
        )

    def _replaced(self, outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
        return list(
            replace_rvs_by_values(outputs, rvs_to_values=self._values, rvs_to_transforms=self._maps)
        )

    def _in_inputs(self, outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
        return graphs.detach(clone_replace(list(outputs), self._given, rebuild_strict=False))
