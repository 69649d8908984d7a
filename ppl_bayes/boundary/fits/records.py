"""What a marginal likelihood is the density of, so that two can be put on one footing."""

from collections import Counter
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
from ...families.sample import Columns, Sample
from ...numerics import Array, Numbers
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
            return {label: n for label, n in zip(labels, counts.tolist(), strict=True) if n}
        if self.values is None or self.masses < len(self.values):
            return None
        return dict(Counter(self.values.tolist()))

    def __str__(self) -> str:
        if self.table is not None:
            return (
                f"outcomes counted as {brief(self.table.sum(axis=0))} in {len(self.table):,} rows"
            )
        if self.values is None:
            return f"only summaries, of {np.sum(self.summary.n) if self.summary else 0:,.0f} values"
        noun = "value" if len(self.values) == 1 else "values"
        return f"{len(self.values):,} {noun}, {brief(self.values)}"


def log_ways(table: Array) -> float:
    """Give the log of the product of its rows' multinomial coefficients."""
    return float(special.gammaln(table.sum(axis=1) + 1).sum() - special.gammaln(table + 1).sum())


def record_of(family: Family[Any], data: Data, log_evidence: Callable[[], Array]) -> Record:
    """Describe all the groups of some data. ``log_evidence`` lacks the family's constant."""
    s: Any = data.summary  # whose type goes with the family's
    members = [data.member(i) for i in range(prod(data.shape))]
    each = [_observations(family, member) for member in members if member.summary.n]
    groups = [own for own in each if own] if all(each) else []

    def joined(name: str) -> Array:
        columns = [own[name] if name in own else family.column(own, name) for own in groups]
        sizes = [len(own["data"]) for own in groups]
        return np.concatenate(list(map(np.broadcast_to, columns, sizes)), dtype=float)

    def with_constant(constant: Numbers) -> Record:
        def log() -> float:
            return float(np.sum(log_evidence()) + np.sum(constant))

        return Record(log=log, family=family, summary=s, is_grouped=bool(data.shape))

    if isinstance(family, Categorical):
        whole = with_constant(np.where(s.n > 0, family.log_constant(s), 0))
        return replace(whole, table=s.counts.reshape(len(members), -1), labels=family.categories)
    if isinstance(family, Bernoulli):
        x, n = (joined("data"), joined("trials")) if groups else map(np.ravel, (s.total, s.trials))
        ways = log_ways(table := np.column_stack([n - x, x]))
        # Summaries stand for the trials in their order, and so lack the binomial coefficients.
        whole = with_constant(np.nansum(family.log_constant(s) - s.constant) + ways)
        return replace(whole, values=x, masses=len(x), table=table, log_ways=ways)
    if not groups:
        return with_constant(0)
    whole = with_constant(sum(family.log_constant(family.summarize(Sample(g))) for g in groups))
    values, law = joined("data"), family.law(_anywhere(family), groups[0])
    censored = int(joined("censored").sum()) if "censored" in family.extras else 0
    return replace(whole, values=values, masses=len(values) if law.integer else censored)


def _observations(family: Family[Any], data: Data) -> Columns | None:
    """Give one group's observations. A summary of a single one gives it away."""
    s: Any = data.summary
    if (columns := data.columns() or family.columns_from(s)) or s.n > 1 or not hasattr(s, "total"):
        return columns
    own = {name: np.array([getattr(s, name)]) for name in family.extras if hasattr(s, name)}
    own["data"] = np.array([s.total])
    return own if _agree(s, family.summarize(Sample(own))) else None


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
    if any(each.hidden and each.values is not None and not each.values.size for each in (a, b)):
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
    rows = [_groups(each.table, bool(a.labels or b.labels)) for each in (a, b)]
    return alike and (not all(rows) or rows[0] == rows[1])


def _groups(table: Array | None, any_labels: bool) -> list[list[float]]:
    """List a table's rows; none for single outcomes or a grand total, which any grouping fits."""
    if table is None or len(table) == 1 or table.sum(axis=1).max(initial=0) <= 1:
        return []
    rows = table[table.any(axis=1)]
    return sorted((np.sort(rows, axis=1) if any_labels else rows).tolist())


def _shift_by_summary(a: Record, b: Record) -> float:
    """Match summaries with summaries, or with the observations that would give them."""
    if a.values is not None or a.table is not None:
        return -_shift_by_summary(b, a)
    assert a.family
    if type(a.family) is type(b.family) and _agree(a.summary, b.summary):
        return 0.0 if b.values is None else float(np.nansum(b.family.log_constant(b.summary)))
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
    steps = np.arange(int(s.n)) - (s.n - 1) / 2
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
