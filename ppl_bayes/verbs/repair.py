"""Climb the ladder for each part of a prior that conflicts with the data, and for no other."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..families.family import Family
from ..families.linear import NormalErrors
from ..laws.built.integrated import Independent
from ..laws.built.mixture import parts_of
from ..laws.formulas.dirichlet import Dirichlet
from ..laws.joint import Joint
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..laws.widening import (
    WHOLE,
    Factors,
    is_bounded,
    obstacle,
    piece,
    pieces,
    quartile_gap,
    widened,
)
from ..numerics import Array, Shape, scalar
from ..numerics.batches import Summary, numbered, select
from ..numerics.text import span
from ..updates.choose import choose
from .ladder import RUNGS, UNIFORM

_WIDEST = 400.0
"""Quartiles that are farther apart on a log or logit scale leave only ends that floats miss."""
_VAGUE = scalar(2.0**20)


class Verdict(NamedTuple):
    """One part's p-values, their errors, and the threshold that they are held to."""

    p_value: Array
    mcse: Array
    threshold: Array

    @property
    def fails(self) -> Array:
        """Whether each member is in conflict. One that could not be checked is not."""
        return np.asarray(self.p_value < self.threshold)


type Verdicts = Mapping[Hashable, Verdict]
type Parts = Mapping[Hashable, Sequence[Hashable]]
"""For each check, in the order of repair, the pieces of the prior that it is about."""


def parts_checked(family: Family[Any], prior: Law) -> Parts:
    """Match a family's prior checks with its prior's pieces. Scales come before locations."""
    own, first = pieces(prior), family.parameters[0].name
    if own == (WHOLE,):
        return {first: own}
    if isinstance(family, NormalErrors):
        return {"sigma2": own[-1:], first: own[:-1]}
    pairs = sorted(zip(family.parameters, own, strict=True), key=lambda p: p[0].link.is_identity)
    return {parameter.name: [name] for parameter, name in pairs}


@dataclass
class Ladder:
    """The repair of one prior, for one data set or for each member of a batch.

    ``check`` gives the verdicts on some members, by their flat positions, under a prior for them.
    """

    prior: Law
    shape: Shape
    check: Callable[[Law, Array], Verdicts]
    family: Family[Any] | None = None
    summary: Summary | None = None
    factors: dict[Hashable, Array] = field(default_factory=dict)
    """The rung that each piece has reached."""
    reasons: dict[Hashable, str] = field(default_factory=dict)
    """Why a part was left in conflict, where there is more to say than that no rung helps."""

    def climb(self, parts: Parts, first: Verdicts) -> tuple[Law, Verdicts]:
        """Give the repaired prior, and the verdicts under it."""
        now = {name: Verdict(*(np.array(v, float) for v in own)) for name, own in first.items()}
        for name, own in parts.items():
            if name in now and now[name].fails.any():
                self._mend(name, own, now)
        return self._law(numbered(self.shape), self.factors), now

    def _law(self, members: Array, factors: Factors) -> Law:
        def taken(factor: Array) -> Array:
            own = np.ravel(factor)[members]
            return scalar(np.max(own)) if np.all(own == np.max(own)) else own

        law = self.prior.take(self.shape, members)
        return widened(law, {name: taken(factor) for name, factor in factors.items()})

    def _members(self, chosen: Array) -> Array:
        return np.flatnonzero(chosen) if self.shape else numbered(())

    def _trial(self, members: Array, suspects: Factors, rung: Array | float) -> Factors:
        """Give the factors so far, with the suspect pieces of some members on a rung."""
        chosen = np.isin(numbered(self.shape), members)
        return self.factors | {
            name: np.where(chosen & suspect, rung, self.factors.get(name, 1.0))
            for name, suspect in suspects.items()
        }

    def _mend(self, name: Hashable, own: Sequence[Hashable], now: Verdicts) -> None:
        """Take the rungs in order, for the members that still fail."""
        laws = {each: piece(self.prior, each) for each in own}
        if not (free := [each for each in own if not obstacle(laws[each])]):
            self.reasons[name] = str(obstacle(laws[own[0]]))
            return
        suspects = self._suspects(name, free, now[name])
        for rung in _rungs(laws[free[0]]):
            members = self._members(now[name].fails)
            try:
                found = self.check(
                    self._law(members, self._trial(members, suspects, rung)), members
                )
            except ValueError:  # so wide a prior cannot be computed, though the uniform may be
                continue
            passes = found[name].p_value >= found[name].threshold
            self.factors = dict(self._trial(members[passes], suspects, rung))
            for part, verdict in found.items():
                for held, values in zip(now[part], verdict, strict=True):
                    held.flat[members[passes]] = values[passes]
            if not now[name].fails.any():
                return
        if reason := _why_not(laws[free[0]]):
            self.reasons[name] = reason

    def _suspects(self, name: Hashable, own: Sequence[Hashable], verdict: Verdict) -> Factors:
        """Among coefficients with priors of their own, find those that cause the conflict.

        They are those that lie far from their priors once all are vague, if freeing them is enough.
        """
        everyone = {each: np.array(True) for each in own}
        if len(own) == 1 or not (isinstance(self.prior, Independent) and self.family):
            return everyone
        assert self.summary is not None
        members, far = self._members(verdict.fails), {}
        stated = self.prior.take(self.shape, members)
        with suppress(ValueError):
            vague = self._law(members, self._trial(members, everyone, _VAGUE))
            after = choose(self.family, vague).posterior(select(self.summary, self.shape, members))
            assert isinstance(after, Joint)
            limit = -special.ndtri(np.ravel(verdict.threshold)[members] / 2)
            for each in own:
                (a, s), (b, t) = (law.coordinate(each).bulk() for law in (stated, after))
                far[each] = np.zeros(self.shape, bool)
                far[each].flat[members] = np.abs(a - b) > limit * np.hypot(s, t)
            freed = self.check(self._law(members, self._trial(members, far, _VAGUE)), members)
            for flags in far.values():
                flags.flat[members] |= freed[name].fails
            return far
        return everyone


def _gaps(law: Law) -> list[Array]:
    """Give the distances between the quartiles, in each part that has a log or logit scale."""
    return [
        quartile_gap(part.linked(part.link))[1]
        for part in parts_of(law)
        if isinstance(part, Univariate) and not (obstacle(part) or part.link.is_identity)
    ]


def _rungs(law: Law) -> Iterator[float]:
    """List the rungs that could make a difference."""
    totals = [np.max(p.alpha.mean(axis=-1)) for p in parts_of(law) if isinstance(p, Dirichlet)]
    limits = [_WIDEST / np.min(gap) for gap in _gaps(law)]
    most = np.sqrt(max(totals)) if totals else max(limits, default=np.inf)
    yield from (rung for rung in RUNGS if rung < most)
    if is_bounded(law):
        yield UNIFORM


def _why_not(law: Law) -> str | None:
    if not isinstance(law, Univariate):
        return None
    if any(np.min(gap) > _WIDEST / 20 for gap in _gaps(law)):
        return "it is so vague already that most of it lies at values that no data could have"
    if not law.link.is_identity:
        return f"no wider prior on its range, {span(law.link.lower, law.link.upper)}, passes"
    return None
