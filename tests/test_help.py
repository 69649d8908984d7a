"""``help()`` on a public class or method names its arguments, and has an example that runs."""

import doctest
import inspect
import re
from pathlib import Path
from typing import NoReturn

import pytest
import xarray as xr

import ppl_bayes as pb
from ppl_bayes.boundary.fits.any_model import PyMCFit
from ppl_bayes.boundary.fits.exact_pymc import ExactPyMCFit
from ppl_bayes.boundary.fits.hierarchical_sampled import SampledHierarchicalFit
from ppl_bayes.boundary.fits.sampled import SampledFit

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
INSIDE = set(re.findall(r"`(\w+)`", API.split("how the parts of `boundary/` call each other")[1]))
INSIDE |= {
    "effect_of",
    "remembering",
    "rows",
    "with_priors",
    "of",
    "alone",
    "direction",
    "estimates",
    "meaning",
    "table",
}
EXTENDING = pb.Family, pb.Law, pb.Posterior, pb.Parameter, pb.Rule, pb.Sample
COIN = pb.BernoulliModel(pb.Beta(2, 8))
POOLED = pb.HierarchicalModel(pb.BernoulliModel, mu=pb.Normal(0, 1), tau=1)
MODELS = [
    COIN,
    pb.GeometricModel(pb.Beta(1, 1)),
    pb.PoissonModel(pb.Gamma(1, 1)),
    pb.ExponentialModel(pb.Gamma(1, 1)),
    pb.NormalMeanModel("reference"),
    pb.NormalModel("reference"),
    pb.MultinomialModel(pb.Dirichlet([1, 1])),
    pb.TableModel(pb.Finite([0]), [[0.5, 0.5]]),
]


def methods(kind):
    """List the methods that users call, less those that only refuse."""
    inside = INSIDE | ({*dir(pb.Region.__base__)} if kind is pb.Region else set())
    return {
        f"{kind.__name__}.{name}": member
        for name, member in inspect.getmembers(kind, inspect.isroutine)
        if callable(member) and not inspect.isdatadescriptor(member)
        if name[0] != "_" and name not in inside
        if getattr(member, "__annotations__", {}).get("return") is not NoReturn
    }


def public():
    """List each exported name and each method that users call, once for each docstring."""
    found = {name: getattr(pb, name) for name in pb.__all__}
    kinds = [x for x in found.values() if inspect.isclass(x) and x not in EXTENDING]
    chunked = COIN.fit(n=9, successes=xr.DataArray([1, 2], dims="site").chunk(1))
    kinds += map(type, (COIN.fit(), POOLED.fit(), chunked, chunked.posterior()))
    for kind in [*kinds, SampledFit, SampledHierarchicalFit, PyMCFit, ExactPyMCFit]:
        found |= {name: f for name, f in methods(kind).items() if f not in found.values()}
    return found


def lacking(thing):
    text = inspect.getdoc(thing) or ""
    made_by_users = thing not in (pb.Fit, pb.Region, pb.Distribution)
    arguments = inspect.signature(thing).parameters if made_by_users else {}
    prose = "\n".join(line for line in text.splitlines() if not line.startswith((">>>", "...")))
    return [
        *(
            a
            for a in arguments
            if a not in ("self", "given", "args") and not re.search(rf"\b{a}\b", prose)
        ),
        *["an example"] * (">>>" not in text),
    ]


def test_help_gives_the_arguments_and_an_example():
    things = public()
    assert len(things) > 100
    assert {name: gaps for name, thing in things.items() if (gaps := lacking(thing))} == {}


def test_so_does_that_of_a_contrast():
    things = methods(type(pb.contrast(COIN.fit(), COIN.fit())))
    assert {name: gaps for name, thing in things.items() if (gaps := lacking(thing))} == {}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_help_of_fit_names_its_own_summaries_and_no_others(model):
    text = inspect.getdoc(model.fit)
    listed = {name for line in text.splitlines() for name in line.split(", ")}
    every = {name for other in MODELS for name in (*other.family.summaries, *other.family.extras)}
    assert listed & every == {*model.family.summaries, *model.family.extras}
    example = doctest.DocTestParser().get_doctest(text, {}, "fit", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_dir_lists_the_public_names_alone():
    assert dir(pb) == sorted(pb.__all__)
