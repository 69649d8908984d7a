"""The door to any PyMC model, which loads PyMC only when it is opened."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

    from ...updates.sampling.adoption import UserModel
    from ..inputs.kinds import Seed
    from .any_model import PyMCFit


def from_pymc(
    model: "UserModel", idata: "xr.DataTree | None" = None, seed: "Seed" = None, **options: object
) -> "PyMCFit":
    """Give a sampled fit, with the usual methods, for any PyMC model or built Bambi model.

    The model is copied, and never changed. ``idata`` holds its posterior draws if there are any;
    otherwise it is sampled when the posterior is first needed; ``check_prior`` does not need it.
    ``options``, such as ``draws`` and ``target_accept``, then go to ``pm.sample``.
    In a Bambi model, the intercept is the one that has the prior: that at the predictors' means.
    ``seed`` fixes the sampler's draws and the checks' replicates.

    >>> import pymc as pm
    >>> import ppl_bayes as pb
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("y", 40, pm.Beta("theta", 2, 8), observed=17)
    >>> pb.from_pymc(model, seed=1).parameters
    ('theta',)
    """
    from .any_model import PyMCFit

    return PyMCFit(model, idata, seed, options)
