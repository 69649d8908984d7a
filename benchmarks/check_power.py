"""Each model check's false alarms, and its power against a plain fault, at n = 70.

    python benchmarks/check_power.py [data sets for each level] [parts]

Every data set is fitted and checked whole. A false alarm is a p-value below 0.05 under the right
model, or for "the set" any failure. Power is at the threshold that the check has within its set.
"""

import sys

import numpy as np
import pandas as pd
from scipy import signal
from timing import header, row

import ppl_bayes as pb

N = 70
rng = np.random.default_rng(0)


def study(model, check, null, faults, count):
    """Report on `check(data)`. `faults` maps a check's name to a fault's, and what draws it."""
    right = [check(null()) for _ in range(count)]
    for name in right[0]:
        p = np.array([each[name].p_value for each in right if name in each])
        if np.isnan(p).all():
            continue
        fault, draw = faults.get(name, ("", None))
        wrong = [check(draw()) for _ in range(count // 4 if draw else 0)]
        caught = [name in each and each[name].passed is False for each in wrong]
        row(
            model, name, f"{np.mean(p < 0.05):.1%}", fault, f"{np.mean(caught):.0%}" if draw else ""
        )
    if len(right[0]) > 1:
        row(model, "the set", f"{np.mean([each.passed is False for each in right]):.1%}", "", "")
    sys.stdout.flush()


def run(parts, count):
    """Run the parts that the command line names, or all, with its number of data sets."""
    header("Model", "Check", "False alarms at 5%", "Fault", "Power")
    for part in parts:
        if part.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            part(int(sys.argv[1]) if len(sys.argv) > 1 else count)


def noise(n=N):
    return rng.normal(size=n)


def autoregressive(rho):
    return signal.lfilter([1], [1, -rho], noise(N + 30))[30:]


def regression(x):
    """Give the check of a regression on some columns, and no others."""
    frame = pd.DataFrame(x).add_prefix("x")
    model = pb.RegressionModel(f"y ~ 0 + {' + '.join(frame)}", "reference").at(frame)
    return lambda y: model.fit(frame.assign(y=y)).check_model()


def regressions(count):
    x = rng.uniform(-1, 1, (N, 3))
    u = x[:, 0]
    faults = {
        "curvature": ("2x² added, for x in (−1, 1) and σ = 1", lambda: u + 2 * u**2 + noise()),
        "spread": ("σ rises from 1 to 4", lambda: u + (2.5 + 1.5 * u) * noise()),
        "order": ("autocorrelation 0.5", lambda: u + autoregressive(0.5)),
        "skewness": ("exponential errors", lambda: u + rng.exponential(size=N)),
        "kurtosis": ("t errors, ν = 2", lambda: u + rng.standard_t(2, N)),
    }
    for name, terms in (("y ~ x", 1), ("y ~ x + v + w", 3)):
        check = regression(np.c_[np.ones(N), x[:, :terms]])
        study(name, check, lambda: u + noise(), faults, count)


def awkward_designs(count):
    """Give the level alone, on both sides of the switch to large-sample laws."""
    for n in (N, 1200):
        sizes = [2, 3, 10, n - 15]
        designs = {
            "intercept only": np.ones((n, 1)),
            "no intercept": rng.exponential(size=(n, 1)),
            "one factor, with groups of 2 and 3": np.repeat(np.eye(4), sizes, axis=0),
            "two Cauchy terms": np.c_[np.ones(n), rng.standard_cauchy((n, 2))],
        }
        for name, x in designs.items():
            check = regression(x)
            right = [check(x @ np.arange(1, x.shape[1] + 1) + noise(n)) for _ in range(count)]
            alarms = {k: np.mean([each[k].p_value < 0.05 for each in right]) for k in right[0]}
            made = [k for k in ("curvature", "spread", "order") if right[0][k].passed is not None]
            shares = ", ".join(f"{alarms[k]:.1%}" for k in made)
            row(f"{name}, n = {n:,}", ", ".join(made), shares, "", "")


def lifetimes(count):
    model = pb.ExponentialModel(pb.Gamma(1, 1))
    stops = {
        "none censored": lambda lives: np.inf,
        "stopped at a time": lambda lives: 1.0,
        "stopped at the 45th event": lambda lives: np.sort(lives)[44],
        "censored at random": lambda lives: rng.uniform(0, 2.5, N),
    }
    for name, stop in stops.items():

        def check(lives, stop=stop):
            end = stop(lives)
            return model.fit(np.minimum(lives, end), censored=lives > end).check_model()

        faults = {"dispersion": ("Weibull lives, shape 1.7", lambda: rng.weibull(1.7, N))}
        study(f"Lifetimes, {name}", check, lambda: rng.exponential(size=N), faults, count)


def other_families(count):
    flat, rate = pb.Beta(1, 1), pb.Gamma(1, 1)
    cases = {
        "Normal": (
            pb.NormalModel("reference"),
            noise,
            {
                "skewness": ("exponential data", lambda: rng.exponential(size=N)),
                "kurtosis": ("t data, ν = 2", lambda: rng.standard_t(2, N)),
            },
        ),
        "Known σ": (
            pb.NormalMeanModel("reference"),
            noise,
            {"variance": ("σ is 1.3 times that stated", lambda: 1.3 * noise())},
        ),
        "Bernoulli": (
            pb.BernoulliModel(flat),
            lambda: rng.integers(2, size=N),
            {"runs": ("70% repeat the last", lambda: np.cumsum(rng.random(N) < 0.3) % 2)},
        ),
        "Poisson": (
            pb.PoissonModel(rate),
            lambda: rng.poisson(3, N),
            {"dispersion": ("variance twice the mean", lambda: rng.negative_binomial(3, 0.5, N))},
        ),
        "Geometric": (
            pb.GeometricModel(flat),
            lambda: rng.geometric(0.25, N),
            {"dispersion": ("Poisson waits", lambda: 1 + rng.poisson(3, N))},
        ),
    }
    for name, (model, null, faults) in cases.items():
        study(name, lambda x, model=model: model.fit(x).check_model(), null, faults, count)


def own_discrepancies(count):
    """Each check calls the function 8,000 times, so these take fewer data sets."""

    def lives(t):
        return pb.ExponentialModel(pb.Gamma(1, 1)).fit(np.minimum(t, 1), censored=t > 1)

    def zeros(y):
        return len(y) - np.count_nonzero(y)

    def extra_zeros():
        return rng.poisson(3, N) * (rng.random(N) > 0.2)

    normal, counts = pb.NormalModel("reference").fit, pb.PoissonModel(pb.Gamma(1, 1)).fit
    for name, fit, f, null, fault in (
        ("Normal", normal, np.max, noise, ("one value at 5σ", lambda: np.append(noise(N - 1), 5))),
        ("Poisson", counts, zeros, lambda: rng.poisson(3, N), ("20% more zeros", extra_zeros)),
        (
            "Lifetimes, stopped at a time",
            lives,
            np.max,
            lambda: rng.exponential(size=N),
            ("Weibull lives, shape 1.7", lambda: rng.weibull(1.7, N)),
        ),
    ):
        label = f"discrepancy={f.__name__}"

        def check(x, fit=fit, named={label: f}):  # noqa: B006
            return fit(x).check_model(discrepancy=named)

        study(name, check, null, {label: fault}, count // 2)


if __name__ == "__main__":
    run([regressions, awkward_designs, lifetimes, other_families, own_discrepancies], 2000)
