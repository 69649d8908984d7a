"""The same study as check_power.py, for the model check of PyMC models.

    python benchmarks/check_power_pymc.py [data sets for each level] [models]

Compiling would take nearly all the time. So each posterior is drawn by importance resampling, and
each model is built once and given to the function behind `check_model` with new data. Every
parameter has a normal prior with a standard deviation of 2.
"""

from functools import cache

import numpy as np
import pymc as pm
from check_power import N, autoregressive, noise, rng, run, study
from scipy import optimize, special, stats

from ppl_bayes.boundary.results.check import check_of
from ppl_bayes.boundary.results.checks import Checks
from ppl_bayes.updates.sampling import graphs
from ppl_bayes.verbs.pymc_checks.predictive import residuals_of

X, G = rng.uniform(-1, 1, N), rng.permutation(np.arange(N) % 10)
BOWL, BLANK = X**2 - 1 / 3, np.zeros(N, int)

compile_once = cache(graphs.compile_draws)
graphs.compile_draws = lambda inputs, outputs, rng: compile_once((*inputs,), (*outputs,), rng)


def posterior(log_likelihood, size):
    """Give 1,000 draws of `size` parameters, whose last axis `log_likelihood` takes first."""

    def log_density(points):
        return log_likelihood(*points.T[..., None]).sum(axis=-1) - (points**2).sum(axis=-1) / 8

    top = optimize.minimize(lambda x: -log_density(x), np.zeros(size), bounds=[(-6, 6)] * size)
    centre, spread = top.x, 0.1 * np.eye(size)
    for count in (500, 500, 3000):  # each round fits the proposal for the next
        proposal = stats.multivariate_t(centre, spread, df=5)
        points = proposal.rvs(count, random_state=rng)
        logs = np.nan_to_num(log_density(points), nan=-1e300) - proposal.logpdf(points)
        weights = special.softmax(logs)
        centre, spread = weights @ points, np.cov(points.T, aweights=weights) + 1e-3 * np.eye(size)
    return rng.choice(points, 1000, p=weights)


def checker(observe, size):
    """Give the check of data and draws, for the model whose observations `observe(b)` declares."""
    with pm.Model() as model:
        observe(pm.Normal("b", 0, 2, shape=size))

    def check(y, b, **others):
        found = residuals_of(model, "y", {"y": y}, {"b": b, **others}, rng).checks()
        return Checks.of("model", [check_of(name, each) for name, each in found.items()], 0.05)

    return check


def linear(count):
    def observe(b):
        pm.Data("g", G)
        pm.Normal("y", b[0] + b[1] * pm.Data("x", X), np.exp(b[2]), observed=BLANK)

    checked = checker(observe, 3)

    def check(y):
        return checked(y, posterior(lambda a, b, s: -s - ((y - a - b * X) / np.exp(s)) ** 2 / 2, 3))

    bowl = ("2.5x² added, for x in (−1, 1) and σ = 1", lambda: 2 * X + 2.5 * BOWL + noise())
    outlier = np.eye(N)[0]
    faults = {
        "curvature": bowl,
        "changing spread": ("σ rises from 1 to 5", lambda: 6 * X + (3 + 2 * X) * noise()),
        "predictor x": ("the same curve, with no slope", lambda: 2.5 * BOWL + noise()),
        "groups g": ("10 groups' effects, sd 1", lambda: 2 * X + noise(10)[G] + noise()),
        "order": ("autocorrelation 0.55", lambda: 2 * X + autoregressive(0.55)),
        "drift": ("a rise of 2σ", lambda: 2 * X + np.linspace(0, 2, N) + noise()),
        "skewness": ("exponential errors", lambda: 2 * X + rng.exponential(size=N)),
        "kurtosis": ("errors in two clusters", lambda: 2 * X + 2 * np.sign(noise()) + noise()),
        "minimum": ("one error of −6σ", lambda: 2 * X + np.where(outlier, -6, noise())),
        "maximum": ("one error of 6σ", lambda: 2 * X + np.where(outlier, 6, noise())),
    }
    study("Linear", check, lambda: 2 * X + noise(), faults, count)


def logistic(count):
    def observe(b):
        pm.Data("g", G)
        pm.Bernoulli("y", logit_p=b[0] + b[1] * pm.Data("x", X), observed=BLANK)

    checked = checker(observe, 2)

    def check(y):
        return checked(y, posterior(lambda a, b: special.log_expit((2 * y - 1) * (a + b * X)), 2))

    def draw(logit):
        return (rng.logistic(size=N) < logit).astype(int)

    faults = {
        "predictor x": ("7x² added to the logit", lambda: draw(X + 7 * BOWL)),
        "groups g": ("10 groups' effects, sd 3", lambda: draw(X + 3 * noise(10)[G])),
        "order": ("75% repeat the last", lambda: np.cumsum(rng.random(N) < 0.25) % 2),
    }
    study("Logistic", check, lambda: draw(2 * X), faults, count)


def counts(count):
    def observe(b):
        pm.Poisson("y", np.exp(b[0] + b[1] * pm.Data("x", X)), observed=BLANK)

    checked = checker(observe, 2)

    def check(y):
        return checked(y, posterior(lambda a, b: y * (a + b * X) - np.exp(a + b * X), 2))

    mean = np.exp(1 + X / 2)
    faults = {
        "predictor x": ("1.5x² added to the log", lambda: rng.poisson(mean * np.exp(1.5 * BOWL))),
        "spread": ("variance 2.5 times the mean", lambda: rng.negative_binomial(mean / 1.5, 0.4)),
        "zeros": ("30% more zeros", lambda: rng.poisson(mean) * (rng.random(N) > 0.3)),
    }
    study("Poisson", check, lambda: rng.poisson(mean), faults, count)


def ordinal(count):
    def observe(b):
        cuts = pm.math.stack([b[0], b[0] + np.exp(b[1])])
        pm.OrderedLogistic("y", b[2] * pm.Data("x", X), cuts, observed=BLANK, compute_p=False)

    checked = checker(observe, 3)

    def check(y):
        def log_likelihood(cut, gap, b):
            low, high = special.expit(cut - b * X), special.expit(cut + np.exp(gap) - b * X)
            return np.log(np.choose(y, [low, high - low, 1 - high]) + 1e-300)

        return checked(y, posterior(log_likelihood, 3))

    def draw(eta):
        return np.searchsorted([-0.8, 0.8], eta + rng.logistic(size=N))

    faults = {"predictor x": ("6x² added to the logit", lambda: draw(X + 6 * BOWL))}
    study("Ordinal", check, lambda: draw(2 * X), faults, count)


def categorical(count):
    def observe(b):
        x = pm.Data("x", X)
        logits = pm.math.stack([0 * x, b[0] + b[1] * x, b[2] + b[3] * x], axis=1)
        pm.Categorical("y", logit_p=logits, observed=BLANK)

    checked = checker(observe, 4)

    def check(y):
        def log_likelihood(a, b, c, d):
            logits = [0 * a * X, a + b * X, c + d * X]
            return np.choose(y, logits) - np.log(np.exp(logits).sum(axis=0))

        return checked(y, posterior(log_likelihood, 4))

    def draw(middle):
        return np.argmax(np.array([0 * X, middle, -X]) + rng.gumbel(size=(3, N)), axis=0)

    faults = {"predictor x": ("8x² added to one logit", lambda: draw(X + 8 * BOWL))}
    study("Categorical", check, lambda: draw(X), faults, count)


def censored(count):
    def observe(b):
        law = pm.Exponential.dist(np.exp(b[0] + b[1] * pm.Data("x", X)))
        pm.Censored("y", law, None, pm.Flat("limits", shape=N), observed=BLANK)

    checked = checker(observe, 2)

    def check(lives):
        ends = np.minimum(rng.uniform(0, 4, N), 2)
        y, cut = np.minimum(lives, ends), lives > ends

        return checked(
            y,
            posterior(lambda a, b: ~cut * (a + b * X) - np.exp(a + b * X) * y, 2),
            limits=np.where(cut, y, np.inf)[None],
        )

    def draw(log_rate, shape=1):
        return rng.weibull(shape, N) * np.exp(-log_rate)

    faults = {
        "predictor x": ("3x² added to the log rate", lambda: draw(X + 3 * BOWL)),
        "spread": ("Weibull lives, shape 1.8", lambda: draw(X, 1.8)),
    }
    study("Exponential, a third censored", check, lambda: draw(X), faults, count)


def hierarchical(count):
    def observe(b):
        u = pm.Normal("u", 0, np.exp(b[3]), shape=10)
        pm.Normal("y", b[0] + b[1] * pm.Data("x", X) + u[G], np.exp(b[2]), observed=BLANK)

    checked = checker(observe, 4)

    def check(y):
        def log_likelihood(a, b, s, t):
            """With the effects integrated out, shared equally among each group's seven rows."""
            errors = y - a - b * X
            means, total = (errors @ np.eye(10)[G] / 7)[..., G], np.exp(2 * s) + 7 * np.exp(2 * t)
            within = (errors - means) ** 2 / np.exp(2 * s) + 12 / 7 * s
            return -(within + means**2 / total + np.log(total) / 7) / 2

        draws = posterior(log_likelihood, 4)
        a, b, s, t = draws.T[..., None]
        precision = 7 * np.exp(-2 * s) + np.exp(-2 * t)
        u = (y - a - b * X) @ np.eye(10)[G] * np.exp(-2 * s) / precision
        return checked(y, draws, u=u + rng.normal(size=u.shape) / np.sqrt(precision))

    def draw(errors):
        return X + noise(10)[G] + errors

    faults = {
        "predictor x": ("3x² added", lambda: draw(3 * BOWL + noise())),
        "groups of u": ("σ is 4 in three groups", lambda: draw((1 + 3 * (G < 3)) * noise())),
    }
    study("Ten groups' effects", check, lambda: draw(noise()), faults, count)


def latent_rates(count):
    """Each row has a probability of its own, so the model can fit nearly anything."""
    trials = rng.integers(15, 50, N)

    def shapes(mean, size):
        return special.expit(mean) * np.exp(size), special.expit(-mean) * np.exp(size)

    def observe(b):
        mean, size = pm.math.sigmoid(b[0]), np.exp(b[1])
        theta = pm.Beta("theta", mean * size, (1 - mean) * size, shape=N)
        pm.Binomial("y", trials, theta, observed=BLANK)

    checked = checker(observe, 2)

    def check(y):
        def log_likelihood(mean, size):
            a, b = shapes(mean, size)
            return special.betaln(a + y, b + trials - y) - special.betaln(a, b)

        a, b = shapes(*(draws := posterior(log_likelihood, 2)).T[..., None])
        return checked(y, draws, theta=rng.beta(a + y, b + trials - y))

    def draw():
        return rng.binomial(trials, rng.beta(2.3, 14, N))

    faults = {"zeros": ("30% more zeros", lambda: draw() * (rng.random(N) > 0.3))}
    study("A rate for each row", check, draw, faults, count)


if __name__ == "__main__":
    np.seterr(all="ignore")
    run([linear, logistic, counts, ordinal, categorical, censored, hierarchical, latent_rates], 400)
