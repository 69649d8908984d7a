"""``help()`` on a public class or method names its arguments, and has an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import ppl_bayes as pb

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
INSIDE = set(re.findall(r"`(\w+)`", API.split("how the parts of `boundary/` call each other")[1]))
INSIDE |= {"effect_of", "remembering", "rows", "with_priors"}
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


def public():
    """List each exported name and each method that users call, once for each docstring."""
    found = {name: getattr(pb, name) for name in pb.__all__}
    kinds = [x for x in found.values() if inspect.isclass(x) and x not in EXTENDING]
    fits = COIN.fit(), POOLED.fit()
    for kind in [*kinds, *map(type, fits)]:
        inherited = {*dir(pb.Region.__base__)} if kind is pb.Region else set()
        for name, member in inspect.getmembers(kind, inspect.isroutine):
            method = not inspect.isdatadescriptor(member) and callable(member)
            hidden = name[0] == "_" or name in INSIDE | inherited
            if method and not hidden and member not in found.values():
                found[f"{kind.__name__}.{name}"] = member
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
