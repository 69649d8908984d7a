"""Invariants that share no algebra with the code, over families, priors, quantities and verbs.

Hyperparameters run from 1e-3 to 1e9, and data are empty, all zero, or far from the prior.
Set PPL_BAYES_EXAMPLES=100 for a run a hundred times as long.
"""

import os
from typing import NamedTuple

import numpy as np
import xarray as xr
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats

import ppl_bayes as pb


def examples(count):
    return settings(
        max_examples=count * int(os.environ.get("PPL_BAYES_EXAMPLES", 1)),
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def powers_of_ten(low, high):
    return st.integers(10 * low, 10 * high).map(lambda k: 10 ** (k / 10))


HYPER = powers_of_ten(-1, 2) | powers_of_ten(-3, 9)
SIZE = st.sampled_from([0, 1, 2, 7, 30, 500, 10**5])
SHARE = st.sampled_from([0, 0.03, 0.3, 0.5, 0.9, 1])
LEVEL = st.sampled_from([0.02, 0.3, 0.5, 0.8, 0.99])


class Case(NamedTuple):
    """A model's class, its prior's, the hyperparameters, a quantity, and summaries."""

    model: type
    prior: type
    hyper: tuple
    psi: str
    data: dict

    def fit(self, prior=None, **data):
        return self.model(prior or self.prior(*self.hyper)).fit(**self.data | data)


ONE_PARAMETER = "bernoulli", "geometric", "poisson", "exponential", "mean"


@st.composite
def cases(draw, families=(*ONE_PARAMETER, "normal")):
    family, a, b, n = draw(st.sampled_from(families)), draw(HYPER), draw(HYPER), draw(SIZE)
    size, share = draw(powers_of_ten(-3, 4)), draw(SHARE)
    match family:
        case "bernoulli":
            data = {"n": n, "successes": round(n * share)}
            return Case(pb.BernoulliModel, pb.Beta, (a, b), "theta", data)
        case "geometric":
            data = {"n": n, "total": n + round(n * size * share)}
            return Case(pb.GeometricModel, pb.Beta, (a, b), "theta", data)
        case "poisson":
            data = {"n": n, "total": round(n * size * share)}
            return Case(pb.PoissonModel, pb.Gamma, (a, b), "rate", data)
        case "exponential":
            return Case(pb.ExponentialModel, pb.Gamma, (a, b), "rate", {"n": n, "total": n * size})
        case "mean":
            data = {"n": n, "mean": size * (share - 0.5)}
            return Case(pb.NormalMeanModel, pb.Normal, (a, b), "mu", data)
    data = {"n": n, "mean": size * (share - 0.5), "sd": size * (n > 1)}
    hyper, psi = (0, draw(HYPER), a, b), draw(st.sampled_from(["mu", "sigma"]))
    return Case(pb.NormalModel, pb.NormalGamma, hyper, psi, data)


@st.composite
def two_cases(draw):
    """Two data sets for one model."""
    family = draw(st.sampled_from([*ONE_PARAMETER, "normal"]))
    one = draw(cases([family]))
    return one, one._replace(data=draw(cases([family])).data)


def inner_point(law, level):
    """Give a quantile that floating point can tell from its neighbours and from the ends."""
    x = law.ppf(level)
    assume(1e-100 < abs(x) < 1e100)
    assume(law.prob((x - 1e-12 * abs(x), x + 1e-12 * abs(x))) < 1e-6)
    return x


def learns(case):
    """Say whether the data move the prior by more than rounding, so that a ratio has a shape."""
    fit = case.fit()
    x = fit.posterior(case.psi).ppf([0.1, 0.9])
    return np.abs(fit.prior(case.psi).cdf(x) - fit.posterior(case.psi).cdf(x)).max() > 1e-3


def as_psi(name, f):
    return {
        "theta": lambda theta: f(theta),
        "rate": lambda rate: f(rate),
        "mu": lambda mu: f(mu),
        "sigma": lambda sigma: f(sigma),
    }[name]


@examples(6)
@given(two_cases(), st.sampled_from(["difference", "ratio", "odds_ratio"]), LEVEL)
def test_swapping_two_groups(pair, way, level):
    a, b = (case.fit() for case in pair)
    psi = pair[0].psi
    assume(way == "difference" or psi == "theta" or (way == "ratio" and psi != "mu"))
    forward, backward = pb.contrast(a, b, psi), pb.contrast(b, a, psi)
    neutral, swap = (0, np.negative) if way == "difference" else (1, np.reciprocal)
    assert forward.prior(way).sf(neutral) == approx(0.5, abs=1e-5)
    x = inner_point(forward.posterior(way), level)
    assert backward.posterior(way).sf(swap(x)) == approx(level, abs=1e-5)
    assert forward.evidence(way, (x, np.inf)).ratio == approx(
        backward.evidence(way, (-np.inf, swap(x))).ratio, rel=1e-4
    )


@examples(3)
@given(two_cases(), st.sampled_from(["difference", "ratio"]), LEVEL)
def test_a_contrast_against_draws(pair, way, level):
    psi = pair[0].psi
    assume(way == "difference" or psi != "mu")
    a, b = (case.fit() for case in pair)
    for fit in (a, b):
        inner_point(fit.posterior(psi), 0.001), inner_point(fit.posterior(psi), 0.999)
    x, y = a.posterior(psi).rvs(40_000, seed=1), b.posterior(psi).rvs(40_000, seed=2)
    with np.errstate(all="ignore"):
        draws = x - y if way == "difference" else x / y
    found = inner_point(pb.contrast(a, b, psi).posterior(way), level)
    assert np.mean(draws <= found) == approx(level, abs=0.015)


MAPS = {
    "mu": [lambda x: 3 - 2 * x, np.arcsinh, lambda x: x**3 + x],
    "rate": [np.log, np.sqrt, lambda x: 1 / x, lambda x: -60 * x],
    "theta": [special.logit, np.log, lambda x: x / (1 - x), lambda x: 100 * x],
}
MAPS["sigma"] = MAPS["rate"]


@examples(10)
@given(cases(), st.data(), LEVEL)
def test_a_monotone_map_changes_no_evidence(case, data, level):
    assume(learns(case))
    f, fit = data.draw(st.sampled_from(MAPS[case.psi])), case.fit()
    x, psi = inner_point(fit.posterior(case.psi), level), as_psi(case.psi, f)
    below = fit.posterior(psi).cdf(f(x))
    assert min(abs(below - level), abs(1 - below - level)) < 1e-5
    own, mapped = fit.evidence(case.psi, x), fit.evidence(psi, f(x))
    assert (mapped.ratio, mapped.strength) == approx((own.ratio, own.strength), 1e-4, 1e-5)
    own, mapped = (fit.relative_belief(each).plausible.prob for each in (case.psi, psi))
    assert mapped == approx(own, abs=1e-5)


@examples(20)
@given(cases(), st.sampled_from([1e-6, 0.02, 0.5, 0.999]))
def test_a_strength_is_at_most_its_ratio(case, level):
    fit = case.fit()
    found = fit.evidence(case.psi, inner_point(fit.posterior(case.psi), level))
    assert 0 <= found.strength <= found.ratio * (1 + 1e-6)


@examples(15)
@given(cases(["exponential", "normal"]), powers_of_ten(-6, 6), LEVEL)
def test_a_change_of_units(case, unit, level):
    if case.psi == "rate":
        hyper, factor = (case.hyper[0], case.hyper[1] * unit), 1 / unit
    else:
        hyper, factor = (*case.hyper[:3], case.hyper[3] * unit**2), unit
    data = {name: value * unit for name, value in case.data.items() if name != "n"}
    old, new = case.fit(), case._replace(hyper=hyper).fit(**data)
    x = inner_point(old.posterior(case.psi), level)
    assert new.posterior(case.psi).cdf(x * factor) == approx(level, abs=1e-6)
    regions = [fit.posterior(case.psi).hpd() for fit in (old, new)]
    assume(regions[0].upper < 1e100)
    assert regions[1].upper == approx(regions[0].upper * factor, rel=1e-5, abs=1e-100)
    assert new.evidence(case.psi, x * factor).ratio == approx(old.evidence(case.psi, x).ratio, 1e-4)
    checks = [[check.p_value for check in fit.check_prior().values()] for fit in (old, new)]
    assert checks[1] == approx(checks[0], rel=1e-4, abs=1e-9, nan_ok=True)


@examples(15)
@given(cases(), LEVEL)
def test_a_region_holds_what_it_says(case, prob):
    fit = case.fit()
    law = fit.posterior(case.psi)
    inner_point(law, 1e-6), inner_point(law, 1 - 1e-6)
    regions = [law.hpd(prob), law.interval(prob)]
    if learns(case):
        belief = fit.relative_belief(case.psi)
        regions += [belief.plausible, belief.region(prob)]
    for region in regions:
        assert sum(map(law.prob, region.intervals)) == approx(region.prob, abs=1e-5)


@examples(10)
@given(two_cases(), LEVEL)
def test_pieces_against_the_whole(pair, level):
    first, second = pair
    together = first.fit().update(**second.data)
    in_turn = second.fit(first.fit().posterior())
    x = inner_point(together.posterior(first.psi), level)
    assert in_turn.posterior(first.psi).cdf(x) == approx(level, abs=1e-5)


@examples(8)
@given(cases(), HYPER, LEVEL)
def test_a_mixture_against_its_components(case, other, level):
    priors = case.prior(*case.hyper), case.prior(*case.hyper[:-1], other)
    mixed = case.fit(pb.Mixture(list(priors), [0.3, 0.7]))
    x = inner_point(mixed.posterior(case.psi), level)
    each = [case.fit(prior).posterior(case.psi).cdf(x) for prior in priors]
    assert mixed.posterior().weights @ each == approx(level, abs=1e-6)
    found = mixed.evidence(case.psi, x)
    assert found.strength <= found.ratio * (1 + 1e-6)


TWINS = {
    pb.Beta: stats.beta,
    pb.Gamma: lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    pb.Normal: stats.norm,
}


@examples(6)
@given(cases(ONE_PARAMETER), LEVEL)
def test_quadrature_against_the_formula(case, level):
    formula = case.fit()
    x = inner_point(formula.posterior(), level)
    assume(max(case.hyper) <= 1e6)  # beyond that, SciPy's own densities lose their digits
    assume(case.prior is not pb.Normal or abs(x - case.hyper[0]) < 1e5 * case.hyper[1])
    found = case.fit(TWINS[case.prior](*case.hyper))
    assert found.posterior().cdf(x) == approx(level, abs=1e-5)
    spread = formula.posterior().std()
    assert found.posterior().mean() == approx(formula.posterior().mean(), abs=1e-5 * spread)
    assert found.posterior().std() == approx(spread, rel=1e-5)
    assert found.evidence(case.psi, x).ratio == approx(formula.evidence(case.psi, x).ratio, 1e-4)


def answers(fit, psi, x):
    law = fit.posterior(psi)
    checks = [check.p_value for check in fit.check_prior().values()]
    evidence = fit.evidence(psi, x)
    return [law.mean(), law.cdf(x), law.hpd().upper, evidence.ratio, evidence.strength, *checks]


@examples(5)
@given(two_cases(), st.booleans())
def test_a_batch_against_its_members(pair, lazy):
    psi, fits = pair[0].psi, [case.fit() for case in pair]
    x = inner_point(fits[0].posterior(psi), 0.3)
    data = {k: xr.DataArray([case.data[k] for case in pair], dims="g") for k in pair[0].data}
    batch = pair[0].fit(**{k: v.chunk(1) if lazy else v for k, v in data.items()})
    each = np.transpose([answers(fit, psi, x) for fit in fits])
    assert np.array(answers(batch, psi, x)) == approx(each, rel=1e-5, abs=1e-9, nan_ok=True)


@examples(4)
@given(cases(["normal"]), LEVEL)
def test_simulated_against_exact(case, level):
    assume(case.hyper[2] > 0.1)  # below that, sigma itself is beyond floating point
    fit = case.fit()
    both = (lambda mu, sigma: mu + 0 * sigma) if case.psi == "mu" else lambda mu, sigma: sigma
    exact, drawn = fit.posterior(case.psi), fit.posterior(both)
    found = drawn.cdf(inner_point(exact, level))
    assert found == approx(level, abs=5 * found.mcse)
    if not np.isfinite(exact.mean()):
        assert not np.isfinite(drawn.to_dataframe()["mean"]).any()


@examples(6)
@given(cases(), LEVEL, st.sampled_from([np.abs, np.square, lambda x: np.maximum(x, 0)]))
def test_a_fold_adds_its_branches(case, level, f):
    fit = case.fit()
    law = fit.posterior(case.psi)
    centre, x = inner_point(law, level), inner_point(law, 0.995)
    assume(x - centre < 1e6 * abs(centre))
    lower = -np.inf if f(-1) == 0 else 2 * centre - x
    folded = fit.posterior(as_psi(case.psi, lambda value: f(value - centre)))
    found = folded.cdf(f(x - centre))
    assert found == approx(law.prob((lower, x)), abs=1e-5 + 5 * getattr(found, "mcse", 0))


POWERS = st.sampled_from([-3, -2, -1, -0.5, 0.5, 1, 2])


@examples(10)
@given(cases(["bernoulli", "poisson"]), POWERS)
def test_the_mean_of_a_power(case, k):
    fit = case.fit()
    law = fit.posterior()
    a, b = (law.alpha, law.beta) if case.psi == "theta" else (law.shape, law.rate)
    right = np.inf
    if a + k > 0:
        right = special.poch(a, k) / (special.poch(a + b, k) if case.psi == "theta" else b**k)
    found = fit.posterior(as_psi(case.psi, lambda x: x**k)).mean()
    assert found == approx(right, rel=1e-5, abs=0)


@examples(3)
@given(cases(["normal"]), HYPER, LEVEL)
def test_two_ways_to_priors_by_name(case, sd, level):
    """A normal prior on mu integrates out by a formula; a t that is all but normal does not."""
    assume(case.data["n"] > 1 and max(case.hyper) <= 1e6)
    assume(abs(case.data["mean"]) < 5 * sd)
    precision = pb.Gamma(*case.hyper[2:])
    one, other = (
        case.fit({"mu": mu, "precision": precision}).posterior(case.psi)
        for mu in (pb.Normal(0, sd), stats.t(1e9, 0, sd))
    )
    assert other.cdf(inner_point(one, level)) == approx(level, abs=1e-4)


@examples(4)
@given(cases(ONE_PARAMETER), LEVEL, st.sampled_from([1, 20, 1000]))
def test_the_bias_against_by_simulation(case, level, n):
    model = case.model(case.prior(*case.hyper))
    x, rng = inner_point(model.prior, level), np.random.default_rng(0)
    assume(1e-9 < abs(x) < 1e9)
    data = {
        pb.BernoulliModel: lambda: {"successes": rng.binomial(n, x, 4000)},
        pb.GeometricModel: lambda: {"total": n + rng.negative_binomial(n, x, 4000)},
        pb.PoissonModel: lambda: {"total": rng.poisson(n * x, 4000)},
        pb.ExponentialModel: lambda: {"total": rng.gamma(n, 1 / x, 4000)},
        pb.NormalMeanModel: lambda: {"mean": rng.normal(x, n**-0.5, 4000)},
    }[case.model]()
    ratios = model.fit(n=n, **data).evidence(case.psi, x).ratio
    assume(np.mean(np.abs(ratios - 1) < 1e-6) < 0.005)
    found = model.bias(case.psi, x, n=n, delta=min(abs(x), 0.1) / 2)
    assert found.against == approx(np.mean(ratios <= 1), abs=0.045)
