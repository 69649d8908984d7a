"""The prior's worth in observations: the expected local-information ratio.

See Neuenschwander, Weber, Schmidli and O'Hagan (2020), Biometrics 76, 578-587.
"""

from typing import Any

import numpy as np

from ..distributions.univariate import Univariate


def prior_ess(model: Any) -> float:
    """Give the prior mean of -(log prior)'' over one observation's Fisher information."""
    prior = model._prior
    if not isinstance(prior, Univariate) or prior._parts()[0]:
        raise ValueError(
            f"prior_ess needs a continuous prior on one parameter, but the prior is {prior!r}. "
            "Compare the prior and the posterior instead."
        )
    worth = Univariate._log_expect  # over the whole density, since its curvature is not a mixture

    mode = np.clip(prior._mode(), *prior._inside())  # any corner is here, and all its curvature
    corner = mode + prior._warp.slope(mode) * np.arange(-3, 4) / 500

    def log_part(x: Any, owner: Any) -> Any:
        local = -prior._derivatives(x)[1] / model._information(x)
        return np.log(np.fmax((1 - 2 * owner) * local, 0.0))

    positive, negative = np.exp(worth(prior, log_part, 2, np.array([corner, corner])))
    if not np.isfinite(positive - negative):
        raise ValueError(
            f"prior_ess must be finite, but it diverges for {prior!r}, as it does for any shape "
            "below 1. Use shapes of at least 1."
        )
    return float(positive - negative)
