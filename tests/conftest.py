import gc
import os
import signal
from pathlib import Path

# Two workers share the machine, and threads inside BLAS would only fight them for it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"

import pandas as pd
import pytest
from hypothesis import settings

# Compilers keep millions of objects alive, which the collector would search far too often.
gc.set_threshold(50_000, 1000, 1000)

# A shell starts a background job deaf to Ctrl-C, but some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[1] / "data"
    return lambda name: pd.read_csv(folder / f"{name}.csv")


def pytest_collection_finish():
    gc.freeze()


def pytest_make_parametrize_id(val):
    """Name a SciPy distribution without its address, which would differ between workers."""
    return getattr(getattr(val, "dist", None), "name", None)
