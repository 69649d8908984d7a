"""One arm's posteriors for many data sets at once, on nodes that they all share.

In an exponential family the log likelihood is the size times a line in the data's average. So the
prior is evaluated once, whatever it is, and a posterior costs one exponential at each node.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ....laws.built.mixture import parts_of
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.grid import Grid
from ....numerics.memo import Kept, Memo
from ....numerics.rules import Unsure
from ....numerics.warp import IDENTITY, Link
from .statistic import Statistic

ROUGHNESS = 2e-11
"""A bound on the last terms of each panel's series."""
_NEGLIGIBLE = 1e-14
_BAND = 4.0  # the ratio of the greatest size that one sheet serves to the least
_PROBES = 24  # averages, at which a sheet is tried as it is laid out
_MOST_PANELS = 80


class Rows(NamedTuple):
    """Data sets, each as the average of its observations and its size."""

    averages: Array
    sizes: Array

    def distinct(self, some: Array | slice = slice(None)) -> tuple["Rows", Array]:
        """Give those that differ, by size and then by average, and each one's place among them."""
        keys, places = np.unique(self.sizes[some] + 1j * self.averages[some], return_inverse=True)
        return Rows(keys.imag, keys.real), places


def by_band(sizes: Array) -> Iterator[Array]:
    """Group columns of one or two arms' sizes by their bands. Any with no data is left out."""
    keys = np.where(sizes.all(axis=0), _band(sizes[0]) + 1j * _band(sizes[-1]), 0)
    return (np.flatnonzero(keys == key) for key in np.unique(keys) if key)


def _band(sizes: Array) -> Array:
    """Give each size's band, as the least size in it."""
    return _BAND ** np.floor(np.log(sizes) / np.log(_BAND))


@dataclass(frozen=True, eq=False)
class Sheets:
    """Lays out an arm's sheets, and keeps the latest for each band of sizes."""

    statistic: Statistic
    _latest: "Kept[float, tuple[Rows, Sheet | None]]" = field(default_factory=lambda: Kept(30))
    _log_priors: Memo = field(default_factory=Memo)

    @cached_property
    def link(self) -> Link:
        """The scale of the nodes."""
        law = self.statistic.study.law
        return law.link if isinstance(law, Univariate) else IDENTITY

    @cached_property
    def _prior(self) -> Univariate | None:
        """The prior on that scale, unless it is flat."""
        law = self.statistic.study.law
        return law.linked(self.link) if isinstance(law, Univariate) else None

    def log_prior(self, nodes: Array) -> Array:
        """Give its log density."""
        return self._log_priors.of(self._prior.logpdf, nodes) if self._prior else 0 * nodes

    def quantities(self, places: Array) -> Array:
        """Carry points from that scale to the quantity of interest's."""
        return self.statistic.study.outward(self.link.inverse(places))

    def rows(self, places: Array, sizes: Array) -> Rows:
        """Read statistics that are on their own link's scale."""
        values = self.statistic.values(places, sizes)
        return Rows(values if self.statistic.averages else values / sizes, sizes)

    def holding(self, rows: Rows) -> "Sheet | None":
        """Give a sheet for data sets in one band of sizes, if one can hold them."""
        band, low, high = float(_band(rows.sizes[0])), rows.averages.min(), rows.averages.max()
        if band in self._latest:
            probes, sheet = self._latest[band]
            first, last = probes.averages[[0, -1]]
            if first <= low and high <= last:
                return sheet
            if sheet and low <= last and first <= high:
                low, high = min(low, first), max(high, last)
        probes, sheet = self._probes(band, low, high), None
        with suppress(ValueError):  # the general integral then answers, or says why it cannot
            sheet = self._laid_out(probes)
        self._latest.keep({band: (probes, sheet)})
        return sheet

    def _best(self, averages: Array) -> Array:
        family = self.statistic.family
        return family.best(family.summaries_at(averages, scalar(1)))

    def _probes(self, band: float, low: float, high: float) -> Rows:
        """Spread data sets over a range of averages, and beyond it, at both ends of a band."""
        size = band * _BAND
        window = self.statistic.window(self._best(np.array([low, high])), size, 1e-4)
        wider = self.rows(window, scalar(size)).averages
        low, high = min(low, wider[0]), max(high, wider[1])
        # They crowd toward the ends, where the posteriors of counts are narrower.
        shares = np.sin(np.linspace(0, np.pi / 2, _PROBES)[:-1]) ** 2
        averages = np.append(low + (high - low) * shares, high)
        return Rows(np.repeat(averages, 2), np.tile([band, size], _PROBES))

    def _laid_out(self, probes: Rows) -> "Sheet":
        """Start from the peaks of the likelihoods and of the prior, as all modes lie among them."""
        statistic, (averages, sizes) = self.statistic, probes
        totals = averages if statistic.averages else averages * sizes
        statistic.study.update.reaching(statistic.family.summaries_at(totals, sizes))
        peaks = self.link.forward(self._best(averages[[0, 2, _PROBES, -3, -1]]))
        parts = parts_of(self._prior) if self._prior else []
        edges = np.append(peaks, [part.bulk()[0] for part in parts if isinstance(part, Univariate)])
        edges = np.clip(edges[np.isfinite(edges)], *self.limits)
        if len(np.unique(edges)) < 2:
            raise Unsure("A sheet must have some width.")
        return Sheet(self, probes, Grid.through(edges)).widened().refined(Grid.errors).trimmed()

    @property
    def limits(self) -> tuple[float, float]:
        """The farthest that nodes may lie."""
        return (-1e100, 1e100) if self.link.is_identity else (-250.0, 250.0)

    def bulk(self, places: Array, sizes: Array) -> Array:
        """Give rows of each posterior's rough centre and spread; nan where no sheet holds it."""
        found = np.full((2, len(places)), np.nan)
        for members in by_band(sizes[None]):
            if sheet := self.holding(rows := self.rows(places[members], sizes[members])):
                low, centre, high = self.quantities(sheet.middle(rows))
                found[:, members] = centre, np.abs(high - low) / 2
        return found


@dataclass(frozen=True, eq=False)
class Sheet:
    """A grid that resolves the posteriors of some probes, and of the data sets between them."""

    source: Sheets
    probes: Rows
    grid: Grid

    @cached_property
    def _terms(self) -> Array:
        """Columns of the log prior, and of one observation's log likelihood at two averages."""
        family, link, nodes = self.source.statistic.family, self.source.link, self.grid.nodes
        own = family.parameters[0].link
        places = nodes if own == link else own.forward(link.inverse(nodes))
        ends = family.summaries_at(self.probes.averages[[0, -1]], scalar(1))
        logs = family.log_likelihood_on_link(ends, places[:, None])
        return np.column_stack([np.maximum(self.source.log_prior(nodes), -1e300), logs])

    def densities(self, rows: Rows) -> Array:
        """Give a column for each data set, of its posterior density at the nodes."""
        low, high = self.probes.averages[[0, -1]]
        shares = np.array([high - rows.averages, rows.averages - low]) / (high - low)
        logs = self._terms @ np.vstack([np.ones(len(rows.sizes)), rows.sizes * shares])
        logs -= logs.max(axis=0)
        found = np.exp(np.maximum(logs, -100, out=logs), out=logs)  # underflow is slow
        found /= self.grid.weights @ found
        return found

    def errors(self, densities: Array) -> Array:
        """Say of each posterior how far the grid is from resolving it, and reaching its ends."""
        beyond = (densities[0] + densities[-1]) * np.ptp(self.grid.nodes)
        return self.grid.roughness(densities).max(axis=0) + beyond

    def middle(self, rows: Rows) -> Array:
        """Give rows of each posterior's mean less its standard deviation, the mean, and plus."""
        offsets, densities = self.grid.nodes - self.grid.left[0], self.densities(rows)
        mean, square = self.grid.weights * np.array([offsets, offsets**2]) @ densities
        return self.grid.left[0] + mean + np.sqrt(square - mean**2) * np.array([[-1], [0], [1]])

    def refined(self, errors: Callable[[Grid, Array], Array]) -> Self:
        """Halve panels until their ``errors``, given the probes' densities, are small."""
        sheet = self
        while len(sheet.grid.left) <= _MOST_PANELS:
            rough = ~(errors(sheet.grid, sheet.densities(self.probes)) < ROUGHNESS)
            if not rough.any():
                return sheet
            if len((finer := sheet.grid.halved(rough)).left) == len(sheet.grid.left):
                break
            sheet = replace(sheet, grid=finer)
        raise Unsure("Posteriors that share nodes must be smooth, and lie near each other.")

    def widened(self) -> Self:
        """Add ever longer panels at each end, until no probe has mass beyond."""
        sheet = self
        while len(sheet.grid.left) <= _MOST_PANELS:
            edges, ends = sheet.grid.edges, sheet.densities(self.probes)[[0, -1]].max(axis=1)
            width = np.ptp(edges)
            further = np.clip(edges[[0, -1]] + [-width / 2, width / 2], *self.source.limits)
            if not (short := (ends * width > _NEGLIGIBLE) & ~np.isin(further, edges)).any():
                break
            sheet = replace(sheet, grid=Grid.through(np.append(edges, further[short])))
        return sheet

    def trimmed(self) -> Self:
        """Drop the outer panels where no probe has mass."""
        left, right = self.grid.left, self.grid.right
        heights = self.grid.heights(self.densities(self.probes)).max(axis=1)
        first, last = np.flatnonzero(heights * (right[-1] - left[0]) > _NEGLIGIBLE)[[0, -1]]
        return replace(self, grid=Grid(left[first : last + 1], right[first : last + 1]))
