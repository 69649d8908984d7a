"""Bayesian inference that says whether to trust it.

Elicit a prior, check the model, check the prior, infer and decide, exactly and by PyMC.

>>> import ppl_bayes as pb
>>> fit = pb.BernoulliModel(pb.Beta.elicit(0.1, 0.6)).fit(n=40, successes=17)
>>> fit.check_prior().passed
True
"""

from .boundary.designs.design import Design
from .boundary.distributions.distribution import Distribution
from .boundary.distributions.finite import Finite
from .boundary.distributions.mixture import Mixture
from .boundary.distributions.priors import (
    Beta,
    Dirichlet,
    Gamma,
    Normal,
    NormalGamma,
)
from .boundary.fits.bayes_factor import bayes_factor
from .boundary.fits.calibration import calibrate
from .boundary.fits.compare import compare
from .boundary.fits.contrast import contrast
from .boundary.fits.fit import Fit
from .boundary.fits.from_pymc import from_pymc
from .boundary.models.categorical import MultinomialModel, TableModel
from .boundary.models.hierarchical import HierarchicalModel
from .boundary.models.model import Model
from .boundary.models.numeric import (
    BernoulliModel,
    ExponentialModel,
    GeometricModel,
    NormalMeanModel,
    NormalModel,
    PoissonModel,
)
from .boundary.models.regression import RegressionModel
from .boundary.results.region import Region
from .families.family import Family
from .families.parameters import Parameter
from .families.sample import Sample
from .laws.law import Law
from .numerics.rules import Rule
from .updates.posterior import Posterior

__version__ = "0.1.0"

__all__ = [
    "BernoulliModel",
    "Beta",
    "Design",
    "Dirichlet",
    "Distribution",
    "ExponentialModel",
    "Family",
    "Finite",
    "Fit",
    "Gamma",
    "GeometricModel",
    "HierarchicalModel",
    "Law",
    "Mixture",
    "Model",
    "MultinomialModel",
    "Normal",
    "NormalGamma",
    "NormalMeanModel",
    "NormalModel",
    "Parameter",
    "PoissonModel",
    "Posterior",
    "Region",
    "RegressionModel",
    "Rule",
    "Sample",
    "TableModel",
    "bayes_factor",
    "calibrate",
    "compare",
    "contrast",
    "from_pymc",
]


def __dir__() -> list[str]:
    """List the public names alone."""
    return list(__all__)
