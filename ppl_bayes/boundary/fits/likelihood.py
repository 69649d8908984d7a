"""The likelihood of a model with one parameter."""

import numpy as np

from ...families.table import Hypotheses
from ...numerics import quiet
from ...numerics.rules import require
from ...numerics.text import show
from ..inputs.arguments import read_points
from ..inputs.kinds import Answer, Container
from ..inputs.labels import dress, naming
from .of_model import ModelFit


@quiet
def likelihood_at(fit: ModelFit, values: Container) -> Answer:
    """Give the likelihood over its greatest value; 0 outside the parameter's range."""
    family, s = fit.model.family, fit.data.summary
    if len(names := family.space.headline) > 1:
        raise ValueError(
            f"likelihood needs a model with one parameter, but this has {len(names)}. Use "
            "relative_belief(name).ratio(values), which is in proportion to that parameter's "
            "marginal likelihood."
        )
    (parameter,), listed = (
        family.parameters,
        family.thetas if isinstance(family, Hypotheses) else None,
    )
    points = read_points(values, bool(listed and not listed.numeric))
    (x,), labels = points.against(fit.batch_shape, fit.labels)
    if listed and (unknown := np.extract(listed.find(x) < 0, x)).size:
        known = ", ".join(map(show, listed.ordered[:12]))
        raise ValueError(f"values must be among {known}, but one is {show(unknown[0])}. Pick one.")
    inside = bool(listed) or (x >= parameter.lower) & (x <= parameter.upper)
    top = np.where(s.n > 0, family.log_likelihood(s, family.estimate(s)), 0.0)
    with naming(fit.labels):
        message = "The likelihood must have a finite top, but these data leave it none"
        require(np.isfinite(top), message, "Add data.")
    logs = family.log_likelihood(s, parameter.restated(parameter.name, x)) - top
    logs = np.where(s.n > 0, np.minimum(np.fmax(logs, -np.inf), 0.0), 0.0)
    return dress(np.where(inside, np.exp(logs), 0.0), labels)
