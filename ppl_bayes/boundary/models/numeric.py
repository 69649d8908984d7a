"""The models of numbers."""

from ...families.bernoulli import Bernoulli
from ...families.exponential import Exponential
from ...families.geometric import Geometric
from ...families.normal import NormalSample
from ...families.normal_mean import NormalMean
from ...families.poisson import PoissonCounts
from ...numerics.rules import POSITIVE
from ..inputs.arguments import single
from ..inputs.kinds import Prior
from .model import Model, fit_taking


class BernoulliModel(Model):
    """Observations are 1 with probability ``theta``, and otherwise 0.

    The conjugate prior is a Beta. ``fit`` takes the observations, or ``n`` and ``successes``;
    or binomial counts, with the ``trials`` of each.

    >>> import ppl_bayes as pb
    >>> BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).posterior("theta").hpd()
    95% highest-density credible region: 0.249 to 0.514
    """

    fit = fit_taking(
        Model.fit,
        """
        n, successes
            In place of the data: the number of trials, and how many succeeded.
        trials
            With data that are counts of successes, the number of trials behind each.
        """,
        """
        >>> pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17).posterior()
        Beta(alpha=19, beta=31)
        """,
    )

    def __init__(self, prior: Prior) -> None:
        super().__init__(Bernoulli(), prior)


class GeometricModel(Model):
    """Each observation counts trials up to a success of probability ``theta``: 1, 2, ….

    The conjugate prior is a Beta. ``fit`` takes the observations, or ``n`` and their ``total``.

    >>> import ppl_bayes as pb
    >>> GeometricModel(pb.Beta(1, 1)).fit([4]).check_prior()["theta"]
    Check of theta: p = 0.25, passes (threshold 0.05)
    """

    fit = fit_taking(
        Model.fit,
        """
        n, total
            In place of the data: the number of counts, and their sum.
        """,
        """
        >>> pb.GeometricModel(pb.Beta(1, 1)).fit(n=3, total=12).posterior()
        Beta(alpha=4, beta=10)
        """,
    )

    def __init__(self, prior: Prior) -> None:
        super().__init__(Geometric(), prior)


class PoissonModel(Model):
    """Each count is Poisson, with mean ``rate`` times its exposure.

    The conjugate prior is a Gamma. ``fit`` takes the counts, or ``n`` and their ``total``. Either
    may come with ``exposure``: that of each count, or with summaries the total. For predictives
    and planning, ``n`` is the exposure.

    >>> import ppl_bayes as pb
    >>> PoissonModel(pb.Gamma(3, 1)).fit([0, 4, 9], exposure=[0.5, 2, 7.25]).posterior()
    Gamma(shape=16, rate=10.75)
    """

    fit = fit_taking(
        Model.fit,
        """
        n, total
            In place of the data: the number of counts, and their sum.
        exposure
            That of each count, or with summaries the total; by default 1 for each.
        """,
        """
        >>> pb.PoissonModel(pb.Gamma(3, 1)).fit(n=4, total=13).posterior()
        Gamma(shape=16, rate=5)
        """,
    )

    def __init__(self, prior: Prior) -> None:
        super().__init__(PoissonCounts(), prior)


class ExponentialModel(Model):
    """Each lifetime is exponential with hazard ``rate``, and so has mean 1 / rate.

    The conjugate prior is a Gamma. ``fit`` takes the times, with ``censored`` true for each life
    that had not ended; or ``n`` and their ``total``, with ``censored`` the number of those.

    >>> import ppl_bayes as pb
    >>> ExponentialModel(pb.Gamma(2, 150)).fit([30, 85, 100], censored=[0, 0, 1]).posterior()
    Gamma(shape=4, rate=365)
    """

    fit = fit_taking(
        Model.fit,
        """
        n, total
            In place of the data: the number of lives, and the sum of their times.
        censored
            True for each life that had not ended; with summaries, the number of those.
        """,
        """
        >>> pb.ExponentialModel(pb.Gamma(2, 150)).fit(n=3, total=215, censored=1).posterior()
        Gamma(shape=4, rate=365)
        """,
    )

    def __init__(self, prior: Prior) -> None:
        super().__init__(Exponential(), prior)


class NormalModel(Model):
    """Measurements are normal with mean ``mu`` and standard deviation ``sigma``.

    ``sigma2`` and ``precision`` are parameters too. The prior is a NormalGamma, a mapping with
    any priors for ``mu`` and ``sigma``, or ``"reference"``. ``fit`` takes the observations, or
    ``n``, ``mean`` and ``sd``, whose divisor is n - 1.

    >>> import ppl_bayes as pb
    >>> NormalModel(pb.NormalGamma(0, 1, 2, 2)).fit([4, 4, 4]).posterior()
    NormalGamma(mu0=3, tau0=0.5, alpha0=3.5, beta0=8)
    """

    fit = fit_taking(
        Model.fit,
        """
        n, mean, sd
            In place of the data: their number, mean and standard deviation, with divisor n - 1.
        """,
        """
        >>> pb.NormalModel(pb.NormalGamma(0, 1, 2, 2)).fit(n=3, mean=4, sd=1).posterior()
        NormalGamma(mu0=3, tau0=0.5, alpha0=3.5, beta0=9)
        """,
    )

    def __init__(self, prior: Prior) -> None:
        super().__init__(NormalSample(), prior)


class NormalMeanModel(Model):
    """Measurements are normal with mean ``mu`` and known standard deviation ``sigma``.

    The conjugate prior is a Normal. ``fit`` takes the observations, or ``n`` and ``mean``, with
    ``sd`` if the model is to be checked. An estimate is ``mean`` with its standard error ``se``,
    which may also come with each observation. The prior may be ``"reference"``.

    >>> import ppl_bayes as pb
    >>> NormalMeanModel(pb.Normal(0, 2), sigma=1).fit(n=25, mean=0.3).posterior()
    Normal(mu=0.29703, sigma=0.199007)
    """

    fit = fit_taking(
        Model.fit,
        """
        n, mean, sd
            In place of the data: their number and mean. The model check needs their sd too.
        se
            The standard error of an estimate given as mean, or that of each observation.
        """,
        """
        >>> pb.NormalMeanModel(pb.Normal(0, 4)).fit(mean=5, se=3).posterior()
        Normal(mu=3.2, sigma=2.4)
        """,
    )

    family: NormalMean

    def __init__(self, prior: Prior, sigma: float = 1.0) -> None:
        super().__init__(NormalMean(float(single("sigma", sigma, POSITIVE))), prior)

    @property
    def sigma(self) -> float:
        """The known standard deviation."""
        return self.family.sigma
