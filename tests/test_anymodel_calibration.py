"""Simulation-based calibration: its ranks, their test, and a whole run."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from ppl_bayes.anymodel.calibration import pymc_ranks
from ppl_bayes.anymodel.ranks import rank_among, thinned_size, uniformity


def rejections(shift, width, repeats):
    """Give the test's rate of alarms on 100 ranks from a normal posterior with these faults."""
    rng = np.random.default_rng(0)
    ranks = rng.binomial(99, stats.norm(shift, width).cdf(rng.normal(size=(repeats, 100))))
    return np.mean([uniformity(row, 99) < 0.05 for row in ranks])


def test_uniformity_holds_its_level():
    assert 0.035 < rejections(0, 1, 2000) < 0.06


@pytest.mark.parametrize(("shift", "width"), [(0.4, 1), (0, 1.5), (0, 1 / 1.5)])
def test_uniformity_finds_a_shift_and_a_wrong_width(shift, width):
    assert rejections(shift, width, 200) > 0.85


def test_ties_are_broken_evenly():
    rng = np.random.default_rng(0)
    ranks = rank_among(rng.random(5000) < 0.2, rng.random((50, 5000)) < 0.2, rng)
    assert stats.chisquare(np.bincount(ranks, minlength=thinned_size(50) + 1)).pvalue > 0.01


def regression(sigma):
    with pm.Model(coords={"site": ["north", "south"]}) as model:
        b = pm.Normal("b", 0, 2, dims="site")
        pm.Normal("y", b[np.arange(10) % 2], sigma, observed=np.zeros(10))
    return model


def test_a_right_model_passes_and_a_mismatched_one_fails():
    model, rng = regression(1), np.random.default_rng(0)
    right = pymc_ranks(model, 60, 200, rng, progress=False)
    wrong = pymc_ranks(model, 60, 200, rng, simulator=regression(3), progress=False)
    assert (list(right.ranks), right.among, right.failed) == (["b[north]", "b[south]"], 40, 0)
    assert min(uniformity(ranks, right.among) for ranks in right.ranks.values()) > 0.025
    assert max(uniformity(ranks, wrong.among) for ranks in wrong.ranks.values()) < 1e-4


def test_a_function_may_simulate_and_its_failures_are_counted():
    values = iter([0.0, np.nan, 1.0])

    def simulator(rng):
        return {"b": rng.normal(size=2), "y": np.full(10, next(values))}

    result = pymc_ranks(regression(1), 3, 50, np.random.default_rng(0), simulator)
    assert (result.failed, len(result.ranks["b[north]"])) == (1, 2)
