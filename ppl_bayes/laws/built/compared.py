"""The laws of a difference, a ratio and an odds ratio of two independent quantities."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from ...numerics import Array, Function, Numbers, Shape, scalar
from ...numerics.batches import lead
from ...numerics.warp import IDENTITY, LOG, LOGIT, Link, Map, Unlink
from ..formulas.finite import Finite
from ..level_sets.ordering import Line
from ..univariate import Ends, Univariate
from .compound import Compound
from .each import Each
from .expectation import mean_by, std_by
from .image import Piecewise
from .linear_normal import OverSpread
from .mapped import Mapped
from .mixture import mix, parts_of
from .pairing import Paired, PositiveGap, Quotient, ShareGap, ShareRatio, Way
from .tabulated import interpolated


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


class Against(Univariate):
    """The law of a comparison of a random a with a fixed b."""

    way: Comparison
    a: Univariate
    b: Array

    @property
    def support(self) -> Ends:
        ends = self.way.of(lead(np.array(self.a.support), np.ndim(self.b)), self.b)
        return ends.min(axis=0), ends.max(axis=0)

    def logpdf(self, x: Array) -> Array:
        a, slope = self.way.first(x, self.b)
        return self.a.logpdf(a) + np.log(np.abs(slope))

    def tails(self, x: Array) -> tuple[Array, Array]:
        a, slope = self.way.first(x, self.b)
        below, beyond = self.a.tails(a)
        return np.where(slope < 0, beyond, below), np.where(slope < 0, below, beyond)

    def ppf(self, p: Array) -> Array:
        return self.way.of(self.a.rough_ppf(p), self.b)  # it serves only to lay out a grid

    def mean(self) -> Array:
        mean, b = mean_by(self.a, self.way.scale), self.way.scale(self.b)
        return mean / b if self.way.divides else mean - b

    def std(self) -> Array:
        return std_by(self.a, self.way.scale) / np.abs(self.way.scale(self.b)) ** self.way.divides

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return self.way.of(self.a.draw(shape, rng), self.b)


class Compared(Mapped):
    """The comparison of two continuous quantities, whose moments come from each group's own."""

    way: Comparison
    a: Univariate
    b: Univariate

    @classmethod
    def of(cls, way: Comparison, a: Univariate, b: Univariate) -> Self:
        """Choose the scale on which no mass of either group is lost."""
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
        first, second = (_for_integrals(law, link) for law in (a, b))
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

    def __repr__(self) -> str:
        name = next(name for name, way in COMPARISONS.items() if way == self.way)
        return f"The {name} of {self.a!r} and {self.b!r}"


def _for_integrals(law: Univariate, link: Link) -> Univariate:
    """Give the law of the link, as a table if each value of its density is an integral."""
    linked = law.linked(link)
    dear = any(isinstance(part, OverSpread) for part in parts_of(law))
    return interpolated(linked) if dear else linked


def compared(way: Comparison, a: Univariate, b: Univariate) -> Univariate:
    """Give the exact law of a comparison, whether each side has point masses, a density or both."""
    (a_atoms, a_odds, a_line), (b_atoms, b_odds, b_line) = a.parts(), b.parts()
    if a_line and b_line and not (a_atoms or b_atoms):
        return Compared.of(way, a_line, b_line)
    if shape := np.broadcast_shapes(a.batch_shape, b.batch_shape):
        return Each.of(
            [compared(way, a.take(shape, i), b.take(shape, i)) for i in range(prod(shape))], shape
        )
    (a_listed, a_rest), (b_listed, b_rest) = (
        special.log_expit([odds, -odds]) for odds in (a_odds, b_odds)
    )
    ends = [way.scale(atoms.numbers) for atoms in (a_atoms, b_atoms) if atoms]
    if way.divides and (
        not np.isfinite(np.concatenate(ends)).all() or (b_atoms and not ends[-1].all())
    ):
        raise ValueError(
            f"A ratio must be finite, but {a!r} and {b!r} give weight to an end of the range. Use "
            "the difference."
        )
    found: list[tuple[Univariate, Numbers]] = []
    if a_line and b_line:
        found.append((Compared.of(way, a_line, b_line), a_rest + b_rest))
    if a_line and b_atoms:
        found.append((Compound(b_atoms, partial(Against, way, a_line), None), a_rest + b_listed))
    if a_atoms and b_atoms:
        results = way.of(a_atoms.numbers[:, None], b_atoms.numbers).ravel()
        logs = (a_atoms.log_masses[:, None] + b_atoms.log_masses).ravel()
        found.append((Finite.merged(results, logs), a_listed + b_listed))
    if a_atoms and b_line:
        for value, log in zip(a_atoms.numbers, a_atoms.log_masses, strict=True):
            function = Piecewise.on(partial(way.of, value), b_line)
            assert function
            found.append((function.image(b_line), a_listed + log + b_rest))
    return found[0][0] if len(found) == 1 else mix(*zip(*found, strict=True))
