"""The usual verbs for any PyMC model."""

from collections.abc import Collection, Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import xarray as xr

from ...laws.built.each import Each
from ...numerics import Array, quiet
from ...numerics.rules import one_of
from ...updates.sampling import groups as trees
from ...updates.sampling.adoption import (
    observed_data,
    private_copy,
    require_drawable,
    require_simulable,
)
from ...updates.sampling.new_rows import bambi_predictions, predictions
from ...updates.sampling.transforms import restricted
from ...updates.sampling.wording import statements
from ...verbs.pymc_checks.predictive import predictive_checks, residual_pictures
from ..distributions.distribution import Distribution, predicted
from ..inputs.arguments import probability
from ..inputs.discrepancies import Statistics, level_and_discrepancies
from ..inputs.kinds import Seed, Table
from ..inputs.labels import Labels
from ..results.check import check_of
from ..results.checks import Checks
from ..results.repair import with_repair
from ..results.shown import Card
from .datatree import POINTWISE, read_groups, require_room
from .described import observed_in_words
from .pymc_data import labels_of, new_data, row_labels
from .pymc_priors import PyMCPriors

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

    from .exact_pymc import ExactPyMCFit

_MOST_PLOTTED_CELLS = 5 * 10**6


class PyMCFit(PyMCPriors):
    """A user's PyMC model with its data. It samples the posterior only when a verb needs it.

    ``psi`` may name a free variable, a deterministic or an element such as ``"b[0]"``, or be a
    function of variables.
    """

    @property
    def _tabled(self) -> Sequence[Hashable]:
        return list(dict.fromkeys([*self._elements.leading, *self._elements.free]))

    def vector_labels(self, vector: str) -> Labels | None:
        return labels_of(self.model, vector, self._elements.shapes[vector])

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: Seed = None, **options: object
    ) -> "PyMCFit":
        """Give the fit with new draws. ``options`` go to ``pm.sample``.

        ``random_seed`` is another name for ``seed``.
        There are ``draws`` in each of the ``chains``.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> fit = pb.from_pymc(model).sample(500, chains=2, seed=1)  # doctest: +SKIP
        """
        fit = PyMCFit(self.model, None, seed, {"draws": draws, "chains": chains, **options})
        fit.__dict__["_bambi"], _ = self._bambi, fit.problems
        return fit.remembering(self.repairing)

    def exact(self) -> "ExactPyMCFit":
        """Give the fit by summation and quadrature, with the same verbs and no MCMC.

        Finite discrete variables are summed over, and scalar group effects integrated out. At most
        four continuous parameters may remain. See docs/exact-pymc.md for what is refused.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> round(pb.from_pymc(model).exact().posterior("mu").mean(), 2)
        1.19
        """
        from .exact_pymc import ExactPyMCFit

        return ExactPyMCFit(self).remembering(self.repairing)

    def _under(self, model: pm.Model) -> "PyMCFit":
        fit = PyMCFit(model, None, None, dict(self._options))
        vars(fit).update(_bambi=self._bambi, _seed=self._seed)
        return fit

    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Check the residuals' shape, and for structure against the fit, predictors and rows.

        These checks rest on the posterior, so a misplaced prior can fail them too. ``discrepancy``
        is a function from the data to a number, or a mapping of them, whose later arguments may
        name parameters. It gets a posterior predictive p-value, which is conservative.
        ``level`` is the chance of a false alarm, which the checks share.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> pb.from_pymc(model).exact().check_model(discrepancy=max).passed
        True
        """
        (chance, functions), _ = level_and_discrepancies(level, discrepancy), self.problems
        found = predictive_checks(self.model, self._posterior, functions, self._rng(3))
        return Checks.of("model", [check_of(name, each) for name, each in found.items()], chance)

    @quiet
    def plot_residuals(self, name: str | None = None, **options: object) -> "PlotCollection":
        """Draw an observed variable's residuals against the fit, predictors, groups and rows.

        They are normal scores in the posterior predictive. Censored data are also drawn against
        their Kaplan-Meier estimate. ``name`` is needed only where several variables are observed.
        ``options`` are as for ``plot``.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> plot = pb.from_pymc(model).exact().plot_residuals()
        """
        from ..display.residuals import plot_pictures

        name, _ = self._observed(name), self.problems
        pictures = residual_pictures(self.model, self._posterior, name, self._rng(3))
        return plot_pictures(pictures, **options)

    @quiet
    def predictive(self, name: str | Table | None = None, at: Table | None = None) -> Distribution:
        """Give the posterior predictive law of each value of an observed variable, as a batch.

        ``at`` maps names of ``pm.Data`` to new values, or is a new table for a Bambi model.
        ``name`` is needed only where several variables are observed.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> pb.from_pymc(model).exact().predictive().batch_shape
        (5,)
        """
        if at is None and not isinstance(name, str | None):  # given alone, it needs no name
            return self.predictive(at=name)
        name, _ = self._observed(name), self.problems
        if at is None:
            draws = self._replicates(name)
        elif self._bambi:
            draws = bambi_predictions(self._bambi, name, at, self._posterior, self._rng(9))
        else:
            draws = predictions(
                self.model, name, new_data(self.model, at), self._posterior, self._rng(9)
            )
        shape = draws.shape[2:]
        laws = [self._elements.law(name, draws, index) for index in np.ndindex(shape)]
        labels = labels_of(self.model, name, shape) if at is None else row_labels(at, shape)
        return predicted(Each.of(laws, shape), labels)

    def _observed(self, name: object) -> str:
        require_drawable(self.model, [])
        observed = [rv.name for rv in self.model.observed_RVs]
        name = observed[0] if name is None and len(observed) == 1 else name
        one_of("name", name, observed)
        return str(name)

    def _replicates(self, name: str) -> Array:
        tree = self.to_datatree(["posterior_predictive"])
        return trees.values_of(tree["posterior_predictive"].to_dataset(), name)

    @quiet
    def plot_predictive(
        self, prob: float = 0.95, name: str | None = None, **options: object
    ) -> "PlotCollection":
        """Draw the data against the posterior predictive, and give ArviZ's ``PlotCollection``.

        There is a panel for each observed variable, or for the one that ``name`` picks.
        ``prob`` is the probability of the predictive band, and ``options`` are as for ``plot``.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> plot = pb.from_pymc(model).exact().plot_predictive()
        """
        from ..display.predictive import plot_replicates

        prob, data, _ = probability("prob", prob), observed_data(self.model), self.problems
        require_drawable(self.model, self.model.observed_RVs)
        most = max(100, _MOST_PLOTTED_CELLS // (self._size * self._posterior.sizes["chain"]))
        step = -(-self._posterior.sizes["draw"] // most)
        some = self._posterior.isel(draw=slice(None, None, step))
        draws = trees.posterior_predictive(self.model, some, self._rng(5))
        names = list(data) if name is None else [self._observed(name)]
        return plot_replicates({v: (data[v], draws[v]) for v in names}, prob, options)

    def to_datatree(self, groups: Collection[str] | None = None) -> xr.DataTree:
        """Give ArviZ's DataTree, with all that its summaries, plots, LOO and sensitivity need.

        ``groups`` names those of ArviZ's to hold; by default, all that the fit can give.

        >>> import pymc as pm
        >>> import ppl_bayes as pb
        >>> with pm.Model() as model:
        ...     _ = pm.Normal("y", pm.Normal("mu", 0, 5), 1, observed=[1.2, 0.3, 2.1, 1.5, 0.9])
        >>> list(pb.from_pymc(model).to_datatree(["observed_data"]))
        ['observed_data']
        """
        wanted = read_groups(groups)
        if set(wanted) & set(POINTWISE):
            sizes = self._posterior.sizes if set(wanted) - {"prior", "prior_predictive"} else {}
            require_room(
                sizes.get("chain", 1) * sizes.get("draw", 1000),
                self._size,
                "observations",
                "Pass groups=['posterior', 'prior'].",
            )
        model, priors = private_copy(self.model), {"prior", "prior_predictive"}
        sampled = self._is_sampled or set(wanted) - priors - {"observed_data", "constant_data"}
        found = (
            {k: group.to_dataset() for k, group in self.idata.children.items()} if sampled else {}
        )
        if restricted(model):  # PyMC draws these as if there were no transforms
            found = {name: group for name, group in found.items() if name not in priors}
        absent = set(wanted) - set(found)
        if absent & priors and (groups is not None or self._obstacle is None):
            require_simulable(model)
            found |= trees.prior_groups(model, "prior_predictive" in wanted, self._rng(4))
        if absent & {"observed_data", "constant_data"}:
            found = trees.data_groups(model) | found
        if "posterior_predictive" in absent and model.observed_RVs:
            draws = trees.posterior_predictive(model, self._posterior, self._rng(5))
            places = {dim: self._posterior[dim] for dim in ("chain", "draw")}
            found["posterior_predictive"] = trees.as_dataset(model, draws).assign_coords(places)
        options = {"model": model, "extend_inferencedata": False, "progressbar": False}
        if "log_likelihood" in absent and model.observed_RVs:
            found["log_likelihood"] = pm.compute_log_likelihood(self.idata, **options)
        if "log_prior" in absent:
            found["log_prior"] = pm.stats.compute_log_prior(self.idata, **options)
        given = {k: group for k, group in found.items() if k in wanted and group}
        return self._noted(xr.DataTree.from_dict(given))

    def ingredients(self) -> Card:
        lines = statements(self.model, 20)
        rows = [
            *(("" if i else "model", line) for i, line in enumerate(lines)),
            ("data", observed_in_words(observed_data(self.model))),
        ]
        return Card("Ingredients", rows)

    def card(self) -> Card:
        if self._is_sampled:
            return super().card()
        card = self.ingredients()._replace(title=f"Fit ({self.method})")
        return with_repair(card, self.repaired, moves=False)
