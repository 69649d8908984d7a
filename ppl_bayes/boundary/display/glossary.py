"""The terms that a report may use, each with its meaning for a reader who is no statistician."""

import re
from typing import NamedTuple

from ..results.shown import Rows


class _Term(NamedTuple):
    name: str
    meaning: str
    pattern: str = ""  # what counts as a use of it, if not its own name


_TERMS = (
    _Term("prior", "What was believed before the data, as a probability for each possible value."),
    _Term("posterior", "What to believe now: the prior, updated by the data."),
    _Term("elicited", "The prior was worked out from this statement of belief."),
    _Term(
        "credible region",
        "The most probable values, which together hold the true one with the stated probability. "
        "It is also called the highest-density region.",
    ),
    _Term(
        "credible interval",
        "It holds the true value with the stated probability, and is as likely to be too low as "
        "too high.",
    ),
    _Term("median", "The true value is as likely to be above it as below."),
    _Term("sd", "Standard deviation: the typical distance from the mean."),
    _Term("standard error", "The typical distance of an estimate from the true value."),
    _Term("odds", "A probability p as p / (1 - p); a probability of 0.75 is odds of 3.", "odds"),
    _Term("log-odds", "log(p / (1 - p)), which puts a probability p on an endless scale."),
    _Term("logit", "The log-odds, log(p / (1 - p)), of a probability p."),
    _Term(
        "p-value",
        "The chance of data as surprising as these, if what is being checked is right. It is not "
        "the chance that it is right.",
        r"p-values?|p [=<>] \d+",
    ),
    _Term(
        "threshold",
        "A check fails when its p-value is below this. Checks made together share one chance of a "
        "false alarm, so the more there are, the lower it is.",
        r"\(threshold \d+",
    ),
    _Term(
        "reference distribution",
        "The values that a check's statistic would take if what is being checked were right.",
    ),
    _Term(
        "runs",
        "Stretches of equal outcomes. Too few or too many mean that order matters.",
        r"runs(?=:? +(number|not))|of runs",
    ),
    _Term("dispersion", "How much the observations vary, against how much the model allows."),
    _Term(
        "z score, t",
        "A distance from what is expected, in standard errors.",
        "z score|z of|t statistic|t of",
    ),
    _Term("replicate", "A data set simulated from the model, for comparison.", "replicates?"),
    _Term("skewness", "How lopsided the values are."),
    _Term("kurtosis", "How often values fall far out, as outliers do."),
    _Term("curvature", "A bend in the data that a straight line misses."),
    _Term("residual", "An observation, less what the model predicts for it.", "residuals?"),
    _Term("sigma2", "The variance: the square of the standard deviation sigma."),
    _Term("censored", "The lifetime had not ended when it was last seen."),
    _Term("hazard", "The rate at which lifetimes end, among those that have lasted so far."),
    _Term("exposure", "The time, or the amount, in which the events were counted."),
    _Term("precision", "1 over the variance."),
    _Term("half-width", "How far from its mean an observation can plausibly fall."),
    _Term(
        "~",
        "In a formula, the response on the left depends on the terms on the right. Before a "
        "distribution, it means 'is drawn from'.",
        r"\w+ ?~ ?\w+",
    ),
    _Term("Intercept", "The mean response when every other term is 0.", "(?-i:Intercept)"),
    _Term(
        "coefficient",
        "The change in the mean response when its term rises by 1 and the others stay as they are.",
        "coefficients?",
    ),
    _Term(
        "g[T.b]",
        "The difference between category b of g and g's baseline category.",
        r"\w\)?\[T\.\w+",
    ),
    _Term(
        "predictive",
        "What the model expects of observations not yet seen.",
        "predictive(?! probability)",
    ),
    _Term("shrunken", "Moved toward the other groups, as they also tell us about this one."),
    _Term("likelihood", "How well each value accounts for the data, with no prior."),
    _Term(
        "relative belief ratio",
        "Belief in a value after the data, over belief in it before. Above 1 the data are evidence "
        "for the value, and below 1 against it. At 1.01 they have changed next to nothing.",
        r"relative belief ratio|: ratio (at|exp|\d+)|log_ratio",
    ),
    _Term("plausible region", "The values in which the data raised belief."),
    _Term(
        "strength",
        "For one value, the posterior probability of the values that the data favour no more than "
        "it. For an interval, its own posterior probability. Near 1 it backs evidence in favour, "
        "and near 0 it backs evidence against.",
    ),
    _Term("Bayes factor", "The odds on a hypothesis after the data, over the odds before."),
    _Term(
        "look",
        "A planned analysis of the data so far, at which the trial may stop.",
        r"at each look|looks,|look \d+",
    ),
    _Term(
        "futility", "Ending without success, as the rule for giving up is met.", "futility|futile"
    ),
    _Term("power", "The chance that the trial ends in success, at a given truth.", "the power"),
    _Term(
        "predictive probability",
        "The chance that the trial will end in success, averaged over what is now believed.",
    ),
    _Term("assurance", "The chance of success, averaged over a distribution of the truth."),
    _Term("conditional power", "The chance of success at a given truth, given the data so far."),
    _Term(
        "effective sample size",
        "How many observations the prior is worth.",
        "an effective sample size",
    ),
    _Term("type I error", "A success although the claim is not true."),
    _Term("expected size", "The average number of observations, allowing for early stops."),
    _Term(
        "Beta(alpha, beta)",
        "A distribution of a probability, with mean alpha / (alpha + beta). The greater their sum, "
        "the surer it is. Beta(1, 1) is flat.",
        r"Beta\(\w+",
    ),
    _Term(
        "Gamma(shape, rate)",
        "A distribution of a positive number, with mean shape / rate.",
        r"Gamma\(shape",
    ),
    _Term(
        "Normal(mu, sigma)",
        "The bell curve with mean mu and standard deviation sigma.",
        r"Normal\(\w+",
    ),
    _Term(
        "NormalGamma",
        "A prior in which 1 / sigma2 is gamma, with shape alpha0 and rate beta0, and "
        "each mean or coefficient is normal around mu0 with standard deviation tau0 times sigma.",
        r"\w*NormalGamma",
    ),
    _Term(
        "Dirichlet", "A distribution of shares that add up to 1, each near its part of the weights."
    ),
    _Term(
        "half-normal",
        "The right half of a bell curve, for a number that cannot be negative.",
        "halfnorm|HalfNormal",
    ),
    _Term("Mixture", "A weighted blend of distributions.", r"Mixture\(\W*\w+|a mixture of \d+"),
    _Term("Finite", "A distribution on a list of values.", r"Finite\(\W*\w+"),
    _Term(
        "reference prior",
        "A flat prior that favours no value. It is not a proper distribution, since its total is "
        "not 1, so it cannot be checked and gives no measure of evidence.",
        r"reference(?=')|reference prior",
    ),
    _Term("quadrature", "Numerical integration, which has no simulation error."),
    _Term(
        "MCMC", "Markov chain Monte Carlo, which finds the posterior by simulation.", "MCMC|NUTS"
    ),
    _Term(
        "Monte Carlo error",
        "The typical error that simulation leaves in a number. More draws would shrink it.",
    ),
)


def terms_in(text: str) -> Rows:
    """Give each term that some text uses, with its meaning."""
    return [
        (term.name, term.meaning)
        for term in _TERMS
        if re.search(rf"(?:\b|(?=\W))(?:{term.pattern or term.name})\b", text, re.IGNORECASE)
    ]
