"""False alarms and power of each check, on uneven designs on both sides of each switch of method.

    python benchmarks/check_levels.py [data sets for each figure]

A model check's reference law is the same for all data with one sufficient statistic. So each design
is checked once, and further such data are located in that law by a plain formula.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from timing import header, row

import ppl_bayes as pb

LEVEL = 0.05
COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
rng = np.random.default_rng(0)


def report(design, name, method, null, wrong):
    alarms, power = (f"{np.mean(np.less(p, LEVEL)):.1%}" for p in (null, wrong))
    row(design, name, method.split(",")[0].split(" with")[0], alarms, power)


def conditional(design, fit, statistics, null, wrong):
    """Report each check of `fit`. `null` and `wrong` draw data with one sufficient statistic."""
    first = null()
    for name, check in fit(first).check_model().items():
        if check.passed is None:
            row(design, name, "not made", "", "")
            continue
        if not (statistic := statistics.get(check.statistic.split(" of the ")[0])):
            continue  # its law moves with the fitted mean, so check_power.py measures it
        assert np.isclose(statistic(first), check.observed), design
        p_values = [
            [check.reference.p_value(round(statistic(draw()), 7)) for _ in range(count)]
            for draw, count in ((null, COUNT), (wrong, COUNT // 10))
        ]
        report(design, check.statistic, check.method, *p_values)


def poisson(design, means):
    """The wrong model's rates vary from count to count, with a variance of 1/2."""
    total = round(means.sum())
    means = means * total / means.sum()

    def draw(weights):
        return rng.multinomial(total, weights / weights.sum())

    conditional(
        f"Poisson, {design}",
        lambda x: pb.PoissonModel(pb.Gamma(1, 1)).fit(x, exposure=means),
        {
            "number of pairs of events in one count": lambda x: x @ (x - 1) / 2,
            "Pearson's dispersion": lambda x: np.sum((x - means) ** 2 / means),
            "Potthoff and Whittinghill's dispersion": lambda x: x @ ((x - 1) / means) - total,
        },
        lambda: draw(means),
        lambda: draw(means * rng.gamma(2, size=len(means))),
    )


def binomial(design, trials, share):
    """The wrong model's probabilities vary from count to count, with a logit's sd of 0.7."""
    trials = np.asarray(trials, int)
    total = round(share * trials.sum())
    p = total / trials.sum()

    def draw(spread):
        """Scale the odds to the total, then draw each trial that is too many or too few again."""
        odds = np.exp(spread * rng.normal(size=len(trials)))
        for _ in range(20 if spread else 1):
            odds *= total / (trials @ (odds / (1 + odds)))
        x = rng.binomial(trials, odds / (1 + odds) if spread else p)
        short = total - x.sum()
        edges = np.cumsum(trials - x if short > 0 else x)
        rows = np.searchsorted(edges, rng.choice(edges[-1], abs(short), replace=False), "right")
        return x + np.sign(short) * np.bincount(rows, minlength=len(x))

    def dispersion(x):
        failures = trials - x
        products = x * (x - 1.0) * (1 - p) ** 2 + failures * (failures - 1.0) * p**2
        products -= 2.0 * x * failures * p * (1 - p)
        return np.sum(products / np.maximum(trials * p * (1 - p), 0.5))

    conditional(
        f"binomial, {design}",
        lambda x: pb.BernoulliModel(pb.Beta(1, 1)).fit(x, trials=trials),
        {"dispersion": dispersion},
        lambda: draw(0.0),
        lambda: draw(0.7),
    )


def binomials():
    for n in (3, 30, 1000, 1001):
        binomial(f"{n:,} of 20 trials", [20] * n, 0.3)
        binomial(f"{n:,} of 1 to 10,000 trials", np.geomspace(1, 10**4, n), 0.02)
    for n in (1000, 1001):
        binomial(f"{n:,} of 3 trials and one of a million", [3] * (n - 1) + [10**6], 0.1)
    for total in (1000, 1001):
        binomial(f"{total:,} successes in 20,000 pairs", [2] * 20_000, total / 40_000)
        trials = rng.integers(1, 200, 20_000)
        binomial(f"{total:,} successes in 20,000 unequal", trials, total / trials.sum())
    for most in (9e8, 2e9):
        binomial(f"5 of 100 to {most:.0e} trials", np.geomspace(100, most, 5), 1e-4)
    binomial("200 successes in 10 of 1e9 trials", [10**9] * 10, 2e-8)


def splits(n, failures=None):
    """The wrong model's shares have a gamma shape of 1/2, for 1."""

    def draw(shape):
        shares = rng.dirichlet(np.full(n, shape))
        return rng.multinomial(failures, shares) + 1 if failures else shares

    conditional(
        f"geometric, {n:,} with {failures:,} failures" if failures else f"exponential, {n:,}",
        (pb.GeometricModel(pb.Beta(1, 1)) if failures else pb.ExponentialModel(pb.Gamma(1, 1))).fit,
        {
            "number of pairs of failures in one count": lambda x: (x - 1) @ (x - 2) / 2,
            "sum of squared shares": lambda x: x @ x,
        },
        lambda: draw(1.0),
        lambda: draw(0.5),
    )


def runs(design, counts):
    """In the wrong model, a tenth of the outcomes come sorted."""
    x = np.repeat(np.arange(len(counts)), counts)

    def draw(in_order):
        order = rng.permutation(x)
        order[:in_order].sort()
        return order

    conditional(
        f"multinomial, {design}",
        pb.MultinomialModel(pb.Dirichlet(np.ones(len(counts)))).fit,
        {"number of runs": lambda x: 1 + np.count_nonzero(np.diff(x))},
        lambda: draw(0),
        lambda: draw(len(x) // 10),
    )


def regression(design, x):
    """The wrong model's errors are gamma, with a shape of 4."""
    n, terms = x.shape
    frame, basis = pd.DataFrame(x).add_prefix("x"), np.linalg.qr(x)[0]
    prior = pb.NormalGamma([0] * terms, [10] * terms, 1, 1)
    model = pb.RegressionModel(f"y ~ 0 + {' + '.join(frame)}", prior)

    def moment(y, power):
        residuals = y - basis @ (y @ basis)
        return np.mean(((residuals - residuals.mean()) / residuals.std()) ** power)

    conditional(
        f"regression, {design}",
        lambda y: model.fit(frame.assign(y=y)),
        {"skewness": lambda y: moment(y, 3), "kurtosis": lambda y: moment(y, 4)},
        lambda: rng.normal(size=n),
        lambda: rng.gamma(4, size=n) - 4,
    )


def groups(*sizes):
    return np.repeat(np.eye(len(sizes)), sizes, axis=0)


def table(design, rows, n, wrong):
    """The first row is the true one."""
    model = pb.TableModel(pb.Finite(list(range(len(rows)))), rows.tolist())
    p_values = []
    for shares, count in ((rows[0], COUNT // 4), (wrong / wrong.sum(), COUNT // 20)):
        tables, which = np.unique(rng.multinomial(n, shares, count), axis=0, return_inverse=True)
        checks = [model.fit(counts=counts).check_model()["counts"] for counts in tables]
        p_values.append(np.array([check.p_value for check in checks])[which])
    report(f"table, {design}", checks[0].statistic, checks[0].method, *p_values)


def censoring(design, n, limit):
    """The prior is Gamma(100, 100), and in the wrong case the rate is 3 times what it says."""
    model, p_values = pb.ExponentialModel(pb.Gamma(100, 100)), []
    for factor in (1, 3):
        lives = rng.exponential(1 / rng.gamma(100, factor / 100, (10 * COUNT, 1)), (10 * COUNT, n))
        ends = limit(lives)
        fit = model.fit(n=n, total=np.minimum(lives, ends).sum(1), censored=(lives > ends).sum(1))
        check = fit.check_prior()["rate"]
        p_values.append(check.p_value)
    report(f"prior, {n} lives {design}", check.statistic, check.method, *p_values)


if __name__ == "__main__":
    header("Design", "Statistic", "Law", f"False alarms at {LEVEL:.0%}", "Power")
    for n in (30, 1000, 2000):
        poisson(f"{n:,} with means from 0.5 to 5", rng.uniform(0.5, 5, n))
        poisson(f"{n:,} with one mean of 1e-4", np.r_[1e-4, np.full(n - 1, 2.0)])
    for n in (300, 3000, 12_000):
        poisson(f"{n:,} with means from 1e-6 to 10", 10 ** rng.uniform(-6, 1, n))
    for total in (1000, 1100):
        poisson(f"{total:,} events in 10,000 equal counts", np.full(10_000, total / 10_000))
        poisson(f"{total:,} events in 10,000 unequal", rng.uniform(0, total / 5000, 10_000))
    binomials()
    for n, failures in ((30, 60), (1000, 10**6), (1001, 10**6), (12_000, 1000), (12_000, 1100)):
        splits(n, failures)
    for n in (30, 1000, 1001):
        splits(n)
    runs("3 kinds of 590", [590] * 3)
    runs("3 kinds of 610", [610] * 3)
    runs("2 rare kinds of 600 in 30,000", [28_800, 600, 600])
    runs("500 kinds of 3", [3] * 500)
    runs("300 kinds by Zipf's law", 1000 // np.arange(1, 301))
    for rest in (850, 851):
        regression(f"50 singletons, 50 pairs and {rest}", groups(*[1] * 50, *[2] * 50, rest))
        regression(f"{rest + 150:,} rows of 40 Cauchy", rng.standard_cauchy((rest + 150, 40)))
    regression("20 pairs", groups(*[2] * 20))
    regression("505 pairs", groups(*[2] * 505))
    regression("340 triples", groups(*[3] * 340))
    regression("1,010 rows of 600 terms", rng.normal(size=(1010, 600)))
    falling = 10 ** np.linspace(0, -4, 60)
    wrong = falling * np.r_[[1.6, 0.4] * 5, np.ones(50)]
    table("100 of 60 outcomes, most rare", falling[None] / falling.sum(), 100, wrong)
    for n in (4, 60):
        rows = stats.binom.pmf(np.arange(4), 3, np.array([[0.5, 0.2, 0.35, 0.65, 0.8]]).T)
        table(f"{n} of 4 outcomes, 5 rows", rows, n, np.ones(4))
    censoring("stopped at time 0.1", 40, lambda lives: 0.1)
    censoring("stopped at time 2", 5, lambda lives: 2.0)
    censoring("stopped at the 10th event", 40, lambda lives: np.sort(lives)[:, [9]])
    censoring("lost at random", 40, lambda lives: rng.exponential(size=lives.shape))
