"""The groups' likelihoods: of their own effects, and of the mean and the spread of those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from ...families.capabilities import Parabolic
from ...families.family import Likelihood
from ...numerics import Array
from ...numerics.batches import Summary, chunks, distinct, rebuilt
from ...numerics.bumps import peaks
from ...numerics.chart import STRIP, Chart, log_allowance
from ...numerics.roots import root
from .group_integral import Averages, averages

_AT_ONCE = 4096  # integrals, so that the working arrays stay in the cache
_LADDER = np.sinh(np.linspace(-7, 7, 43))


class Combined(NamedTuple):
    """The likelihood of mu at each tau, as a normal curve: its peak, precision and log height."""

    mean: Array
    precision: Array
    height: Array


@dataclass(frozen=True, eq=False)
class OwnLikelihoods:
    """Each group's log likelihood on the link's scale, and the normal curve nearest to it."""

    family: Likelihood[Any]
    summary: Summary
    """A row of groups."""

    def __call__(self, u: Array, group: Array) -> Array:
        """Give the log likelihoods. A group that says nothing has 0."""
        logs = self._raw(u, group)
        return logs if self.informative.all() else np.where(self.informative[group], logs, 0.0)

    def summaries(self, groups: Array | int) -> Summary:
        """Select some groups' summaries."""
        return rebuilt(self.summary, (field[groups] for field in self.summary))

    def _raw(self, u: Array, group: Array) -> Array:
        return self.family.log_likelihood_on_link(self.summaries(group), u)

    @cached_property
    def everyone(self) -> Array:
        """The groups' positions."""
        return np.arange(len(self.summary.n))

    @cached_property
    def informative(self) -> Array:
        """Whether each group's likelihood depends on its effect."""
        if isinstance(self.family, Parabolic):
            return self.family.parabola(self.summary)[1] > 0
        return self._varies(self.everyone)

    def _varies(self, groups: Array) -> Array:
        logs = self._raw(_LADDER[None, ::3], groups[:, None])
        varies = np.fmax.reduce(logs, axis=1) > np.fmin.reduce(logs, axis=1)
        return (self.summary.n[groups] > 0) & varies

    @cached_property
    def curves(self) -> tuple[Array, Array]:
        """Each group's estimate and its precision. Half an event keeps an estimate finite."""
        if isinstance(self.family, Parabolic):
            estimate, precision = self.family.parabola(self.summary)
            return np.where(self.informative, estimate, 0.0), precision
        first, alike, _ = distinct(self.summary)  # replicates of counts repeat
        link, rows = self.family.parameters[0].link, first[self._varies(first)]

        def height(u: Array, row: Array) -> Array:
            # The last term stops the climb where a likelihood levels off.
            weak = 1e-20 if link.is_identity else 1e-4
            return self._raw(u, rows[row]) + link.log_slope(u) / 2 - weak * u * u

        estimate, precision = np.zeros((2, len(self.everyone)))
        rough = peaks(height, np.zeros(len(rows)), np.ones(1))
        estimate[rows], error, _ = peaks(height, rough.centre, rough.scale)
        precision[rows] = error**-2.0
        return estimate[first][alike], precision[first][alike]

    @cached_property
    def concave(self) -> bool:
        """Whether every log likelihood is, as an exponential family's is on its natural scale."""
        rows, (estimate, precision) = np.flatnonzero(self.informative)[:, None], self.curves
        u = estimate[rows] + _LADDER / np.sqrt(precision[rows])
        slopes = np.diff(self._raw(u, rows)) / np.diff(u) / np.sqrt(precision[rows])
        return not np.any(np.diff(slopes) > 1e-6 * (1 + np.abs(slopes[:, 1:])))

    def intervals(self, groups: Array, prob: float) -> Array:
        """Give rows of some groups' lower ends, estimates and upper ends, from their own data.

        An interval holds the values that a likelihood ratio test would keep.
        """
        link, (near, precision) = self.family.parameters[0].link, (v[groups] for v in self.curves)
        best = link.forward(
            self.family.estimate(self.summaries(groups))[self.family.parameters[0].name]
        )
        error = np.where(precision > 0, precision**-0.5, 1.0)
        top = np.clip(np.where(np.isnan(best), near, best), near - 40 * error, near + 40 * error)
        level = self(top, groups) - special.ndtri((1 - prob) / 2) ** 2 / 2
        far = near + 60 * error * np.array([[-1.0], [1.0]])
        ends = root(lambda u: self(u, groups) - level, top + 0 * far, far)
        ends = np.where(self(far, groups) > level, np.sign(far - near) * np.inf, ends)
        return np.where(precision > 0, [ends[0], best, ends[1]], np.nan)

    def averages(self, group: Array, mu: Array, tau: Array) -> Averages:
        """Set up the integral of each of a row of groups against its own normal law."""
        estimate, precision = self.curves
        return averages(self._raw, group, estimate[group], precision[group] ** -0.5, mu, tau)


@dataclass(frozen=True, eq=False)
class Groups:
    """The likelihood of (mu, tau), where each group's own is a normal curve.

    ``counts`` says how many groups share each row of ``own``.
    """

    own: OwnLikelihoods
    counts: Array

    def without(self, group: int) -> Self:
        """Leave one group out."""
        return replace(self, counts=self.counts - (self.own.everyone == group))

    def pooled(self, tau: Array) -> Combined:
        """Pool the groups' normal curves at each tau."""
        values, back = np.unique(tau, return_inverse=True)
        runs = chunks(values.shape, 1 + 10**5 // (1 + len(self.counts)))
        found = np.hstack([np.empty((3, 0)), *(self._pooled(values[run]) for run in runs)])
        return Combined(*found[:, back])

    def _pooled(self, tau: Array) -> Array:
        estimate, precision = self.own.curves
        origin = estimate[np.argmax(precision * self.counts)] if len(estimate) else 0.0
        excess = precision * tau[:, None] ** 2
        weights = self.counts * precision / (1 + excess)
        total = weights.sum(axis=1)
        shift = np.nan_to_num(weights @ (estimate - origin) / total)
        squares = np.sum(weights * (estimate - origin - shift[:, None]) ** 2, axis=1)
        return np.array([origin + shift, total, -(np.log1p(excess) @ self.counts + squares) / 2])

    def together(self, mu: Array, tau: Array) -> Array:
        """Give the log likelihood of all the groups."""
        mean, precision, height = self.pooled(tau)
        return height - precision * (mu - mean) ** 2 / 2

    def each(self, mu: Array, tau: Array) -> Callable[[slice], Array]:
        """Prepare to give runs of the groups' log likelihoods, with axes (group, point)."""

        def rows(groups: slice) -> Array:
            estimate, precision = (v[groups, None] for v in self.own.curves)
            excess = precision * tau**2
            return -(np.log1p(excess) + precision * (mu - estimate) ** 2 / (1 + excess)) / 2

        return rows


class Surface:
    """Each group's log likelihood of (mu, tau), and their sum last, charted as they are needed.

    In units of the most precise group's error these have no sharp feature, however many groups
    there are, so the work grows in proportion to them.
    """

    def __init__(self, own: OwnLikelihoods, counts: Array, centre: float, usual: float) -> None:
        self._own, self._counts, self._centre, self._usual = own, counts, centre, usual
        (estimate, precision), self._rows = own.curves, np.flatnonzero(own.informative * counts)
        self._unit, self._tops = precision[self._rows].max() ** -0.5, own(estimate, own.everyone)
        self._tolerance = 4e-6 + 1e-14 * abs(centre) / self._unit
        self.chart = Chart(self._columns, 2, self._allowance)

    def place(self, mu: Array, tau: Array) -> tuple[Array, Array]:
        """Give the chart's coordinates. The centre lies in the middle of a cell."""
        distance = (mu - self._centre) / np.hypot(tau, self._unit)
        return np.arcsinh(distance) / 2 + 0.5, np.arcsinh(tau / self._unit) / STRIP

    def _columns(self, x: Array, w: Array) -> Array:
        own, tau = self._own, self._unit * np.maximum(np.sinh(STRIP * w), 1e-9)
        mu = self._centre + np.hypot(tau, self._unit) * np.sinh(2 * x - 1)
        rows, logs = self._rows, np.zeros((len(x), len(self._counts) + 1))
        for start in range(0, len(rows) * len(x), _AT_ONCE):
            row, point = np.divmod(
                np.arange(start, min(start + _AT_ONCE, len(rows) * len(x))), len(x)
            )
            found = own.averages(rows[row], mu[point], tau[point]).logs(own.concave)
            logs[point, rows[row]] = np.fmax(found, -1e280)
        logs[:, -1] = logs[:, :-1] @ self._counts
        return logs

    def _allowance(self, _: Array, values: Array) -> Array:
        depth = self._tops - values[..., :-1].max(axis=1)
        allowed = log_allowance(depth, self._tolerance, self._usual, 3e3) + 1e-13 * np.abs(
            self._tops
        )
        return np.column_stack([allowed, np.full(len(values), 1e300)])


@dataclass(frozen=True, eq=False)
class IntegratedGroups(Groups):
    """The same for any likelihood. The normal curves then only say where to look."""

    surface: Surface
    left_out: tuple[int, ...] = ()

    def without(self, group: int) -> Self:
        return replace(super().without(group), left_out=(*self.left_out, group))

    def together(self, mu: Array, tau: Array) -> Array:
        chart, place = self.surface.chart, self.surface.place(mu, tau)
        total = chart.at(*place, column=len(self.counts))
        return total - sum(chart.at(*place, column=group) for group in self.left_out)

    def each(self, mu: Array, tau: Array) -> Callable[[slice], Array]:
        return self.surface.chart.table(*self.surface.place(mu, tau))


def distinct_groups(family: Likelihood[Any], s: Summary) -> tuple[Groups, Array]:
    """Merge a row of groups that have equal summaries, and give the row that each one has.

    One more row comes last. It has no data, and stands for a new group.
    """
    s = rebuilt(s, (np.concatenate([field, np.zeros((1, *field.shape[1:]))]) for field in s))
    first, rows, counts = distinct(rebuilt(s, (field[:-1] for field in s)))
    own = OwnLikelihoods(family, rebuilt(s, (field[np.append(first, -1)] for field in s)))
    return Groups(own, np.append(counts, 0.0)), rows
