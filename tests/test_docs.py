"""The manual's code runs, its links lead somewhere, and every public name is documented."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import xarray as xr

import ppl_bayes as pb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


@pytest.mark.xdist_group("pymc")
@pytest.mark.parametrize("page", [name for name, blocks in CODE.items() if blocks])
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(CODE[page]), page, "exec"), {})
    plt.close("all")
    assert not re.search(r"\bnan\b", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_on_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    fit = pb.BernoulliModel(pb.Beta(1, 1)).fit()
    verbs = [
        name
        for thing in (fit, fit.model, fit.prior())
        for name in dir(type(thing))
        if name[0] != "_"
    ]
    assert [name for name in (*pb.__all__, *verbs) if not re.search(rf"\b{name}\b", page)] == []


def descendants(kind):
    return {kind}.union(*map(descendants, kind.__subclasses__()))


def test_every_public_method_has_a_docstring():
    model = pb.BernoulliModel(pb.Beta(1, 1))
    fit, lazy = model.fit([1, 0]), model.fit(n=xr.DataArray([2, 3]).chunk(1), successes=1)
    exported = {thing for name in pb.__all__ if inspect.isclass(thing := getattr(pb, name))}
    held = fit.check_prior(), fit.report(), lazy
    results = descendants(type(fit.decide("theta")).__base__)
    kinds = exported | results | {*map(type, held)} | descendants(pb.Fit)
    assert len(results) > 10

    def documented(kind, name):
        member = inspect.getattr_static(kind, name)
        if isinstance(member, cached_property):  # getdoc does not look for what these override
            return any(getattr(vars(base).get(name), "__doc__", None) for base in kind.__mro__)
        is_method = isinstance(member, property) or inspect.isroutine(member)
        return not is_method or inspect.getdoc(getattr(kind, name))

    assert [kind for kind in kinds if not inspect.getdoc(kind)] == []
    members = ((kind, name) for kind in kinds for name in dir(kind) if name[0] != "_")
    assert sorted(f"{k.__name__}.{name}" for k, name in members if not documented(k, name)) == []


def test_the_architecture_page_names_real_paths():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    folders = ROOT / "ppl_bayes", ROOT / "tests"
    paths = [path.as_posix() for folder in folders for path in folder.rglob("*")]
    named = re.findall(r"`([\w/]+(?:/|\.py))`", page)
    assert [n for n in named if not any(p.endswith("/" + n.rstrip("/")) for p in paths)] == []
