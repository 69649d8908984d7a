"""Hierarchical models in every family, and their answers by methods that share none of our code."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import ppl_bayes as pb

MU, TAU = stats.norm(0, 1.5), stats.halfnorm(scale=0.7)


class Squares(NamedTuple):
    n: np.ndarray
    total: np.ndarray


class Spreads(pb.Family):
    """Errors are normal around 0, with an unknown standard deviation."""

    parameters = (pb.Parameter("sd", lower=0),)

    def summarize(self, sample):
        return Squares(sample.n, sample.sum(sample.x**2))

    def log_likelihood(self, s, at):
        return -s.n * np.log(at["sd"]) - s.total / (2 * at["sd"] ** 2)

    def log_constant(self, s):
        return -s.n * np.log(2 * np.pi) / 2

    def observation(self, at, columns):
        return pb.Normal(0, at["sd"])

    def pymc_observations(self, at, columns, **options):
        import pymc as pm

        return pm.Normal("y", 0, at["sd"], **options)

    pymc_log_likelihood = log_likelihood


class Kept(NamedTuple):
    n: np.ndarray
    x: np.ndarray


class Outliers(pb.Family):
    """Measurements have Student's errors, so a likelihood may have two peaks."""

    parameters = (pb.Parameter("centre"),)

    def __init__(self, degrees=2.0):
        self.degrees = degrees

    def summarize(self, sample):
        return Kept(sample.n, sample.x)

    def log_likelihood(self, s, at):
        squares = (s.x - at["centre"][..., None]) ** 2 / self.degrees
        return -(self.degrees + 1) / 2 * np.log1p(squares).sum(axis=-1)

    def log_constant(self, s):
        return s.n * stats.t.logpdf(0, self.degrees)

    def observation(self, at, columns):
        return stats.t(self.degrees, at["centre"])

    def pymc_observations(self, at, columns, **options):
        import pymc as pm

        return pm.StudentT("y", nu=self.degrees, mu=at["centre"], sigma=1, **options)

    def pymc_log_likelihood(self, s, at):
        return -(self.degrees + 1) / 2 * np.log1p((s.x - at["centre"]) ** 2 / self.degrees).sum()


@dataclass
class Study:
    """Three groups' data, and one observation's log density at an effect."""

    family: type
    given: dict
    log_density: object
    unlink: object

    def model(self, mu=MU, tau=TAU):
        return pb.HierarchicalModel(self.family, mu=mu, tau=tau)

    def fit(self, **priors):
        return self.model(**priors).fit(**self.given)

    def log_likelihoods(self, u):
        columns = {name: np.array(column) for name, column in self.given.items()}
        by, total = columns.pop("by"), np.zeros((3, *u.shape))
        for group, *row in zip(by, *columns.values(), strict=True):
            total["abc".index(group)] += self.log_density(self.unlink(u), *row)
        return total


BY = list("aabbcc")
STUDIES = {
    "estimates": Study(
        pb.NormalMeanModel,
        {"data": [0.3, 0.9, 1.8, 1.1, -0.6, 0.2], "se": [0.8, 1, 0.7, 0.9, 1, 2], "by": BY},
        lambda mu, x, se: stats.norm.logpdf(x, mu, se),
        np.positive,
    ),
    "binomial": Study(
        pb.BernoulliModel,
        {"data": [0, 0, 3, 2, 1, 5], "trials": [4, 6, 5, 7, 3, 6], "by": BY},
        lambda p, x, n: stats.binom.logpmf(x, n, p),
        special.expit,
    ),
    "poisson": Study(
        pb.PoissonModel,
        {"data": [0, 0, 3, 1, 4, 2], "exposure": [1, 0.5, 2, 1, 1.5, 0.4], "by": BY},
        lambda rate, x, time: stats.poisson.logpmf(x, rate * time),
        np.exp,
    ),
    "censored": Study(
        pb.ExponentialModel,
        {"data": [2, 1.5, 0.2, 0.9, 3, 0.4], "censored": [1, 1, 0, 0, 1, 0], "by": BY},
        lambda rate, t, cut: (stats.expon.logsf if cut else stats.expon.logpdf)(t, scale=1 / rate),
        np.exp,
    ),
    "geometric": Study(
        pb.GeometricModel,
        {"data": [1, 1, 4, 2, 7, 3], "by": BY},
        lambda p, x: stats.geom.logpmf(x, p),
        special.expit,
    ),
    "own, positive": Study(
        Spreads,
        {"data": [0.3, -0.5, 2.0, 1.1, -4.0, 0.7], "by": BY},
        lambda sd, x: stats.norm.logpdf(x, 0, sd),
        np.exp,
    ),
    "own, two peaks": Study(
        Outliers,
        {"data": [-3.0, 3.5, 0.4, 0.9, 2.0, 1.2], "by": BY},
        lambda centre, x: stats.t.logpdf(x, 2, centre),
        np.positive,
    ),
}


def rule(law, *cuts, size=20):
    """Give Gauss and Legendre's nodes between some cuts, with their weights under a law."""
    x, w = special.roots_legendre(size)
    half = np.diff(cuts)[:, None] / 2
    nodes = (np.array(cuts[:-1])[:, None] + half * (x + 1)).ravel()
    return nodes, (half * w).ravel() * law.pdf(nodes)


class Grid:
    """The posterior by plain sums over mu, tau and each group's z."""

    def __init__(self, study, mu=None, tau=None):
        mu, mu_weights = mu or rule(MU, -9, -2, 0, 2, 9)
        tau, tau_weights = tau or rule(TAU, 0, 5, size=26)
        z = np.linspace(-7, 7, 141)
        self.mu, self.tau, self.normal = mu[:, None], tau, stats.norm.pdf(z) * (z[1] - z[0])
        self.u = self.mu[..., None] + tau[:, None] * z
        with np.errstate(all="ignore"):
            self.terms = np.exp(np.fmax(study.log_likelihoods(self.u), -1e3)) * self.normal
        self.each = np.maximum(self.terms.sum(axis=-1), 1e-300)
        joint = mu_weights[:, None] * tau_weights * self.each.prod(axis=0)
        self.log_marginal, self.weights = np.log(joint.sum()), joint / joint.sum()

    def mean(self, values):
        return np.sum(self.weights * values)

    def of_effects(self, values):
        """Give each group's posterior mean of values that are given at each u."""
        return [self.mean(own) for own in (self.terms * values).sum(axis=-1) / self.each]


class Normals:
    """Estimates with standard errors under a normal prior on mu: all is normal given tau."""

    def __init__(self, y, se, mu, tau):
        y, se = np.array(y, float), np.array(se, float)
        v = np.arange(-30, 45, 0.01)
        self.tau = (t := np.exp(v) * np.median(se))
        weights = 1 / (se**2 + t[:, None] ** 2)
        self.variance = 1 / (weights.sum(axis=1) + 1 / mu.var())
        self.centre = mu.mean() + self.variance * (weights @ (y - mu.mean()))
        squares = np.sum(weights * (y - self.centre[:, None]) ** 2, axis=1)
        squares += (self.centre - mu.mean()) ** 2 / mu.var()
        logs = (
            np.log(weights / (2 * np.pi)).sum(axis=1) + np.log(self.variance / mu.var()) - squares
        )
        logs = logs / 2 + tau.logpdf(t) + np.log(0.01 * t)
        self.log_marginal = special.logsumexp(logs)
        self.logs = logs - self.log_marginal
        self.shrink = weights * se**2
        self.y = y

    def given_tau(self, name):
        if name == "mu":
            return stats.norm(self.centre, np.sqrt(self.variance))
        kept = 1.0 if name == "new_effect" else self.shrink[:, 0]
        mean = self.y[0] + kept * (self.centre - self.y[0])
        return stats.norm(mean, np.sqrt(kept * self.tau**2 + kept**2 * self.variance))

    def log(self, name, method, x):
        """Give the log density or a log tail of mu, of a new effect, or of the first group's."""
        return special.logsumexp(self.logs + getattr(self.given_tau(name), method)(x))
