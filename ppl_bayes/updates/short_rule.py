"""The evidence of a batch of data sets under one prior, by trapezoid rules on its smooth pieces."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..laws.univariate import Univariate
from ..numerics import Array, scalar
from ..numerics.breaks import breaks
from ..numerics.trapezoid import LEFT_OUT, Likelihoods, OfMembers, Trapezoid
from ..numerics.warp import Link, Unlink, Warp

_MOST_CORNERS = 3


class _Piece(NamedTuple):
    """A stretch of a prior, with its log mass. On the stretch's own link, its ends are smooth."""

    link: Link
    log_mass: Array
    rule: Trapezoid

    def log_means(self, of: Likelihoods, members: Array) -> Array:
        """Give its part of some members' means."""

        def on_link(log: OfMembers) -> OfMembers:
            return lambda u, own: log(self.link.inverse(u), members[own])

        peak = Unlink(self.link).inverse(of.peak[members])
        linked = Likelihoods(on_link(of.log), on_link(of.ceiling), peak)
        return self.log_mass + self.rule.log_means(linked)


def _between(prior: Univariate, ends: Iterable[float]) -> list[_Piece]:
    """Cut a prior at some points, if that leaves every piece smooth."""
    found = []
    for lower, upper in pairwise(ends):
        law = prior.linked(link := Link(lower, upper))
        if not (rule := Trapezoid.of(law.logpdf, Warp(-np.inf, np.inf, *law.bulk()))):
            return []
        whole = link == prior.link
        mass = scalar(1) if whole else prior.between(scalar(lower), scalar(upper))
        found.append(_Piece(link, np.log(mass), rule))
    return found


@lru_cache(8)
def _pieces(prior: Univariate) -> list[_Piece]:
    if prior.method != "exact":
        return []
    lower, upper = prior.link.lower, prior.link.upper
    if whole := _between(prior, (lower, upper)):
        return whole
    corners = breaks(prior.logpdf, prior.rough_ppf(np.linspace(0.001, 0.999, 200)), prior.warp)
    if corners is None or not 0 < len(corners) <= _MOST_CORNERS:
        return []
    return _between(prior, [lower, *corners.tolist(), upper])


def log_means(prior: Univariate, of: Likelihoods) -> Array:
    """Give the log of each likelihood's mean under a prior; nan where no rule is sure of it."""
    pieces = _pieces(prior)
    found = np.full(len(of.peak), -np.inf if pieces else np.nan)
    for at_home in (True, False):  # beside the piece that holds its peak, the rest may be nothing
        for piece in pieces:
            nearest = np.clip(of.peak, piece.link.lower, piece.link.upper)
            rows = np.flatnonzero(((nearest == of.peak) == at_home) & ~np.isnan(found))
            if rows.size and not at_home:
                most = piece.log_mass + of.ceiling(nearest[rows], rows)
                rows = rows[~(most < found[rows] + LEFT_OUT)]
            if rows.size:
                found[rows] = np.logaddexp(found[rows], piece.log_means(of, rows))
    return found
