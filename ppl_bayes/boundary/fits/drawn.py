"""What fits by MCMC share: evidence that is a number even where their draws do not reach."""

from collections.abc import Hashable, Sequence

from ...numerics import Array
from ...numerics.estimate import Estimate
from ...numerics.rules import Unsure
from ...updates.marginal.conditioned import Conditioner
from ...updates.posterior import Posterior
from ...updates.psi import Psi
from ...verbs.belief import belief_of
from ...verbs.events import Event
from ...verbs.held_belief import jointly, sharpened
from ...verbs.measure import Measure
from ...verbs.simulated_belief import SimulatedBelief
from ..inputs.kinds import Answer
from .fit import Fit


class MCMCFit(Fit):
    """A fit whose posterior means carry Monte Carlo errors."""

    @property
    def mcse(self) -> float | dict[Hashable, Answer]:
        """The Monte Carlo error of each parameter's posterior mean."""
        return {name: self.posterior(name).mcse for name in self.parameters}


class DrawnFit(MCMCFit):
    """A fit whose posterior is known through draws from a PyMC model."""

    def _conditioner(self) -> Conditioner:
        """Give what holds the model to a hypothesis, or raise ``Unsure``."""
        raise NotImplementedError

    def _log_stated(self, psis: Sequence[Psi], values: Sequence[float]) -> Estimate | None:
        """Give some quantities' joint log prior density, where a formula has it."""
        raise NotImplementedError

    @property
    def _stated(self) -> Posterior:
        """The prior that evidence is measured from."""
        return self.before

    def _measure(self, psi: Psi, event: Event) -> tuple[Measure, str] | None:
        belief = belief_of(self._stated, self.after, psi)
        if not isinstance(belief, SimulatedBelief):
            return super()._measure(psi, event)
        return sharpened(belief, psi, event, self._conditioner, self._log_stated)

    def _measure_jointly(self, psis: Sequence[Psi], values: Array) -> tuple[Measure, str]:
        try:
            return jointly(psis, values.tolist(), self._conditioner(), self._log_stated)
        except Unsure as error:
            raise Unsure(
                f"The joint evidence on {', '.join(psi.name for psi in psis)} cannot be found, as "
                f"{error}. Fit the model without them, and use bayes_factor."
            ) from None
