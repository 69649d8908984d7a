"""The smallest study whose biases are, and stay, small enough."""

import numpy as np

from ...numerics import Array, scalar
from ...numerics.text import chance
from .bias import Question

LARGEST = 10**12


def _width(question: Question) -> int:
    """Say how many sizes to try at once. Only exact biases of counts have teeth to find."""
    study = question.study
    if question.quick:
        return 200_000
    if study.exact:
        toothed = study.predictive(scalar(1)).integer
    else:
        toothed = not question.biases(np.array([30.0]))[2].any()
    if not toothed:
        return 8
    return 600 if question.value is not None or study.listed else 24


def sample_size(question: Question, against: float, in_favor: float) -> tuple[int, str]:
    """Give the size, and a note on any that were not tried.

    Biases of counts go up and down with n, so bisection is not enough.
    """
    width = _width(question)
    tried, failing = np.empty(0), np.empty(0)

    def last_failure(sizes: Array) -> float:
        nonlocal tried, failing
        if (new := np.setdiff1d(sizes, tried)).size:
            found = question.biases(new)
            tried = np.append(tried, new)
            failing = np.append(failing, new[~((found[0] <= against) & (found[1] <= in_favor))])
        return float(failing[failing <= sizes[-1]].max(initial=0))

    n = 1
    while True:
        # A failure at 2n rules out every size up to it, so look there first.
        if last_failure(np.array([2.0 * n])) < 2 * n:
            if not question.quick and (gap := tried[tried >= n].min() - n):
                # Each size is dear, so bisect toward the first that is known to pass.
                if last_failure(np.array([n + gap // 2])) < n:
                    continue
            else:
                sizes = np.arange(n, n + min(n + 1, width // 2), dtype=float)
                if len(sizes) <= n:
                    sizes = np.union1d(sizes, np.round(np.linspace(n, 2 * n, width // 2)))
                coarse = sizes[:: 1 + len(sizes) // 64]
                if last_failure(coarse) < n and last_failure(sizes) < n:
                    break
        n = int(failing[failing <= 2 * n].max()) + 1
        if n > LARGEST:
            (first,), (second,), _ = question.biases(np.array([float(LARGEST)]))
            raise ValueError(
                f"No sample size up to 1e12 reaches against={against:g} and in_favor={in_favor:g}: "
                f"the biases there are {chance(first)} and {chance(second)}. "
                "Allow more bias, or a larger delta."
            )
    note = "" if len(sizes) > n else f"trying {len(sizes):,} of the sizes from n to 2n"
    return n, note
