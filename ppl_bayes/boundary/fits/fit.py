"""What every fit has, exact or sampled, whatever its family."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from ...laws.draws.draws import Simulated
from ...numerics import Array, Shape, quiet
from ..inputs.discrepancies import Statistics
from ..inputs.kinds import Answer, Container, Hypothesis, PsiLike
from ..results.checks import Checks
from ..results.repair import Repair, Repairing, with_repair
from ..results.shown import ELICITED, Card, Rows
from .data import Data
from .estimates import listed_values, posterior_table
from .inference import Inferring
from .records import Record, record_of
from .summary import posterior_rows, with_diagnostics

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from arviz_plots import PlotCollection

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


class Fit(Inferring):
    """A model with data.

    ``psi`` is the quantity of interest: a parameter's name, or a function whose arguments are
    parameters, such as ``lambda mu, sigma: sigma / mu``.

    Attributes
    ----------
    labels
        The names of the batch's axes and members, if it has any.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
    >>> round(fit.posterior("theta").mean(), 6)
    0.38
    """

    repairing: Repairing | None = None

    def record(self) -> Record:
        """Give the data and their marginal likelihood, as a Bayes factor needs them."""
        if not isinstance(self, OfFamily):
            raise TypeError(
                f"A Bayes factor needs the fit of a model to data, but one is a "
                f"{type(self).__name__}. Use its evidence() instead."
            )
        return record_of(self.model.family, self.data, lambda: self.log_evidence)

    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Check whether the model could have given these data, by its discrepancies or yours.

        Parameters
        ----------
        level
            The chance of a false alarm, which the checks share.
        discrepancy
            Your own function from the observations to a number, or a list or mapping of them.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> pb.PoissonModel(pb.Gamma(2, 1)).fit([2, 1, 3, 2, 0, 2, 14, 1]).check_model().passed
        False
        """
        raise NotImplementedError

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check whether the data are surprising under the prior.

        Parameters
        ----------
        level
            The chance of a false alarm, which the checks share.
        invariant
            Whether to make the p-value free of the statistic's scale.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.check_prior().passed
        True
        """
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

    def _noted(self, tree: "xr.DataTree") -> "xr.DataTree":
        """Record any repair in a new tree's attributes, as text, which netCDF can store."""
        if notes := self._repair_notes:
            for node in (tree, *(tree.children[g] for g in {"prior", "posterior"} & set(tree))):
                node.attrs = {**node.attrs, "prior_repair": "\n".join(notes)}
        return tree

    @property
    def _repair_notes(self) -> Sequence[str]:
        return with_repair(Card(""), self.repaired, moves=False).notes

    def _stands_for(self, name: PsiLike) -> Sequence[PsiLike]:
        model = getattr(self, "model", None)
        return model.terms_of(name) if isinstance(model, Factored) else [name]

    @property
    def _tabled(self) -> Sequence[Hashable]:
        return self.before.headline

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give each member's posterior means, standard deviations and highest-density regions.

        Parameters
        ----------
        prob
            The probability of each highest-density region.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> list(fit.to_dataframe())
        ['mean', 'std', 'hpd_lower', 'hpd_upper', 'hpd_prob']
        """
        import pandas as pd

        tables = {name: self.posterior(name).to_dataframe(prob) for name in self._tabled}
        joined = pd.concat(tables, names=["parameter"])
        return joined if self.batch_shape else joined.droplevel(1)

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give a data frame with a row for each parameter, as ``az.summary`` does.

        It has the columns of ``to_dataframe``. A fit by MCMC adds each mean's Monte Carlo error
        ``mcse``, its effective sample size ``ess``, and ``r_hat``.

        Parameters
        ----------
        prob
            The probability of each highest-density region.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> float(fit.summary().loc["theta", "mean"])
        0.38
        """
        return with_diagnostics(self.to_dataframe(prob), self)

    def map(self) -> dict[Hashable, Answer]:
        """Give the joint posterior mode, the maximum a posteriori estimate, by name.

        A mode depends on the coordinates. These are the prior's own: ``mu`` and ``precision`` for a
        ``NormalGamma``, and the names that you gave for priors by name. A hierarchical fit gives
        that of ``mu`` and ``tau``, with the effects integrated out. ``posterior().mode()`` gives
        each coordinate's marginal mode instead.

        >>> import ppl_bayes as pb
        >>> pb.NormalModel(pb.NormalGamma(0, 1, 2, 2)).fit([4, 4, 4]).map()
        {'mu': 3.0, 'precision': 0.375}
        """
        raise TypeError(
            f"map needs the fit of one of the library's models, but this is a "
            f"{type(self).__name__}. Use posterior(name).mode() for each parameter, or for a PyMC "
            "model pm.find_MAP(model=fit.model)."
        )

    def likelihood(self, values: Container) -> Answer:
        """Give the likelihood of a model with one parameter, scaled so that its top is 1.

        Parameters
        ----------
        values
            Values of the parameter, or a table's labels. Outside its range the likelihood is 0.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> fit.likelihood([0.425, 0.5]).round(3)
        array([1.   , 0.637])
        """
        raise TypeError(
            f"likelihood needs one of the library's models with one parameter, but this is a "
            f"{type(self).__name__}. Use relative_belief(name).ratio(values), which is in "
            "proportion to that parameter's marginal likelihood."
        )

    def plot(  # type: ignore[override]
        self, psi: PsiLike | list[PsiLike] = None, prob: float = 0.95, **options: object
    ) -> "PlotCollection":
        """Draw the prior and the posterior, and give ArviZ's ``PlotCollection``.

        A batch, a vector or many parameters give a forest plot. A repaired fit shows both priors
        and both posteriors.

        Parameters
        ----------
        psi
            A parameter's name, a function of parameters, or a list of those; by default all.
        prob
            The probability of the shaded region.
        **options
            ``kind`` is ``"density"``, ``"forest"``, or ``"joint"`` for two quantities' contours.
            ``likelihood=False`` leaves out a one-parameter model's likelihood. ``ax`` takes
            Matplotlib's axes or an earlier plot, and ``label`` names this one in their legend.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> [line.get_label() for line in fit.plot().get_target("theta", {}).lines]
        ['posterior', 'prior', 'likelihood, scaled']
        """
        return super().plot(psi, prob, **options)

    def report(
        self,
        *hypotheses: tuple[PsiLike, Hypothesis],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "Report":
        """Give the whole workflow in order: the ingredients, both checks, then the inferences.

        The result prints, and ``to_html(path)`` saves it with its plots.

        Parameters
        ----------
        *hypotheses
            Pairs ``(psi, value)`` whose evidence the report should give.
        prob
            The probability of each region.
        level
            The level of each set of checks.
        title
            The heading.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
        >>> "Response rate" in str(fit.report(("theta", 0.5), title="Response rate"))
        True
        """
        from ..display.report import Report

        return Report(self, hypotheses, prob, level, title)

    def ingredients(self) -> Card:
        """Describe the model, the prior and the data, with any remarks on the posterior."""
        raise NotImplementedError

    def _first_elicited(self, now: Rows) -> Rows:
        """Give the statements behind the priors that a repair has replaced."""
        rows: Rows = []
        keep = False
        for label, text in self.repairing.original.ingredients().rows if self.repairing else ():
            keep = (label == ELICITED and (label, text) not in now) if label else keep
            rows += [(label and f"first {label}", text)] * keep
        return rows

    @property
    def _has_exact_labels(self) -> bool:
        """Whether a table of probabilities says all there is of its first parameter."""
        law = self.after.marginal(self.parameters[0])
        return law.labelled and not isinstance(law, Simulated)

    @quiet
    def card(self) -> Card:
        title = f"Fit ({self.method})"
        if self.batch_shape:
            title += f", a batch of shape {self.batch_shape}"
        listed = isinstance(self, OfFamily) and listed_values(self) is not None
        rows, table = self.ingredients().rows, None
        if self.batch_shape or listed:
            table = posterior_table(self)
        if not (self.batch_shape or (listed and self._has_exact_labels)):
            rows = [*rows, *posterior_rows(self)]
        warnings = [f"Warning: {problem}." for problem in self.problems]
        return with_repair(Card(title, rows, warnings, table=table), self.repaired)


def not_one(verb: str, shape: Shape) -> ValueError:
    """Give the refusal of a verb that takes no batch."""
    return ValueError(
        f"{verb} takes one data set, but this is a batch of shape {shape}. "
        "Select one with fit[i], or if they have labels with fit.sel(...)."
    )
