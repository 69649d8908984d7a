"""Median times on new data at each call, and a table of them."""

import platform
import time
from importlib.metadata import version
from os import cpu_count
from statistics import median


def seconds(task, new_data, budget=1.0, least=3):
    """Give the median time of `task(new_data())`, after one call that is not counted."""
    task(new_data())
    times = []
    while len(times) < least or (sum(times) < budget and len(times) < 500):
        data = new_data()
        start = time.perf_counter()
        task(data)
        times.append(time.perf_counter() - start)
    return median(times)


def written(time):
    return f"{time:.3g} s" if time >= 1 else f"{1000 * time:.3g} ms"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def machine():
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "pymc", "nutpie")
    )
    print(
        f"{cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"{libraries}"
    )
