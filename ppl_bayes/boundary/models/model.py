"""A family with a prior, and the verbs that come before the data."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...families.capabilities import OneStatistic, Summarised
from ...families.categories import Categorical
from ...families.family import Family
from ...laws.built.integrated import Independent
from ...laws.foreign.external import as_prior
from ...laws.law import Improper
from ...numerics import Array, quiet, scalar
from ...numerics.batches import numbered
from ...numerics.functions import UserFunction
from ...numerics.rules import FINITE, POSITIVE, SIZE, Rule
from ...numerics.text import brief
from ...updates.choose import choose
from ...updates.posterior import Known
from ...verbs.decisions import Loss
from ...verbs.informativity import degrees
from ...verbs.planning.bias import Question
from ...verbs.planning.designs.scenario import Truth
from ...verbs.planning.power import Goal
from ...verbs.planning.sample_size import sample_size
from ...verbs.planning.study import Study
from ...verbs.planning.worth import prior_ess
from ...verbs.prediction import predict_before
from ..distributions.distribution import Distribution, held
from ..distributions.priors import placed
from ..fits.chunked import is_lazy
from ..fits.data import Data
from ..fits.exact import ExactFit
from ..fits.lazy import LazyFit
from ..fits.of_model import predictive_of
from ..inputs.arguments import (
    batch,
    checked,
    one_value,
    probability,
    read_event,
    require_plain_meaning,
    single,
)
from ..inputs.kinds import Answer, Container, Foreign, Hypothesis, Prior, PsiLike, Table
from ..inputs.labels import Labels, dress, join, naming
from ..inputs.observations import Observations, read
from ..results.informativity import Informativity
from ..results.planning import Bias, Power, Risk, SampleSize
from ..results.result import Result, dressed, stacked
from ..results.shown import Card, Rows, Shown, Unchanging
from .by_name import read_prior

if TYPE_CHECKING:
    import pymc as pm


class Model(Shown, Unchanging):
    """A family with a prior. In its verbs, an array of ``n`` gives a result for each.

    Parameters
    ----------
    family
        The likelihood: see ``Family``.
    prior
        A distribution of the parameter, or a mapping with a distribution for each parameter.
    """

    family: Family[Any]
    prior: Distribution

    @quiet
    def __init__(self, family: Family[Any], prior: Prior) -> None:
        if not isinstance(family, Family):
            raise TypeError(
                f"family must be an instance of a Family, but family={family!r}. Call its class."
            )
        # A copy, since its owner may go on to change its constants.
        vars(self).update(family=copy(family), prior=read_prior(family, prior))
        choose(family, self.prior.law)  # refuse now a prior that no update takes

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return self.family.space.names

    def with_prior(self, prior: Distribution) -> Self:
        """Give the same model under a prior that is known to suit it."""
        twin = copy(self)
        vars(twin).update(prior=prior)
        return twin

    @quiet
    def fit(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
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
            lazy = LazyFit.of(self, data, dim, missing, given)
            return cast("ExactFit", lazy)  # it has the same verbs
        return ExactFit(*self.read(data, dim=dim, by=by, missing=missing, **given))

    @quiet
    def read(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
    ) -> tuple[Self, Data]:
        """Check what ``fit`` takes. Gives the model, once it knows their layout, and the data."""
        family = self.family
        summaries = family.summaries if isinstance(family, Summarised) else {}
        if unknown := set(given) - {*summaries, *family.extras}:
            options = ", ".join(dict.fromkeys(("data", *family.extras, *summaries)))
            raise TypeError(
                f"{type(self).__name__}.fit takes {options}, but it was given "
                f"{unknown.pop()!r}. Use those names."
            )
        given = {key: value for key, value in given.items() if value is not None}
        if not (own := [key for key in given if key not in family.extras]):
            if data is None and given:
                raise TypeError(
                    f"{next(iter(given))} goes with observations or summaries, but fit was given "
                    "neither. Pass the data too."
                )
            columns = {"data": [] if data is None else data} | given
            return self, Data.of(family, self._observations(columns, dim, by, missing))
        if data is not None or dim is not None or by is not None:
            raise ValueError(
                f"fit takes observations or summaries, but it was given both: {own[0]} with data, "
                "dim or by. Leave one out, or add the other with update()."
            )
        if stray := set(given) - set(summaries):
            raise TypeError(
                f"{stray.pop()} goes with observations, but summaries were given. The summaries "
                f"are {', '.join(summaries)}."
            )
        assert isinstance(family, Summarised)
        arrays, labels = self._summaries(
            {name: (value, summaries[name]) for name, value in given.items()}
        )
        with naming(labels):
            return self, Data(family.from_summaries(arrays), labels)

    def _observations(
        self, columns: dict[str, Container], dim: str | None, by: Container | None, missing: str
    ) -> Observations:
        return read(columns, not isinstance(self.family, Categorical), dim, by, missing)

    def _summaries(
        self, given: dict[str, tuple[object, Rule]]
    ) -> tuple[dict[str, Array], Labels | None]:
        arrays, shape, labels = batch(**given)
        spread = (np.broadcast_to(array, shape)[()] for array in arrays)
        return dict(zip(given, spread, strict=True)), labels

    def new_rows(
        self, at: Table | None, labels: Labels | None
    ) -> tuple[Array | None, Labels | None]:
        """Give a regression's design at new rows, and the labels of a batch's predictives there."""
        if at is not None:
            raise TypeError(
                f"at is for a regression's new rows, but {type(self).__name__} has none. Leave "
                "it out."
            )
        return None, labels

    def sizes(self, n: Container) -> tuple[Array, Labels | None]:
        """Check sample sizes."""
        return checked(
            "n", n, self.family.size_rule if isinstance(self.family, OneStatistic) else SIZE
        )

    @quiet
    def to_pymc(
        self, data: Container | Table | None = None, *, missing: str = "error", **columns: Container
    ) -> "pm.Model":
        """Give a plain PyMC model, whose variable ``y`` has one value for each observation."""
        from ...updates.sampling.factory import to_pymc

        fit = self.fit(data, dim=None, by=None, missing=missing, **columns)
        family, s = fit.model.family, fit.data.summary
        if fit.batch_shape or not (observed := fit.data.columns() or family.columns_from(s)):
            raise ValueError(
                "to_pymc takes the observations of one data set and one prior, but it was given "
                "summaries or a batch. Pass the data, or use fit(...).sample() on summaries."
            )
        return to_pymc(family, fit.model.prior.law, observed, s)

    @quiet
    def prior_predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        """Give the law of a sample's total or mean, or of one outcome among categories."""
        return predictive_of(self, self.prior.law, self.prior.labels, n, at)

    @quiet
    def predict(self, g: UserFunction, n: int = 1) -> Distribution:
        """Give the law of a new quantity y, averaged over the prior.

        ``g`` takes parameters by name and gives y's distribution. If it also takes the data ``x``,
        the law is averaged over samples of size ``n`` too.
        """
        return held(
            predict_before(g, self.family, self.prior.law, single("n", n, SIZE)), self.prior.labels
        )

    def _plan[R: Result](self, psi: PsiLike, n: Container, verb: Callable[[Study, Array], R]) -> R:
        """Answer for each prior of a batch, and each sample size."""
        family, prior = self.family, self.prior
        quantity, (sizes, own) = Known(family.space, prior.law).read(psi), self.sizes(n)
        shape, labels, (mine, places) = join(
            ("the prior", prior.batch_shape, prior.labels), ("n", sizes.shape, own)
        )
        if not prior.batch_shape:
            return dressed(verb(Study(family, prior.law, quantity), sizes), shape, labels)
        sizes = np.broadcast_to(sizes if places is None else sizes.flat[places], shape)
        members = np.broadcast_to(numbered(prior.batch_shape) if mine is None else mine, shape)
        studies = (
            Study(family, prior.law.take(prior.batch_shape, i), quantity) for i in members.flat
        )
        return dressed(stacked(list(map(verb, studies, sizes.flat)), shape), shape, labels)

    @quiet
    def risk(
        self,
        psi: PsiLike,
        n: Container,
        loss: str | UserFunction = "quadratic",
        rule: UserFunction | None = None,
        actions: Iterable[object] | None = None,
    ) -> Risk:
        """Give the prior risk of ``rule(data)``, or with no rule the Bayes risk."""
        if rule is not None and not callable(rule):
            raise TypeError(f"rule must be a function of the data, but rule={rule!r}. Try np.mean.")
        return self._plan(
            psi,
            n,
            lambda study, n: Risk.of(
                study, n, Loss.read(study.psi, self.parameters, loss, actions), rule
            ),
        )

    @quiet
    def bias(
        self,
        psi: PsiLike,
        value: float | str | None = None,
        *,
        n: Container,
        delta: float | None = None,
    ) -> Bias:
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
        return self._plan(psi, n, lambda study, n: Bias.of(_question(study, value, delta), n))

    @quiet
    def sample_size(
        self,
        psi: PsiLike,
        value: float | str | None = None,
        *,
        delta: float | None = None,
        against: float = 0.05,
        in_favor: float = 0.05,
    ) -> SampleSize:
        """Give the least n such that every size from n to 2n keeps both biases within bounds."""
        bounds = probability("against", against), probability("in_favor", in_favor)

        def search(study: Study, _: Array) -> SampleSize:
            n, note = sample_size(question := _question(study, value, delta), *bounds)
            return SampleSize.of(question, scalar(n), note, bounds=bounds)

        return self._plan(psi, 1, search)

    @quiet
    def power(
        self,
        psi: PsiLike,
        hypothesis: Hypothesis,
        prob: float = 0.95,
        *,
        n: Container,
        at: float | str | Foreign | Mapping[Hashable, float] | None = None,
    ) -> Power:
        """Give the chance that the posterior will give an interval ``(a, b)`` more than ``prob``.

        ``at`` is the truth: a value of ``psi``, a distribution for it, or a mapping with a value
        for every parameter. Any other parameter, and by default ``psi`` too, follows the prior.
        """
        event, shape, _ = read_event(hypothesis)
        if shape:
            raise ValueError(
                f"The hypothesis must be one interval, but its shape is {shape}. Loop over them."
            )
        if isinstance(hypothesis, list):
            first = Known(self.family.space, self.prior.law.take(self.prior.batch_shape, 0))
            require_plain_meaning(hypothesis, first.of(first.read(psi), 1000))
        truth: Truth = None
        if isinstance(at, Mapping):
            truth = {name: one_value(str(name), value) for name, value in at.items()}
        elif at is not None:
            truth = as_prior("at", at) if hasattr(at, "cdf") else one_value("at", at)
        goal = event, probability("prob", prob), truth
        return self._plan(psi, n, lambda study, n: Power.of(Goal.of(study, *goal), n))

    @quiet
    def weak_informativity(
        self, other: Prior, *, n: Container, level: float = 0.05
    ) -> Informativity:
        """Give how much rarer conflict is under another prior, for data that this one gives.

        With P₂ the other prior's conflict p-value and M₁ this prior's predictive, the degree is
        1 - M₁(P₂ ≤ x) / x, where x is the least p-value of at least ``level`` that this prior can
        give (Evans and Jang, 2011). At 0.5 the other prior halves the conflicts; below 0 it is the
        more informative. Each part of the check has its own degree.

        Parameters
        ----------
        other
            Any proper prior that this model takes, such as ``model.prior.widen(2)``.
        n
            The sample size, or an array of them.
        level
            The level of each part's check.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(6, 6)).weak_informativity(pb.Beta(4, 4), n=20)
        Weak informativity of the other prior at level 0.05, n = 20
          theta  0.592  it removes 59.2% of the conflicts
        """
        level, (sizes, own) = probability("level", level), self.sizes(n)
        priors = {"the prior": self.prior, "other": self._suited(other)}
        for prior in priors.values():
            if isinstance(prior.law, Improper):
                prior.law.refuse()
        laws, labels, (places,) = placed(priors, ("n", sizes.shape, own))
        sizes = sizes if places is None else sizes.flat[places]
        shape = np.broadcast_shapes(sizes.shape, *(law.batch_shape for law in laws))
        each = [
            degrees(self.family, laws[0].take(shape, i), laws[1].take(shape, i), size, level)
            for i, size in enumerate(np.broadcast_to(sizes, shape).flat)
        ]
        return Informativity.of(each, sizes, level, shape, labels)

    def _suited(self, prior: Prior) -> Distribution:
        """Check another prior for this model."""
        return Model(self.family, prior).prior

    @quiet
    def prior_ess(self) -> Answer:
        """Give the prior's worth in observations, for one continuous parameter.

        >>> import ppl_bayes as pb
        >>> round(pb.BernoulliModel(pb.Beta(30, 10)).prior_ess(), 6)
        40.0
        """
        each = [prior_ess(self.family, law) for law in self.prior.law.members()]
        return dress(np.reshape(each, self.prior.batch_shape), self.prior.labels)

    def prior_rows(self) -> Rows:
        """Describe the prior, for a fit's card and its report."""
        law = self.prior.law
        if not isinstance(law, Independent):
            return [("prior", repr(law))]
        return [(f"prior of {name}", repr(law.coordinate(name))) for name in law.coordinates]

    def card(self) -> Card:
        return Card(repr(self), [("parameters", ", ".join(map(str, self.parameters)))])

    def __repr__(self) -> str:
        """Give the call that makes this model."""
        if type(self) is Model:
            return f"Model({self.family!r}, {self.prior.law!r})"
        constants = (f", {k}={brief(cast('float', v))}" for k, v in self.family.constants.items())
        return f"{type(self).__name__}({self.prior.law!r}{''.join(constants)})"


def _question(study: Study, value: object, delta: float | None) -> Question:
    if value is not None:
        value = np.array(value, object) if study.prior.labelled else single("value", value, FINITE)
    return Question(
        study, value, None if delta is None else float(single("delta", delta, POSITIVE))
    )
