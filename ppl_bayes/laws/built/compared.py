"""The laws of a difference, a ratio and an odds ratio of two independent quantities."""

from collections.abc import Callable, Iterable
from functools import partial
from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Function, Numbers, Shape, scalar
from ...numerics.batches import lead
from ...numerics.quadrature import integrate
from ...numerics.warp import IDENTITY, LOG, LOGIT, Link, Map, Unlink, Warp
from ..formulas.finite import Finite
from ..level_sets.ordering import Line
from ..univariate import Ends, Univariate
from .compound import Compound
from .curves import PositiveGap, Quotient, ShareGap, ShareRatio, Way
from .each import Each
from .expectation import mean_by, std_by
from .image import Piecewise
from .linear_normal import OverSpread
from .mapped import Mapped
from .mixture import mix, parts_of
from .pairing import Paired
from .tabulated import interpolated

_SAME = 1e-13  # 0.3 - 0.2 is 0.1


class Comparison(NamedTuple):
    """``of(a, b)`` is ``scale(a) - scale(b)``, or with ``divides`` ``scale(a) / scale(b)``."""

    divides: bool
    odds: bool = False

    def scale(self, x: Array) -> Array:
        """Give what is compared: the value, or its odds."""
        return x / (1 - x) if self.odds else x

    def of(self, a: Array, b: Array) -> Array:
        """Compare two values."""
        a, b = self.scale(np.asarray(a, float)), self.scale(np.asarray(b, float))
        return a / b if self.divides else a - b

    def first(self, result: Array, b: Array) -> tuple[Array, Array]:
        """Give the a that has a result against b, and its slope in the result."""
        if not self.odds:
            return (result * b, b) if self.divides else (result + b, scalar(1))
        total = 1 - b + np.maximum(result, 0) * b
        return np.minimum(result * b / total, 1.0), b * (1 - b) / total**2


COMPARISONS = {
    "difference": Comparison(divides=False),
    "ratio": Comparison(divides=True),
    "odds_ratio": Comparison(divides=True, odds=True),
}


def comparisons(ranges: Iterable[Link | None]) -> tuple[str, ...]:
    """Name the comparisons of quantities with these ranges: only probabilities have odds."""
    shares = all(link and link.lower >= 0 and link.upper <= 1 for link in ranges)
    return tuple(name for name, way in COMPARISONS.items() if shares or not way.odds)


class Against(Univariate):
    """The law of a comparison of a random a with a fixed b."""

    way: Comparison
    a: Univariate
    b: Array

    def _of(self, a: Array) -> Array:
        return self.way.of(a, self.b)

    def _first(self, x: Array) -> tuple[Array, Array]:
        return self.way.first(x, self.b)

    @property
    def support(self) -> Ends:
        ends = self._of(lead(np.array(self.a.support), np.ndim(self.b)))
        return ends.min(axis=0), ends.max(axis=0)

    def logpdf(self, x: Array) -> Array:
        a, slope = self._first(x)
        return self.a.logpdf(a) + np.log(np.abs(slope))

    def tails(self, x: Array) -> tuple[Array, Array]:
        a, slope = self._first(x)
        below, beyond = self.a.tails(a)
        return np.where(slope < 0, beyond, below), np.where(slope < 0, below, beyond)

    def ppf(self, p: Array) -> Array:
        return self._of(self.a.rough_ppf(p))  # it serves only to lay out a grid

    def mean(self) -> Array:
        mean, b = mean_by(self.a, self.way.scale), self.way.scale(self.b)
        return mean / b if self.way.divides else mean - b

    def std(self) -> Array:
        return std_by(self.a, self.way.scale) / np.abs(self.way.scale(self.b)) ** self.way.divides

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self._of(self.a.draw(shape, rng))


class Reversed(Against):
    """The law of the comparison of the fixed b with the random a. Of a ratio, both are positive."""

    def _of(self, a: Array) -> Array:
        return self.way.of(self.b, a)

    def _first(self, x: Array) -> tuple[Array, Array]:
        other = 1 / np.clip(x, 1e-150, 1e300) if self.way.divides else -x
        a, slope = self.way.first(other, self.b)
        return a, -np.maximum(slope * other**2 if self.way.divides else slope, 1e-300)

    def logpdf(self, x: Array) -> Array:
        return np.where(self.way.divides & (x < 0), -np.inf, super().logpdf(x))

    def mean(self) -> Array:
        return self._moment(mean_by) if self.way.divides else -super().mean()

    def std(self) -> Array:
        return self._moment(std_by) if self.way.divides else super().std()

    def _moment(self, of: Callable[[Univariate, Function], Array]) -> Array:
        return self.way.scale(self.b) * of(self.a, lambda a: 1 / self.way.scale(a))


class Compared(Mapped):
    """The comparison of two continuous quantities, whose moments come from each group's own."""

    way: Comparison
    a: Univariate
    b: Univariate

    @classmethod
    def of(cls, way: Comparison, a: Univariate, b: Univariate, once: bool = False) -> Self:
        """Choose the scale on which no mass of either group is lost.

        Unless it is asked only ``once``, a density that takes an integral is first tabulated.
        """
        lower, upper = min(a.link.lower, b.link.lower), max(a.link.upper, b.link.upper)
        link = IDENTITY if lower < 0 else LOG if upper > 1 else LOGIT
        corners = way.of(
            np.array([[a.link.lower], [a.link.upper]]), np.array([b.link.lower, b.link.upper])
        )
        if way.divides and link != IDENTITY:
            pairing, back, corners = (
                ShareRatio() if link == LOGIT and not way.odds else Way(),
                LOG,
                np.log(corners),
            )
        elif way.divides:
            pairing, back = Quotient(), IDENTITY
            corners = np.array([-np.inf, np.inf]) if b.link.lower < 0 <= b.link.upper else corners
        else:
            pairing, back = {IDENTITY: Way(), LOG: PositiveGap(), LOGIT: ShareGap()}[link], IDENTITY
        ends = float(np.nanmin(corners)), float(np.nanmax(corners))
        first, second = (
            interpolated(law.linked(link)) if _dear(law) and not once else law.linked(link)
            for law in (a, b)
        )
        return cls(Paired(pairing, first, second, ends), Unlink(back), way, a, b)

    def on_real_line(self) -> tuple[Univariate, Map]:
        return super().on_real_line() if self.way.divides else self.base.on_real_line()

    def line(self) -> Line:
        return super().line() if self.map != Unlink(IDENTITY) else self.base.line()

    def _factors(self, moment: Callable[[Univariate, Function], Array]) -> tuple[Array, Array]:
        """Give a moment of each of a ratio's two independent factors."""
        scale = self.way.scale
        return moment(self.a, scale), moment(self.b, lambda b: 1 / scale(b))

    def mean(self) -> Array:
        if self.way.divides:
            return self.each(lambda law: np.multiply(*law._factors(mean_by)))
        return self.a.mean() - self.b.mean()

    def std(self) -> Array:
        if not self.way.divides:
            return np.hypot(self.a.std(), self.b.std())

        def of_ratio(law: Compared) -> Array:
            (m, n), (s, t) = law._factors(mean_by), law._factors(std_by)
            return np.sqrt((s * t) ** 2 + (s * n) ** 2 + (m * t) ** 2)

        return self.each(of_ratio)

    def deviation(self) -> Array:
        return self.each(Compared._mean_distance if self.way.divides else Compared._mean_gap)

    def _mean_distance(self) -> Array:
        """Give E|a / b - median| from the mean, so that the heavy upper tail needs no integral."""
        if not np.isfinite(mean := self.mean()):
            return scalar(np.inf)
        median, cut = self.median(), self.base.median()

        def log_shortfall(u: Array, _: Array) -> Array:
            return np.log(np.maximum(median - self.map.forward(u), 0)) + self.base.logpdf(u)

        marks = np.minimum(np.append(self.base.landmarks(), cut), cut)
        shortfall = integrate(log_shortfall, self.base.warp, marks[None]).log_value
        return mean - median + 2 * np.exp(shortfall[0])

    def _mean_gap(self) -> Array:
        """Give E|a - b - median|: the integral of the chance that x lies between the two."""
        if not np.isfinite(self.std()):
            return super().deviation()
        a, b, shift = self.a, self.b, self.median()

        def log_between(x: Array, _: Array) -> Array:
            (a_below, a_beyond), (b_below, b_beyond) = a.tails(x + shift), b.tails(x)
            return np.log(a_below * b_beyond + a_beyond * b_below)

        marks = np.concatenate([a.landmarks() - shift, b.landmarks()])
        warp = Warp(-np.inf, np.inf, b.median(), self.std())
        return np.exp(integrate(log_between, warp, marks[None], 1e-12).log_value[0])

    def __repr__(self) -> str:
        name = next(name for name, way in COMPARISONS.items() if way == self.way)
        return f"The {name} of {self.a!r} and {self.b!r}"


def _dear(law: Univariate) -> bool:
    return any(isinstance(part, OverSpread) for part in parts_of(law))


def compared(way: Comparison, a: Univariate, b: Univariate) -> Univariate:
    """Give the exact law of a comparison, whether each side has point masses, a density or both."""
    (a_atoms, a_odds, a_line), (b_atoms, b_odds, b_line) = a.parts(), b.parts()
    shape = np.broadcast_shapes(a.batch_shape, b.batch_shape)
    if a_line and b_line and not (a_atoms or b_atoms or (shape and (_dear(a) or _dear(b)))):
        return Compared.of(way, a_line, b_line)
    if shape:
        return Each.of(
            [compared(way, a.take(shape, i), b.take(shape, i)) for i in range(prod(shape))], shape
        )
    (a_listed, a_rest), (b_listed, b_rest) = (
        special.log_expit([odds, -odds]) for odds in (a_odds, b_odds)
    )
    _require_finite(way, a, b)
    found: list[tuple[Univariate, Numbers]] = []
    if a_line and b_line:
        found.append((Compared.of(way, a_line, b_line), a_rest + b_rest))
    if a_line and b_atoms:
        found.append((Compound(b_atoms, partial(Against, way, a_line), None), a_rest + b_listed))
    if a_atoms and b_atoms:
        results = way.of(a_atoms.numbers[:, None], b_atoms.numbers).ravel()
        logs = (a_atoms.log_masses[:, None] + b_atoms.log_masses).ravel()
        found.append((Finite.merged(results, logs), a_listed + b_listed))
    if a_atoms and b_line and (not way.divides or (a_atoms.support[0] > 0 <= b_line.link.lower)):
        found.append((Compound(a_atoms, partial(Reversed, way, b_line), None), a_listed + b_rest))
    elif a_atoms and b_line:
        for value, log in zip(a_atoms.numbers, a_atoms.log_masses, strict=True):
            function = Piecewise.on(partial(way.of, value), b_line)
            assert function
            found.append((function.image(b_line), a_listed + log + b_rest))
    return found[0][0] if len(found) == 1 else mix(*zip(*found, strict=True))


def _require_finite(way: Comparison, a: Univariate, b: Univariate) -> None:
    top, bottom = (
        way.scale(atoms.numbers) if (atoms := law.parts().atoms) else 1 for law in (a, b)
    )
    if way.divides and not (np.isfinite(np.append(top, bottom)).all() and np.all(bottom)):
        raise ValueError(
            f"A ratio must be finite, but {a!r} and {b!r} give weight to an end of the range. Use "
            "the difference."
        )


def chance_between(way: Comparison, a: Univariate, b: Univariate, ends: Array) -> Array:
    """Give the probability that a comparison is within two ends, to about 1e-11.

    Unlike ``compared``, it takes a whole batch at once even where there are point masses.
    """
    (a_atoms, a_odds, a_line), (b_atoms, b_odds, b_line) = a.parts(), b.parts()
    _require_finite(way, a, b)
    shape = np.broadcast_shapes(a.batch_shape, b.batch_shape)
    both, found = lead(ends, len(shape)), np.zeros(shape)
    a_rest, b_rest = special.expit(-a_odds), special.expit(-b_odds)
    if a_line and b_line:
        beyond = Compared.of(way, a_line, b_line, once=True).rough_tails(both)[1]
        found += a_rest * b_rest * (beyond[0] - beyond[1])
    for value, mass in _weighed(b_atoms, b_odds) if a_line else ():
        assert a_line
        beyond = Against(way, a_line, value).tails(np.clip(both, -1e150, 1e150))[1]
        found += a_rest * mass * (beyond[0] - beyond[1])
    for value, mass in _weighed(a_atoms, a_odds):
        if b_line:
            found += mass * b_rest * _fixed_first(way, value, b_line, ends)
        if b_atoms:
            results = way.of(value, b_atoms.numbers)
            slack = _SAME * np.maximum(np.abs(results), np.abs(value) * (not way.divides))
            held = (results + slack >= ends[0]) & (results - slack <= ends[1])
            found += mass * (1 - b_rest) * b_atoms.share(lead(held, len(b.batch_shape)))
    return np.clip(found, 0, 1)


def _weighed(atoms: Finite | None, log_odds: Numbers) -> list[tuple[Array, Array]]:
    """List a law's point masses with their probabilities."""
    if not atoms:
        return []
    masses = np.exp(atoms.log_masses) * special.expit(log_odds)
    return list(zip(atoms.numbers, masses, strict=True))


def _fixed_first(way: Comparison, a: Array, b: Univariate, ends: Array) -> Array:
    """Give the probability that a fixed a, against a continuous b, is within two ends."""
    # The comparison is monotone in b but for a pole at 0, so it is in or out between these cuts.
    meeting = way.first(1 / ends if way.divides else -ends, a)[0]
    cuts = np.unique(np.clip(np.append(meeting[~np.isnan(meeting)], [0, 1]), -1e150, 1e150))
    cuts = np.unique(np.clip([-np.inf, *cuts, np.inf], b.link.lower, b.link.upper))
    results = way.of(a, np.clip(cuts[:-1], -1e200, None) / 2 + np.minimum(cuts[1:], 1e200) / 2)
    masses = np.diff(b.rough_tails(lead(cuts, len(b.batch_shape)))[0], axis=0)
    return masses[(results >= ends[0]) & (results <= ends[1])].sum(axis=0)
