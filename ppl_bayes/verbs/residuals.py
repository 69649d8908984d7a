"""The pictures of a fit's residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from ..families.exponential import Exponential
from ..families.family import Family
from ..families.misfit.hazard import survival
from ..families.misfit.pictures import FITTED, Picture, Quantiles, Scatter
from ..families.regression import Regression
from ..families.sample import Columns
from ..laws.univariate import Univariate
from ..numerics import Array
from ..numerics.batches import Summary
from ..numerics.estimate import fixed

_MOST_PREDICTORS = 8


def residual_pictures(family: Family[Any], columns: Columns, s: Summary) -> dict[str, Picture]:
    """Give the pictures at the values that fit best, so that the prior plays no part."""
    x, best, found = columns["data"], family.estimate(s), dict[str, Picture]()
    if isinstance(family, Exponential):
        censored = np.broadcast_to(family.column(columns, "censored"), len(x))
        found["survival"] = survival(x, censored, best["rate"])
        if censored.any():
            return found
    law, predictors = family.law(best, columns), {}
    residuals = _quantile_residuals(law, x.astype(float))
    if not (np.isfinite(residuals).all() and np.ptp(x)):
        raise ValueError(
            "plot_residuals needs data that vary around the fit, but these do not. Look at them "
            "with plot_predictive()."
        )
    if isinstance(family, Regression):
        terms = zip(family.terms, columns["design"].T, strict=True)
        predictors = {term: v for term, v in terms if np.any((v > v.min()) & (v < v.max()))}
    fitted = law.mean() if law.batch_shape else None
    return found | pictures_of(residuals, fitted, predictors)


def pictures_of(
    residuals: Array,
    fitted: Array | None,
    predictors: Mapping[str, Array],
    groups: Mapping[str, Array] | None = None,
) -> dict[str, Picture]:
    """Set residuals against all that should tell nothing about them."""
    found: dict[str, Picture] = {}
    if fitted is not None and np.ptp(fitted) > 1e-13 * np.abs(fitted).max():
        found["fitted"] = Scatter(fitted, residuals, FITTED)
        found["spread"] = Scatter(fitted, residuals, FITTED, sizes=True)
    found["order"] = Scatter(np.arange(len(residuals)), residuals, "row")
    found["quantiles"] = Quantiles(residuals)
    others = [Scatter(x, residuals, name, grouped=True) for name, x in (groups or {}).items()]
    others += [Scatter(x, residuals, name) for name, x in predictors.items()]
    return found | {f"against {each.against}": each for each in others[:_MOST_PREDICTORS]}


def _quantile_residuals(law: Univariate, x: Array) -> Array:
    """Give normal scores. A value with a mass is put at random in it (Dunn and Smyth, 1996)."""
    below, above = law.tails(x)
    if law.integer or law.parts().atoms:
        part = fixed().random(len(x)) * np.exp(law.logpdf(x))
        below, above = below - part, above + part
    size = -special.ndtri(np.maximum(np.minimum(below, above), 1e-300))
    return np.where(below < above, -size, size)
