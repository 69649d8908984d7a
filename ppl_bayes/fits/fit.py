"""The verbs that every fit has, exact or sampled, whatever its family."""

from collections.abc import Callable, Hashable
from math import prod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..distributions.each import Each
from ..distributions.univariate import Univariate
from ..inputs.labels import Labels, join, mcse_of
from ..numerics import Array, Function, Shape, quiet
from ..numerics.batches import numbered
from ..results import first_members, stack
from ..shown import Plotted, Rows
from ..verbs import decisions, events, prediction
from ..verbs.belief import Belief, Beliefs
from ..verbs.checks import Checks
from ..verbs.evidence import Evidence, RelativeBelief, evidence
from ..verbs.quantity import Parameters, Psi, without_restated

if TYPE_CHECKING:
    import pandas as pd

    from ..display.report import Report


class Fit(Plotted):
    """A model with data.

    ``psi`` is the quantity of interest: a parameter's name, or a function whose arguments are
    parameters, such as ``lambda mu, sigma: sigma / mu``.
    """

    batch_shape: Shape = ()
    _labels: Labels | None = None

    @property
    def method(self) -> str:
        """How the posterior is found."""
        raise NotImplementedError

    @property
    def _before(self) -> Parameters:
        raise NotImplementedError

    @property
    def _after(self) -> Parameters:
        raise NotImplementedError

    def _member(self, position: Array) -> "Fit":
        """Select one fit of the batch, by its flat position."""
        return self

    def _likelihood(self) -> tuple[Function, Array] | None:
        """Give the whole parameter's log ratio and its peak, if it is known to have just one."""
        return None

    def _observations(self, position: int) -> Array:
        raise ValueError(
            "g takes the data x, but this fit has no observations to give it. Leave x out."
        )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        """Refuse: a fit never changes."""
        raise AttributeError(
            f"A fit cannot be changed, but {name} was set. Use update() for a new one."
        )

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return self._before.names

    @property
    def _headline(self) -> tuple[Hashable, ...]:
        """The parameters to show, without those that only restate another."""
        return without_restated(self.parameters)

    @property
    def mcse(self) -> Any:
        """The Monte Carlo error of the posterior means: 0, or one for each parameter."""
        return 0.0

    def _law(self, parameters: Parameters, psi: Any) -> Any:
        law = parameters.whole() if psi is None else parameters.of(parameters.read(psi))
        if law.batch_shape and law.batch_shape != self.batch_shape:
            everyone = numbered(self.batch_shape)
            law = law._take(self.batch_shape, everyone)
        return law._dressed(self._labels if law.batch_shape else None)

    @quiet
    def prior(self, psi: Any = None) -> Any:
        """Give the prior of ``psi``, or with none that of the whole parameter."""
        return self._law(self._before, psi)

    @quiet
    def posterior(self, psi: Any = None) -> Any:
        """Give the posterior of ``psi``, or with none that of the whole parameter.

        A monotone function of one parameter is exact where the fit is; any other is simulated.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).posterior("theta")
        Beta(alpha=19, beta=31)
        """
        return self._law(self._after, psi)

    @quiet
    def predict(self, g: Callable[..., Any]) -> Univariate:
        """Give the law of a new quantity y, averaged over the posterior.

        ``g`` takes parameters, and the data ``x`` if it wants, by name, and gives y's distribution.
        """
        return prediction.predict(g, self._after, self._observations)._dressed(self._labels)

    def check_model(self, level: float = 0.05) -> Checks:
        """Check whether the model could have given these data, whatever the prior."""
        raise NotImplementedError

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check whether the data are surprising under the prior."""
        raise NotImplementedError

    def _about(
        self, psi: Any, hypothesis: Any, verb: Callable[["Fit", Psi, events.Event], Any]
    ) -> Any:
        """Put a hypothesis to each member, matching its labels with the batch's."""
        quantity, (event, own_shape, own_labels) = (
            self._before.read(psi),
            events.Event.read(hypothesis),
        )
        shape, labels, (_, places) = join(
            ("the fit", self.batch_shape, self._labels), ("the hypothesis", own_shape, own_labels)
        )
        if places is not None:
            event = event.taken(own_shape, places)
        result = verb(self, quantity, event) if shape == self.batch_shape else None
        if result is None:
            members = np.broadcast_to(numbered(self.batch_shape), shape)
            each = [
                verb(self._member(m), quantity, event.taken(shape, i))
                for i, m in enumerate(members.flat)
            ]
            result = stack(each, shape)
        return result._dressed(shape, labels)

    @quiet
    def test(self, psi: Any, hypothesis: Any) -> events.Test:
        """Test a closed interval ``(a, b)``, or a set of values, under 0-1 loss.

        A hypothesis with no prior probability is refused, since no data could save it.
        """

        def verb(fit: Fit, psi: Psi, event: events.Event) -> Any:
            after = fit._after.of(psi)
            if isinstance(after, Each):
                return None
            return events.test(psi.name, event, fit._before.of(psi), after, fit._labels)

        return self._about(psi, hypothesis, verb)

    @quiet
    def decide(self, psi: Any, loss: Any = "quadratic", actions: Any = None) -> decisions.Decision:
        """Give the action with the least posterior risk.

        ``loss`` is ``"quadratic"``, ``"absolute"`` or a function ``loss(value, action)``.
        ``actions`` lists the choices; by default any number may be chosen.
        """
        quantity = self._before.read(psi)
        decision = decisions.decide(
            quantity.name, self._after.of(quantity), decisions.Loss.read(loss, actions)
        )
        return decision._dressed(self.batch_shape, self._labels)

    def _belief(self, psi: Psi) -> Belief | None:
        """Pair psi's prior and posterior; None for a batch that must be taken member by member."""
        found = self._after.base(psi)
        if found and not isinstance(found[0], Each):
            return Belief(self._before.marginal(psi.arguments[0]), *found, self._likelihood())
        after = None if found else self._after.of(psi, *((4,) if self.batch_shape else ()))
        return (
            Belief(self._before.of(psi), after) if after and not isinstance(after, Each) else None
        )

    @quiet
    def evidence(self, psi: Any, hypothesis: Any) -> Evidence:
        """Measure the evidence for a value, a closed interval ``(a, b)`` or a set of values.

        The ratio is posterior over prior belief: above 1 the data are evidence for the hypothesis.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(4, 4)).fit(n=20, successes=8).evidence("theta", 0.5)
        Weak evidence for theta = 0.5: ratio 1.42, strength 0.311
        """

        def verb(fit: Fit, psi: Psi, event: events.Event) -> Any:
            belief = fit._belief(psi)
            return belief and evidence(psi.name, event, belief)

        return self._about(psi, hypothesis, verb)

    @quiet
    def relative_belief(self, psi: Any = None) -> RelativeBelief:
        """Give the value that the data favour most, and all those that they favour."""
        quantity, shape = self._before.read(psi), self.batch_shape
        belief: Any = self._belief(quantity)
        belief = belief or Beliefs(
            [self._member(i)._belief(quantity) for i in range(prod(shape))], shape
        )
        estimate = belief.estimate()
        errors = list(map(mcse_of, belief.estimates)) if isinstance(belief, Beliefs) else None
        return RelativeBelief(
            psi=quantity.name,
            estimate=estimate,
            plausible=belief.plausible()._dressed(shape, self._labels),
            method=belief.method,
            mcse=mcse_of(estimate) if errors is None else np.reshape(errors, shape),
            _belief=belief,
            _labels=self._labels,
        )._dressed(shape, self._labels)

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give each member's posterior means, standard deviations and HPD regions."""
        import pandas as pd

        tables = {name: self.posterior(name).to_dataframe(prob) for name in self._headline}
        joined = pd.concat(tables, names=["parameter"])
        return joined if self.batch_shape else joined.droplevel(1)

    def report(
        self,
        *hypotheses: tuple[Any, Any],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "Report":
        """Give the whole workflow in order: the ingredients, both checks, then the inferences.

        Each of ``hypotheses`` is a pair ``(psi, value)`` whose evidence the report should give.
        """
        from ..display.report import Report

        return Report(self, hypotheses, prob, level, title)

    def _ingredients(self) -> Rows:
        """Describe the model, the prior and the data."""
        raise NotImplementedError

    def _prior_to_show(self, psi: Any) -> Univariate | None:
        """Give a prior for a plot, or None if it is not known."""
        return self.prior(psi)._plain

    def _prior_check_to_show(self, level: float) -> Checks:
        return self.check_prior(level)

    def _predictive_plot(self) -> Callable[..., Any] | None:
        """Give the plot of the data against the predictive, if this fit can draw one."""
        return None

    def _null(self, psi: Any) -> float | None:
        """Give the value that means no difference, if there is one."""
        return None

    def _remarks(self) -> list[str]:
        return []

    def _title(self) -> str:
        batch = f", a batch of shape {self.batch_shape}" if self.batch_shape else ""
        return f"Fit ({self.method}){batch}"

    def _posterior_rows(self, prob: float = 0.95, most: int = 12) -> Rows:
        if self.batch_shape:
            first = self._headline[0]
            return first_members(
                self,
                lambda i: f"{first}: {self._member(i).posterior(first)._plain._in_brief(prob)}",
            )
        rows: Rows = [
            (str(name), self.posterior(name)._plain._in_brief(prob))
            for name in self._headline[:most]
        ]
        return rows + [("…", f"{len(self._headline) - most} more")] * (len(self._headline) > most)

    def _rows(self) -> Rows:
        return [*self._ingredients(), *self._posterior_rows()]
