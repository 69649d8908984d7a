"""A weighted choice among laws: a robust prior, or a point mass with a slab."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..formatting import brief
from ..inputs.labels import join
from ..numerics import Array, Shape, quiet
from ..numerics.batches import lead, rows_of
from ..numerics.quadrature import Integrand
from ..numerics.special import log_sum
from .distribution import Distribution
from .external import as_prior
from .finite import Finite, choose, normalised, read_weights
from .joint import Joint
from .univariate import Univariate


class Mixture(Distribution):
    """The law that is each of ``components`` with the probability in ``weights``.

    >>> import ppl_bayes as pb
    >>> Mixture([pb.Normal(0, 1), pb.Normal(500, 1)], [0.5, 0.5]).hpd(0.9)
    90% HPD region: -1.64 to 1.64 and 498.36 to 501.64
    """

    components: tuple[Any, ...]
    weights: Array
    _logs: Array
    _fields = ("components", "weights", "_logs")
    _events = {"weights": 1, "_logs": 1}  # noqa: RUF012

    @quiet
    def __init__(self, components: Sequence[Any], weights: Any = None) -> None:
        if not isinstance(components, list | tuple):
            raise TypeError(
                f"components must be a list of distributions, but components={components!r}. "
                "Put them in brackets."
            )
        laws = [as_prior("components", law) for law in components]
        weights, own = read_weights(weights, len(laws), "components")
        if len({law.coordinates if isinstance(law, Joint) else None for law in laws}) > 1:
            raise TypeError(
                "components must be laws of the same quantities, in one order, but they are "
                f"{laws}. Mix like "
                "with like."
            )
        _, labels, places = join(
            ("weights", weights.shape[:-1], own),
            *((f"component {i}", law.batch_shape, law._labels) for i, law in enumerate(laws)),
        )
        if places[0] is not None:
            weights = weights.reshape(-1, len(laws))[places[0]]
        weights = weights / weights.sum(axis=-1, keepdims=True)
        weights.flags.writeable = False
        parts = tuple(law._placed(at) for law, at in zip(laws, places[1:], strict=True))
        plain = _kind(parts)._of(parts, weights, np.log(weights))
        object.__setattr__(self, "__class__", type(plain))
        self._become(plain, labels)

    def _blend(self, each: Callable[[Any], Array]) -> Array:
        """Average over the components, ignoring those without weight."""
        pairs = zip(self.components, np.moveaxis(self.weights, -1, 0), strict=True)
        return sum(np.where(w > 0, w * each(law), 0.0) for law, w in pairs)

    def _log_terms(self, each: Callable[[Any], Array]) -> Array:
        """Give a row for each component: its log weight plus a log value of its own."""
        pairs = zip(self.components, np.moveaxis(self._logs, -1, 0), strict=True)
        terms = [np.where(log > -np.inf, log + each(law), -np.inf) for law, log in pairs]
        return np.array(np.broadcast_arrays(*terms))

    def _with(self, each: Callable[[Any], Distribution]) -> Any:
        """Give the mixture, with the same weights, of a law made from each component."""
        parts = tuple(map(each, self.components))
        return _kind(parts)._of(parts, self.weights, self._logs)

    def _select(self, logs: Array, draw: Callable[[Any], Array], shape: Shape, rng: Any) -> Array:
        """Draw from every component, and keep one, by the log weights in the rows of ``logs``."""
        cumulative = np.cumsum(np.exp(logs - log_sum(logs)), axis=0)
        which = choose(cumulative, rng.random(shape))
        draws = np.array(np.broadcast_arrays(*map(draw, self.components)))
        which = np.reshape(which, (1, *shape) + (1,) * (draws.ndim - 1 - len(shape)))
        return np.take_along_axis(draws, which, axis=0)[0]

    def _logpdf(self, x: Array) -> Array:
        return log_sum(self._log_terms(lambda law: law._logpdf(x)))

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._select(
            np.moveaxis(self._logs, -1, 0), lambda law: law._rvs(shape, rng), shape, rng
        )

    def _title(self) -> str:
        law = self._plain
        listed = ", ".join([*map(repr, law.components[:6]), *["…"] * (len(law.components) > 6)])
        return f"Mixture([{listed}], weights={brief(law.weights, digits=4)})"


def mix(laws: Sequence[Distribution], logs: Array) -> Any:
    """Give the plain mixture whose weights are in proportion to ``exp(logs)``."""
    return _kind(laws)._of(tuple(laws), *normalised(np.stack(np.broadcast_arrays(*logs), axis=-1)))


def _kind(laws: Sequence[Distribution]) -> type[Mixture]:
    return JointMixture if isinstance(laws[0], Joint) else UnivariateMixture


class UnivariateMixture(Mixture, Univariate):
    """A mixture of laws of one quantity."""

    @cached_property
    def _split(self) -> tuple[Finite | None, Array, Univariate | None]:
        atoms, lines = [], []
        for law, log in zip(self.components, np.moveaxis(self._logs, -1, 0), strict=True):
            own, log_odds, line = law._parts()
            if own:
                atoms.append((own, log + special.log_expit(log_odds)))
            if line:
                lines.append((line, log + special.log_expit(-log_odds)))
        if not atoms:
            return None, -np.inf, self
        ndim = len(self.batch_shape)
        logs = np.moveaxis(
            rows_of([lead(own._log_masses, ndim) + log for own, log in atoms]), 0, -1
        )
        listed = Finite._merged(np.concatenate([own._values for own, _ in atoms]), logs)
        if not lines:
            return listed, np.inf, None
        on_lines = log_sum(np.array(np.broadcast_arrays(*(log for _, log in lines))))
        log_odds = log_sum(logs, axis=-1) - on_lines
        if np.all(log_odds == np.inf):
            return listed, np.inf, None
        rest = lines[0][0] if len(lines) == 1 else mix(*zip(*lines, strict=True))
        return (None if np.all(log_odds == -np.inf) else listed), log_odds, rest

    def _parts(self) -> tuple[Finite | None, Array, Univariate | None]:
        return self._split

    @cached_property
    def _integer(self) -> bool:
        return all(law._integer for law in self.components)

    @cached_property
    def _noise(self) -> float:
        return float(max(law._noise for law in self.components))

    @cached_property
    def _support(self) -> tuple[Array, Array]:
        held = (self._logs > -np.inf).reshape(-1, len(self.components)).any(axis=0)
        ends = [law._support for law, used in zip(self.components, held, strict=True) if used]
        lowers, uppers = (np.array(np.broadcast_arrays(*side)) for side in zip(*ends, strict=True))
        return lowers.min(axis=0), uppers.max(axis=0)

    def _logpdf(self, x: Array) -> Array:
        atoms, log_odds, line = self._parts()
        if line is self:
            return super()._logpdf(x)
        mass = atoms._logpdf(x) + special.log_expit(log_odds) if atoms else -np.inf
        density = line._logpdf(x) + special.log_expit(-log_odds) if line else -np.inf
        return np.where(mass > -np.inf, mass, density)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        shape = np.broadcast_shapes(np.shape(x), self.batch_shape)
        both = self._blend(lambda law: np.array([np.broadcast_to(p, shape) for p in law._tails(x)]))
        return np.minimum(both[0], 1.0), np.minimum(both[1], 1.0)

    def _closed(self, a: Array, b: Array) -> Array:
        return np.minimum(self._blend(lambda law: law._closed(a, b)), 1.0)

    def _log_closed(self, a: Array, b: Array) -> Array:
        return log_sum(self._log_terms(lambda law: law._log_closed(a, b)))

    def _log_outside(self, a: Array, b: Array) -> Array:
        return log_sum(self._log_terms(lambda law: law._log_outside(a, b)))

    def _among(self, values: list[Any]) -> Array:
        return self._blend(lambda law: law._among(values))

    def _invert(self, p: Array, q: Array) -> Array:
        atoms, _, line = self._parts()
        if not line:
            assert atoms
            return atoms._invert(p, q)
        x = super()._invert(p, q)
        for value in atoms._values if atoms else ():  # a root stops just short of a jump
            below = self._tails(np.float64(value))[0]
            x = np.where((below >= p - 1e-15) & (below - self._closed(value, value) < p), value, x)
        return x

    def _bulk(self) -> tuple[Array, Array]:
        # The heaviest component sets the scale, so that the others' spreads cost it no digits.
        line = self._parts()[2]
        if line is not self and line:
            return line._bulk()
        bulks = [
            np.array([np.broadcast_to(v, self.batch_shape) for v in law._bulk()])
            for law in self.components
        ]
        heaviest = np.broadcast_to(self.weights.argmax(axis=-1), (1, 2, *self.batch_shape))
        centre, spread = np.take_along_axis(np.array(bulks), heaviest, axis=0)[0]
        return centre, spread

    def _gathered(self, rows: Callable[[Univariate], Array]) -> Array:
        blocks = [rows(law) for law in self.components]
        if not self._integer:  # a density may jump where a component's support ends
            ends = [end for law in self.components for end in law._support if np.isfinite(end)]
            blocks.append(
                np.array([*ends, *np.nextafter(ends, -np.inf), *np.nextafter(ends, np.inf)])
            )
        return np.clip(rows_of([*blocks, np.empty((0, *self.batch_shape))]), *self._support)

    def _body(self) -> Array:
        return self._gathered(lambda law: law._body())

    def _grid(self) -> Array:
        return self._gathered(lambda law: law._grid())

    def _mean(self) -> Array:
        return self._blend(lambda law: law._mean())

    def _std(self) -> Array:
        mean = self._mean()
        variance = self._blend(lambda law: law._std() ** 2 + (law._mean() - mean) ** 2)
        return np.where(np.isinf(mean), np.inf, np.sqrt(variance))

    def _log_expect(self, log_f: Integrand, count: int, hints: Array = None) -> Array:
        return log_sum(self._log_terms(lambda law: law._log_expect(log_f, count, hints)))

    def _nodes(self, size: int, reach: float = 7.0) -> tuple[Array, Array]:
        values, weights = zip(*(law._nodes(size, reach) for law in self.components), strict=True)
        scaled = [own * weight for own, weight in zip(weights, self.weights, strict=True)]
        return np.concatenate(values), np.concatenate(scaled)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        terms = self._log_terms(lambda law: law._logpdf(x))
        shares = np.exp(terms - log_sum(terms))
        each = np.array([law._derivatives(x) for law in self.components])
        slopes, bends = np.where(shares > 0, np.moveaxis(each, 1, 0), 0.0)
        slope = (shares * slopes).sum(axis=0)
        return slope, (shares * (bends + (slopes - slope) ** 2)).sum(axis=0)


class JointMixture(Mixture, Joint):
    """A mixture of laws of the same several quantities."""

    @property
    def coordinates(self) -> tuple[Hashable, ...]:
        """The names of a point's entries, in order."""
        return tuple(self.components[0].coordinates)

    @property
    def _names(self) -> tuple[Hashable, ...]:
        return tuple(self.components[0]._names)

    def _marginal(self, name: Hashable) -> Any:
        return self._with(lambda law: law._marginal(name))

    def _named(self, points: Array) -> Any:
        return self.components[0]._named(points)

    def _given(self, name: Hashable, value: Array, shape: Shape, rng: np.random.Generator) -> Array:
        logs = self._log_terms(lambda law: law._marginal(name)._logpdf(value))
        return self._select(logs, lambda law: law._given(name, value, shape, rng), shape, rng)

    def _point(self, values: Any) -> Array:
        return self.components[0]._point(values)

    def _listing(self) -> Array:
        return self.components[0]._listing()
