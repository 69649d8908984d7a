"""The prior's worth in observations: the expected local-information ratio.

See Neuenschwander, Weber, Schmidli and O'Hagan (2020), Biometrics 76, 578-587.
"""

from functools import partial
from typing import Any

import numpy as np

from ..distributions.univariate import Univariate, signed_mean


def prior_ess(model: Any) -> float:
    """Give the prior mean of -(log prior)'' over one observation's Fisher information."""
    prior = model._prior
    if not isinstance(prior, Univariate) or prior._parts()[0]:
        raise ValueError(
            f"prior_ess needs a continuous prior on one parameter, but the prior is {prior!r}. "
            "Compare the prior and the posterior instead."
        )
    mode = np.clip(prior._mode(), *prior._inside())  # any corner is here, and all its curvature
    corner = mode + prior._warp.slope(mode) * np.arange(-3, 4) / 500
    # Integrate over the whole density: a mixture's curvature is not a mixture of curvatures.
    whole = partial(Univariate._log_expect, prior, hints=np.array([corner, corner]))
    worth = signed_mean(whole, lambda x: -prior._derivatives(x)[1] / model._information(x))
    if not np.isfinite(worth):
        raise ValueError(
            f"prior_ess must be finite, but it diverges for {prior!r}, as it does for any shape "
            "below 1. Use shapes of at least 1."
        )
    return float(worth)
