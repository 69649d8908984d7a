"""Bias with no simulation, for one parameter with a sufficient statistic of one dimension.

In an exponential family the log ratio at a value is concave in the statistic under any prior, so
the data that favour the value form one interval. It holds the statistic's mean, by Jensen's
inequality, and the chance of that interval has one peak as the true value moves.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ..distributions.ordering import Line
from ..numerics import Array
from ..numerics.batches import lead
from ..numerics.roots import summit
from .study import Study

_TIE = 1e-10
_REACH = 40  # standard deviations, beyond which no probability is left
_MOST_JUMPS = 3_000


def exact_bias(study: Study, theta: Array, n: Array, delta: float | None) -> tuple[Array, Array]:
    """Give the biases against and in favour of parameter values, at sample sizes."""
    model: Any = study.model
    theta, n = np.broadcast_arrays(np.atleast_1d(theta), n)
    law = model._sampling(theta, n)

    def score(t: Array) -> Array:
        s = model._summary(*np.broadcast_arrays(t, n))
        return model._log_likelihood(s, theta) - model._log_evidence(model._prior, s)

    whole, mean = law._integer, law._mean()
    reach = _REACH * (law._std() + whole)
    knots = np.array([mean - reach, mean, mean + whole, mean + reach])
    knots = np.clip(np.floor(knots) if whole else knots, *law._inside())
    line = Line(law, score, knots, noise=1e-14 if model._is_vectorised(model._prior) else 1e-8)
    edges, above = line.cut(np.full(theta.shape, _TIE if whole else 1e-14))
    against = (line.masses(edges) * ~above).sum(axis=0)
    # The data for which the ratio is at least 1: those in (low, high].
    low = np.where(above, edges[:-1], np.inf).min(axis=0)
    high = np.where(above & (edges[1:] > edges[:-1]), edges[1:], -np.inf).max(axis=0)
    low, high = (np.where(low < high, end, knots[1]) for end in (low, high))
    if whole:
        lower, upper = law._support
        low = low - ((low >= lower) & (score(np.maximum(low, lower)) > -_TIE))
        high = high + ((high < upper) & (score(np.minimum(high + 1, knots[3])) > -_TIE))

    def favoured(truth: Array, members: Any = slice(None)) -> Array:
        ends = (low[members] + whole, high[members])
        return model._sampling(truth, n[members])._closed(*ends)

    assert study.base
    (atoms, _, slab), value = study.base[0]._parts(), study.outward(theta)
    worst = np.zeros(theta.shape)
    for other in atoms._nodes(0)[0].astype(float) if atoms else ():
        distance = np.abs(study.outward(other) - value)
        far = distance >= delta * (1 - 1e-9) if delta else distance > 0
        worst = np.maximum(worst, np.where(far, favoured(other), 0.0))
    if slab:
        ends = np.clip([low + whole, high], knots[0], knots[3])
        near, far = np.sort(model._estimate(model._summary(*np.broadcast_arrays(ends, n))), axis=0)
        for start, stop, exists in _beyond(study, value, delta, slab._support):
            left, right = np.clip(near, start, stop), np.clip(far, start, stop)
            best = left.copy()
            if (inner := np.flatnonzero(exists & (left < right))).size:
                around = left[inner], (left[inner] + right[inner]) / 2, right[inner]
                found = summit(partial(favoured, members=inner), *around)
                best[inner] = np.clip(found, left[inner], right[inner])
            worst = np.maximum(
                worst, np.where(exists, favoured(np.where(exists, best, theta)), 0.0)
            )
    return against, worst


def _beyond(
    study: Study, value: Array, delta: Any, support: Any
) -> list[tuple[Array, Array, Array]]:
    """Give the two ranges of the parameter where psi is ``delta`` or more from a value."""
    images = study.outward(np.array(support, float))
    ranges = []
    for side in (-1, 1):
        edge, end = value + side * delta, int(np.argmax(side * images))
        exists = side * (images[end] - edge) >= -1e-12 * delta
        start, stop = np.sort(
            np.broadcast_arrays(np.clip(study.inward(edge), *support), support[end]), axis=0
        )
        ranges.append((start, stop, exists))
    return ranges


def prior_nodes(study: Study, n: Array, delta: float | None) -> tuple[Array, Array]:
    """Give parameter values and weights for averaging the biases over the prior.

    For counts the biases jump wherever a plausible region ends, so panels end there too.
    """
    assert study.base
    model: Any = study.model
    atoms, log_odds, slab = study.base[0]._parts()
    values, weights = atoms._nodes(0) if atoms else (np.empty(0), np.empty(0))
    if not slab:
        return values.astype(float), weights
    images = np.sort(study.outward(np.array(slab._support, float)))
    jumps = [study.inward(images + np.array([1, -1]) * (delta or 0.0))]
    law = model._predictive(model._prior, n)
    if law._integer and model._is_vectorised(model._prior):
        totals = np.arange(
            law._support[0], min(law._isf(np.float64(1e-9)), law._support[0] + _MOST_JUMPS) + 1
        )
        if law._tails(totals[-1])[1] < 0.1:
            score, peak = model._relative_belief(
                model._prior, model._summary(*np.broadcast_arrays(totals, n))
            )
            jumps.append(
                Line.turning_at(slab, score, peak, np.True_).cut(np.zeros(totals.shape))[0].ravel()
            )
    formula, smooth = model._is_vectorised(model._prior), not law._integer or len(jumps) > 1
    panels = (40 if formula else 12) if smooth else (1000 if formula else 100)
    cuts = slab._tails(np.nan_to_num(np.concatenate(jumps)))[0]
    edges = np.unique(
        np.concatenate(
            [
                [0, 1],
                special.ndtr(np.linspace(-5, 5, panels + 1)),
                np.linspace(0, 1, panels + 1),
                cuts,
            ]
        )
    )
    nodes, shares = special.roots_sh_legendre(3)
    levels = np.clip((edges[:-1] + np.diff(edges) * lead(nodes, 1)).ravel(), 1e-15, 1 - 1e-15)
    masses = (np.diff(edges) * lead(shares, 1)).ravel() * special.expit(-log_odds)
    drawn = np.clip(slab._ppf(levels), *slab._warp.inside(1e-100))
    return np.append(values, drawn), np.append(weights * special.expit(log_odds), masses)
