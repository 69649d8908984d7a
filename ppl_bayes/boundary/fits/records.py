"""What a marginal likelihood is the density of, so that two can be put on one footing."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NoReturn

import numpy as np
from scipy import special

from ...families.bernoulli import Bernoulli
from ...families.categories import Categorical
from ...families.family import Family
from ...families.moments import Moments
from ...families.sample import Sample
from ...numerics import Array
from ...numerics.batches import Summary
from ...numerics.estimate import Estimate, mcse_of
from ...numerics.text import brief
from .data import Data

_MOST_INVENTED = 10**7


@dataclass(frozen=True, kw_only=True)
class Record:
    """A fit's data, with the log of their marginal density.

    Attributes
    ----------
    log
        Gives that log. It is asked for only once the data are known to match.
    values
        The observations, in any order; None where there are only summaries.
    masses
        How many of them have a probability and not a density: counts, and censored values.
    table, labels
        Where the observations are counts of outcomes: a row for each, and a column for each label.
    log_ways
        The log of the number of orders of the outcomes that ``log`` sums over.
    flats, hidden
        The variables with improper priors, and the Potentials that may hold more data.
    family, summary
        Where the fit is of this library's. With no ``values``, ``log`` lacks the family's constant.
    """

    log: Callable[[], float]
    values: Array | None = None
    masses: int = 0
    table: Array | None = None
    labels: tuple[Hashable, ...] = ()
    log_ways: float = 0.0
    flats: frozenset[tuple[str, ...]] = frozenset()
    hidden: tuple[str, ...] = ()
    family: Family[Any] | None = field(default=None, repr=False)
    summary: Summary | None = None
    is_grouped: bool = False

    def totals(self) -> dict[Hashable, float] | None:
        """Count each outcome over all the data, if they are discrete."""
        if self.table is not None:
            labels, counts = self.labels or range(self.table.shape[1]), self.table.sum(axis=0)
        elif self.values is not None and self.masses == len(self.values):
            labels, counts = np.unique(self.values, return_counts=True)
        else:
            return None
        return {label: n for label, n in zip(labels, counts.tolist(), strict=True) if n}

    def __str__(self) -> str:
        if self.table is not None:
            return (
                f"outcomes counted as {brief(self.table.sum(axis=0))} in {len(self.table):,} rows"
            )
        if self.values is None:
            return f"only summaries, of {np.sum(self.summary.n) if self.summary else 0:,.0f} values"
        return f"{len(self.values):,} values, {brief(self.values)}"


def log_ways(table: Array) -> float:
    """Give the log of the product of its rows' multinomial coefficients."""
    return float(special.gammaln(table.sum(axis=1) + 1).sum() - special.gammaln(table + 1).sum())


def record_of(family: Family[Any], data: Data, log_evidence: Callable[[], Array]) -> Record:
    """Describe all the groups of some data. ``log_evidence`` lacks the family's constant."""
    s, members = data.summary, [data.member(i) for i in range(prod(data.shape))]
    each = [member.columns() or family.columns_from(member.summary) for member in members]
    columns = [own for own in each if own] if all(each) else []

    def joined(name: str) -> Array:
        return np.concatenate(
            [
                np.broadcast_to(
                    own[name] if name in own else family.column(own, name), len(own["data"])
                )
                for own in columns
            ]
        )

    def log(constant: Array | float) -> Callable[[], float]:
        return lambda: float(np.sum(log_evidence()) + np.sum(constant))

    found = Record(log=log(0), family=family, summary=s, is_grouped=bool(data.shape))
    whole = replace(found, log=log(family.log_constant(s)))
    if isinstance(family, Categorical):
        return replace(whole, table=s.counts.reshape(len(members), -1), labels=family.categories)
    if isinstance(family, Bernoulli):
        x, n = (joined("data"), joined("trials")) if columns else map(np.ravel, (s.total, s.trials))
        table = np.column_stack([n - x.astype(float), x])
        ways = log_ways(table)  # summaries stand for the trials in their order, and so lack these
        counted = log(np.sum(family.log_constant(s) - s.constant) + ways)
        return replace(
            found, log=counted, values=x + 0.0, masses=len(x), table=table, log_ways=ways
        )
    if not columns:
        return found
    values, law = joined("data").astype(float), family.law(_anywhere(family), columns[0])
    censored = int(joined("censored").sum()) if "censored" in family.extras else 0
    return replace(whole, values=values, masses=len(values) if law.integer else censored)


def _anywhere(family: Family[Any]) -> Mapping[str, Array]:
    space = family.space
    point = [p.link.inverse(np.zeros(len(p.labels) or 1)) for p in space.parameters]
    return space.split(space.headline, np.concatenate(point))


def log_odds(a: Record, b: Record) -> Estimate:
    """Give the log of the ratio of two marginal likelihoods, or refuse different data."""
    shift = _shift(a, b)
    top, bottom = a.log(), b.log()
    return Estimate(top - bottom + shift, np.hypot(mcse_of(top), mcse_of(bottom)))


def _shift(a: Record, b: Record) -> float:
    """Give what must be added to the difference of the logs, for them to be of the same thing."""
    if any(each.hidden and not np.size(each.values) for each in (a, b)):
        return 0.0
    if any(each.values is None and each.table is None for each in (a, b)):
        return _shift_by_summary(a, b)
    both_counted = a.table is not None and b.table is not None
    if not both_counted and _same(a.values, b.values):
        if a.masses != b.masses:
            raise ValueError(
                "A Bayes factor needs the same data on the same scale, but fit_a gives "
                f"{a.masses:,} of the values a probability, as counts or censored, and fit_b "
                f"{b.masses:,}. A density is no rival to one: treat them alike in both models."
            )
        return 0.0
    if _same_outcomes(a, b):
        return b.log_ways - a.log_ways
    _refuse(a, b)


def _same(x: Array | None, y: Array | None) -> bool:
    if x is None or y is None or len(x) != len(y):
        return False
    x, y = np.sort(x), np.sort(y)
    return not len(x) or np.allclose(x, y, rtol=1e-13, atol=1e-6 * np.ptp(x) / len(x) ** 0.5)


def _same_outcomes(a: Record, b: Record) -> bool:
    """Say whether two tables of counts, or one and its single outcomes, are of the same trials."""
    first, second = a.totals(), b.totals()
    if first is None or second is None or (a.table is None and b.table is None):
        return False
    if (a.labels or b.labels) and set(first) != set(second) and not (a.labels and b.labels):
        alike = sorted(first.values()) == sorted(second.values())  # PyMC holds labels as codes
    else:
        alike = first == second
    # Any grouping fits single outcomes, and a grand total. Otherwise the rows must be the same.
    grouped = [
        t for t in (a.table, b.table) if t is not None and len(t) > 1 and t.sum(axis=1).max() > 1
    ]
    rows = [
        sorted(map(sorted if a.labels or b.labels else list, t[t.any(axis=1)].tolist()))
        for t in grouped
    ]
    return alike and (len(rows) < 2 or rows[0] == rows[1])


def _shift_by_summary(a: Record, b: Record) -> float:
    """Match summaries with summaries, or with the observations that would give them."""
    if a.values is not None or a.table is not None:
        return -_shift_by_summary(b, a)
    assert a.family
    if type(a.family) is type(b.family) and _agree(a.summary, b.summary):
        return 0.0 if b.values is None else float(np.sum(b.family.log_constant(b.summary)))
    values = _invented(a) if b.values is None else b.values
    if values is None or (b.values is None and b.family is None):
        _refuse(a, b)
    constants = [_constant(each, values) if each.values is None else 0.0 for each in (a, b)]
    if np.isnan(constants).any():
        _refuse(a, b)
    return constants[0] - constants[1]


def _constant(record: Record, values: Array) -> float:
    """Give the family's constant for these observations; nan unless they have its summary."""
    if not record.family or record.is_grouped:
        return np.nan
    summary = record.family.summarize(Sample({"data": values}))
    return float(record.family.log_constant(summary)) if _agree(record.summary, summary) else np.nan


def _invented(record: Record) -> Array | None:
    """Give normal observations with the record's size, mean and spread."""
    s = record.summary
    moments = getattr(s, "moments", s)
    if not (
        isinstance(moments, Moments) and s and not record.is_grouped and 1 < s.n <= _MOST_INVENTED
    ):
        return None
    steps = np.arange(s.n) - (s.n - 1) / 2
    return moments.mean + steps * np.sqrt(moments.squares * s.n / moments.n / (steps @ steps))


def _agree(s: Summary | None, t: Summary | None) -> bool:
    """Compare two summaries, where both are known."""
    pairs = zip(s or (), t or (), strict=True)
    return all(
        np.shape(x) == np.shape(y) and np.all(np.isclose(x, y, 1e-9, 1e-12) | np.isnan(x + y))
        for x, y in pairs
    )


def _refuse(a: Record, b: Record) -> NoReturn:
    raise ValueError(
        f"A Bayes factor needs two fits to the same data, but one has {a} and the other {b}. Fit "
        "both to the same observations, on the same scale and with the same rows left out."
    )
