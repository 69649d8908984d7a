"""The curves on which a comparison of two quantities is constant, on their link's scale."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...numerics import Array, Numbers


class Pair(NamedTuple):
    """The two links that give a comparison d, at a point w on the curve of all such pairs."""

    a: Array
    b: Array
    log_slope: Numbers = 0.0  # of a in d, at fixed b
    log_step: Numbers = 0.0  # of b in w
    log_rise: Numbers = 0.0  # of a in w


class Way:
    """The difference a - b on the real line; of two links, a log ratio or a log odds ratio."""

    mirrored = False
    """Whether the curves are given only for d ≥ 0, the groups changing places below."""

    def of(self, a: Array, b: Array) -> Array:
        """Give the comparison of two links."""
        return a - b

    def pair(self, w: Array, d: Array) -> Pair:
        """Give a point of d's curve."""
        return Pair(w + d, w)

    def places(self, a: Array, b: Array, d: Array) -> tuple[Array, Array]:
        """Give the w at which the curve passes a's values, and b's.

        It is nan for an a that is below the whole curve, and for a b that is above it.
        """
        return a - d, b

    def bends(self, d: Array) -> list[Array]:
        """Give the w at which the curve turns a corner."""
        return []

    def last_b(self, d: Array) -> Numbers:
        """Give the b beyond which no a is d above it."""
        return np.inf


class Quotient(Way):
    """The ratio of quantities that may be negative."""

    def of(self, a: Array, b: Array) -> Array:
        return a / b

    def pair(self, w: Array, d: Array) -> Pair:
        return Pair(w * d, w, np.log(np.abs(w)), 0.0, np.log(np.abs(d)))

    def places(self, a: Array, b: Array, d: Array) -> tuple[Array, Array]:
        return a / d, b

    def bends(self, d: Array) -> list[Array]:
        return [0 * d]


class PositiveGap(Way):
    """The difference of positive quantities, from their logs."""

    mirrored = True

    def of(self, a: Array, b: Array) -> Array:
        return np.exp(a) - np.exp(b)

    def pair(self, w: Array, d: Array) -> Pair:
        a = np.logaddexp(w, np.log(d))
        return Pair(a, w, -a, 0.0, w - a)

    def places(self, a: Array, b: Array, d: Array) -> tuple[Array, Array]:
        return a + np.log(-np.expm1(np.log(d) - a)), b

    def bends(self, d: Array) -> list[Array]:
        return [np.log(d)]


class ShareGap(Way):
    """The difference of probabilities, from their logits. Here w is the log of b / (1 - a)."""

    mirrored = True

    def of(self, a: Array, b: Array) -> Array:
        return special.expit(a) - special.expit(b)

    def pair(self, w: Array, d: Array) -> Pair:
        share, rest = special.log_expit(w), special.log_expit(-w)
        b, not_a = np.log1p(-d) + share, np.log1p(-d) + rest
        a, not_b = np.logaddexp(np.log(d), b), np.logaddexp(np.log(d), not_a)
        return Pair(a - not_a, b - not_b, -a - not_a, rest - not_b, share - a)

    def places(self, a: Array, b: Array, d: Array) -> tuple[Array, Array]:
        def at(u: Array) -> Array:
            log = special.log_expit(u)
            return u + np.log(-np.expm1(np.log(d) - log))

        return at(a), -at(-b)

    def bends(self, d: Array) -> list[Array]:
        return [np.log(d), -np.log(d)]

    def last_b(self, d: Array) -> Numbers:
        return -special.logit(d)


class ShareRatio(Way):
    """The log ratio of probabilities, from their logits. Here w is the logit of a."""

    mirrored = True

    def of(self, a: Array, b: Array) -> Array:
        return special.log_expit(a) - special.log_expit(b)

    def pair(self, w: Array, d: Array) -> Pair:
        not_a = special.log_expit(-w)
        not_b = np.logaddexp(np.log(-np.expm1(-d)), not_a - d)
        return Pair(w, special.log_expit(w) - d - not_b, -not_a, not_a - not_b)

    def places(self, a: Array, b: Array, d: Array) -> tuple[Array, Array]:
        log = special.log_expit(b) + d
        return a + 0 * d, np.where(d == 0, b, log - np.log(-np.expm1(log)))

    def bends(self, d: Array) -> list[Array]:
        return [-np.log(d)]

    def last_b(self, d: Array) -> Numbers:
        return -np.log(np.expm1(d))
