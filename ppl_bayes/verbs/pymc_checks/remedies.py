"""What each default check of a PyMC model finds, in words, and what to do about it.

The numbers are those of the residuals' normal scores, which should be like standard normal noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...families.misfit.meanings import Meaning, Reading
from ...numerics import Array, Numbers
from ...numerics.text import listed, number

_LOOK = "Look at fit.plot_residuals()"
_PRIOR = "A misplaced prior can do this too, so call fit.check_prior()."
_HAZARD = (
    f"{_LOOK}, which draws the Kaplan-Meier estimate. Try a hazard of another shape, such as "
    "pm.Weibull's or pm.LogNormal's."
)
POTENTIAL = (
    "The replicates ignore the model's Potential. If it holds censored rows or a selection, write "
    "that with pm.Censored or pm.Truncated, and check again."
)


class Wording(NamedTuple):
    """The numbers, and how to read them."""

    finding: str
    meaning: Meaning


def _by_thirds(x: Array, z: Array, against: str, f: Callable[[Array], Array]) -> str:
    """Summarise the residuals from the low end of something to its high end."""
    distinct, bins = np.unique(x, return_inverse=True)
    if len(distinct) > 3:
        bins = np.searchsorted(np.quantile(x, [1 / 3, 2 / 3]), x)
    parts = [f"{f(z[bins == each]):.2f}" for each in np.unique(bins)]
    return f"{listed(parts)} from the low end of {against} to the high end"


def _size(z: Array) -> Array:
    return np.sqrt(np.mean(z**2))


def _averages(x: Array, z: Array, against: str) -> str:
    found = _by_thirds(x, z, against, np.mean)
    return f"The model expected them to average 0, and they average {found}."


def curve(fitted: Array, z: Array) -> Wording:
    """Read a trend with the fitted mean."""
    advice = f"{_LOOK}. Add a square or an interaction, or change the link. {_PRIOR}"
    meaning = Meaning.either("The residuals follow the fitted mean.", advice)
    return Wording(_averages(fitted, z, "the fitted mean"), meaning)


def trend(x: Array, z: Array, against: str) -> Wording:
    """Read a trend with a predictor."""
    advice = f"{_LOOK}. Add a square or a spline of {against}, or a term if it has none. {_PRIOR}"
    meaning = Meaning.either(f"The residuals follow {against}.", advice)
    return Wording(_averages(x, z, against), meaning)


def drift(rows: Array, z: Array) -> Wording:
    """Read a trend along the rows."""
    advice = f"{_LOOK}. Add time, or whatever orders the rows, as a predictor."
    meaning = Meaning.either("The residuals drift along the rows.", advice)
    return Wording(_averages(rows, z, "the rows"), meaning)


def sizes(x: Array, z: Array, against: str) -> Wording:
    """Read a changing spread."""
    advice = f"{_LOOK}. Let the spread depend on {against}, or transform the response."
    found = _by_thirds(x, z, against, _size)
    return Wording(
        f"The model expected the residuals to have one size, and it is {found}.",
        Meaning.either(f"The spread changes with {against}.", advice),
    )


def groups(codes: Array, z: Array, in_sizes: bool) -> Wording:
    """Read differences between groups."""
    counts = np.bincount(codes)
    each = np.bincount(codes, z**2 if in_sizes else z) / counts
    each, what = (np.sqrt(each), "spread") if in_sizes else (each, "mean")
    low, high = np.nanargmin(each), np.nanargmax(each)
    advice = f"{_LOOK}. Give each group a {what} of its own. {_PRIOR}"
    return Wording(
        f"Their residuals have a {what} of {each[low]:.2f} in group {low} and {each[high]:.2f} in "
        f"group {high}, counting from 0, where the model expected about {int(in_sizes)}.",
        Meaning.either(f"The groups do not differ in {what} as the model says.", advice),
    )


def order(z: Array) -> Wording:
    """Read dependence between neighbours."""
    advice = (
        f"{_LOOK}. Model the dependence, with pm.AR or with an effect for what groups the rows."
    )
    return Wording(
        f"Their correlation is {z[1:] @ z[:-1] / (z @ z):.2f}, where independent rows give 0.",
        Meaning(
            Reading("Neighbouring residuals are less alike than the model allows.", advice),
            Reading(
                "Neighbouring residuals are more alike than the model allows.",
                f"{advice} If the rows were sorted by the response, this means nothing.",
            ),
        ),
    )


def mean(z: Array) -> Wording:
    """Read a shift of all the data."""
    advice = f"Give the model an intercept if it has none. {_PRIOR}"
    return Wording(
        f"The model expected the residuals to average 0, and they average {z.mean():.2f}.",
        Meaning(
            Reading("The data lie too low.", advice), Reading("The data lie too high.", advice)
        ),
    )


def shapes(z: Array, lives: bool) -> dict[str, Wording]:
    """Read the spread, the skewness and the kurtosis."""
    standard = (z - z.mean()) / z.std()

    def words(name: str, usual: int, value: Numbers, low: Reading, high: Reading) -> Wording:
        finding = (
            f"The model expected a {name} of about {usual}, and the residuals have {value:.2f}."
        )
        meaning = Meaning(low, high)
        return Wording(finding, meaning.advising(_HAZARD) if lives else meaning)

    loosen = f"Let the spread be estimated; for counts, use pm.NegativeBinomial. {_PRIOR}"
    reshape = f"{_LOOK}. Transform the response, or use a likelihood of another shape."
    return {
        "spread": words(
            "spread",
            1,
            _size(z),
            Reading(
                "Most of the data lie too near the fit.",
                f"{_LOOK}. If a few outliers have inflated the spread, use pm.StudentT; if it is "
                f"fixed, let it be estimated. {_PRIOR}",
            ),
            Reading("The data vary too much.", loosen),
        ),
        "skewness": words(
            "skewness",
            0,
            np.mean(standard**3),
            Reading("The low tail is too long for the high one.", reshape),
            Reading("The high tail is too long for the low one.", reshape),
        ),
        "kurtosis": words(
            "kurtosis",
            3,
            np.mean(standard**4),
            Reading("The tails are too short.", f"{_LOOK} for clusters, and try pm.Mixture."),
            Reading("The tails are too long.", f"{_LOOK} for outliers, and try pm.StudentT."),
        ),
    }


def zeros(counts: Array) -> Wording:
    """Read the number of zeros, from each pool's counts."""
    expected, found = counts[:, 1:].mean(), counts[:, 0].mean()
    return Wording(
        f"The model expected about {expected:.1f}, and there are {found:.0f}.",
        Meaning(
            Reading("There are too few zeros.", "If zeros go unrecorded, use pm.Truncated."),
            Reading("There are too many zeros.", "Try pm.ZeroInflatedPoisson or pm.HurdlePoisson."),
        ),
    )


def shares(counts: Array) -> Wording:
    """Read the counts of the categories, from each pool's."""
    expected, found = counts[:, 1:].mean(axis=(0, 1)), counts[0, 0]
    worst = int(np.argmax((found - expected) ** 2 / (expected + 1)))
    advice = f"Give each category an intercept or a cut point of its own. {_PRIOR}"
    return Wording(
        f"The model expected about {expected[worst]:.1f} in category {worst}, and there are "
        f"{found[worst]:.0f}.",
        Meaning.either("The categories do not have the shares that the model gives them.", advice),
    )


def outlier(row: int, value: Array, high: bool) -> Meaning:
    """Read an extreme residual."""
    return Meaning.either(
        f"Row {row}, which is {number(value, digits=6)}, is too {'high' if high else 'low'}.",
        "Check that row for a recording error. If it is real, use a likelihood with longer tails, "
        "such as pm.StudentT or pm.NegativeBinomial.",
    )
