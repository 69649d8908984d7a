"""What a failed check says: what was expected, what the data say, and what to do next.

Each function takes the check's threshold last. A discrepancy holds it with the other arguments
bound, so nothing is worked out until someone reads it.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..laws.law import Law
from ..laws.level_sets.region import Region
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers, scalar
from ..numerics.rules import Unsure
from ..numerics.text import listed, number, percent, span
from ..numerics.warp import Link

REPAIR = (
    "Check the units, and what the prior was based on. If it must change, call fit.repair(), which "
    "widens it by fixed steps and does not move it toward these data."
)
_TO_FLAT = "fit.repair() goes as far as a flat prior"
_VAGUE = 20.0  # between a prior's quartiles on a log or logit scale: a factor of 5e8
_MOST_ELEMENTS = 3


def content(threshold: float) -> float:
    """Give the probability of a range that every statistic which fails lies outside."""
    return min(0.95, 1 - threshold)


def expected(
    subject: str,
    statistic: str,
    law: Law | None,
    observed: Numbers,
    threshold: float,
    restate: Callable[[Array], Array] | None = None,
) -> str:
    """Say where a statistic was expected and where it is, perhaps on a more familiar scale."""
    if not isinstance(law, Univariate):
        return ""
    value = np.asarray(observed)[()]
    try:
        region = law.hpd(content(threshold))
    except Unsure:
        return ""
    pieces, inside = _pieces(law, region), region.contains(value)
    if len(pieces) > 2 and not region.intervals and pieces.min() < value < pieces.max():
        tails = law.interval(content(threshold))  # plainer than a gap between uneven masses
        if not inside and not tails.lower <= value <= tails.upper:
            region, pieces = tails, np.array([tails.ends], float)
    if restate:
        pieces, value = np.sort(restate(pieces), axis=1), restate(value)
    count = len(pieces)
    if count > 2 or not region.intervals:  # the gaps that the value is not in are only clutter
        below = (pieces[:, 1] < value) & ~inside
        sides = pieces[below], pieces[~below]
        pieces = np.array([[own.min(), own.max()] for own in sides if own.size])
    whole = not restate and np.all(np.append(pieces, value) % 1 == 0)
    width = 1.0 if whole else np.nan_to_num(np.ptp(pieces)) / 4

    def written(low: float, high: float) -> str:
        return number(low, width) if low == high else span(low, high)

    where = " or ".join(written(*ends) for ends in pieces)
    statistic += "," * ("," in statistic)
    prob = "at least " * (len(pieces) < count) + percent(float(region.prob))
    return (
        f"{subject} expected the {statistic} to be {where}, with probability "
        f"{prob}, {'and' if inside else 'but'} it is {number(value, width)}."
    )


def _pieces(law: Univariate, region: Region) -> Array:
    """Give a region as rows of ends. Listed values that follow one another make one row."""
    pieces = [list(ends) for ends in region.spans]
    if len(region.points) and (atoms := law.parts().atoms):
        places = np.searchsorted(atoms.ordered, np.asarray(region.points))
        for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
            pieces.append(atoms.ordered[run[[0, -1]]].tolist())
    return np.array(sorted(pieces), float).reshape(-1, 2)


def scale_in_words(link: Link) -> str:
    """Name a link's scale in brackets, unless it is the quantity's own."""
    kind = "log-odds" if np.isfinite(link.upper - link.lower) else "log"
    return "" if link.is_identity else f" (on the {kind} scale)"


def placed(name: Hashable, prior: Univariate, estimate: Numbers, error: float = 0.0) -> str:
    """Say where the prior puts a parameter, and where the data alone do."""
    if prior.labelled:
        mass = percent(float(np.exp(prior.logpdf(np.asarray(estimate)))))
        return f"The data fit {name} = {estimate} best, which has a prior probability of {mass}."
    region, value = prior.interval(0.95), number(np.asarray(estimate)[()], error)
    value += f" (standard error {number(error, digits=2)})" * bool(error)
    # A range would mislead if it ended where floats do, or if the estimate lay in a gap inside it.
    if is_vague(prior) or (not error and float(estimate) in region):
        return f"The data alone put {name} at {value}."
    return (
        f"The prior gives {percent(float(region.prob))} to {name} in {region.where()}, and the "
        f"data alone put it at {value}."
    )


class Element(NamedTuple):
    """One element of a vector, with a rough p-value of its own and what writes its finding."""

    name: Hashable
    p_value: float
    finding: Callable[[], str]


def at_fault(elements: Sequence[Element], kind: str, threshold: float) -> str:
    """Name the elements that are surprising by themselves, or else the furthest out."""
    ranked = sorted(elements, key=lambda element: element.p_value)
    if not (faulty := [each for each in ranked if each.p_value < threshold]):
        return " ".join(
            f"No {kind} is surprising by itself; the furthest out is {each.name}. {each.finding()}"
            for each in ranked[:1]
        )
    more = [str(each.name) for each in faulty[_MOST_ELEMENTS:]]
    return " ".join(
        [each.finding() for each in faulty[:_MOST_ELEMENTS]]
        + [f"Also out of line: {listed(more)}."] * bool(more)
    )


def is_vague(prior: Univariate) -> bool:
    """Say whether the middle half of a prior on a positive number covers many powers of ten."""
    line = prior.parts().line
    if not line or line.link.is_identity:
        return False
    low, high = line.link.forward(line.ppf(np.array([0.25, 0.75])))
    return not high - low < _VAGUE


def is_u_shaped(prior: Univariate) -> bool:
    """Say whether a prior on a bounded range falls from both ends, to below its average."""
    line = prior.parts().line
    if not line or not np.isfinite(width := line.link.upper - line.link.lower):
        return False
    logs = line.logpdf(line.link.lower + width * np.array([1e-3, 0.1, 0.5, 0.9, 1 - 1e-3]))
    return bool(logs[0] > logs[1] > logs[2] < logs[3] < logs[4])


def piled_up(name: Hashable, where: str, flat: str) -> str:
    """Advise on a prior that expects extreme values, and so is surprised by middling ones."""
    return (
        f"The prior is not too narrow: it piles up {where}, so it expects middling values of "
        f"{name} least. If you do not believe that, fit again with {flat}; {_TO_FLAT}."
    )


def ruled_out(name: Hashable, side: str, end: float) -> str:
    """Advise on a prior with a limit that the data lie beyond."""
    return (
        f"The prior rules out any {name} {side} {number(end)}, and no data can overrule that. "
        "Unless that limit is certain, fit again with a prior that goes past it."
    )


def advice_on(
    name: Hashable, prior: Univariate, estimate: Numbers, threshold: float, elicit: str = ""
) -> str:
    """Say what to do about one prior. ``elicit`` is the call that would state it afresh."""
    line = prior.parts().line
    if not line or line.integer:
        return (
            f"The prior allows only listed values of {name}, so fit.repair() has nothing to widen. "
            "Add the values that it lacks, or give the unlikely ones more weight, and fit again."
        )
    link, value = line.link, scalar(float(estimate))
    if is_u_shaped(prior) and link.lower < value < link.upper:
        flat = "pb.Beta(1, 1)" if (link.lower, link.upper) == (0, 1) else "a uniform one"
        ends = f"at {number(link.lower)} and {number(link.upper)} in a U shape"
        return piled_up(name, ends, f"a flat prior, {flat}")
    if value < link.lower or value > link.upper:
        side, end = ("below", link.lower) if value < link.lower else ("above", link.upper)
        return ruled_out(name, side, end)
    if not is_vague(prior):
        return REPAIR
    near = link.inverse(link.forward(value) + np.log([0.1, 10.0]))
    share = f": it gives only {percent(float(prior.between(*near)))} to {name} in {span(*near)}"
    bounded = bool(np.isfinite(link.upper - link.lower))
    elicit = elicit or f"pb.{'Beta' if bounded else 'Gamma'}.elicit(lower, upper)"
    return (
        "The prior is already vague, and widening is no cure. It spends nearly all its probability "
        f"on absurd values{share * bool(near[0] < near[1])}. Say where {name} could really lie, "
        f"with {elicit}, and fit again{f'; or {_TO_FLAT}' * bounded}."
    )
