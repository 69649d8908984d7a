"""The prior mass that an order, a bound or a constraint leaves, which normalises the prior."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ...numerics import Array
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.rules import Unsure
from ..sampling import graphs, terms
from ..sampling.adoption import can_draw
from ..sampling.transforms import is_reached
from .density import ModelDensity
from .integral import integrate

_COUNTED = 2**18


def log_prior_mass(model: pm.Model, cuts: Sequence[TensorVariable], rng: Generator) -> Estimate:
    """Give the log of the prior mass that some transforms and constraints leave."""
    if not cuts:
        return Estimate(0.0)
    found = []
    with suppress(ValueError):  # a prior that cannot be drawn can still be integrated
        if (kept := _kept(model, cuts, rng)).sum() >= 100:
            found.append(Estimate(np.log(kept.mean()), np.sqrt((1 - kept.mean()) / kept.sum())))
    if not found or found[0].mcse > 0.01:
        density = ModelDensity(model, cuts)
        with suppress(Unsure):
            found.append(integrate(density, density.starts(rng), rng).log)
    if not found:
        raise Unsure(
            f"The marginal likelihood needs the prior mass that {cuts[0].name!r} leaves, but it "
            "could not be measured. Use a prior that is itself restricted, such as pm.Truncated."
        )
    return min(found, key=mcse_of)


def _kept(model: pm.Model, cuts: Sequence[TensorVariable], rng: Generator) -> Array:
    """Say which of PyMC's forward draws, which ignore the cuts, fall within them."""
    variables = terms.upstream(model, cuts)
    if not can_draw(model, variables):
        raise Unsure("the prior cannot be drawn")
    inside = [x > -np.inf if x in model.potentials else is_reached(model, x) for x in cuts]
    draw, batched = graphs.compile_draws([], [pt.all([x.all() for x in inside])], rng)
    if (first := draw(2000)[0]).all() or not batched:
        return first
    step = graphs.batch_size(sum(np.prod(shape, dtype=int) for shape in graphs.shapes(variables)))
    return np.concatenate([draw(step)[0] for _ in range(min(64, -(-_COUNTED // step)))])
