"""What a fit is underneath: a prior and a posterior, for one data set or a batch."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

from ...numerics import Array, Shape, quiet
from ...numerics.functions import UserFunction
from ...updates.posterior import Posterior
from ...verbs.prediction import predict
from ..distributions.distribution import Distribution, held
from ..inputs.kinds import Answer, PsiLike
from ..inputs.labels import Labels
from ..results.shown import Plotted, Unchanging

if TYPE_CHECKING:
    from .fit import Fit


class Fitted(Plotted, Unchanging):
    """The distributions that every question about a fit is put to."""

    batch_shape: Shape = ()
    labels: Labels | None = None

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
        return cast("Fit", self)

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

    def vector_labels(self, vector: str) -> Labels | None:
        """Give the labels of a vector's elements, if they have any."""
        return None

    def _law(self, known: Posterior, psi: PsiLike, about: str) -> Distribution:
        if isinstance(psi, str) and psi in known.vectors and (batch := known.elements(psi)):
            return held(batch, self.vector_labels(psi), f"{about} of {psi}")
        if psi is None:
            law = known.whole()
        else:
            quantity = known.read(psi)
            about += f" of {quantity.name}"
            if batch := known.of_elements(quantity):
                return held(batch, self.vector_labels(str(quantity.arguments[0])), about)
            law = known.of(quantity)
        law = law.spread(self.batch_shape)
        return held(law, self.labels if law.batch_shape else None, about)

    @quiet
    def prior(self, psi: PsiLike = None) -> Distribution:
        """Give the prior of ``psi``, or with none that of the whole parameter.

        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.prior("theta")
        Beta(alpha=2, beta=8)
        """
        return self._law(self.before, psi, "Prior")

    @quiet
    def posterior(self, psi: PsiLike = None) -> Distribution:
        """Give the posterior of ``psi``, or with none that of the whole parameter.

        A function of one parameter is exact where the fit is; a function of several is simulated.
        The name of a vector, such as a hierarchical model's ``effect``, gives a labelled batch.

        >>> import ppl_bayes as pb
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).posterior("theta")
        Beta(alpha=19, beta=31)
        """
        return self._law(self.after, psi, "Posterior")

    @quiet
    def predict(self, g: UserFunction) -> Distribution:
        """Give the distribution of a new quantity y, averaged over the posterior.

        Parameters
        ----------
        g
            A function that takes parameters by name, and the observations ``x`` if it wants, and
            returns y's distribution at those values: this library's, or SciPy's.

        Examples
        --------
        >>> from scipy import stats
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> round(fit.predict(lambda theta: stats.binom(10, theta)).mean(), 6)
        3.8
        """
        return held(predict(g, self.after, self.observations), self.labels, "Prediction")
