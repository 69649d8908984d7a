"""Two independent groups, compared by a difference, a ratio or an odds ratio."""

from collections.abc import Callable, Hashable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..distributions.comparisons import WAYS, Difference, compared
from ..distributions.draws import Draws
from ..distributions.each import Each
from ..distributions.univariate import Univariate
from ..inputs.labels import join
from ..inputs.rules import PROBABILITY, fixed, single
from ..numerics import Array, Shape, quiet
from ..numerics.batches import numbered
from ..shown import Rows
from ..verbs.checks import Check, Checks
from ..verbs.functions import Portable
from ..verbs.quantity import DRAWS, Parameters, Psi
from .fit import Fit
from .lazy import Lazy


class Pair(Parameters):
    """The comparisons of one quantity between two groups."""

    def __init__(
        self, names: tuple[Hashable, ...], a: Univariate, b: Univariate, shape: Shape
    ) -> None:
        self.names, self.a, self.b, self.batch_shape = names, a, b, shape
        self._laws: dict[Hashable, Univariate] = {}

    def marginal(self, name: Hashable) -> Univariate:
        """Give one comparison's law."""
        if name not in self._laws:
            shape, way = self.batch_shape, WAYS[str(name)]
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
        return {name: WAYS[str(name)].of(a, b) for name in self.names}, x.shape

    def member(self, shape: Shape, position: int) -> "Pair":
        """Select one member of a batch."""
        return (
            Pair(self.names, self.a._take(shape, position), self.b._take(shape, position), ())
            if shape
            else self
        )


class Contrast(Fit, Portable):
    """A fit for two independent groups, a and b."""

    groups: tuple[Fit, Fit]
    _psi: Any
    _places: list[Array]  # of each member, in each group's batch

    def __init__(self, a: Fit, b: Fit, psi: Any) -> None:
        shape, labels, places = join(
            ("fit_a", a.batch_shape, a._labels), ("fit_b", b.batch_shape, b._labels)
        )
        places = [
            np.broadcast_to(numbered(f.batch_shape), shape) if at is None else at
            for f, at in zip((a, b), places, strict=True)
        ]
        self.__dict__.update(
            groups=(a, b), _psi=psi, batch_shape=shape, _labels=labels, _places=places
        )

    def _laws(self, stage: str) -> tuple[Any, Any]:
        laws = [getattr(fit, stage).of(fit._before.read(self._psi)) for fit in self.groups]
        a, b = (
            law._take(fit.batch_shape, at)
            for law, fit, at in zip(laws, self.groups, self._places, strict=True)
        )
        return a, b

    @cached_property
    def _before(self) -> Pair:
        laws = self._laws("_before")
        shares = all(np.min(law._support[0]) >= 0 and np.max(law._support[1]) <= 1 for law in laws)
        return Pair(tuple(WAYS)[: 2 + shares], *laws, self.batch_shape)

    @cached_property
    def _after(self) -> Pair:
        return Pair(self._before.names, *self._laws("_after"), self.batch_shape)

    @property
    def method(self) -> str:
        """How the posterior is found."""
        drawn = isinstance(self._after.a, Draws) or isinstance(self._after.b, Draws)
        return "from draws" if drawn else "exact, by quadrature"

    def _member(self, position: Array) -> "Contrast":
        a, b = (
            fit._member(at.flat[position])
            for fit, at in zip(self.groups, self._places, strict=True)
        )
        return Contrast(a, b, self._psi)

    def _both(self, of: str, level: float, run: Callable[[Fit], Checks]) -> Checks:
        """Give both groups' checks as one set."""
        found = [
            (f"{side}: {name}", check, at)
            for side, fit, at in zip("ab", self.groups, self._places, strict=True)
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
                "to_datatree takes one contrast, but this is a batch of shape "
                f"{self.batch_shape}. Select the groups first."
            )
        stages = {"posterior": self._after, "prior": self._before}
        drawn = {group: pair.draws(4 * draws, fixed())[0] for group, pair in stages.items()}
        return az.from_dict(
            {
                g: {k: v if v.ndim == 2 else v.reshape(4, -1) for k, v in own.items()}
                for g, own in drawn.items()
            }
        )

    def _null(self, psi: Any) -> float | None:
        return WAYS[psi].of(0.5, 0.5) if isinstance(psi, str) else None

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
    fit_a, fit_b = (fit.compute() if isinstance(fit, Lazy) else fit for fit in (fit_a, fit_b))
    for name, fit in (("fit_a", fit_a), ("fit_b", fit_b)):
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a fit, but {name}={fit!r}. Pass model.fit(data).")
    found = Contrast(fit_a, fit_b, psi)
    _ = found._before  # refuse an unknown psi now
    return found
