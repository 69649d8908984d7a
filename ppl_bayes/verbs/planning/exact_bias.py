"""Bias with no simulation, for one parameter with a sufficient statistic of one dimension.

In an exponential family the log ratio at a value is concave in the statistic under any prior, so
the data that favour the value form one interval. It holds the statistic's mean, by Jensen's
inequality, and the chance of that interval has one peak as the true value moves.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from scipy import special

from ...laws.built.mixture import parts_of
from ...laws.level_sets.ordering import Line
from ...laws.univariate import Ends, Univariate
from ...numerics import ALL, Array
from ...numerics.batches import lead
from ...numerics.memo import Memo
from ...numerics.roots import summit
from ...numerics.warp import Unlink, Warp
from ...updates.update import log_ratio_of
from .study import Study

TIE = 1e-10  # a log ratio this near 0 is no evidence either way
_EVERYONE = slice(None)
_REACH = 40  # standard deviations, beyond which no probability is left
_MOST_JUMPS = 3_000
_UNSPLIT = 1e-5  # the tail of the prior whose small jumps are left inside panels


def exact_bias(study: Study, theta: Array, n: Array, delta: float | None) -> tuple[Array, Array]:
    """Give the biases against and in favour of parameter values, at sample sizes."""
    family, update = study.exact, study.update
    assert family
    theta, n = np.broadcast_arrays(np.atleast_1d(theta), n)
    law = family.law_at(theta, n)

    known, one_size = Memo(), not np.ptp(n)  # many values share each total, and so its evidence

    def log_evidence(t: Array, size: Array) -> Array:
        return update.log_evidence(family.summaries_at(t, size))

    def score(t: Array) -> Array:
        t, size = np.broadcast_arrays(t, n)
        distinct, where = np.unique(t, return_inverse=True) if one_size else (t.ravel(), ...)
        own = distinct, size.flat[: len(distinct)]
        found = log_evidence(*own) if update.cost == 1 else known.of(log_evidence, *own)
        own_value = update.log_likelihood(family.summaries_at(t, n), theta)
        return own_value - found[where].reshape(t.shape)

    whole, mean = law.integer, law.mean()
    # Where each score is an integral, more knots keep the search away from dear, remote data.
    steps = np.multiply.outer([_REACH] if update.cost == 1 else [4, _REACH], law.std() + whole)
    knots = np.array([*(mean - steps[::-1]), mean, mean + whole, *(mean + steps)])
    knots = np.clip(np.floor(knots) if whole else knots, *law.inside())
    line = Line(law, score, knots, noise=1e-14 if update.cost == 1 else 1e-8)
    edges, above = line.cut(np.full(theta.shape, TIE if whole else 1e-14))
    against = (line.masses(edges) * ~above).sum(axis=0)
    # The data for which the ratio is at least 1: those in (low, high].
    low = np.where(above, edges[:-1], np.inf).min(axis=0)
    high = np.where(above & (edges[1:] > edges[:-1]), edges[1:], -np.inf).max(axis=0)
    low, high = (np.where(low < high, end, knots[len(steps)]) for end in (low, high))
    if whole:
        lower, upper = law.support
        low = low - ((low >= lower) & (score(np.maximum(low, lower)) > -TIE))
        high = high + ((high < upper) & (score(np.minimum(high + 1, knots[-1])) > -TIE))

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
        ends = np.clip([low + whole, high], knots[0], knots[-1])
        near, far = np.sort(family.best(family.summaries_at(ends, n)), axis=0)
        for start, stop, exists in _beyond(study, value, delta or 0.0, slab.support):
            left, right = np.clip(near, start, stop), np.clip(far, start, stop)
            if (rows := np.flatnonzero(exists)).size:
                worst[rows] = np.maximum(worst[rows], _top(favoured, rows, left[rows], right[rows]))
    return against, worst


def _top(f: Callable[..., Array], members: Array, left: Array, right: Array) -> Array:
    """Give the greatest value, between two ends, of some members' functions that have one peak."""
    top, inner = f(left, members), np.flatnonzero(left < right)
    members, left, right = members[inner], left[inner], right[inner]
    nudge = 1e-6 * (right - left)
    after, before, last = f(np.array([left + nudge, right - nudge, right]), members)
    peaked = ~((after < top[inner]) | (before < last))  # otherwise an end is the top
    top[inner] = np.maximum(top[inner], last)
    if peaked.any():
        own, left, right = partial(f, members=members[peaked]), left[peaked], right[peaked]
        best = np.clip(summit(own, left, (left + right) / 2, right), left, right)
        top[inner[peaked]] = np.maximum(top[inner[peaked]], own(best))
    return top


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
    law, formula = study.predictive(n), update.cost == 1
    if law.integer:
        rare = family.law_at(slab.rough_ppf(np.array([_UNSPLIT, 1 - _UNSPLIT])), n)
        first, last = np.min(rare.support[0]), np.max(rare.mean() + 4 * rare.std())
        totals = first + np.arange(np.fmin(last - first, _MOST_JUMPS if formula else 500) + 1)
        totals = totals[totals <= np.max(rare.support[1])]
        if law.tails(totals[-1])[1] < 0.1:
            score, peak = log_ratio_of(update, family.summaries_at(totals, n))
            jumps.append(
                Line.turning_at(slab, score, peak, ALL).cut(np.zeros(totals.shape))[0].ravel()
            )
    if formula:
        panels = 1000 if law.integer and len(jumps) == 1 else 40
    else:
        panels = 150 if law.integer else 16
    drawn, masses = _panel_nodes(slab, panels, np.concatenate(jumps))
    weights = np.append(weights * special.expit(log_odds), masses * special.expit(-log_odds))
    return np.append(values, drawn), weights


def _panel_nodes(prior: Univariate, count: int, jumps: Array) -> tuple[Array, Array]:
    """Give Gauss's rule, on the link's scale, between a prior's quantiles and some jumps."""
    law, back = prior.linked(prior.link), Unlink(prior.link)
    levels = np.append(special.ndtr(np.linspace(-5, 5, count + 1)), np.arange(1, count) / count)
    parts = cast("list[Univariate]", parts_of(law))
    marks = np.unique([part.rough_ppf(levels) for part in parts])
    jumps = back.inverse(jumps)
    edges = np.union1d(marks, jumps[(jumps > marks[0]) & (jumps < marks[-1])])
    nodes, shares = (lead(v, 1) for v in special.roots_sh_legendre(3))
    warp = Warp(-np.inf, np.inf, *law.bulk())  # in which a heavy tail is as smooth as a light one
    w = warp.forward(edges)
    u = warp.inverse(w[:-1] + np.diff(w) * nodes)
    weights = np.diff(w) * shares * warp.slope(u) * np.exp(np.fmax(law.logpdf(u), -600))
    # Each stretch between quantiles gets its exact mass, and each outer tail is one node.
    stretch, (below, beyond) = np.searchsorted(marks, edges[1:]) - 1, law.rough_tails(marks)
    sums = np.bincount(stretch, weights.sum(axis=0))
    weights *= np.where(sums > 0, np.diff(below) / sums, 0.0)[stretch]
    drawn = np.clip(back.forward(np.append(u, marks[[0, -1]])), *prior.warp.inside(1e-100))
    return drawn, np.append(weights, [below[0], beyond[-1]])


def has_teeth(study: Study, n: Array) -> bool:
    """Say whether the biases of estimation may go up and down with the size.

    Those of counts do at each value, but cancel under a prior that spreads over several totals.
    """
    family, (atoms, _, slab) = study.exact, study.argument.parts()
    assert family
    if not slab or atoms:
        return family.law_at(study.argument.median(), n).integer
    parts = cast("list[Univariate]", parts_of(slab))
    laws = family.law_at(np.array([part.rough_ppf(np.array([0.16, 0.84])) for part in parts]), n)
    return bool(laws.integer and np.ptp(laws.mean(), axis=1).min() < 5)
