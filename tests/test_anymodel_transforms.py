"""A transform restricts a prior, bounds it or makes it an angle, in every verb."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from pymc.distributions import transforms as tr
from pytest import approx
from scipy import stats

import ppl_bayes as pb

POSITIVE = tr.Interval(0, None)


def fit_of(prior, **draws):
    with pm.Model() as model:
        pm.Normal("y", prior().sum(), observed=[0.8, 1.1])
    return pb.from_pymc(model, az.from_dict({"posterior": draws}) if draws else None, seed=1)


def follows(draws, law):
    return stats.kstest(np.ravel(draws), law.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (lambda: pm.Normal("x", transform=POSITIVE, initval=1), stats.halfnorm()),
        (lambda: pm.Normal("x", default_transform=tr.log), stats.halfnorm()),
        (lambda: pm.Normal("x", transform=tr.log_exp_m1), stats.halfnorm()),
        (lambda: pm.Normal("x", transform=tr.logodds), stats.truncnorm(0, 1)),
        (lambda: pm.HalfNormal("x", default_transform=tr.Interval(-1, 2)), stats.truncnorm(0, 2)),
        (lambda: pm.HalfNormal("x", default_transform=None), stats.halfnorm()),
        # Given as transform=, each of these acts on the scale of the default one.
        (lambda: pm.HalfNormal("x", transform=tr.log), stats.truncnorm(1, np.inf)),
        (lambda: pm.Uniform("x", -1, 3, transform=tr.log), stats.uniform(1, 2)),
        (lambda: pm.Uniform("x", 2, 5), stats.uniform(2, 3)),
        (lambda: pm.Pareto("x", 3, 2), stats.pareto(3, scale=2)),
        (lambda: pm.TruncatedNormal("x", 0, 1, upper=1), stats.truncnorm(-np.inf, 1)),
        (lambda: pm.Truncated("x", pm.Exponential.dist(1), upper=2), stats.truncexpon(2)),
        (lambda: pm.Normal("x", 0, np.pi, transform=tr.circular), stats.truncnorm(-1, 1, 0, np.pi)),
    ],
)
def test_the_prior_and_its_ends_are_those_that_the_sampler_obeys(prior, law):
    fit = fit_of(prior)
    assert follows(fit.to_datatree(["prior"])["prior"]["x"], law)
    assert follows(fit.prior("x").law.values, law)
    assert fit.prior("x").median() == approx(law.median(), abs=0.05)
    assert fit.prior("x").ppf([0, 1]) == approx(law.support())


def test_many_restricted_elements_are_drawn_one_by_one():
    fit = fit_of(lambda: pm.Normal("x", shape=(5, 8), transform=POSITIVE))
    assert follows(fit.to_datatree(["prior"])["prior"]["x"], stats.halfnorm())


def test_a_restriction_tilts_the_variables_parents():
    """With m ~ N(0, 1) and x ~ N(m, 1) above 0, m has density 2 φ(m) Φ(m)."""
    fit = fit_of(lambda: pm.Normal("x", pm.Normal("m"), transform=POSITIVE))
    assert follows(fit.prior("m").law.values, stats.skewnorm(1))


@pytest.mark.parametrize(
    ("prior", "least"),
    [
        (lambda: pm.Normal("x", shape=2, transform=tr.ordered), stats.skewnorm(-1)),
        (lambda: pm.Exponential("x", 1, shape=3, transform=tr.ordered), stats.expon(0, 1 / 3)),
        (lambda: pm.Laplace("x", 0, 1, shape=2, transform=tr.Ordered(True)), stats.expon(0, 0.5)),
        (lambda: pm.Dirichlet("x", [1, 1, 1], transform=tr.ordered), None),
    ],
)
def test_an_ordered_prior_is_in_order(prior, least):
    x = fit_of(prior).to_datatree(["prior"])["prior"]["x"].values[0]
    assert (x[:, 0] < x[:, 1]).all()
    assert least is None or follows(x[:, 0], least)


def test_prior_draws_that_came_with_the_posterior_are_not_trusted():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", transform=POSITIVE), 1e-9, observed=1.0)
    draws = {"x": np.random.default_rng(0).normal(size=(1, 500))}
    idata = az.from_dict({"posterior": draws, "prior": draws})
    tree = pb.from_pymc(model, idata, seed=1).to_datatree(["prior", "prior_predictive"])
    assert follows(tree["prior"]["x"], stats.halfnorm())
    assert tree["prior_predictive"]["y"].values == approx(tree["prior"]["x"].values, abs=1e-6)


@pytest.mark.parametrize("transform", [tr.simplex, tr.SumTo1(), tr.ZeroSumTransform([-1])])
def test_a_transform_onto_a_surface_is_refused(transform):
    fit = fit_of(lambda: pm.Normal("x", shape=3, transform=transform))
    for verb in (fit.check_prior, lambda: fit.to_datatree(["prior"])):
        with pytest.raises(ValueError, match=r"'x'.*transform"):
            verb()


def test_bounds_may_depend_on_other_variables():
    fit = fit_of(lambda: pm.Uniform("x", [1, 2], pm.Uniform("top", 3, 7), shape=2))
    assert [*fit.prior("x[0]").ppf([0, 1]), *fit.prior("x[1]").ppf([0, 1])] == [1, 7, 2, 7]


@pytest.mark.slow
def test_the_diagonal_of_a_covariance_is_positive():
    scales = pm.Exponential.dist(1)
    packed = fit_of(lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=scales, compute_corr=False))
    whole = fit_of(lambda: pm.Wishart("x", 3, np.eye(2)))
    for fit, expected in [(packed, [0, -np.inf, 0]), (whole, [0, -np.inf, -np.inf, 0])]:
        assert [fit.prior(name).ppf(0) for name in fit.parameters] == expected


def test_evidence_at_the_end_of_a_uniform_prior():
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Uniform("p", 0, 1), observed=0)
    idata = az.from_dict({"posterior": {"p": np.random.default_rng(0).beta(1, 13, (4, 2000))}})
    fit = pb.from_pymc(model, idata, seed=1)
    assert fit.evidence("p", 0).ratio == approx(13, rel=0.2)
    with pytest.raises(ValueError, match="support"):
        fit.evidence("p", 1.5)


@pytest.mark.parametrize(
    ("options", "fine", "ruled_out"),
    [
        ({"transform": POSITIVE}, [1], [-1]),
        ({"transform": tr.Chain([tr.log, tr.log])}, [1.5], [0.3]),
        ({"transform": tr.ordered, "shape": 2}, [-1, 1], [2, -2]),
    ],
)
@pytest.mark.slow
def test_data_that_a_transform_rules_out_conflict_with_the_prior(options, fine, ruled_out):
    for means, passes in [(fine, True), (ruled_out, False)]:
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("x", **options), observed=np.tile(means, (100, 1)) * 1.0)
        assert pb.from_pymc(model, seed=1).check_prior(draws=300).passed == passes


@pytest.mark.slow
def test_calibration_draws_the_restricted_prior():
    with pm.Model() as model:
        x = pm.Normal("x", pm.Normal("m"), transform=POSITIVE, initval=1)
        pm.Normal("y", x, 3, observed=[0.0])
    assert pb.calibrate(model, simulations=100, draws=100, seed=1, level=0.001).passed


def turned(angles):
    return np.angle(np.exp(1j * np.asarray(angles)))


def compass(centre, offset=0.0):
    """Give a fit with exact draws. The prior points at `centre`, and the data near it."""
    y = turned(centre + offset + stats.vonmises(4).ppf((np.arange(30) + 0.5) / 30))
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("x", turned(centre), 4), 4, observed=y)
    total = 4 * np.exp(1j * centre) + 4 * np.exp(1j * y).sum()
    draws = turned(np.angle(total) + np.random.default_rng(0).vonmises(0, abs(total), (4, 1000)))
    return pb.from_pymc(model, az.from_dict({"posterior": {"x": draws}}), seed=1)


def test_turning_an_angle_across_the_cut_turns_its_summaries():
    here, there = compass(0), compass(3.1)
    a, b = here.posterior("x"), there.posterior("x")
    for summary in (lambda f: f.posterior("x").mean(), lambda f: f.posterior("x").median()):
        assert turned(summary(there) - summary(here)) == approx(3.1)
    for loss in ("quadratic", "absolute"):
        assert turned(there.decide("x", loss).action - here.decide("x", loss).action) == approx(3.1)
    assert (b.std(), b.prob((3.0, 3.2))) == approx((a.std(), a.prob((-0.1, 0.1))))
    for ours, theirs in [(a.hpd(), b.hpd()), (a.interval(), b.interval())]:
        assert np.diff(theirs.intervals).sum() == approx(ours.upper - ours.lower)
        assert (3.1 in theirs, -3.1 in theirs, 0 in theirs) == (True, True, False)
    assert there.evidence("x", 3.1).ratio == approx(here.evidence("x", 0).ratio, rel=0.25)
    assert abs(turned(there.predictive().mean() - 3.1)).max() < 0.1
    assert not there.problems


@pytest.mark.parametrize(("offset", "passes"), [(0.3, True), (-0.3, True), (2.5, False)])
def test_the_checks_of_an_angle_do_not_see_the_cut(offset, passes):
    here, there = compass(0, offset), compass(3.1, offset)
    ours, theirs = here.check_prior()["x"], there.check_prior()["x"]
    assert theirs.passed == passes
    assert theirs.observed == approx(turned(3.1 + offset), abs=0.01)
    assert theirs.p_value == approx(ours.p_value, abs=4 * np.hypot(ours.mcse, theirs.mcse))
    assert there.check_model()["spread"].p_value > 0.3


def test_a_uniform_angle_has_no_mean_direction():
    law = fit_of(lambda: pm.Uniform("x", -np.pi, np.pi, default_transform=tr.circular)).prior("x")
    assert law.prob((3, 4)) == approx(1 / (2 * np.pi), abs=0.01)
    with pytest.raises(ValueError, match="no mean direction"):
        law.mean()
