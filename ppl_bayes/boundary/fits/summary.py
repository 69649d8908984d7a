"""A fit's posteriors in brief: as lines of text, and as a table."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from ...laws.draws.draws import Simulated
from ...laws.univariate import Univariate
from ...numerics.text import chance
from ..distributions.distribution import in_brief, likeliest
from ..results.shown import Rows, first_members
from .fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd


def posterior_rows(fit: Fitted, prob: float = 0.95, most: int = 12) -> Rows:
    """Describe each parameter's posterior on a line; for a batch, each member's first."""
    names = fit.before.headline
    if fit.batch_shape:
        return first_members(
            fit.batch_shape,
            fit.labels,
            lambda i: f"{names[0]}: {in_brief(fit.member(i).after.marginal(names[0]), prob)}",
        )
    if len(names) == 1 and not (law := fit.after.marginal(names[0])).parts().line:
        return _probabilities(names[0], law, prob, most)
    rows: Rows = [(str(name), in_brief(fit.after.marginal(name), prob)) for name in names[:most]]
    return rows + [("…", f"{len(names) - most} more")] * (len(names) > most)


def _probabilities(name: Hashable, law: Univariate, prob: float, most: int) -> Rows:
    """List the posterior probabilities of a parameter's values, if they are labels or are few."""
    shown, left = likeliest(law, most)
    rows: Rows = [] if law.labelled else [(str(name), in_brief(law, prob))]
    if law.labelled or not left:
        rows += [(f"P({name} = {value} | data)", chance(*p)) for value, p in shown.items()]
        rows += [("…", f"{left:,} more")] * bool(left)
    return rows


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
