"""The library works once it is installed, away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
JOB = """
import ppl_bayes as pb, xarray as xr
assert "installed" in pb.__file__
fit = pb.NormalModel(pb.NormalGamma.elicit((0, 9), (1, 9))).fit([1, 4, 2, 8, 5])
assert "<img" in fit.report().to_html()
fit.to_datatree().to_netcdf("fit.nc")
print(sorted(xr.open_datatree("fit.nc").children))
"""


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_main_job(source, tmp_path):
    if source == "wheel":
        uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
        names = zipfile.ZipFile(package).namelist()
        assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"ppl_bayes"}
        assert "ppl_bayes/py.typed" in names
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    target = tmp_path / "installed"
    uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", target, package)
    done = subprocess.run([sys.executable, "-c", JOB], cwd=target, capture_output=True, text=True)
    assert "posterior_predictive" in done.stdout, done.stderr
