"""What a model says of a study before its data: risk, bias, power, and the worth of the prior."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from ...families.capabilities import OneStatistic
from ...families.family import Family
from ...laws.foreign.external import as_prior
from ...laws.law import Improper
from ...numerics import Array, quiet, scalar
from ...numerics.batches import numbered
from ...numerics.functions import UserFunction
from ...numerics.rules import FINITE, POSITIVE, SIZE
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
from ...verbs.vectors import element_of, elements_of, require_separable
from ..distributions.distribution import Distribution
from ..distributions.making import placed
from ..inputs.arguments import (
    batch,
    checked,
    one_value,
    probability,
    read_event,
    read_values,
    require_plain_meaning,
    single,
)
from ..inputs.kinds import Answer, Container, Foreign, Hypothesis, Prior, PsiLike
from ..inputs.labels import Labels, dress, join
from ..results.informativity import Informativity
from ..results.planning import Bias, Power, Risk, RiskFunction, SampleSize
from ..results.result import Result, dressed, stacked
from ..results.shown import Shown, Unchanging
from .by_name import read_prior


class Planning(Shown, Unchanging):
    """A family with a prior. An array of ``n`` gives a result for each."""

    family: Family[Any]
    prior: Distribution

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return self.family.space.names

    def sizes(self, n: Container) -> tuple[Array, Labels | None]:
        """Check sample sizes."""
        return checked(
            "n", n, self.family.size_rule if isinstance(self.family, OneStatistic) else SIZE
        )

    def _plan[R: Result](self, psi: PsiLike, n: Container, verb: Callable[[Study, Array], R]) -> R:
        """Answer for each prior of a batch, and each sample size."""
        return self._for_each(psi, *self.sizes(n), verb)

    def _for_each[R: Result](
        self, psi: PsiLike, sizes: Array, own: Labels | None, verb: Callable[[Study, Array], R]
    ) -> R:
        """Do the same for sizes that have been checked, or for numbers that stand for cases."""
        family, prior = self.family, self.prior
        quantity = Known(family.space, prior.law).read(psi)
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
        psi: PsiLike | list[PsiLike],
        n: Container,
        loss: str | UserFunction = "quadratic",
        rule: UserFunction | None = None,
        actions: Iterable[object] | None = None,
        *,
        at: Container | str | Foreign | Mapping[Hashable, float] | None = None,
    ) -> Risk:
        """Give a rule's expected loss over the data: at a true value, or over the prior too.

        Parameters
        ----------
        psi
            A parameter's name, or a function of parameters. A list, or a vector's name, adds up the
            losses of its elements.
        n
            The sample size, or an array of them.
        loss, actions
            As for ``Fit.decide``.
        rule
            A function from the observations to an action; by default the Bayes rule.
        at
            The truth: a value of ``psi``, an array of them for the whole risk function, a
            distribution, or a mapping with a value for every parameter. What it leaves out follows
            the prior. With no truth and no rule, the result is the Bayes risk.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> model.risk("theta", n=6, at=[0, 0.5]).value.round(6)
        array([0.04 , 0.015])
        """
        if rule is not None and not callable(rule):
            raise TypeError(f"rule must be a function of the data, but rule={rule!r}. Try np.mean.")
        known = Known(self.family.space, self.prior.law)
        names = psi if isinstance(psi, list) else elements_of(known, psi) or [psi]
        if len(names) != 1:
            require_separable(loss, actions)
            return self._risk_of_vector(names, n, cast("str", loss), rule, at)
        listed = list(actions) if isinstance(actions, Iterator) else actions

        def read(study: Study) -> Loss:
            return Loss.read(study.psi, self.parameters, loss, listed)

        if isinstance(at, Mapping) or not np.ndim(cast("Array", at)):
            truth = _truth(at)
            return self._plan(
                names[0], n, lambda study, n: Risk.of(study, n, read(study), rule, truth)
            )
        self.sizes(n)
        arrays, shape, labels = batch(n=(n, POSITIVE), at=(at, FINITE))
        sizes, values = (np.broadcast_to(own, shape).ravel() for own in arrays)
        return self._for_each(
            names[0],
            numbered(shape),
            labels,
            lambda study, i: RiskFunction.over(study, sizes[i], read(study), rule, values[i]),
        )

    def _risk_of_vector(
        self,
        names: Sequence[PsiLike],
        n: Container,
        loss: str,
        rule: UserFunction | None,
        at: object,
    ) -> Risk:
        """Add up the risks of its elements."""
        if not names:
            raise ValueError("psi must name a parameter, but it is an empty list. Name one.")
        values = []
        if not (at is None or isinstance(at, Mapping) or hasattr(at, "cdf")):
            values = read_values(at, list(map(str, names))).tolist()
            at = dict(zip(names, values, strict=True))
        rules = [rule and partial(element_of, rule, i, len(names)) for i in range(len(names))]
        parts = [self.risk(x, n, loss, own, at=at) for x, own in zip(names, rules, strict=True)]
        return Risk.summed(parts, values)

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
          Against: the chance of no evidence for the value when it is true.
          In favour: the greatest chance of no evidence against it when it is wrong by 0.2 or more.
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
        """Give the least n such that every size from n to 2n keeps both biases within bounds.

        Parameters
        ----------
        psi, value, delta
            As for ``bias``.
        against, in_favor
            The bounds on the two biases.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.NormalMeanModel(pb.Normal(0, 1)).sample_size("mu", 0, delta=0.5).n
        54
        """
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

        Parameters
        ----------
        psi, hypothesis, prob
            The quantity, the interval, and the posterior probability that convinces.
        n
            The sample size, or an array of them.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> round(model.power("theta", (0.5, 1), n=40, at=0.7).value, 3)
        0.807
        """
        event, shape, _ = read_event(hypothesis)
        if shape:
            raise ValueError(
                f"The hypothesis must be one interval, but its shape is {shape}. Loop over them."
            )
        if isinstance(hypothesis, list):
            first = Known(self.family.space, self.prior.law.take(self.prior.batch_shape, 0))
            require_plain_meaning(hypothesis, first.of(first.read(psi), 1000))
        goal = event, probability("prob", prob), _truth(at)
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
        found = read_prior(self.family, prior)
        choose(self.family, found.law)
        return found

    @quiet
    def prior_ess(self) -> Answer:
        """Give the prior's worth in observations, for one continuous parameter.

        >>> import ppl_bayes as pb
        >>> round(pb.BernoulliModel(pb.Beta(30, 10)).prior_ess(), 6)
        40.0
        """
        each = [prior_ess(self.family, law) for law in self.prior.law.members()]
        return dress(np.reshape(each, self.prior.batch_shape), self.prior.labels)


def _truth(at: object) -> Truth:
    if isinstance(at, Mapping):
        return {name: one_value(str(name), value) for name, value in at.items()}
    if at is None:
        return None
    return as_prior("at", at) if hasattr(at, "cdf") else one_value("at", at)


def _question(study: Study, value: object, delta: float | None) -> Question:
    if value is not None:
        value = np.array(value, object) if study.prior.labelled else single("value", value, FINITE)
    return Question(
        study, value, None if delta is None else float(single("delta", delta, POSITIVE))
    )
