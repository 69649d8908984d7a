"""A weighted choice among laws: a robust prior, or a point mass with a slab."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, cast, overload

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Function, Numbers, Shape, scalar
from ...numerics.batches import lead, rows_of
from ...numerics.quadrature import Integrand
from ...numerics.special import log_sum
from ...numerics.text import brief
from ...numerics.warp import Link
from ..formulas.finite import Finite, choose_rows, normalised
from ..joint import Joint, Powers
from ..law import Law
from ..univariate import Parts, Univariate
from .each import Each


class Mixture[L: Law](Law):
    """The law that is each of ``components`` with the probability in ``weights``."""

    components: tuple[L, ...]
    weights: Array
    logs: Array  # the weights' logs, which do not underflow
    event_axes = {"weights": 1, "logs": 1}

    def blend(self, each: Callable[[L], Array]) -> Array:
        """Average over the components, ignoring those without weight."""
        pairs = zip(self.components, np.moveaxis(self.weights, -1, 0), strict=True)
        return sum((np.where(w > 0, w * each(law), 0.0) for law, w in pairs), scalar(0))

    def log_terms(self, each: Callable[[L], Array]) -> Array:
        """Give a row for each component: its log weight plus a log value of its own."""
        pairs = zip(self.components, np.moveaxis(self.logs, -1, 0), strict=True)
        terms = [np.where(log > -np.inf, log + each(law), -np.inf) for law, log in pairs]
        return np.array(np.broadcast_arrays(*terms))

    def _select(
        self, logs: Array, draw: Callable[[L], Array], shape: Shape, rng: Generator
    ) -> Array:
        """Draw from every component, and keep one, by the log weights in the rows of ``logs``."""
        cumulative = np.cumsum(np.exp(logs - log_sum(logs)), axis=0)
        which = choose_rows(cumulative, rng.random(shape))
        draws = np.array(np.broadcast_arrays(*map(draw, self.components)))
        which = np.reshape(which, (1, *shape) + (1,) * (draws.ndim - 1 - len(shape)))
        return np.take_along_axis(draws, which, axis=0)[0]

    def logpdf(self, x: Array) -> Array:
        return log_sum(self.log_terms(lambda law: law.logpdf(x)))

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self._select(
            np.moveaxis(self.logs, -1, 0), lambda law: law.draw(shape, rng), shape, rng
        )

    def __repr__(self) -> str:
        listed = ", ".join([*map(repr, self.components[:6]), *["…"] * (len(self.components) > 6)])
        return f"Mixture([{listed}], weights={brief(self.weights, digits=4)})"


@overload
def mix(laws: Sequence[Univariate], logs: Iterable[Numbers]) -> "UnivariateMixture": ...
@overload
def mix(laws: Sequence[Law], logs: Iterable[Numbers]) -> Law: ...
def mix(laws: Sequence[Law], logs: Iterable[Numbers]) -> Law:
    """Give the mixture whose weights are in proportion to ``exp(logs)``."""
    return mixture_of(laws, *normalised(np.stack(np.broadcast_arrays(*logs), axis=-1)))


def mixture_of(laws: Sequence[Law], weights: Array, logs: Array) -> Law:
    """Give the mixture with these weights, which sum to 1, and their logs."""
    kind: Callable[..., Law] = JointMixture if isinstance(laws[0], Joint) else UnivariateMixture
    return kind(tuple(laws), weights, logs)


def through[Made: Law](law: Law, each: Callable[[Any], Made]) -> Made:
    """Make a law from another, or a mixture of those that its components make."""
    if not isinstance(law, Mixture):
        return each(law)
    made = [through(part, each) for part in law.components]
    return cast("Made", mixture_of(made, law.weights, law.logs))


def weighted_parts(law: Law, log_weight: Numbers = 0.0) -> list[tuple[Law, Numbers]]:
    """Flatten a mixture into its parts, at any depth, with the logs of their weights."""
    if not isinstance(law, Mixture):
        return [(law, log_weight)]
    pairs = zip(law.components, np.moveaxis(law.logs, -1, 0), strict=True)
    return [found for part, log in pairs for found in weighted_parts(part, log_weight + log)]


def parts_of(law: Law) -> list[Law]:
    """List a mixture's parts, at any depth; any other law is its own."""
    return [part for part, _ in weighted_parts(law)]


def from_parts(atoms: Finite | None, log_odds: Numbers, line: Univariate | None) -> Univariate:
    """Put together what ``parts`` takes apart."""
    if atoms and line:
        return mix([atoms, line], [special.log_expit(log_odds), special.log_expit(-log_odds)])
    whole = atoms or line
    assert whole
    return whole


class UnivariateMixture(Mixture[Univariate], Univariate):
    """A mixture of laws of one quantity."""

    @cached_property
    def _split(self) -> Parts:
        atoms, lines = [], []
        for law, log in zip(self.components, np.moveaxis(self.logs, -1, 0), strict=True):
            own, log_odds, line = law.parts()
            if own:
                atoms.append((own, log + special.log_expit(log_odds)))
            if line:
                lines.append((line, log + special.log_expit(-log_odds)))
        if not atoms:
            return Parts(None, -np.inf, self)
        ndim = len(self.batch_shape)
        logs = np.moveaxis(rows_of([lead(own.log_masses, ndim) + log for own, log in atoms]), 0, -1)
        listed = Finite.merged(np.concatenate([own.ordered for own, _ in atoms]), logs)
        if not lines:
            return Parts(listed, np.inf, None)
        on_lines = log_sum(np.array(np.broadcast_arrays(*(log for _, log in lines))))
        log_odds = log_sum(logs, axis=-1) - on_lines
        if np.all(log_odds == np.inf):
            return Parts(listed, np.inf, None)
        rest = lines[0][0] if len(lines) == 1 else mix(*zip(*lines, strict=True))
        return Parts(None if np.all(log_odds == -np.inf) else listed, log_odds, rest)

    def parts(self) -> Parts:
        return self._split

    def reaching(self, log_likelihood: Function, peak: Array) -> Univariate:
        reached = tuple(law.reaching(log_likelihood, peak) for law in self.components)
        return self if reached == self.components else replace(self, components=reached)

    @cached_property
    def integer(self) -> bool:
        return all(law.integer for law in self.components)

    @cached_property
    def noise(self) -> float:
        return float(max(law.noise for law in self.components))

    @cached_property
    def support(self) -> tuple[Array, Array]:
        held = (self.logs > -np.inf).reshape(-1, len(self.components)).any(axis=0)
        ends = [law.support for law, used in zip(self.components, held, strict=True) if used]
        lowers, uppers = (np.array(np.broadcast_arrays(*side)) for side in zip(*ends, strict=True))
        return lowers.min(axis=0), uppers.max(axis=0)

    def linked(self, link: Link) -> Univariate:
        if link.lower > self.link.lower or link.upper < self.link.upper:
            return super().linked(link)  # cutting it short changes the weights
        return through(self, lambda law: law.linked(link))

    def landmarks(self) -> Array:
        return rows_of([law.landmarks() for law in self.components])

    def logpdf(self, x: Array) -> Array:
        atoms, log_odds, line = self.parts()
        if line is self:
            return super().logpdf(x)
        mass = atoms.logpdf(x) + special.log_expit(log_odds) if atoms else -np.inf
        density = line.logpdf(x) + special.log_expit(-log_odds) if line else -np.inf
        return np.where(mass > -np.inf, mass, density)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return self._blended_tails(lambda law: law.tails(x), np.shape(x))

    def rough_tails(self, x: Array) -> tuple[Array, Array]:
        return self._blended_tails(lambda law: law.rough_tails(x), np.shape(x))

    def _blended_tails(
        self, tails: Callable[[Univariate], tuple[Array, Array]], points: Shape
    ) -> tuple[Array, Array]:
        shape = np.broadcast_shapes(points, self.batch_shape)
        both = self.blend(lambda law: np.array([np.broadcast_to(p, shape) for p in tails(law)]))
        return np.minimum(both[0], 1.0), np.minimum(both[1], 1.0)

    def between(self, a: Array, b: Array) -> Array:
        return np.minimum(self.blend(lambda law: law.between(a, b)), 1.0)

    def log_between(self, a: Array, b: Array) -> Array:
        return log_sum(self.log_terms(lambda law: law.log_between(a, b)))

    def log_outside(self, a: Array, b: Array) -> Array:
        return log_sum(self.log_terms(lambda law: law.log_outside(a, b)))

    def among(self, values: Array) -> Array:
        return self.blend(lambda law: law.among(values))

    def invert(self, p: Array, q: Array) -> Array:
        atoms, log_odds, line = self.parts()
        if not line:
            assert atoms
            return atoms.invert(p, q)
        if not atoms:
            found = None if self.integer or self.batch_shape else self._by_newton(p, q)
            return super().invert(p, q) if found is None else found
        # A root would take long to close in on a jump, so the point masses are set aside first.
        ndim, share = max(np.ndim(p), len(self.batch_shape)), special.expit(-log_odds)
        values = lead(atoms.numbers, ndim)
        masses = np.nan_to_num(np.exp(lead(atoms.log_masses, ndim))) * special.expit(log_odds)
        below, beyond = self.tails(values)
        passed = np.where(p < q, below < p * (1 - 1e-14), beyond > q * (1 + 1e-14))
        hit = ~passed & (masses > 0) & np.where(p < q, below - masses < p, beyond + masses > q)
        own = (p - np.sum(masses * passed, axis=0), q - np.sum(masses * ~passed, axis=0))
        x = line.invert(
            *(np.where(hit.any(axis=0), 0.5, np.clip(v / share, 1e-300, 1)) for v in own)
        )
        return np.where(hit.any(axis=0), np.where(hit, values, np.inf).min(axis=0), x)[()]

    def _by_newton(self, p: Array, q: Array) -> Array | None:
        """Solve for normal scores in the bulk, from the components' quantiles; None on failure."""
        if np.any(np.minimum(p, q) < 1e-4):
            return None
        wanted, (_, spread) = special.ndtri(p), self.bulk()
        x, nudge = self.blend(lambda law: law.rough_ppf(p)), 1e-6 * spread
        for _ in range(8):
            own, before = special.ndtri(self.tails(np.array([x, x - nudge]))[0])
            step = (wanted - own) / (own - before) * nudge
            if not np.isfinite(step).all():
                break
            x = x + np.clip(step, -3 * spread, 3 * spread)
            if np.all(np.maximum(np.abs(step) / spread, np.abs(wanted - own)) < 1e-9):
                return x
        return None

    def bulk(self) -> tuple[Array, Array]:
        # The heaviest component sets the scale, so that the others' spreads cost it no digits.
        line = self.parts()[2]
        if line is not self and line:
            return line.bulk()
        bulks = [
            np.array([np.broadcast_to(v, self.batch_shape) for v in law.bulk()])
            for law in self.components
        ]
        heaviest = np.broadcast_to(self.weights.argmax(axis=-1), (1, 2, *self.batch_shape))
        centre, spread = np.take_along_axis(np.array(bulks), heaviest, axis=0)[0]
        return centre, spread

    def _gathered(self, rows: Callable[[Univariate], Array]) -> Array:
        blocks = [rows(law) for law in self.components]
        if not self.integer:  # a density may jump where a component's support ends
            ends = [end for law in self.components for end in law.support if np.isfinite(end)]
            blocks.append(
                np.array([*ends, *np.nextafter(ends, -np.inf), *np.nextafter(ends, np.inf)])
            )
        return np.clip(rows_of([*blocks, np.empty((0, *self.batch_shape))]), *self.support)

    def body(self) -> Array:
        return self._gathered(lambda law: law.body())

    @cached_property
    def reach(self) -> float:
        """No farther than each component's density can be found."""
        return min(law.reach for law in self.components)

    def grid(self) -> Array:
        if self.reach < super().reach:
            return super().grid()
        return self._gathered(lambda law: law.grid())

    def p_value(self, x: Array) -> Array:
        p = super().p_value(x)
        if self.reach == super().reach or self.parts().atoms or np.all(p > 1e-4):
            return p
        if self.batch_shape:
            return Each.of(self.members(), self.batch_shape).p_value(x)
        return self.far_p_value(x)

    def mean(self) -> Array:
        return self.blend(lambda law: law.mean())

    def std(self) -> Array:
        mean = self.mean()
        variance = self.blend(lambda law: law.std() ** 2 + (law.mean() - mean) ** 2)
        return np.where(np.isinf(mean), np.inf, np.sqrt(variance))

    def log_expect(self, log_f: Integrand, count: int, hints: Array | None = None) -> Array:
        rows = np.broadcast_to(self.logs, (*self.batch_shape, len(self.components)))
        logs = rows.reshape(-1, len(self.components))[np.arange(count) % prod(self.batch_shape)].T
        each = [
            law.spread(self.batch_shape).log_expect(log_f, count, hints) for law in self.components
        ]
        return log_sum(np.where(logs > -np.inf, logs + each, -np.inf))

    def nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        values, weights = zip(*(law.nodes(size, reach) for law in self.components), strict=True)
        scaled = [own * weight for own, weight in zip(weights, self.weights, strict=True)]
        return np.concatenate(values), np.concatenate(scaled)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        terms = self.log_terms(lambda law: law.logpdf(x))
        shares = np.exp(terms - log_sum(terms))
        each = np.array([law.derivatives(x) for law in self.components])
        slopes, bends = np.where(shares > 0, np.moveaxis(each, 1, 0), 0.0)
        slope = (shares * slopes).sum(axis=0)
        return slope, (shares * (bends + (slopes - slope) ** 2)).sum(axis=0)


class JointMixture(Mixture[Joint], Joint):
    """A mixture of laws of the same several quantities."""

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        return self.components[0].coordinates

    @property
    def powers(self) -> Sequence[Powers]:
        return self.components[0].powers

    def coordinate(self, name: Hashable) -> Univariate:
        return through(self, lambda law: law.coordinate(name))

    def marginal(self, name: Hashable) -> Univariate:
        return through(self, lambda law: law.marginal(name))

    def centre(self) -> Array:
        return self.components[0].centre()

    def given(self, name: Hashable, value: Array, shape: Shape, rng: Generator) -> Array:
        # Where some component has a point mass at the value, no density counts.
        atoms = self.coordinate(name).parts().atoms
        listed = atoms.logpdf(value) > -np.inf if atoms else np.False_

        def log_weight(law: Joint) -> Array:
            own = law.coordinate(name)
            return np.where(listed == bool(own.parts().atoms), own.logpdf(value), -np.inf)

        logs = self.log_terms(log_weight)
        return self._select(logs, lambda law: law.given(name, value, shape, rng), shape, rng)

    def listing(self) -> Array | None:
        return self.components[0].listing()
