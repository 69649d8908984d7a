"""Tests, decisions and evidence."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import cast

import numpy as np

from ...laws.built.each import Each
from ...laws.draws.heavy_tails import Unresolved
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...numerics.batches import numbered, stack
from ...numerics.estimate import mcse_of
from ...numerics.functions import UserFunction
from ...numerics.rules import Unsure
from ...updates.psi import Psi
from ...verbs import events
from ...verbs.belief import AnyBelief, Beliefs, belief_of, measure
from ...verbs.decisions import Loss
from ...verbs.events import Event, all_equal
from ...verbs.joint_belief import joint_law, joint_measure
from ...verbs.measure import Measure
from ...verbs.vectors import elements_of, require_separable
from ..inputs.arguments import probability, read_event, read_values, require_plain_meaning
from ..inputs.kinds import Answer, Hypothesis, PsiLike
from ..inputs.labels import join, naming
from ..results.decisions import Decision, Test, VectorDecision
from ..results.evidence import Evidence, RelativeBelief
from ..results.region import held_region
from ..results.result import Result, dressed, stacked
from .fitted import Fitted


class Inferring(Fitted):
    """The questions about a quantity that every fit answers."""

    def _about[R: Result](
        self,
        psi: PsiLike,
        hypothesis: Hypothesis,
        verb: Callable[["Inferring", Psi, Event], R | None],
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
    def test(self, psi: PsiLike, hypothesis: Hypothesis, prob: float = 0.5) -> Test:
        """Say whether a hypothesis is supported, rejected or undecided.

        It is rejected if its posterior probability is at most 1 - ``prob``, and otherwise
        supported if that is above ``prob``. So ``reject`` is False for an undecided one too.

        Parameters
        ----------
        psi
            A parameter's name, or a function of parameters.
        hypothesis
            A closed interval ``(a, b)``, or a set of values. One with no prior probability is
            refused, since no data could save it.
        prob
            How probable either side must be. At 0.5 this is the Bayes rule under 0-1 loss.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.test("theta", (0, 0.25), prob=0.95)
        Rejected: 0 <= theta <= 0.25
          prior probability      0.7
          posterior probability  0.0231
          Rule: a posterior probability above 0.95 supports it; 0.05 or less rejects it.
        """
        prob = probability("prob", prob)

        def verb(fit: Inferring, psi: Psi, event: Event) -> Test | None:
            if fit.batch_shape and psi.function and not fit.after.argument(psi):
                return None
            if isinstance(law := fit.after.of(psi), Each):
                return None
            before, after = events.test(psi.name, event, fit.before.proper(psi), law)
            return Test(
                hypothesis=event.about(psi.name),
                prior_prob=before,
                posterior_prob=after,
                reject=np.less_equal(after, (1 - prob) * (1 + 2e-14)),
                prob=prob,
                method=law.method,
                mcse=mcse_of(after),
            )

        return self._about(psi, hypothesis, verb)

    @quiet
    def decide(
        self,
        psi: PsiLike | list[PsiLike],
        loss: str | UserFunction = "quadratic",
        actions: Iterable[object] | None = None,
    ) -> Decision:
        """Give the action with the least posterior risk.

        Parameters
        ----------
        psi
            A parameter's name, or a function of parameters. A list, or a vector's name, gives a
            vector of actions, whose quadratic or absolute losses add up.
        loss
            ``"quadratic"``, ``"absolute"`` or a function ``loss(value, action)``. It may take them
            in the other order if its arguments' names say so, as ``action`` and ``theta`` do.
        actions
            The choices; by default any number may be chosen.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> round(fit.decide("theta").action, 6)
        0.38
        """
        if len(names := self._elements_of(psi)) > 1:
            require_separable(loss, actions)
            return VectorDecision.of([self.decide(name, loss) for name in names], self.labels)
        quantity = self.before.read(names[0])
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

        Parameters
        ----------
        psi
            A parameter's name, or a function of parameters.
        hypothesis
            A value, a closed interval ``(a, b)`` or a set of values.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(4, 4)).fit(n=20, successes=8)
        >>> round(fit.evidence("theta", 0.5).ratio, 2)
        1.42
        """

        def verb(fit: Inferring, psi: Psi, event: Event) -> Evidence | None:
            found = fit._measure(psi, event)
            return found and Evidence.of(psi.name, event.about(psi.name), *found)

        names = self._listed(psi)
        if len(names) > 1:
            return self._joint_evidence(list(map(self.before.read, names)), hypothesis)
        return self._about(names[0], hypothesis, verb)

    def _stands_for(self, name: PsiLike) -> Sequence[PsiLike]:
        """Give the quantities that a name covers: a factor's terms, or else itself."""
        return [name]

    def _elements_of(self, psi: PsiLike | list[PsiLike]) -> list[PsiLike]:
        """List the quantities in a vector, which a name or a list may stand for."""
        names = self._listed(psi)
        return names if len(names) > 1 else [*elements_of(self.before, names[0])] or names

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
        """Give the value that the data favour most, and all those that they favour.

        Parameters
        ----------
        psi
            A parameter's name, or a function of parameters.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> round(fit.relative_belief("theta").estimate, 6)
        0.425
        """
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
