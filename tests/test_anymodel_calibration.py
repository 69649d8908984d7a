"""Simulation-based calibration: its ranks, their test, and a whole run."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppl_bayes as pb


def regression(sigma):
    with pm.Model(coords={"site": ["north", "south"]}) as model:
        b = pm.Normal("b", 0, 2, dims="site")
        pm.Normal("y", b[np.arange(10) % 2], sigma, observed=np.zeros(10))
    return model


@pytest.mark.slow
def test_a_right_model_passes_and_a_mismatched_one_fails():
    right = pb.calibrate(regression(1), simulations=60, draws=200, seed=0, level=0.001)
    wrong = pb.calibrate(regression(1), simulations=60, draws=200, seed=0, simulator=regression(3))
    assert (list(right.ranks), right.among, right.failed) == (["b[north]", "b[south]"], 40, 0)
    assert right.passed
    assert max(wrong.p_values.values()) < 1e-4


@pytest.mark.slow
def test_the_test_holds_its_level_and_finds_a_shift_and_a_wrong_width():
    """The data say nothing of b, so each of its elements is a run of its own against N(0, 1)."""
    counts, faults = [600, 60, 60, 60], [(0, 1), (0.4, 1), (0, 1.5), (0, 1 / 1.5)]
    shift, width = np.repeat(faults, counts, axis=0).T
    with pm.Model() as model:
        pm.Normal("b", shape=len(shift))
        pm.Normal("y", observed=0.0)

    def simulator(rng):
        return {"b": rng.normal(shift, width), "y": 0.0}

    result = pb.calibrate(model, simulations=100, draws=250, seed=0, simulator=simulator)
    alarms = np.split(np.array([*result.p_values.values()]) < 0.05, np.cumsum(counts)[:-1])
    level, *powers = map(np.mean, alarms)
    assert 0.02 < level < 0.08
    assert min(powers) > 0.8


def test_ties_are_broken_evenly():
    model = pb.BernoulliModel(pb.Finite([0.2, 0.6], [0.8, 0.2]))
    result = pb.calibrate(model, n=2, simulations=200, draws=20, seed=0)
    assert stats.chisquare(np.bincount(result.ranks["theta"], minlength=5)).pvalue > 0.001


@pytest.mark.slow
def test_a_function_may_simulate_and_its_failures_are_counted():
    values = iter([0.0, np.nan, *[1.0] * 8])

    def simulator(rng):
        return {"b": rng.normal(size=2), "y": np.full(10, next(values))}

    result = pb.calibrate(regression(1), simulations=10, draws=50, seed=0, simulator=simulator)
    assert (result.failed, len(result.ranks["b[north]"])) == (1, 9)
    with pytest.raises(ValueError, match=r"'y' the shape.*\(10,\)"):
        pb.calibrate(regression(1), simulator=lambda rng: {"b": [0, 0], "y": [1.0]})
