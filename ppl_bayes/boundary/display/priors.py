"""What a prior comes to, for a reader who cannot tell from its formula."""

from contextlib import suppress

import numpy as np

from ...laws.built.mixture import Mixture
from ...laws.univariate import Univariate
from ...numerics.text import number, percent
from ...updates.posterior import Known
from ...verbs.explanations import is_vague
from ..fits.estimates import MOST_QUANTITIES
from ..models.model import Model
from ..results.shown import ELICITED, Rows


def intervals(model: Model, prob: float) -> Rows:
    """Say where a prior puts each parameter, unless it was stated in those terms."""
    elicited = any(label == ELICITED for label, _ in model.prior_rows())
    if model.prior.batch_shape or (elicited and not isinstance(model.prior.law, Mixture)):
        return []
    known, texts = Known(model.family.space, model.prior.law), []
    for name in known.headline[:MOST_QUANTITIES]:
        law = known.proper(known.read(name))
        if law and law.parts().line and not is_vague(law):
            region = law.interval(prob)
            texts.append(f"{percent(float(region.prob))} to {name} in {region.where()}")
    return [("the prior gives" * (i == 0), text) for i, text in enumerate(texts)]


def worth(model: Model) -> Rows:
    """Give one parameter's prior mean, and the effective sample size if it comes to anything."""
    law, rows = model.prior.law, list[tuple[str, ...]]()
    if not isinstance(law, Univariate) or law.batch_shape or not law.parts().line or is_vague(law):
        return rows
    if np.isfinite(mean := law.mean()):
        rows.append(("prior mean", number(mean, law.bulk()[1])))
    with suppress(ValueError):  # it has none
        if (size := float(model.prior_ess())) >= 1:
            rows.append(("prior's worth", f"an effective sample size of {number(size)}"))
    return rows
