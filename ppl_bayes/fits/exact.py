"""The exact fit: the oracle that MCMC is held against."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..family import Family
from ..inputs.labels import Labels
from ..inputs.rules import require, single
from ..numerics import Array, Function, quiet
from ..numerics.batches import numbered
from ..verbs.quantity import Known
from .data import Data
from .of_model import ModelFit

if TYPE_CHECKING:
    from .sampled import SampledFit


class ExactFit(ModelFit):
    """A fit by formula or by quadrature, for one data set or a batch."""

    def __init__(self, model: Family, data: Data) -> None:
        super().__init__(model, data)
        prior = model._prior
        if not isinstance(prior, model._conjugate) or not model._always_possible:
            require(
                self._log_evidence > -np.inf,
                f"The data must be possible under the prior, but {prior!r} gives them probability "
                "0",
                "Give prior weight to values that could have produced them.",
                self._labels,
            )

    @cached_property
    def _after(self) -> Known:
        return Known(self.model, self.model._posterior(self.model._prior, self._data.summary))

    @property
    def method(self) -> str:
        """How the posterior is found."""
        exact = self.model._is_vectorised(self.model._prior)
        return "exact" if exact else "exact, by quadrature"

    def _member(self, position: Array, labels: Labels | None = None) -> "ExactFit":
        if not self.batch_shape:
            return self
        prior = self.model._prior._take(self.batch_shape, position)
        model = self.model._but(prior=prior._dressed(labels if prior.batch_shape else None))
        return ExactFit(model, self._data.placed(np.shape(position), labels, position))

    @quiet
    def __getitem__(self, index: Any) -> "ExactFit":
        """Select one fit, or part of the batch, by position."""
        if self._labels:
            return self._at(self._labels.positions[index])
        return self._member(numbered(self.batch_shape)[index])

    @quiet
    def sel(self, **labels: Any) -> "ExactFit":
        """Select one fit, or part of a labelled batch, as in ``fit.sel(site="a")``."""
        if not self._labels:
            raise ValueError(
                f"sel needs a labelled batch, but this fit has no labels for {labels}. Use fit[i]."
            )
        try:
            return self._at(self._labels.positions.sel(labels))
        except KeyError:
            known = {dim: list(index[:6]) for dim, index in self._labels.positions.indexes.items()}
            raise ValueError(
                f"sel must name members of the batch, but {labels} is not among {known}. Check it."
            ) from None

    def _at(self, positions: Any) -> "ExactFit":
        positions = positions.reset_coords(drop=True)
        return self._member(positions.values, Labels.like(positions) if positions.ndim else None)

    def _likelihood(self) -> tuple[Function, Array] | None:
        return self.model._relative_belief(self.model._prior, self._data.summary)

    @quiet
    def predictive(self, n: float = 1, at: Any = None) -> Any:
        """Give the law of a new sample's total or mean, or of one outcome among categories.

        A regression takes the new rows as ``at``, and gives a batch of laws, one for each row.
        """
        law = self.model._predictive(self._after.law, single("n", n, self.model._size), at)
        return law._dressed(self.model._row_labels(at, self._labels))

    @quiet
    def update(self, data: Any = None, **options: Any) -> "ExactFit":
        """Give the fit to all the data so far, under the original prior; see ``fit``."""
        return ExactFit(*self._more(data, options))

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Any = None, **options: Any
    ) -> "SampledFit":
        """Fit the same model by PyMC, and give a fit with the same verbs, from draws.

        NUTS runs through nutpie, on a likelihood of the sufficient statistic that is compiled once
        in a process, so a refit costs the same at any n. It warns of a high R-hat, a low effective
        sample size and divergences. ``options``, such as ``tune`` and ``target_accept``, go to
        ``nutpie.sample``.
        """
        from .sampled import SampledFit

        if self.batch_shape:
            raise ValueError(
                f"sample takes one data set, but this is a batch of shape {self.batch_shape}. "
                "Select one with fit.sel(...) or fit[i]."
            )
        seed = options.pop("random_seed", seed)  # as PyMC spells it
        return SampledFit(
            self.model, self._given, {"draws": draws, "chains": chains, "seed": seed, **options}
        )

    def _points(self, rng: np.random.Generator, draws: int) -> tuple[Array, None]:
        return self._after.law._rvs((4, draws, *self.batch_shape), rng), None
