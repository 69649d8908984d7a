"""Two independent groups, compared by a difference, a ratio or an odds ratio."""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from ..distributions.compound import Compound
from ..distributions.draws import Draws
from ..distributions.each import Each
from ..distributions.finite import Finite
from ..distributions.mixture import mix
from ..distributions.transformed import Monotone
from ..distributions.univariate import Univariate
from ..inputs.labels import join
from ..inputs.rules import PROBABILITY, fixed, single
from ..numerics import Array, Shape, quiet
from ..numerics.roots import lead
from ..shown import Rows
from ..verbs.checks import Check, Checks
from ..verbs.quantity import DRAWS, Parameters, Psi
from .fit import Fit

type Binary = Callable[[Array, Array], Array]


class Difference:
    """A way to compare a with b, solved for each of its arguments."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a - b

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        return result + b, np.float64(1)

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a - result


class Ratio(Difference):
    """a / b."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a / b

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        return result * b, b

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a / result


class OddsRatio(Difference):
    """The odds of a over those of b."""

    @staticmethod
    def of(a: Array, b: Array) -> Array:
        """Give the result."""
        return a * (1 - b) / (b * (1 - a))

    @staticmethod
    def first(result: Array, b: Array) -> tuple[Array, Array]:
        """Give a, and its slope in the result."""
        total = 1 - b + np.maximum(result, 0) * b
        return np.minimum(result * b / total, 1.0), b * (1 - b) / total**2

    @staticmethod
    def second(result: Array, a: Array) -> Array:
        """Give b."""
        return a / (a + result * (1 - a))


_WAYS = {"difference": Difference, "ratio": Ratio, "odds_ratio": OddsRatio}


class Against(Univariate):
    """The law of a comparison of a random a with a fixed b."""

    way: type[Difference]
    a: Univariate
    b: Array
    _fields = ("way", "a", "b")

    @property
    def _support(self) -> tuple[Array, Array]:
        ends = self.way.of(lead(np.array(self.a._support), np.ndim(self.b)), self.b)
        return ends.min(axis=0), ends.max(axis=0)

    def _logpdf(self, x: Array) -> Array:
        a, slope = self.way.first(x, self.b)
        return self.a._logpdf(a) + np.log(np.abs(slope))

    def _tails(self, x: Array) -> tuple[Array, Array]:
        a, slope = self.way.first(x, self.b)
        below, beyond = self.a._tails(a)
        return np.where(slope < 0, beyond, below), np.where(slope < 0, below, beyond)

    def _ppf(self, p: Array) -> Array:
        return self.way.of(self.a._ppf(p), self.b)  # in reverse where b < 0, which no grid minds

    def _rvs(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.way.of(self.a._rvs(shape, rng), self.b)


class Compared(Compound):
    """The law of a comparison of two independent quantities, by one integral over b."""

    way: type[Difference]
    a: Univariate
    _fields = (*Compound._fields, "way", "a")

    @classmethod
    def _between(cls, way: type[Difference], a: Univariate, b: Univariate) -> "Compared":
        marks = np.append(a._support, a._ppf(np.array([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])))
        return cls._of(b, partial(Against._of, way, a), partial(_solved, way, marks), way, a)

    @cached_property
    def _support(self) -> tuple[Array, Array]:  # type: ignore[override]
        (a_low, a_high), (b_low, b_high) = self.a._support, self.mixing._support
        if self.way is Ratio and b_low < 0 <= b_high:
            return -np.inf, np.inf
        corners = self.way.of(np.array([a_low, a_high])[:, None], np.array([b_low, b_high]))
        return np.nanmin(corners), np.nanmax(corners)

    def _power(self, k: int) -> Array:
        """Give the mean of a ratio's kth power, which is a product of one mean for each group."""
        odds = self.way is OddsRatio
        top = self.a._expect(lambda a: (a / (1 - a) if odds else a) ** k)
        lower, upper = self.mixing._support
        if lower < 0 < upper and self.mixing._parts()[2]:
            return np.float64(np.nan if k % 2 else np.inf)
        return top * self.mixing._expect(lambda b: ((1 - b) / b if odds else 1 / b) ** k)

    def _mean(self) -> Array:
        return self.a._mean() - self.mixing._mean() if self.way is Difference else self._power(1)

    def _std(self) -> Array:
        if self.way is Difference:
            return np.hypot(self.a._std(), self.mixing._std())
        mean = self._mean()
        return np.sqrt(self._power(2) - mean**2) if np.isfinite(mean) else np.abs(mean)

    def _title(self) -> str:
        return f"{self.way.__name__} of {self.a!r} and {self.mixing!r}"


def _solved(way: type[Difference], marks: Array, results: Array) -> Array:
    return way.second(results[:, None], marks)


def compared(way: type[Difference], a: Univariate, b: Univariate) -> Univariate:
    """Give the exact law of a comparison, whether each side has point masses, a density or both."""
    (a_atoms, a_odds, a_line), (b_atoms, b_odds, b_line) = a._parts(), b._parts()
    if not a_atoms:
        assert a_line
        return Compared._between(way, a_line, b)
    laws: list[Any] = [Compared._between(way, a_line, b)] if a_line else []
    logs = [-np.logaddexp(0, a_odds)] * len(laws)
    listed = a_atoms._log_masses - np.logaddexp(0, -a_odds)
    if b_atoms:
        results = way.of(a_atoms._numbers[:, None], b_atoms._numbers).ravel()
        if not np.isfinite(results).all():
            raise ValueError(
                f"A {way.__name__} must be finite, but {a!r} and {b!r} give weight to an end of the range. Use the difference."
            )
        laws.append(
            Finite._merged(results, (a_atoms._log_masses[:, None] + b_atoms._log_masses).ravel())
        )
        logs.append(-np.logaddexp(0, -a_odds) - np.logaddexp(0, -b_odds))
    for value, log in zip(a_atoms._numbers, listed, strict=True) if b_line else ():
        change = Monotone.on(partial(way.of, value), b_line)
        laws.append(
            change.image(b_line)
            if change
            else Draws._from(way.of(value, b_line._rvs((DRAWS,), fixed())))
        )  # type: ignore[union-attr]
        logs.append(log - np.logaddexp(0, b_odds))
    return laws[0] if len(laws) == 1 else mix(laws, logs)  # type: ignore[no-any-return]


class Pair(Parameters):
    """The comparisons of one quantity between two groups."""

    def __init__(self, names: tuple[str, ...], a: Univariate, b: Univariate, shape: Shape) -> None:
        self.names, self.a, self.b, self.batch_shape = names, a, b, shape
        self._laws: dict[Hashable, Univariate] = {}

    def marginal(self, name: Hashable) -> Univariate:
        """Give one comparison's law."""
        if name not in self._laws:
            shape, way = self.batch_shape, _WAYS[str(name)]
            if shape:
                law = Each._from(
                    [self.member(shape, i).marginal(name) for i in range(prod(shape))], shape
                )
            elif drawn := [side for side in (self.a, self.b) if isinstance(side, Draws)]:
                values = self.draws(DRAWS, fixed())[0][name]
                law = type(drawn[0])._from(
                    values, (0 if way is not Difference and values.min() >= 0 else -np.inf, np.inf)
                )
            else:
                law = compared(way, self.a, self.b)
            self._laws[name] = law
        return self._laws[name]

    def base(self, psi: Psi) -> Any:
        """Give the comparison of which ``psi`` is a one-to-one function, if that is exact."""
        return None if isinstance(self.a, Draws) or isinstance(self.b, Draws) else super().base(psi)

    def of(self, psi: Psi, count: int = DRAWS, rng: Any = None) -> Univariate:
        """Give the law of ``psi``."""
        return super().of(psi, count, rng) if psi.function else self.marginal(psi.arguments[0])

    def draws(self, count: int, rng: np.random.Generator) -> tuple[dict[Hashable, Array], Shape]:
        """Pair the groups' draws. Chains keep their order, and the other group's are shuffled."""
        lead_is_b = isinstance(self.b, Draws) and not isinstance(self.a, Draws)
        one, other = (self.b, self.a) if lead_is_b else (self.a, self.b)
        x = one.values if isinstance(one, Draws) else one._rvs((count,), rng)
        if isinstance(other, Draws):
            # Shifted, since two chains run from one seed would move together.
            y = np.resize(np.roll(other.values, other.values.size // 3 + 1), x.shape)
        else:
            y = other._rvs(x.shape, rng)
        a, b = (y, x) if lead_is_b else (x, y)
        return {name: _WAYS[str(name)].of(a, b) for name in self.names}, x.shape

    def member(self, shape: Shape, position: int) -> "Pair":
        """Select one member of a batch."""
        return (
            Pair(self.names, self.a._take(shape, position), self.b._take(shape, position), ())
            if shape
            else self
        )  # type: ignore[arg-type]


class Contrast(Fit):
    """A fit for two independent groups, a and b."""

    groups: tuple[Fit, Fit]
    _psi: Any

    def __init__(self, a: Fit, b: Fit, psi: Any) -> None:
        shape, labels, places = join(
            ("fit_a", a.batch_shape, a._labels), ("fit_b", b.batch_shape, b._labels)
        )
        places = [
            np.broadcast_to(np.arange(prod(f.batch_shape)).reshape(f.batch_shape), shape)
            if at is None
            else at
            for f, at in zip((a, b), places, strict=True)
        ]
        self.__dict__.update(
            groups=(a, b), _psi=psi, batch_shape=shape, _labels=labels, _places=places
        )

    def _laws(self, stage: str) -> list[Univariate]:
        laws = [getattr(fit, stage).of(fit._before.read(self._psi)) for fit in self.groups]
        return [
            law._take(fit.batch_shape, at)
            for law, fit, at in zip(laws, self.groups, self.__dict__["_places"], strict=True)
        ]

    @cached_property
    def _before(self) -> Pair:  # type: ignore[override]
        laws = self._laws("_before")
        shares = all(np.min(law._support[0]) >= 0 and np.max(law._support[1]) <= 1 for law in laws)
        return Pair(tuple(_WAYS)[: 2 + shares], *laws, self.batch_shape)  # type: ignore[call-arg]

    @cached_property
    def _after(self) -> Pair:  # type: ignore[override]
        return Pair(self._before.names, *self._laws("_after"), self.batch_shape)  # type: ignore[call-arg]

    @property
    def method(self) -> str:  # type: ignore[override]
        """How the posterior is found."""
        drawn = isinstance(self._after.a, Draws) or isinstance(self._after.b, Draws)
        return "from draws" if drawn else "exact, by quadrature"

    def _member(self, position: int) -> "Contrast":
        a, b = (
            fit._member(at.flat[position])
            for fit, at in zip(self.groups, self.__dict__["_places"], strict=True)
        )
        return Contrast(a, b, self._psi)

    def _both(self, of: str, level: float, run: Callable[[Fit], Checks]) -> Checks:
        """Give both groups' checks as one set."""
        found = [
            (f"{side}: {name}", check, at)
            for side, fit, at in zip("ab", self.groups, self.__dict__["_places"], strict=True)
            for name, check in run(fit).items()
        ]
        checks = [
            Check.of(
                name,
                np.asarray(c.p_value).flat[at],
                level / len(found),
                reason=c.reason,
                statistic=c.statistic,
                reference=c.reference,
                observed=c.observed,
                method=c.method,
                mcse=np.asarray(c.mcse).flat[at],
            )
            for name, c, at in found
        ]
        return Checks(
            of,
            [check._dressed(self.batch_shape, self._labels) for check in checks],
            level,
            self._labels,
        )

    def check_model(self, level: float = 0.05) -> Checks:
        """Check the model in both groups."""
        return self._both(
            "model", single("level", level, PROBABILITY), lambda fit: fit.check_model()
        )

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check the prior in both groups."""
        return self._both(
            "prior",
            single("level", level, PROBABILITY),
            lambda fit: fit.check_prior(invariant=invariant),
        )

    @quiet
    def to_datatree(self, draws: int = 1000) -> Any:
        """Give the comparisons' prior and posterior draws, for one pair of groups."""
        import arviz as az

        if self.batch_shape:
            raise ValueError(
                f"to_datatree takes one contrast, but this is a batch of shape {self.batch_shape}. Select the groups first."
            )
        stages = {"posterior": self._after, "prior": self._before}
        drawn = {group: pair.draws(4 * draws, fixed())[0] for group, pair in stages.items()}
        return az.from_dict(
            {
                g: {k: v if v.ndim == 2 else v.reshape(4, -1) for k, v in own.items()}
                for g, own in drawn.items()
            }
        )

    def _ingredients(self) -> Rows:
        name = self.groups[0]._before.read(self._psi).name
        rows = [
            (f"{label} of {side}", text)
            for side, fit in zip("ab", self.groups, strict=True)
            for label, text in fit._ingredients()
        ]
        return [("contrast", f"{name} in group a against group b"), *rows]


@quiet
def contrast(fit_a: Fit, fit_b: Fit, psi: Any = None) -> Contrast:
    """Compare a quantity between two independent groups.

    The result is a fit whose parameters are ``difference`` (a - b), ``ratio`` and, for
    probabilities, ``odds_ratio``. It is exact, by quadrature, when both fits are.

    >>> import ppl_bayes as pb
    >>> a, b = (pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=s) for s in (15, 9))
    >>> round(contrast(a, b, "theta").posterior("difference").sf(0), 6)
    0.971077
    """
    for name, fit in (("fit_a", fit_a), ("fit_b", fit_b)):
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a fit, but {name}={fit!r}. Pass model.fit(data).")
    found = Contrast(fit_a, fit_b, psi)
    _ = found._before  # refuse an unknown psi now
    return found
