"""Bias with no simulation, for one parameter with a sufficient statistic of one dimension.

In an exponential family the log ratio at a value is concave in the statistic under any prior, so
the data that favour the value form one interval. It holds the statistic's mean, by Jensen's
inequality, and the chance of that interval has one peak as the true value moves.
"""

from functools import partial

import numpy as np
from scipy import special

from ...laws.level_sets.ordering import Line
from ...laws.univariate import Ends
from ...numerics import ALL, Array, scalar
from ...numerics.batches import lead
from ...numerics.roots import summit
from ...updates.update import log_ratio_of
from .study import Study

TIE = 1e-10  # a log ratio this near 0 is no evidence either way
_EVERYONE = slice(None)
_REACH = 40  # standard deviations, beyond which no probability is left
_MOST_JUMPS = 3_000


def exact_bias(study: Study, theta: Array, n: Array, delta: float | None) -> tuple[Array, Array]:
    """Give the biases against and in favour of parameter values, at sample sizes."""
    family, update = study.exact, study.update
    assert family
    theta, n = np.broadcast_arrays(np.atleast_1d(theta), n)
    law = family.law_at(theta, n)

    def score(t: Array) -> Array:
        s = family.summaries_at(t, n)
        return update.log_likelihood(s, theta) - update.log_evidence(s)

    whole, mean = law.integer, law.mean()
    reach = _REACH * (law.std() + whole)
    knots = np.array([mean - reach, mean, mean + whole, mean + reach])
    knots = np.clip(np.floor(knots) if whole else knots, *law.inside())
    line = Line(law, score, knots, noise=1e-14 if update.cost == 1 else 1e-8)
    edges, above = line.cut(np.full(theta.shape, TIE if whole else 1e-14))
    against = (line.masses(edges) * ~above).sum(axis=0)
    # The data for which the ratio is at least 1: those in (low, high].
    low = np.where(above, edges[:-1], np.inf).min(axis=0)
    high = np.where(above & (edges[1:] > edges[:-1]), edges[1:], -np.inf).max(axis=0)
    low, high = (np.where(low < high, end, knots[1]) for end in (low, high))
    if whole:
        lower, upper = law.support
        low = low - ((low >= lower) & (score(np.maximum(low, lower)) > -TIE))
        high = high + ((high < upper) & (score(np.minimum(high + 1, knots[3])) > -TIE))

    def favoured(truth: Array, members: Array | slice = _EVERYONE) -> Array:
        ends = (low[members] + whole, high[members])
        return family.law_at(truth, n[members]).between(*ends)

    (atoms, _, slab), value = study.argument.parts(), study.outward(theta)
    worst = np.zeros(theta.shape)
    for other in atoms.nodes(0)[0].astype(float) if atoms else ():
        distance = np.abs(study.outward(other) - value)
        far = distance >= delta * (1 - 1e-9) if delta else distance > 0
        worst = np.maximum(worst, np.where(far, favoured(other), 0.0))
    if slab:
        ends = np.clip([low + whole, high], knots[0], knots[3])
        near, far = np.sort(family.best(family.summaries_at(ends, n)), axis=0)
        for start, stop, exists in _beyond(study, value, delta or 0.0, slab.support):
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
    study: Study, value: Array, delta: float, support: Ends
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
    family, update = study.exact, study.update
    assert family
    atoms, log_odds, slab = study.argument.parts()
    values, weights = atoms.nodes(0) if atoms else (np.empty(0), np.empty(0))
    if not slab:
        return values.astype(float), weights
    images = np.sort(study.outward(np.array(slab.support, float)))
    jumps = [study.inward(images + np.array([1, -1]) * (delta or 0.0))]
    law = study.predictive(n)
    if law.integer and update.cost == 1:
        count = np.minimum(law.isf(scalar(1e-9)) - law.support[0], _MOST_JUMPS)
        totals = law.support[0] + np.arange(int(count) + 1.0)
        if law.tails(totals[-1])[1] < 0.1:
            score, peak = log_ratio_of(update, family.summaries_at(totals, n))
            jumps.append(
                Line.turning_at(slab, score, peak, ALL).cut(np.zeros(totals.shape))[0].ravel()
            )
    formula, smooth = update.cost == 1, not law.integer or len(jumps) > 1
    panels = (40 if formula else 12) if smooth else (1000 if formula else 100)
    cuts = slab.tails(np.nan_to_num(np.concatenate(jumps)))[0]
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
    drawn = np.clip(slab.ppf(levels), *slab.warp.inside(1e-100))
    return np.append(values, drawn), np.append(weights * special.expit(log_odds), masses)
