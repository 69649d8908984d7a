"""Time every exact method of every model, and flag those that are slower than ``pm.sample``.

Arguments select tables by their keys in ``SECTIONS``, which has more than are printed by default.
"""

import signal
import sys
import time
import warnings
from functools import partial
from statistics import median
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from scipy import special, stats
from timing import header, machine, row, seconds, written
from yardstick import measurements, pm_sample

import ppl_bayes as pb

matplotlib.use("agg")
warnings.simplefilter("ignore", UserWarning)
rng = np.random.default_rng(0)
PATIENCE = 3  # seconds, after which a call is stopped


class Case(NamedTuple):
    """A model, a quantity that is about 0.4, data of a size, and what makes a conflict."""

    model: object
    psi: object
    draw: object
    far: object = None


def table(n):
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": 1 + 0.4 * x + rng.normal(size=n)})


def trials(n):
    return rng.random(n) < rng.uniform(0.3, 0.5)


def normal(n):
    return rng.normal(0.4, 1, n)


def counts(n):
    return rng.poisson(0.4, n)


def shifted(x):
    return x + 100


def line(prior):
    model = pb.RegressionModel("y ~ x", prior).at(table(30))
    return Case(model, "x", table, lambda rows: rows.assign(y=rows.y + 100 * rows.x))


def groups(family, draw):
    sound, misplaced = (
        pb.HierarchicalModel(family, mu, stats.halfnorm())
        for mu in (pb.Normal(0, 2), pb.Normal(5, 1))
    )
    return Case(sound, "mu", draw, misplaced)


def estimates(size):
    return {"mean": normal(size), "se": rng.uniform(0.2, 0.8, size)}


def binomials(size):
    n = rng.integers(20, 200, size)
    return {"n": n, "successes": rng.binomial(n, special.expit(rng.normal(0.4, 0.5, size)))}


def events(size):
    exposure = rng.uniform(5, 50, size)
    return {"exposure": exposure, "total": rng.poisson(exposure * rng.lognormal(0.4, 0.5, size))}


ROWS = {0.2: [0.6, 0.3, 0.1], 0.4: [0.3, 0.4, 0.3], 0.9: [0.2, 0.3, 0.5]}
ROBUST = pb.Mixture([pb.Beta(30, 50), pb.Beta(1, 1)], [0.8, 0.2])
SPREAD = {"sigma": stats.halfnorm(scale=2)}
FAMILIES = {
    "Table": Case(
        pb.TableModel(pb.Finite(list(ROWS)), ROWS), "theta", lambda n: rng.choice(3, n, p=ROWS[0.4])
    ),
    "Bernoulli": Case(pb.BernoulliModel(pb.Beta(2, 3)), "theta", trials, np.ones_like),
    "Geometric": Case(
        pb.GeometricModel(pb.Beta(4, 6)), "theta", lambda n: rng.geometric(0.4, n), shifted
    ),
    "Mean": Case(pb.NormalMeanModel(pb.Normal(0, 2)), "mu", normal, shifted),
    "Normal": Case(pb.NormalModel(pb.NormalGamma(0, 2, 3, 4)), "mu", normal, shifted),
    "Poisson": Case(pb.PoissonModel(pb.Gamma(3, 5)), "rate", counts, shifted),
    "Exponential": Case(
        pb.ExponentialModel(pb.Gamma(3, 5)), "rate", lambda n: rng.exponential(2.5, n), shifted
    ),
    "Multinomial": Case(
        pb.MultinomialModel(pb.Dirichlet([2, 1, 2])),
        0,
        lambda n: rng.choice(3, n, p=[0.4, 0.2, 0.4]),
        np.ones_like,
    ),
    "Regression": line(pb.NormalGamma([0, 0], 2, 3, 4)),
    "Mixture": Case(pb.BernoulliModel(ROBUST), "theta", trials, np.ones_like),
    "SciPy, mean": Case(pb.NormalMeanModel(stats.cauchy(0, 0.7)), "mu", normal, shifted),
    "SciPy, rate": Case(pb.PoissonModel(stats.lognorm(1, scale=0.5)), "rate", counts, shifted),
    "By name": Case(pb.NormalModel({"mu": pb.Normal(0, 2), **SPREAD}), "mu", normal, shifted),
    "By name, line": line({"Intercept": pb.Normal(0, 2), "x": pb.Normal(0, 1), **SPREAD}),
    "By name, t": Case(pb.NormalModel({"mu": stats.t(3, 0, 2), **SPREAD}), "mu", normal, shifted),
}
ARMS = {label: case for label, case in FAMILIES.items() if label != "Table"}
HIERARCHIES = {
    "Estimates": groups(pb.NormalMeanModel, estimates),
    "Binomial": groups(pb.BernoulliModel, binomials),
    "Poisson": groups(pb.PoissonModel, events),
}


def predicted(fit, psi):
    return (fit.predictive(at={"x": [0.0, 1.0]}) if psi == "x" else fit.predictive()).hpd()


OF_ANY_FIT = {
    "hpd": lambda fit, psi: fit.posterior(psi).hpd(),
    "check_model": lambda fit, psi: fit.check_model(),
    "check_prior": lambda fit, psi: fit.check_prior(),
    "test": lambda fit, psi: fit.test(psi, (0.4, np.inf)),
    "decide": lambda fit, psi: fit.decide(psi, "absolute"),
    "evidence": lambda fit, psi: fit.evidence(psi, 0 if psi == "difference" else 0.4),
    "relative_belief": lambda fit, psi: fit.relative_belief(psi).region(),
    "summary": lambda fit, psi: fit.summary(),
}
OF_MODEL_FITS = {"predictive hpd": predicted, "map": lambda fit, psi: fit.map()}
SHOWN = {
    "print": lambda fit, psi: str(fit),
    "report, text": lambda fit, psi: str(fit.report()),
    "report, page": lambda fit, psi: fit.report().to_html(),
}
OF_ONE_FIT = {
    "own discrepancy": lambda fit, psi: fit.check_model(discrepancy=np.max),
    "decide, own loss": lambda fit, psi: fit.decide(psi, lambda v, a: np.abs(v - a) ** 1.5),
    "to_datatree": lambda fit, psi: fit.to_datatree(["posterior", "prior"]),
    "repair": lambda fit, psi: fit.repair(),
}
OF_HIERARCHIES = {
    "repair": OF_ONE_FIT["repair"],
    "weak_informativity": lambda fit, psi: fit.model.weak_informativity(
        {"mu": pb.Normal(0, 4)}, n=[50] * 12
    ),
}
OF_MODELS = {
    "risk": lambda model, psi, n: model.risk(psi, n=n),
    "risk at a value": lambda model, psi, n: model.risk(psi, n=n, at=0.4),
    "bias": lambda model, psi, n: model.bias(psi, 0.4, n=n, delta=0.2),
    "bias of estimation": lambda model, psi, n: model.bias(psi, n=n, delta=0.2),
    "power": lambda model, psi, n: model.power(psi, (0.3, np.inf), n=n, at=0.4),
    "sample_size": lambda model, psi, n: model.sample_size(psi, 0.4, delta=min(0.2, 3 * n**-0.5)),
    "sample_size, estimation": lambda model, psi, n: model.sample_size(psi, delta=0.2),
    "weak_informativity": lambda model, psi, n: model.weak_informativity(model.prior.widen(2), n=n),
}
TRUTH = 0.6, 0.3
OF_DESIGNS = {
    "power": lambda design: design.power(at=TRUTH),
    "sample_size": lambda design: design.sample_size(power=0.8, at=TRUTH),
    "report, page": lambda design: design.report(at=TRUTH).to_html(),
}
# Listed values cannot be widened.
NOT_OFFERED = {("repair", "Table"), ("weak_informativity", "Table")}


# Each of these gives a call to time, on new data. The fit is part of the call.


def one(name, verb, case, n):
    x = case.draw(n)
    x = case.far(x) if name == "repair" and case.far else x
    return lambda: verb(case.model.fit(x), case.psi)


def two(name, verb, case, n):
    both = case.draw(n), case.draw(n)
    return lambda: verb(pb.contrast(*map(case.model.fit, both), case.psi), "difference")


def pooled(name, verb, case, size):
    data, model = case.draw(size), case.far if name == "repair" else case.model
    return lambda: verb(model.fit(**data), case.psi)


def batch(name, verb, case, size):
    x, by = case.draw(20 * size), rng.integers(size, size=20 * size)
    return lambda: verb(case.model.fit(x, by=by), case.psi)


def planned(name, verb, case, n):
    size = n + rng.integers(5)
    return lambda: verb(case.model, case.psi, size)


def designed(name, verb, case, n):
    sizes, rule = (n + rng.integers(5),) * 2, ("difference", (0, np.inf), 0.975)
    return lambda: verb(pb.Design((case.model,) * 2, sizes, rule, parameter=case.psi))


class Stopped(BaseException):
    """A call ran out of patience."""


def stop(*_):
    raise Stopped


def time_once(call):
    """Give inf if it had to be stopped."""
    start = time.perf_counter()
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(PATIENCE)
    try:
        call()
    except Stopped:
        return np.inf
    finally:
        signal.alarm(0)
    return time.perf_counter() - start


def time_of(new_call):
    """Give the median of three calls, so that a pause to collect garbage decides nothing."""
    return median(time_once(new_call()) for _ in range(3))


def cell(took, slow):
    text = f"over {PATIENCE} s" if took == np.inf else f"{1000 * took:.{int(took < 0.01)}f}"
    return f"**{text}**" if slow else text


def section(title, cases, verbs, make, size, most):
    """Print one table, and list the calls in it that took longer than ``most``."""
    header(f"{title}, ms", *cases)
    slow = []
    for name, verb in verbs.items():
        cells = dict.fromkeys(cases, "")
        for label, case in cases.items():
            if (name, label) not in NOT_OFFERED:
                took = time_of(partial(make, name, verb, case, size))
                cells[label] = cell(took, took > most)
                slow += [f"{name}; {label}; {title}"] * (took > most)
        row(name, *cells.values())
    return slow


ALL = OF_ANY_FIT | OF_MODEL_FITS | OF_ONE_FIT | SHOWN
SECTIONS = {
    "small": ("One fit, n = 30", FAMILIES, ALL, one, 30),
    "contrast": ("A contrast, n = 30 and 30", FAMILIES, OF_ANY_FIT | SHOWN, two, 30),
    "groups": (
        "A hierarchy of 12 groups",
        HIERARCHIES,
        OF_ANY_FIT | OF_MODEL_FITS | OF_HIERARCHIES | SHOWN,
        pooled,
        12,
    ),
    "plan": ("Planning, n = 30", FAMILIES, OF_MODELS, planned, 30),
    "design": ("A design, n = 30 and 30", ARMS, OF_DESIGNS, designed, 30),
    "batch": ("200 fits of about 20", FAMILIES, OF_ANY_FIT | OF_MODEL_FITS, batch, 200),
    "large": ("One fit, n = 100,000", FAMILIES, ALL, one, 100_000),
    "plan-large": ("Planning, n = 10,000", FAMILIES, OF_MODELS, planned, 10_000),
}

if __name__ == "__main__":
    machine()
    for case in FAMILIES["Normal"], FAMILIES["SciPy, mean"]:  # so that no cell pays for an import
        for name, verb in ALL.items():
            one(name, verb, case, 30)()
    most = seconds(pm_sample, measurements)
    print(f"\nOne warm pm.sample takes {written(most)}. Longer times are in bold.")
    keys = sys.argv[1:] or ["small", "contrast", "groups", "plan", "design"]
    slow = [call for key in keys for call in section(*SECTIONS[key], most)]
    print(f"\n{len(slow)} calls are slower than pm.sample.", *slow, sep="\n- ")
