"""How the rules cut the first arm's statistic into success, futility and going on.

There is one line of that statistic for each value of the second arm's. All is on the scales of
the statistics' links.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ....laws.univariate import Univariate
from ....numerics import Array
from ....numerics.crossings import Score, crossing, crossings
from .claim import Claim
from .plan import Plan
from .rule import Rule

_INWARD = np.array([-1, 0, 1, 2, 3, 4.5, 6])[:, None]
_AROUND = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 1e3, 1e4])[:, None]
_MANY_LINES, _SCOUTS_APART = 2_000, 16
_BESIDE = np.arange(-2, 3)[:, None]
_NEAR = 10  # steps from where a cut is expected, within which it is sought whatever the truth


class Lines(NamedTuple):
    """For each line: the second statistic, both sizes, and the range of the first that matters."""

    second: Array
    sizes: Array  # (arm, line)
    window: Array  # (end, line)

    @classmethod
    def at(cls, second: Array, sizes: Array, window: Array) -> "Lines":
        """Give the lines of one look. One arm is joined by a second that has no data."""
        both = np.append(sizes, 0.0)[:2]
        return cls(second, *(np.repeat(own[:, None], len(second), 1) for own in (both, window)))

    @property
    def key(self) -> bytes:
        """What tells these lines from any others."""
        return b"".join(
            part.tobytes() for part in (self.second, self.sizes[:, 0], self.window[:, 0])
        )


class Pieces(NamedTuple):
    """Each line is a column. ``decisions[i]`` is for all above ``edges[i]``, up to the next."""

    edges: Array
    decisions: Array

    def chances(self, law: Univariate) -> Array:
        """Give the chance of each decision, with axes (decision, line, member of the law)."""
        finite = np.isfinite(self.edges)
        below = (self.edges > 0)[..., None] + np.zeros(law.batch_shape or 1)
        beyond = 1 - below
        if finite.any():
            distinct, index = np.unique(self.edges[finite], return_inverse=True)
            below[finite], beyond[finite] = (tail[index] for tail in law.tails(distinct[:, None]))
        masses = np.where(below[1:] < beyond[:-1], np.diff(below, axis=0), -np.diff(beyond, axis=0))
        chosen = self.decisions == np.arange(3)[:, None, None]
        return np.einsum("dpl,plm->dlm", chosen, np.maximum(masses, 0.0))


def pieces(plan: Plan, look: int, lines: Lines) -> Pieces:
    """Cut one look's lines by all the rules."""
    found = [regions(rule, [lines])[0] for rule in plan.rules_at(look)]
    outermost = np.full((1, len(lines.second)), np.inf)
    edges = np.sort(np.concatenate([-outermost, *(cuts for _, cuts in found), outermost]), axis=0)
    holds = [first ^ ((cuts[:, None] <= edges[:-1]).sum(axis=0) % 2 == 1) for first, cuts in found]
    return Pieces(edges, plan.decisions(holds))


def regions(rule: Rule, looks: Sequence[Lines]) -> list[tuple[Array, Array]]:
    """Give a rule's region at some looks. For counts, many are found as quickly as one."""
    keys = [(rule.prob, lines.key) for lines in looks]
    known = {key: region for key in keys if (region := rule.claim.regions.get(key))}
    if new := {key: lines for key, lines in zip(keys, looks, strict=True) if key not in known}:
        lines = Lines(*(np.concatenate(own, axis=-1) for own in zip(*new.values(), strict=True)))
        whole = rule.claim.arms[0].statistic.counts or not lines.sizes[0].any()
        starts = np.cumsum([len(own.second) for own in new.values()])[:-1]
        first, cuts = (np.split(part, starts, axis=-1) for part in _region(rule, lines, whole))
        known.update(zip(new, zip(first, cuts, strict=True), strict=True))
        rule.claim.regions.keep(known)
    return [known[key] for key in keys]


def _region(rule: Rule, lines: Lines, whole: bool) -> tuple[Array, Array]:
    """Say whether a rule holds at the start of each line, and give rows of where that changes."""
    claim = rule.claim
    if rule.prob == 1:
        return np.zeros(len(lines.second), bool), np.empty((0, len(lines.second)))
    if not claim.monotone:
        return crossings(_score(rule, lines, whole), _anywhere(rule, lines), whole)
    if claim.binding.all():
        return crossings(_score(rule, lines, whole), _between_halves(rule, lines, whole), whole)
    walk = _walk(rule, lines, whole, side=int(claim.binding[1]))
    return np.full(len(walk.cut), not walk.rises), walk.cut[None]


def _between_halves(rule: Rule, lines: Lines, whole: bool) -> Array:
    """Give a grid for a two-sided rule: it can hold only where both its halves do."""
    halves = enumerate(rule.claim.halves)
    one, other = (_walk(rule._replace(claim=half), lines, whole, side) for side, half in halves)
    rising, falling = (one, other) if one.rises else (other, one)
    low = np.minimum(one.searched[0], other.searched[0])
    high = np.maximum(one.searched[1], other.searched[1])
    start, stop = np.clip([rising.cut, falling.cut], low, high)
    near_ends = start + rising.step * _INWARD, stop - falling.step * _INWARD
    grid = np.concatenate([*near_ends, np.linspace(start, stop, 13)])
    grid = np.clip(
        grid, np.maximum(start - rising.step, low), np.minimum(stop + falling.step, high)
    )
    return np.where(start <= stop, grid, start)


def _score(rule: Rule, lines: Lines, whole: bool, sign: int = 1) -> Score:
    def margin(first: Array, line: Array) -> Array:
        chances = rule.claim.of_statistics(first, lines.second[line], lines.sizes[:, line])
        return sign * rule.margin(chances, whole)

    return margin


class _Walk(NamedTuple):
    """A one-sided rule's cut on each line."""

    rises: bool  # whether it holds above the cut, and not below
    cut: Array
    step: Array  # over which its normal score changes by about 1
    searched: Array  # (end, line)


def _walk(rule: Rule, lines: Lines, whole: bool, side: int) -> _Walk:
    """Find the one cut for an end of a claim, whose probability is monotone under any prior."""
    claim = rule.claim
    assert claim.ends is not None
    sign = claim.arms[0].statistic.direction * (1 - 2 * side)
    centre, step = _expected(claim, claim.ends[side], lines)
    start = centre + sign * special.ndtri(rule.prob) * step
    low, high = window = _searched(claim, lines, start, step)
    score = _score(rule, lines, whole, sign)
    if len(start) > _MANY_LINES:
        start = _scouted(score, start, step, window, whole)
    near = np.clip(np.round(start) + _BESIDE, low, high)
    if (
        whole
        and claim.shared
        and claim.shared.serves(np.array([near[0], lines.second]), lines.sizes)
    ):
        # A count's neighbours then cost next to nothing, and are remembered for the search.
        score(near.ravel(), np.tile(np.arange(len(start)), len(near)))
    cut = crossing(score, start, step, (low, high), whole)
    return _Walk(sign > 0, cut, step, window)


def _scouted(score: Score, start: Array, step: Array, window: Array, whole: bool) -> Array:
    """Cut a few of the lines, and correct the others' starts by as much as theirs were off."""
    lines = np.arange(len(start))
    few = lines[::_SCOUTS_APART]
    low, high = window[:, few]
    cuts = crossing(lambda x, i: score(x, few[i]), start[few], step[few], (low, high), whole)
    misses = np.nan_to_num(cuts + whole / 2 - start[few], posinf=0, neginf=0)
    return start + np.interp(lines, few, misses)


def _anywhere(rule: Rule, lines: Lines) -> Array:
    """Give a grid for a rule of any shape: even over the window, and fine near psi's ends."""
    claim, blocks = rule.claim, [np.linspace(lines.window[0], lines.window[1], 33)]
    ends = claim.event.values if claim.ends is None else claim.ends
    assert ends is not None
    marks = np.append(ends[np.isfinite(ends)][:50], [0.0] * (len(claim.arms) - 1))
    for mark in np.unique(marks):
        centre, step = _expected(claim, mark, lines)
        around = centre + step * np.concatenate([-_AROUND, _AROUND])
        blocks.append(np.clip(around, *_searched(claim, lines, centre, step)))
    return np.concatenate(blocks)


def _expected(claim: Claim, end: Array, lines: Lines) -> tuple[Array, Array]:
    """Guess the first statistic that puts psi at a value, and its standard error there."""
    statistic, size = claim.arms[0].statistic, lines.sizes[0]
    middle, width = lines.second, 0 * lines.second
    if len(claim.arms) == 2:
        middle, width = claim.arms[1].bulk(lines.second, lines.sizes[1])
    own = claim.matching(end, np.array([middle, middle + width]))
    theta, allowed = statistic.study.inward(own), statistic.family.parameters[0]
    (centre, moved), (spread, _) = statistic.expected(
        np.where((theta > allowed.lower) & (theta < allowed.upper), theta, np.nan), size
    )
    step = np.hypot(spread, np.nan_to_num(moved - centre, posinf=0, neginf=0))
    usable = np.isfinite(centre + step) & (step > 0)
    low, high = lines.window
    step = np.where(usable, step, np.clip((high - low) / 16, 1e-100, None))
    return np.where(usable, centre, (low + high) / 2), np.maximum(step, float(statistic.counts))


def _searched(claim: Claim, lines: Lines, centre: Array, step: Array) -> Array:
    """Give the range in which to look for a cut."""
    statistic = claim.arms[0].statistic
    low = np.minimum(lines.window[0], centre - _NEAR * step)
    high = np.maximum(lines.window[1], centre + _NEAR * step)
    window = [np.floor(low), np.ceil(high)] if statistic.counts else [low, high]
    return np.clip(window, *statistic.support(lines.sizes[0]))
