"""Every script in models/ runs, finds what its docstring says, and has PyMC agree with it."""

import runpy
import sys
from pathlib import Path

import pytest
import xarray as xr

import ppl_bayes as pb

# One process runs them all, so that each family's sampler is compiled once.
pytestmark = pytest.mark.xdist_group("pymc")

GALLERY = Path(__file__).parents[1] / "models"

# A right sampler fails one comparison in a hundred, a seed's draws vary with the processor, and
# the gallery makes about twenty comparisons. This bound keeps it from failing by chance.
MOST_ERRORS = 5

SLOW = {"multinomial_applicants", "priors_by_name", "regression_cars"}
FINDINGS = {
    "bernoulli_shrinkage": ["worth 10 trials", "weight on the data 0.800, posterior mean 0.360"],
    "contrast_admissions": [
        "against difference = 0",
        "Department A: 95% highest-density credible region: -0.275",
    ],
    "decision": ["is rework", "quadratic loss is 0.06"],
    "die_and_diagnosis": ["| even) = 0.667", "| odd) = 0.333", "'ill': 0.1071"],
    "exponential_lifetimes": ["Mean life: 110 hours", "100 hours: 0.387", "if the study stopped"],
    "geometric_conflict": [
        "uniform: p = 0.02, conflict",
        "Beta(1, 20): p = 0.29, no conflict",
        "grid of 10: p = 0.000574, conflict",
    ],
    "jeffreys_lindley": ["2071.68     0.050         0.000           0.988", "Evidence for"],
    "map_invariance": [
        "Mode: theta 0.3000, squared 0.0900, of the square 0.0494",
        "Relative belief: theta 0.3000, squared 0.0900, of the square 0.0900",
    ],
    "multinomial_applicants": [" female applicants who chose A or B: 0.07", "A or B: 0.51"],
    "normal_heights": ["no misfit found", "no conflict", "66.76 to 68.62"],
    "normal_mean": ["posterior mean 2.500, conflict p-value 0.0124", "The limit is 0.0124"],
    "poisson_discoveries": ["the data contradict the model", "no conflict"],
    "priors_by_name": [
        "no conflict",
        "0.264 to 0.383",
        "prior: 95% highest-density credible region: 0.263 to 0.382",
    ],
    "regression_cars": ["no misfit found", "no conflict", "At 20 mph, with probability 95%: 31 to"],
    "regression_galton": ["the data contradict the model", "0.561 to 0.718", "against excess = 1"],
    "robust_prior": ["worth 100 patients", "mean 0.314", "mean 0.595", "has weight 0.9994"],
    "scipy_prior": ["by quadrature", "no conflict", "62.7 to 192"],
    "study_size": ["n = 710 is enough", "against theta = 0.5"],
}


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a script in an empty folder, hold it to its comparisons, and give what it prints."""
    comparisons, compare = [], pb.compare

    def recorded(fit, draws):
        comparisons.append(compare(fit, draws))
        return comparisons[-1]

    monkeypatch.setattr(pb, "compare", recorded)
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        script = str(GALLERY / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(script, run_name="__main__")
        printed = capsys.readouterr().out
        assert comparisons
        for comparison in comparisons:
            assert str(comparison) in printed
            assert not comparison.stuck
            assert comparison.table["z"].abs().max() < MOST_ERRORS
        return printed

    return run


def test_every_script_is_tested():
    assert {path.stem for path in GALLERY.glob("*.py")} == {*FINDINGS, "speed_of_light"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in FINDINGS]
)
def test_script_prints_its_findings(run, name):
    printed = run(name)
    for finding in FINDINGS[name]:
        assert finding in printed


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_decision_does_not_rest_on_its_seed(run, monkeypatch, seed):
    exact = type(pb.BernoulliModel(pb.Beta(1, 1)).fit())
    sample = exact.sample
    monkeypatch.setattr(exact, "sample", lambda fit, **_: sample(fit, seed=seed))
    assert run("decision").count("is rework") == 2


def test_demo_runs_the_whole_workflow(run, tmp_path):
    folder = tmp_path / "new" / "folder"
    michelson, newcomb = run("speed_of_light", str(folder)).split("Newcomb")

    assert "no misfit found" in michelson
    assert "no conflict" in michelson
    assert "299836.9 to 299867.8" in michelson
    assert "Evidence against mu = 299734.5" in michelson
    assert "the data contradict the model" in newcomb

    assert (folder / "posterior.png").read_bytes().startswith(b"\x89PNG")
    assert "299734.5" in (folder / "report.html").read_text(encoding="utf-8")
    with xr.open_datatree(folder / "michelson.nc") as tree:
        assert tree.posterior["mu"].mean().item() == pytest.approx(299_852.3, abs=1)
        assert tree.observed_data["y"].size == 100
