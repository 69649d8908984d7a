"""The law of y, averaged over draws of what its own law depends on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...numerics import Array, scalar
from ...numerics.estimate import estimated, fixed, mcse_of
from ..draws.draws import Draws
from ..formulas.finite import Finite
from ..level_sets.region import Region
from ..univariate import Univariate
from .compound import Compound

type Moment = Callable[[Univariate], Array]

_NARROW = 0.05  # y's laws, against the spread of their centres, are then too few for a density


class SampledCompound(Compound):
    """A compound law where x is one of many draws, so that each answer has a Monte Carlo error."""

    effective: float
    law_of: Callable[[Moment], Univariate] | None
    """Gives the law, over x, of a moment of y's law."""
    method = "average over simulated parameters"

    @classmethod
    def over(
        cls,
        count: int,
        given: Callable[[Array], Univariate],
        effective: float,
        law_of: Callable[[Moment], Univariate] | None = None,
    ) -> Univariate:
        """Average over so many draws, whose positions ``given`` takes."""
        positions = Finite.weighted(np.arange(count), np.zeros(count))
        law = cls(positions, given, None, effective, law_of)
        centres, spreads = given(positions.values[:: 1 + count // 500]).bulk()
        if law.integer or not np.median(spreads) < _NARROW * np.ptp(
            np.quantile(centres, [0.3, 0.7])
        ):
            return law
        draws = Draws.of(law.typical.draw((count,), fixed(1)), law.support)
        return DrawsOf(**draws.fields, law=law, share=effective / count)

    @cached_property
    def near(self) -> Array:
        positions = self.mixing.nodes(0)[0]
        return self.points(self.given(positions[:: 1 + len(positions) // 500]))

    def _estimate(self, value: Array, each: Array) -> Array:
        return estimated(value, np.std(each) / np.sqrt(self.effective))

    @property
    def mcse(self) -> float:
        return mcse_of(self.mean())

    def spreads_diverge(self) -> bool:
        spreads = self._over_draws(lambda law: law.std()).mean()
        return bool(spreads == np.inf)

    def _over_draws(self, moment: Moment) -> Univariate:
        if self.law_of:
            return self.law_of(moment)
        return Draws.of(np.broadcast_to(moment(self.typical), self.typical.batch_shape))

    def mean(self) -> Array:
        return self._mean

    @cached_property
    def _mean(self) -> Array:
        if not np.isfinite(mean := super().mean()):
            return mean
        if not np.isfinite(limit := self._over_draws(lambda law: law.mean()).mean()):
            return limit
        return self._estimate(mean, self.typical.mean())

    def std(self) -> Array:
        if not np.isfinite(mean := self.mean()):
            return mean if np.isnan(mean) else scalar(np.inf)

        def squares(law: Univariate) -> Array:
            return law.std() ** 2 + (law.mean() - mean) ** 2

        if not np.isfinite(std := np.sqrt(self.moment(squares))):
            return std
        if not np.isfinite(limit := self._over_draws(squares).mean()):
            return limit
        return self._estimate(std, squares(self.typical) / (2 * std))

    def tails(self, y: Array) -> tuple[Array, Array]:
        below, beyond = super().tails(y)
        if np.ndim(y):
            return below, beyond
        each = self.typical.tails(y)[0]
        return self._estimate(below, each), self._estimate(beyond, each)

    def between(self, a: Array, b: Array) -> Array:
        prob = super().between(a, b)
        return prob if np.ndim(prob) else self._estimate(prob, self.typical.between(a, b))

    def logpdf(self, y: Array) -> Array:
        log = super().logpdf(y)
        return log if np.ndim(y) else self._estimate(log, np.exp(self.typical.logpdf(y) - log))

    def _by_parts(self, question: Callable[[Compound], Array]) -> float:
        """Give an answer's Monte Carlo error, from its spread over eighths of the draws."""
        positions = self.mixing.nodes(0)[0]
        eighths = (Finite.weighted(own, np.zeros(len(own))) for own in np.array_split(positions, 8))
        return float(np.std([question(Compound(x, self.given, None)) for x in eighths]) / 7**0.5)

    def mode(self) -> Array:
        return estimated(super().mode(), self._by_parts(Compound.mode))

    def p_value(self, y: Array) -> Array:
        p = super().p_value(y)
        return p if np.ndim(y) else estimated(p, self._by_parts(lambda law: law.p_value(y)))

    def _shift(self, y: Array) -> float:
        """Give the Monte Carlo error of a quantile at y: that of its tail, over the density."""
        return float(mcse_of(self.tails(scalar(y))[0]) / np.exp(self.logpdf(scalar(y))))

    def ppf(self, p: Array) -> Array:
        y = super().ppf(p)
        return y if np.ndim(y) else estimated(y, self._shift(y))

    def _with_error(self, region: Region) -> Region:
        error = np.nanmax([0.0, self._shift(region.lower), self._shift(region.upper)])
        return replace(region, method=self.method, mcse=error)

    def interval(self, prob: float) -> Region:
        return self._with_error(super().interval(prob))

    def hpd(self, prob: float) -> Region:
        return self._with_error(super().hpd(prob))

    def __repr__(self) -> str:
        return "Predictive distribution, averaged over simulated parameters"


class DrawsOf(Draws):
    """Draws that stand in for a law, whose own moments say which of theirs exist."""

    law: Univariate
    share: float  # of the draws, that count as independent
    shared = (*Draws.shared, "law")

    def effective_size(self, values: Array) -> float:
        return values.size * self.share

    def mean(self) -> Array:
        return super().mean() if np.isfinite(own := self.law.mean()) else own

    def std(self) -> Array:
        return super().std() if np.isfinite(own := self.law.std()) else own
