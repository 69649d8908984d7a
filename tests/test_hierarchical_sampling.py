"""Every family's hierarchical model agrees with MCMC."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hierarchies import MU, STUDIES, TAU

import ppl_bayes as pb

pytestmark = pytest.mark.xdist_group("hierarchical")


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES.values(), ids=list(STUDIES))
def test_exact_fit_agrees_with_mcmc_on_the_plain_model(study):
    model, fit = study.model().to_pymc(**study.given), study.fit()
    assert [rv.name for rv in model.free_RVs + model.observed_RVs] == ["mu", "tau", "z", "y"]
    options = {"chains": 2, "cores": 1, "target_accept": 0.95, "progressbar": False, "quiet": True}
    comparison = pb.compare(fit, pm.sample(model=model, random_seed=1, **options))
    assert comparison.agrees, comparison
    assert set(comparison.table.index.levels[0]) == set(fit.parameters) - {"new_effect"}


@pytest.mark.filterwarnings("ignore:The draws may be unreliable")
def test_a_sampled_fit_has_the_verbs_and_their_errors():
    lives = pd.DataFrame({"n": [10, 20, 5, 8], "total": [30.0, 50, 9, 4], "censored": [2, 0, 5, 1]})
    fit = pb.HierarchicalModel(pb.ExponentialModel, MU, TAU).fit(**lives.set_axis(list("wxyz")))
    sampled = fit.sample(seed=1)
    assert pb.compare(fit, sampled).agrees
    assert not pb.compare(fit.update(**lives.set_axis(list("wxyz"))), sampled).agrees
    effects = sampled.posterior("effect")
    assert np.all(abs(effects.mean() - fit.posterior("effect").mean()) < 4 * effects.mcse)
    found = sampled.predictive(2, group="z").cdf(1)
    assert found == pytest.approx(fit.predictive(2, group="z").cdf(1), abs=4 * found.mcse)
    assert {"sample_stats", "log_likelihood"} <= set(sampled.to_datatree().children)
    assert "MCMC by PyMC" in sampled.report().to_html()
