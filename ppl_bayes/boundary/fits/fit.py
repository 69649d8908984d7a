"""The verbs that every fit has, exact or sampled, whatever its family."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod
from typing import TYPE_CHECKING, Protocol, Self, cast, runtime_checkable

import numpy as np

from ...laws.built.each import Each
from ...laws.draws.heavy_tails import Unresolved
from ...laws.univariate import Univariate
from ...numerics import Array, Shape, quiet
from ...numerics.batches import numbered, stack
from ...numerics.estimate import mcse_of
from ...numerics.functions import UserFunction
from ...numerics.rules import Unsure
from ...updates.posterior import Posterior
from ...updates.psi import Psi
from ...verbs import events
from ...verbs.belief import AnyBelief, Beliefs, belief_of, measure
from ...verbs.decisions import Loss
from ...verbs.events import Event, all_equal
from ...verbs.joint_belief import joint_law, joint_measure
from ...verbs.measure import Measure
from ...verbs.prediction import predict
from ..distributions.distribution import Distribution, held, in_brief
from ..inputs.arguments import read_event, read_values, require_plain_meaning
from ..inputs.kinds import Answer, Hypothesis, PsiLike
from ..inputs.labels import Labels, join, naming
from ..results.checks import Checks
from ..results.decisions import Decision, Test
from ..results.evidence import Evidence, RelativeBelief
from ..results.region import held_region
from ..results.repair import Repair, Repairing, with_repair
from ..results.result import Result, dressed, stacked
from ..results.shown import Card, Plotted, Rows, Unchanging, first_members
from .data import Data
from .records import Record, record_of

if TYPE_CHECKING:
    import pandas as pd

    from ..display.report import Report
    from ..models.model import Model


@runtime_checkable
class Factored(Protocol):
    """A model in which one name may cover several coefficients."""

    def terms_of(self, name: PsiLike) -> Sequence[PsiLike]:
        """Give the coefficients that a name covers; any other name covers itself."""


@runtime_checkable
class OfFamily(Protocol):
    """A fit to a family's data. Its ``log_evidence`` lacks the family's ``log_constant``."""

    model: "Model"
    data: Data
    log_evidence: Array


class Fit(Plotted, Unchanging):
    """A model with data.

    ``psi`` is the quantity of interest: a parameter's name, or a function whose arguments are
    parameters, such as ``lambda mu, sigma: sigma / mu``.

    Attributes
    ----------
    labels
        The names of the batch's axes and members, if it has any.
    """

    batch_shape: Shape = ()
    labels: Labels | None = None
    repairing: Repairing | None = None

    @property
    def method(self) -> str:
        """How the posterior is found."""
        raise NotImplementedError

    @property
    def before(self) -> Posterior:
        """The prior on plain arrays, which the verbs ask."""
        raise NotImplementedError

    @property
    def after(self) -> Posterior:
        """The posterior on plain arrays, which the verbs ask."""
        raise NotImplementedError

    @property
    def problems(self) -> tuple[str, ...]:
        """What a sampler's convergence diagnostics found; empty if nothing."""
        return ()

    def member(self, position: int) -> "Fit":
        """Select one fit of the batch, by its flat position."""
        return self

    def observations(self, position: int = 0) -> Array:
        """Give one member's observations."""
        raise ValueError(
            "This needs the observations, but the fit has none to give. Fit the data, or leave "
            "x out."
        )

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return self.before.names

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of the posterior means: 0, or one for each parameter."""
        return 0.0

    def record(self) -> Record:
        """Give the data and their marginal likelihood, as a Bayes factor needs them."""
        if not isinstance(self, OfFamily):
            raise TypeError(
                f"A Bayes factor needs the fit of a model to data, but one is a "
                f"{type(self).__name__}. Use its evidence() instead."
            )
        return record_of(self.model.family, self.data, lambda: self.log_evidence)

    def vector_labels(self, vector: str) -> Labels | None:
        """Give the labels of a vector's elements, if they have any."""
        return None

    def _law(self, known: Posterior, psi: PsiLike) -> Distribution:
        if isinstance(psi, str) and psi in known.vectors and (batch := known.elements(psi)):
            return held(batch, self.vector_labels(psi))
        law = (known.whole() if psi is None else known.of(known.read(psi))).spread(self.batch_shape)
        return held(law, self.labels if law.batch_shape else None)

    @quiet
    def prior(self, psi: PsiLike = None) -> Distribution:
        """Give the prior of ``psi``, or with none that of the whole parameter."""
        return self._law(self.before, psi)

    @quiet
    def posterior(self, psi: PsiLike = None) -> Distribution:
        """Give the posterior of ``psi``, or with none that of the whole parameter.

        A function of one parameter is exact where the fit is; a function of several is simulated.
        The name of a vector, such as a hierarchical model's ``effect``, gives a labelled batch.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).posterior("theta")
        Beta(alpha=19, beta=31)
        """
        return self._law(self.after, psi)

    @quiet
    def predict(self, g: UserFunction) -> Distribution:
        """Give the law of a new quantity y, averaged over the posterior.

        ``g`` takes parameters, and the data ``x`` if it wants, by name, and gives y's distribution.
        """
        return held(predict(g, self.after, self.observations), self.labels)

    def check_model(self, level: float = 0.05) -> Checks:
        """Check whether the model could have given these data, whatever the prior."""
        raise NotImplementedError

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check whether the data are surprising under the prior."""
        raise NotImplementedError

    def repair(self, level: float = 0.05) -> "Fit":
        """Give the fit under the first wider prior that passes the prior check.

        Each part of the prior that fails is widened 2, 4, 8, … times, the scale before the
        location, and on a bounded range at last made uniform (Evans and Jang, 2011). The other
        parts, and the members of a batch that pass, stay as they are. If nothing fails, this fit
        itself is given. If no rung helps, that part is kept, and a warning says so.

        Parameters
        ----------
        level
            The level of the prior check.

        Returns
        -------
        Fit
            Its ``model.prior`` is the new prior. Its ``repaired`` says what changed and how far
            the inferences moved, and has the fit before as ``original``.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.NormalMeanModel(pb.Normal(0, 0.5), sigma=3).fit(n=25, mean=6.0)
        >>> fit.repair().model.prior
        Normal(mu=0, sigma=4)
        """
        raise TypeError(
            f"repair needs the fit of a model to data, but this is a {type(self).__name__}. Repair "
            "the fits that it was made from."
        )

    @property
    def repaired(self) -> Repair | None:
        """What ``repair`` changed, with the fit before it; None if the prior is as stated."""
        return self.repairing and Repair(self, *self.repairing)

    def remembering(self, repairing: Repairing | None) -> Self:
        """Give the same fit, with the record of the repair that its prior came from."""
        if repairing is None:
            return self
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), repairing=repairing)
        return twin

    def _about[R: Result](
        self, psi: PsiLike, hypothesis: Hypothesis, verb: Callable[["Fit", Psi, Event], R | None]
    ) -> R:
        """Put a hypothesis to each member, matching its labels with the batch's.

        The verb gives None for a batch that it must take member by member.
        """
        quantity, (event, own_shape, own_labels) = self.before.read(psi), read_event(hypothesis)
        if isinstance(hypothesis, list):
            require_plain_meaning(hypothesis, self.member(0).after.of(quantity, 1000))
        shape, labels, (mine, places) = join(
            ("the fit", self.batch_shape, self.labels), ("the hypothesis", own_shape, own_labels)
        )
        if places is not None:
            event = event.taken(own_shape, places)
        with naming(labels):
            result = verb(self, quantity, event) if shape == self.batch_shape else None
        if result is None:
            members = np.broadcast_to(numbered(self.batch_shape) if mine is None else mine, shape)
            each = [
                verb(self.member(m), quantity, event.taken(shape, i))
                for i, m in enumerate(members.flat)
            ]
            result = stacked(cast("list[R]", each), shape)
        return dressed(result, shape, labels)

    @quiet
    def test(self, psi: PsiLike, hypothesis: Hypothesis) -> Test:
        """Test a closed interval ``(a, b)``, or a set of values, under 0-1 loss.

        A hypothesis with no prior probability is refused, since no data could save it.
        """

        def verb(fit: Fit, psi: Psi, event: Event) -> Test | None:
            if fit.batch_shape and psi.function and not fit.after.argument(psi):
                return None
            if isinstance(law := fit.after.of(psi), Each):
                return None
            before, after = events.test(psi.name, event, fit.before.proper(psi), law)
            return Test(
                hypothesis=event.about(psi.name),
                prior_prob=before,
                posterior_prob=after,
                reject=np.less_equal(after, 0.5 + 1e-14),
                method=law.method,
                mcse=mcse_of(after),
            )

        return self._about(psi, hypothesis, verb)

    @quiet
    def decide(
        self,
        psi: PsiLike,
        loss: str | UserFunction = "quadratic",
        actions: Iterable[object] | None = None,
    ) -> Decision:
        """Give the action with the least posterior risk.

        ``loss`` is ``"quadratic"``, ``"absolute"`` or a function ``loss(value, action)``. It may
        take them in the other order if its arguments' names say so, as ``action`` and ``theta``
        do. ``actions`` lists the choices; by default any number may be chosen.
        """
        quantity = self.before.read(psi)
        whole, chosen = self.after.of(quantity), Loss.read(quantity, self.parameters, loss, actions)

        def one(law: Univariate) -> Decision:
            action, risk = chosen.best(law)
            if isinstance(action, Unresolved) or isinstance(risk, Unresolved):
                reason = getattr(action, "reason", None) or getattr(risk, "reason", None)
                raise Unsure(
                    f"The draws give no finite risk: {reason}. Use a loss that grows more slowly."
                )
            method = (
                "quadrature"
                if law.method == "exact" and not chosen.closed and law.parts().line
                else law.method
            )
            mcse = mcse_of(action) or mcse_of(risk)
            return Decision(
                psi=quantity.name,
                loss=chosen.name,
                action=action,
                risk=risk,
                method=method,
                mcse=mcse,
            )

        together = not whole.batch_shape or (chosen.closed and not isinstance(whole, Each))
        found = (
            one(whole) if together else stacked(list(map(one, whole.members())), whole.batch_shape)
        )
        return dressed(found, self.batch_shape, self.labels)

    @quiet
    def evidence(self, psi: PsiLike | list[PsiLike], hypothesis: Hypothesis) -> Evidence:
        """Measure the evidence for a value, a closed interval ``(a, b)`` or a set of values.

        The ratio is posterior over prior belief: above 1 the data are evidence for the hypothesis.
        In a regression or a PyMC model, ``psi`` may list several coefficients, or name a factor or
        a vector. The hypothesis is then that all have the value, or each its own in a list.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(4, 4)).fit(n=20, successes=8).evidence("theta", 0.5)
        Weak evidence for theta = 0.5: ratio 1.42, strength 0.311
        """

        def verb(fit: Fit, psi: Psi, event: Event) -> Evidence | None:
            found = fit._measure(psi, event)
            return found and Evidence.of(psi.name, event.about(psi.name), *found)

        names = self._listed(psi)
        if len(names) > 1:
            return self._joint_evidence(list(map(self.before.read, names)), hypothesis)
        return self._about(names[0], hypothesis, verb)

    def _stands_for(self, name: PsiLike) -> Sequence[PsiLike]:
        """Give the quantities that a name covers: a factor's terms, or else itself."""
        model = getattr(self, "model", None)
        return model.terms_of(name) if isinstance(model, Factored) else [name]

    def _listed(self, psi: PsiLike | list[PsiLike]) -> list[PsiLike]:
        several = isinstance(psi, list) or (isinstance(psi, tuple) and psi not in self.parameters)
        given = cast("list[PsiLike]", psi if several else [psi])
        if not (names := list(dict.fromkeys(x for name in given for x in self._stands_for(name)))):
            raise ValueError(f"psi must name a parameter, but psi={psi!r} covers none. Name one.")
        return names

    def _measure(self, psi: Psi, event: Event) -> tuple[Measure, str] | None:
        return measure(self.before, self.after, psi, event)

    def _measure_jointly(self, psis: Sequence[Psi], values: Array) -> tuple[Measure, str]:
        prior, posterior = (joint_law(known, psis) for known in (self.before, self.after))
        return joint_measure(prior, posterior, values), f"{self.method}; the strength is simulated"

    def _joint_evidence(self, psis: Sequence[Psi], hypothesis: Hypothesis) -> Evidence:
        names, shape = [psi.name for psi in psis], self.batch_shape
        values = read_values(hypothesis, names)
        each = [
            Evidence.of(
                ", ".join(names), all_equal(names, values), *fit._measure_jointly(psis, values)
            )
            for fit in map(self.member, range(prod(shape)))
        ]
        return dressed(stacked(each, shape) if shape else each[0], shape, self.labels)

    @quiet
    def relative_belief(self, psi: PsiLike = None) -> RelativeBelief:
        """Give the value that the data favour most, and all those that they favour."""
        quantity, shape = self.before.read(psi), self.batch_shape
        belief: AnyBelief | Beliefs
        mcse: Answer
        if (together := belief_of(self.before, self.after, quantity)) is None:
            fits = map(self.member, range(prod(shape)))
            members = cast(
                "list[AnyBelief]", [belief_of(fit.before, fit.after, quantity) for fit in fits]
            )
            belief, each = Beliefs(members, shape), [member.estimate() for member in members]
            estimate, mcse = stack(each, shape), stack(list(map(mcse_of, each)), shape)
        else:
            belief, estimate = together, cast("Array", together.estimate())
            mcse = mcse_of(estimate)
        plausible = held_region(belief.plausible(), shape, self.labels)
        result = RelativeBelief(
            psi=quantity.name,
            estimate=estimate,
            plausible=plausible,
            method=belief.method,
            mcse=mcse,
            belief=belief,
            labels=self.labels,
        )
        return dressed(result, shape, self.labels)

    @property
    def _tabled(self) -> Sequence[Hashable]:
        return self.before.headline

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give each member's posterior means, standard deviations and HPD regions."""
        import pandas as pd

        tables = {name: self.posterior(name).to_dataframe(prob) for name in self._tabled}
        joined = pd.concat(tables, names=["parameter"])
        return joined if self.batch_shape else joined.droplevel(1)

    def report(
        self,
        *hypotheses: tuple[PsiLike, Hypothesis],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "Report":
        """Give the whole workflow in order: the ingredients, both checks, then the inferences.

        Each of ``hypotheses`` is a pair ``(psi, value)`` whose evidence the report should give.
        """
        from ..display.report import Report

        return Report(self, hypotheses, prob, level, title)

    def ingredients(self) -> Card:
        """Describe the model, the prior and the data, with any remarks on the posterior."""
        raise NotImplementedError

    @quiet
    def card(self) -> Card:
        title = f"Fit ({self.method})"
        if self.batch_shape:
            title += f", a batch of shape {self.batch_shape}"
        rows = [*self.ingredients().rows, *posterior_rows(self)]
        warnings = [f"Warning: {problem}." for problem in self.problems]
        return with_repair(Card(title, rows, warnings), self.repaired)


def not_one(verb: str, shape: Shape) -> ValueError:
    """Give the refusal of a verb that takes no batch."""
    return ValueError(
        f"{verb} takes one data set, but this is a batch of shape {shape}. "
        "Select one with fit.sel(...) or fit[i]."
    )


def posterior_rows(fit: Fit, prob: float = 0.95, most: int = 12) -> Rows:
    """Describe each parameter's posterior on a line; for a batch, each member's first."""
    names = fit.before.headline
    if fit.batch_shape:
        return first_members(
            fit.batch_shape,
            fit.labels,
            lambda i: f"{names[0]}: {in_brief(fit.member(i).after.marginal(names[0]), prob)}",
        )
    rows: Rows = [(str(name), in_brief(fit.after.marginal(name), prob)) for name in names[:most]]
    return rows + [("…", f"{len(names) - most} more")] * (len(names) > most)
