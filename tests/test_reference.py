"""Values that were computed independently, or published: each is an expression and its answer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ppl_bayes as pb

FILES = sorted((Path(__file__).parent / "reference").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_text())]


def model(name):
    import small_models

    return getattr(small_models, name)()


def marked(case):
    """Keep the cases that load PyMC on one worker."""
    marks = [pytest.mark.xdist_group("pymc")] if "from_pymc" in case["call"] else []
    return pytest.param(case, id=case["id"], marks=marks)


@pytest.mark.parametrize("case", list(map(marked, CASES)))
def test_reference(case, data):
    names = {"pb": pb, "np": np, "pd": pd, "xr": xr, "stats": stats, "data": data, "model": model}
    if "raises" in case:
        with pytest.raises((ValueError, TypeError), match=f"(?i){case['raises']}"):
            eval(case["call"], names)
    else:
        found, right = (
            np.asarray(eval(case["call"], names), float),
            np.asarray(case["value"], float),
        )
        np.testing.assert_allclose(
            found, right, case.get("rtol", 0), case.get("atol", 0), strict=True
        )
