"""Priors that are independent by name, and the posterior that quadrature makes of one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ...numerics import Array, Numbers, Shape, scalar
from ...numerics.batches import Batched, Summary, lead, rows_of
from ...numerics.cubature import Lattice, draws_from, log_integrals
from ...numerics.peaks import Peaks, distinct_peaks, on_ridges
from ...numerics.rules import Unsure
from ...numerics.warp import IDENTITY, Link, Warp
from ..formulas.finite import Finite
from ..joint import LARGEST_LOG, Assembled, Joint, Powers, squeezed
from ..univariate import Univariate
from .mapped import unlinked
from .mixture import weighted_parts
from .tabulated import Interpolated, Kernel

type LogLikelihood = Callable[[Any, Array], Array]
"""Maps a family's summary, and points that broadcast against it, to the log likelihood."""

EDGE = 130.0
"""Beyond this on a link's scale a likelihood may overflow, and a density is an exponential."""
_MOST_COMBINATIONS = 200
_KNOTS = np.array([-np.inf, -1e3, -20, -6, -2.5, 0, 2.5, 6, 20, 1e3, np.inf])


class OnLinks(Joint):
    """A joint law whose density is known on the links' scales. Some coordinates may be fixed."""

    @property
    def origin(self) -> "Independent":
        """The independent priors that it comes from, which fix the links."""
        raise NotImplementedError

    def linked_logpdf(self, u: Array) -> Array:
        """Give the log density of the free coordinates' links."""
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        links = self.origin.links
        u = np.stack([link.forward(x[..., i]) for i, link in links.items()], axis=-1)
        log_slopes = sum(link.log_slope(u[..., k]) for k, link in enumerate(links.values()))
        return np.fmax(self.linked_logpdf(u) - log_slopes, -np.inf)


class Independent(OnLinks, Assembled):
    """Independent quantities, each with a law of its own."""

    laws: tuple[Univariate, ...]
    order: tuple[Hashable, ...]
    other_names: tuple[Powers, ...] = ()

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.order

    @property
    def powers(self) -> Sequence[Powers]:
        return self.other_names

    @property
    def origin(self) -> "Independent":
        return self

    def coordinate(self, name: Hashable) -> Univariate:
        return self.laws[self.order.index(name)]

    @cached_property
    def links(self) -> dict[int, Link]:
        """The link of each coordinate that has a density, by its position."""
        return {i: law.link for i, law in enumerate(self.laws) if not law.parts().atoms}

    @cached_property
    def sources(self) -> Sequence[Univariate]:
        return [
            law.linked(self.links[i]) if i in self.links else law for i, law in enumerate(self.laws)
        ]

    def assemble(self, values: Sequence[Array], limit: float = LARGEST_LOG) -> Array:
        columns = [
            v
            if self.links.get(i, IDENTITY).is_identity
            else self.links[i].inverse(squeezed(v, limit))
            for i, v in enumerate(values)
        ]
        return np.stack(np.broadcast_arrays(*columns), axis=-1).astype(float)

    def points(self, u: Array) -> Array:
        """Give the points whose free coordinates have these links, where the rest are fixed."""
        free = dict(zip(self.links, np.moveaxis(u, -1, 0), strict=True))
        return self.assemble(
            [free[i] if i in free else law.support[0] for i, law in enumerate(self.laws)]
        )

    def linked_logpdf(self, u: Array) -> Array:
        return sum((self.sources[i].logpdf(u[..., k]) for k, i in enumerate(self.links)), scalar(0))

    def logpdf(self, x: Array) -> Array:
        return sum((law.logpdf(x[..., i]) for i, law in enumerate(self.laws)), scalar(0))

    def centre(self) -> Array:
        return self.assemble([source.bulk()[0] for source in self.sources])

    def given(self, name: Hashable, value: Array, shape: Shape, rng: Generator) -> Array:
        points = self.draw(shape, rng)
        points[..., self.order.index(name)] = value
        return points

    def fixing(self, name: Hashable, value: Array) -> Self:
        """Give the law with one named quantity held at a value."""
        own, power = self.restated(name)
        laws = dict(zip(self.order, self.laws, strict=True))
        laws[own] = Finite.at(value ** (1 / power))
        return replace(self, laws=tuple(laws.values()))

    def expanded(self) -> list[tuple["Independent", Numbers]]:
        """List the products of plain parts that it is a mixture of, with their log weights."""

        def plain(law: Univariate) -> list[tuple[Any, Numbers]]:
            return [
                found
                for part, log in weighted_parts(law)
                for found in (
                    [
                        (Finite.at(v), log + own)
                        for v, own in zip(part.numbers, part.log_masses, strict=True)
                    ]
                    if isinstance(part, Finite)
                    else [(part, log)]
                )
            ]

        options = list(map(plain, self.laws))
        if (count := prod(map(len, options))) > _MOST_COMBINATIONS:
            raise ValueError(
                f"The priors' components and listed values must make at most {_MOST_COMBINATIONS} "
                f"combinations, but they make {count:,}. Use continuous priors, or fewer mixtures."
            )
        return [
            (replace(self, laws=tuple(law for law, _ in each)), sum(log for _, log in each))
            for each in product(*options)
        ]

    def __repr__(self) -> str:
        return repr(dict(zip(self.order, self.laws, strict=True)))


class Weighed(Batched):
    """A prior times a likelihood, as a function of the free coordinates' links."""

    prior: OnLinks
    log_likelihood: LogLikelihood
    summary: Summary

    def __call__(self, u: Array) -> Array:
        """Give its log."""
        return self.prior.linked_logpdf(u) + self.log_likelihood(
            self.summary, self.prior.origin.points(u)
        )

    def field(self, u: Array, owner: Array) -> Array:
        """Give the same with a row of points for each of some members."""
        return self.take(self.batch_shape, owner[:, None])(u)


class Integrated(OnLinks):
    """The law with density ∝ a prior times a likelihood, in two to four dimensions.

    ``centres``, ``factors`` and ``heights`` describe each member's peaks.
    """

    kernel: Weighed
    log_total: Array
    centres: Array
    factors: Array
    heights: Array
    event_axes = {"centres": 2, "factors": 3, "heights": 1}
    method = "quadrature"

    @classmethod
    def of(cls, kernel: Weighed, estimate: Array) -> Self:
        """Integrate, climbing from each mix of the prior's centre and the likelihood's top."""
        origin, shape = kernel.prior.origin, kernel.batch_shape
        options, scales = [], []
        for i, link in origin.links.items():
            centre, spread = origin.sources[i].bulk()
            top = link.forward(estimate[..., i])
            options.append([centre, np.where(np.isfinite(top), top, centre)])
            scales.append(np.broadcast_to(spread, shape).ravel())
        starts = np.array(
            [[np.broadcast_to(u, shape).ravel() for u in mixed] for mixed in product(*options)]
        )
        peaks = distinct_peaks(kernel.field, starts.mT, np.transpose(scales))
        log_total = log_integrals(kernel.field, peaks).reshape(shape)
        if not np.all(log_total < np.inf):
            raise Unsure(_UNRESOLVED)
        return cls(
            kernel,
            log_total[()],
            *(np.moveaxis(v, 0, 1).reshape(*shape, len(v), *v.shape[2:]) for v in peaks),
        )

    @property
    def origin(self) -> Independent:
        return self.kernel.prior.origin

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.origin.coordinates

    @property
    def powers(self) -> Sequence[Powers]:
        return self.origin.powers

    def linked_logpdf(self, u: Array) -> Array:
        return self.kernel(u) - self.log_total

    @cached_property
    def _known(self) -> dict[int, Univariate]:
        return {}

    def coordinate(self, name: Hashable) -> Univariate:
        index, links = self.coordinates.index(name), self.origin.links
        if index not in links:
            return self.origin.laws[index]
        if index not in self._known:
            law = Interpolated.of(_Marginal(self, list(links).index(index), -35.0))
            if not np.all(np.abs(law.log_total) < 1e-4):  # the two ways to the total must agree
                raise Unsure(_UNRESOLVED)
            exact = replace(law, kernel=_Marginal(self, list(links).index(index), -np.inf))
            self._known[index] = unlinked(exact, links[index])
        return self._known[index]

    def centre(self) -> Array:
        return self.origin.points(self.centres[..., 0, :])

    def draw(self, shape: Shape, rng: Generator) -> Array:
        members, axes = prod(self.batch_shape), len(self.batch_shape)
        fields = self.centres, self.factors, self.heights
        peaks = Peaks(*(v.reshape(members, *v.shape[axes:]).swapaxes(0, 1) for v in fields))
        lattices: list[Lattice] = []
        log_integrals(self.kernel.field, peaks, kept=lattices)
        count, each = prod(shape[: len(shape) - axes]), []
        for member in range(members):
            own = [some.of(some.rows == member) for some in lattices if member in some.rows]
            each.append(draws_from(own, count, rng)[0])
        return self.origin.points(np.stack(each, axis=1).reshape(*shape, -1))

    def __repr__(self) -> str:
        return f"Posterior by quadrature, from the prior {self.origin!r}"


_UNRESOLVED = (
    "Quadrature must converge, but it does not on this posterior, which is too rough, too near to "
    "improper, or cut off where the data rule values out. Use less vague priors, keep them to the "
    "values that the data allow, or sample the model from to_pymc."
)


class _Marginal(Kernel):
    """One link's density, by an integral over the others at each point."""

    law: Integrated
    axis: int
    floor: float  # the log density, in units of the spread, below which accuracy is not needed
    tolerance = 1e-8

    @property
    def _spreads(self) -> Array:
        return np.linalg.norm(self.law.factors[..., self.axis, :], axis=-1)

    def frame(self) -> tuple[Warp, Array]:
        centres, spreads = (
            np.moveaxis(v, -1, 0) for v in (self.law.centres[..., self.axis], self._spreads)
        )
        knots = [
            centre + spread * lead(_KNOTS, centre.ndim)
            for centre, spread in zip(centres, spreads, strict=True)
        ]
        return Warp(-np.inf, np.inf, centres[0], spreads[0]), rows_of(knots)

    def __call__(self, u: Array) -> Array:
        if list(self.law.origin.links.values())[self.axis].is_identity or np.all(np.abs(u) <= EDGE):
            return self._integrals(u)
        held = np.clip(u, -EDGE, EDGE)
        log = np.array(self._integrals(held))
        u, held = (np.broadcast_to(v, log.shape) for v in (u, held))
        if (far := np.flatnonzero((u != held) & np.isfinite(log))).size:
            inner = self.take(log.shape, far)._integrals(held.flat[far] - 10 * np.sign(u.flat[far]))
            log.flat[far] += np.minimum(log.flat[far] - inner, 0) / 10 * np.abs(u - held).flat[far]
        return log

    def _integrals(self, u: Array) -> Array:
        shape, axis = np.broadcast_shapes(np.shape(u), self.batch_shape), self.axis
        fixed, count = np.broadcast_to(u, shape).ravel(), prod(shape)
        law = self.law.take(shape, np.arange(count))
        ways, size = law.centres.shape[-2:]
        if size == 1:
            return law.linked_logpdf(fixed[:, None]).reshape(shape)

        def field(others: Array, owner: Array) -> Array:
            own = np.broadcast_to(fixed[owner, None], others.shape[:2])
            return law.take(law.batch_shape, owner[:, None]).linked_logpdf(
                np.insert(others, axis, own, axis=-1)
            )

        centres = np.broadcast_to(law.centres, (count, ways, size))
        gaps = fixed[:, None] - centres[..., axis]
        ridges = on_ridges(centres, law.factors, np.eye(size)[axis], gaps)
        starts, scales = (np.moveaxis(np.delete(v, axis, axis=-1), 1, 0) for v in ridges)
        peaks = distinct_peaks(field, starts, scales)
        spread = np.linalg.norm(law.factors[..., 0, axis, :], axis=-1)
        floor = self.floor - np.log(np.hypot(spread, gaps[:, 0]))
        return log_integrals(field, peaks, floor).reshape(shape)
