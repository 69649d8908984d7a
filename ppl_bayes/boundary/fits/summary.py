"""A fit's posteriors in brief: as lines of text, and as a table."""

from typing import TYPE_CHECKING

import numpy as np

from ...laws.draws.draws import Simulated
from ..distributions.printed import in_brief
from ..results.shown import Rows
from .fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd


def posterior_rows(fit: Fitted, prob: float = 0.95, most: int = 12) -> Rows:
    """Describe each of one data set's posteriors on a line."""
    names = fit.before.headline
    rows: Rows = [(str(name), in_brief(fit.after.marginal(name), prob)) for name in names[:most]]
    return rows + [("…", f"{len(names) - most} more")] * (len(names) > most)


def with_diagnostics(frame: "pd.DataFrame", fit: Fitted) -> "pd.DataFrame":
    """Add the columns that tell whether a sampler's draws can be trusted, if it has any."""
    laws = [] if fit.batch_shape else [fit.after.marginal(name) for name in frame.index]
    draws = [law.values if isinstance(law, Simulated) else np.empty(0) for law in laws]
    if not any(own.ndim == 2 and own.dtype != object for own in draws):
        return frame
    from ...updates.sampling.chains import effective_size, r_hat

    return frame.assign(
        mcse=[float(law.mcse) for law in laws],
        ess=[effective_size(own) if own.ndim == 2 else np.nan for own in draws],
        r_hat=[r_hat(own) if own.ndim == 2 else np.nan for own in draws],
    )
