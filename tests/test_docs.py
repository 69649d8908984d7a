"""The manual's code runs, its links lead somewhere, and its API page is complete."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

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
    assert [name for name in (*pb.__all__, *verbs) if name not in page] == []
