"""The prior's worth in observations: the expected local-information ratio.

See Neuenschwander, Weber, Schmidli and O'Hagan (2020), Biometrics 76, 578-587.
"""

from functools import partial
from typing import Any

import numpy as np

from ...families.capabilities import OneStatistic
from ...families.family import Family
from ...laws.law import Law
from ...laws.univariate import Univariate, signed_mean


def prior_ess(family: Family[Any], prior: Law) -> float:
    """Give the prior mean of -(log prior)'' over one observation's Fisher information."""
    if (
        not (isinstance(family, OneStatistic) and isinstance(prior, Univariate))
        or prior.parts().atoms
    ):
        raise ValueError(
            "prior_ess needs a proper, continuous prior on one parameter with a known information, "
            f"but the prior is {prior!r}. Compare the prior and the posterior instead."
        )
    mode = np.clip(prior.mode(), *prior.inside())  # any corner is here, and all its curvature
    corner = mode + prior.warp.slope(mode) * np.arange(-3, 4) / 500
    # Integrate over the whole density: a mixture's curvature is not a mixture of curvatures.
    whole = partial(Univariate.log_expect, prior, hints=np.array([corner, corner]))
    worth = signed_mean(whole, lambda x: -prior.derivatives(x)[1] / family.information(x))
    if not np.isfinite(worth):
        raise ValueError(
            f"prior_ess must be finite, but it diverges for {prior!r}, as it does for any shape "
            "below 1. Use shapes of at least 1."
        )
    return float(worth)
