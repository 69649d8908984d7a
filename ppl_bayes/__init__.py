"""Bayesian inference that says whether to trust it.

Elicit a prior, check the model, check the prior, infer and decide, exactly and by PyMC.

>>> import ppl_bayes as pb
>>> fit = pb.BernoulliModel(pb.Beta.elicit(0.1, 0.6)).fit(n=40, successes=17)
>>> fit.check_prior().passed
True
"""

from .distributions.continuous import Beta, Gamma, Normal
from .distributions.dirichlet import Dirichlet
from .distributions.distribution import Distribution
from .distributions.finite import Finite
from .distributions.mixture import Mixture
from .distributions.normal_gamma import NormalGamma
from .distributions.region import Region
from .families.bernoulli import BernoulliModel
from .families.exponential import ExponentialModel
from .families.geometric import GeometricModel
from .families.multinomial import MultinomialModel
from .families.normal import NormalModel
from .families.normal_mean import NormalMeanModel
from .families.poisson import PoissonModel
from .families.regression import RegressionModel
from .families.table import TableModel
from .fits.calibration import calibrate
from .fits.compare import compare
from .fits.contrast import contrast
from .fits.fit import Fit
from .fits.from_pymc import from_pymc
from .model import Model

__version__ = "0.1.0"

__all__ = [
    "BernoulliModel",
    "Beta",
    "Dirichlet",
    "Distribution",
    "ExponentialModel",
    "Finite",
    "Fit",
    "Gamma",
    "GeometricModel",
    "Mixture",
    "Model",
    "MultinomialModel",
    "Normal",
    "NormalGamma",
    "NormalMeanModel",
    "NormalModel",
    "PoissonModel",
    "Region",
    "RegressionModel",
    "TableModel",
    "calibrate",
    "compare",
    "contrast",
    "from_pymc",
]
