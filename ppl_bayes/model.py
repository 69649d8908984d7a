"""The verbs that every model has, before there are any data."""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .family import Family
from .fits.data import Data
from .fits.exact import ExactFit
from .fits.lazy import is_lazy, lazy_fit
from .inputs.labels import dress, join
from .inputs.rules import PROBABILITY, SIZE, checked, fixed, single
from .numerics import Array, quiet
from .planning.bias import Bias, Question
from .planning.power import Goal, Power, read_truth
from .planning.risk import Risk, risk
from .planning.sample_size import SampleSize, sample_size
from .planning.study import Study
from .planning.worth import prior_ess
from .results import stack
from .verbs import prediction
from .verbs.decisions import Loss
from .verbs.events import Event
from .verbs.quantity import Known

if TYPE_CHECKING:
    import pymc as pm


class Model(Family):
    """A sampling family with a prior. An array of ``n`` gives a result for each."""

    @quiet
    def fit(
        self,
        data: Any = None,
        *,
        dim: str | None = None,
        by: Any = None,
        missing: str = "error",
        **given: Any,
    ) -> ExactFit:
        """Fit the model exactly.

        Parameters
        ----------
        data
            Observations in any container with one dimension or one column. None gives the prior.
        dim
            For a DataArray, the dimension that holds the observations. The others make a batch.
        by
            The group of each observation, for a batch of groups; several columns cross.
        missing
            ``"drop"`` leaves out rows with a missing value, which are otherwise an error.
        **given
            The family's summaries in place of the data, or its columns that go with them.
            Arrays of summaries make a batch, and Dask arrays a lazy one.
        """
        if by is None and is_lazy(data, dim, given):
            return cast(
                ExactFit, lazy_fit(self, data, dim, missing, given)
            )  # it has the same verbs
        model = self._bound(data)
        return ExactFit(model, Data.read(model, data, dim, by, missing, given))

    @quiet
    def to_pymc(self, data: Any = None, *, missing: str = "error", **columns: Any) -> "pm.Model":
        """Give a plain PyMC model, whose variable ``y`` has one value for each observation."""
        from .sampling.factory import to_pymc

        fit = self.fit(data, missing=missing, **columns)
        if fit.batch_shape or (observed := fit._data.columns()) is None:
            raise ValueError(
                "to_pymc takes the observations of one data set and one prior, but it was given "
                "summaries or a batch. Pass the data, or use fit(...).sample() on summaries."
            )
        return to_pymc(fit.model, observed, fit._data.summary)

    @quiet
    def prior_predictive(self, n: float = 1, at: Any = None) -> Any:
        """Give the law of a sample's total or mean, or of one outcome among categories."""
        model = self._bound(at)
        law = model._predictive(model._prior, single("n", n, self._size), at)
        return law._dressed(model._row_labels(at, self.prior._labels))

    @quiet
    def predict(self, g: Callable[..., Any], n: int = 1) -> Any:
        """Give the law of a new quantity y, averaged over the prior.

        ``g`` takes parameters by name and gives y's distribution. If it also takes the data ``x``,
        the law is averaged over samples of size ``n`` too.
        """
        before = Known(self, self._prior)
        names, takes_data = prediction.wanted(g, before)
        if not takes_data:
            return prediction.predict(g, before, lambda _: None)._dressed(self.prior._labels)
        if self.prior.batch_shape:
            raise ValueError(
                "g may take x only under one prior, but this is a batch of them. Loop over the "
                "priors."
            )
        rng = fixed()
        points = self._prior._rvs((prediction.CALLS,), rng)
        named, rows = self._named(points), self._simulate(points, int(single("n", n, SIZE)), rng)
        draws = {name: named[name] for name in names}
        laws = [
            prediction.Given(g, {"x": self._as_given(x)}, draws=draws)(i)
            for i, x in enumerate(rows)
        ]
        return prediction.one_from_each(laws)._dressed()

    def _plan(self, psi: Any, n: Any, verb: Callable[[Study, Array], Any]) -> Any:
        """Answer for each prior of a batch, and each sample size."""
        quantity, (sizes, own) = Known(self, self._prior).read(psi), checked("n", n, self._size)
        prior = self.prior
        shape, labels, (_, places) = join(
            ("the prior", prior.batch_shape, prior._labels), ("n", sizes.shape, own)
        )
        if not prior.batch_shape:
            return verb(Study(self, quantity), sizes)._dressed(shape, labels)
        sizes = np.broadcast_to(sizes if places is None else sizes.flat[places], shape)
        models = (
            self._but(prior=self._prior._take(shape, i)._dressed()) for i in range(prod(shape))
        )
        each = [
            verb(Study(model, quantity), size)
            for model, size in zip(models, sizes.flat, strict=True)
        ]
        return stack(each, shape)._dressed(shape, labels)

    @quiet
    def risk(
        self, psi: Any, n: Any, loss: Any = "quadratic", rule: Any = None, actions: Any = None
    ) -> Risk:
        """Give the prior risk of ``rule(data)``, or with no rule the Bayes risk."""
        return self._plan(psi, n, lambda study, n: risk(study, n, Loss.read(loss, actions), rule))

    @quiet
    def bias(self, psi: Any, value: Any = None, *, n: Any, delta: float | None = None) -> Bias:
        """Give the prior chances that the evidence about a value will point the wrong way.

        With no value, each chance is averaged over the prior: these are the biases of estimation,
        and one minus the bias against is the prior coverage of the plausible region. ``delta`` is
        the least difference in ``psi`` that matters.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(4, 4)).bias("theta", 0.5, n=20, delta=0.2)
        Bias for theta = 0.5, to within 0.2, with n = 20
          against    0.263
          in favour  0.226
        """
        return self._plan(psi, n, lambda study, n: Bias.of(Question.read(study, value, delta), n))

    @quiet
    def sample_size(
        self,
        psi: Any,
        value: Any = None,
        *,
        delta: float | None = None,
        against: float = 0.05,
        in_favor: float = 0.05,
    ) -> SampleSize:
        """Give the least n such that every size from n to 2n keeps both biases within bounds."""
        bounds = single("against", against, PROBABILITY), single("in_favor", in_favor, PROBABILITY)
        return self._plan(
            psi, 1, lambda study, _: sample_size(Question.read(study, value, delta), *bounds)
        )

    @quiet
    def power(
        self, psi: Any, hypothesis: Any, prob: float = 0.95, *, n: Any, at: Any = None
    ) -> Power:
        """Give the chance that the posterior will give an interval ``(a, b)`` more than ``prob``.

        ``at`` is the truth: a value of ``psi``, a distribution for it, or a mapping with a value
        for every parameter. Any other parameter, and by default ``psi`` too, follows the prior.
        """
        event, shape, _ = Event.read(hypothesis)
        if shape:
            raise ValueError(
                f"The hypothesis must be one interval, but its shape is {shape}. Loop over them."
            )
        goal = event, single("prob", prob, PROBABILITY), read_truth(at)
        return self._plan(psi, n, lambda study, n: Power.of(Goal(study, *goal), n))

    @quiet
    def prior_ess(self) -> Any:
        """Give the prior's worth in observations, for one continuous parameter.

        >>> import ppl_bayes as pb
        >>> round(pb.BernoulliModel(pb.Beta(30, 10)).prior_ess(), 6)
        40.0
        """
        shape = self.prior.batch_shape
        each = [prior_ess(self._but(prior=prior._dressed())) for prior in self._prior._members()]
        return dress(np.reshape(each, shape), self.prior._labels)
