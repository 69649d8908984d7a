"""Two independent groups, compared by a difference, a ratio or an odds ratio."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...laws.built.compared import comparisons
from ...laws.draws.draws import Simulated
from ...laws.law import NoPrior
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...numerics.batches import numbered
from ...numerics.estimate import fixed
from ...numerics.functions import Portable
from ...updates.pair import TwoGroups
from ...updates.posterior import Posterior
from ..inputs.arguments import probability
from ..inputs.kinds import PsiLike
from ..inputs.labels import join
from ..results.checks import Checks
from ..results.shown import Card
from .fit import Fit
from .lazy import LazyFit

if TYPE_CHECKING:
    import xarray as xr


class Contrast(Fit, Portable):
    """A fit for two independent groups, a and b."""

    groups: tuple[Fit, Fit]
    _psi: PsiLike
    _places: list[Array]  # of each member, in each group's batch

    def __init__(self, a: Fit, b: Fit, psi: PsiLike) -> None:
        shape, labels, found = join(
            ("fit_a", a.batch_shape, a.labels), ("fit_b", b.batch_shape, b.labels)
        )
        places = [
            np.broadcast_to(numbered(f.batch_shape), shape) if at is None else at
            for f, at in zip((a, b), found, strict=True)
        ]
        vars(self).update(groups=(a, b), _psi=psi, batch_shape=shape, labels=labels, _places=places)

    def _laws(self, stage: Callable[[Fit], Posterior]) -> list[Univariate | None]:
        laws = (stage(fit).proper(fit.before.read(self._psi)) for fit in self.groups)
        return [
            law and law.take(fit.batch_shape, at)
            for law, fit, at in zip(laws, self.groups, self._places, strict=True)
        ]

    @cached_property
    def before(self) -> TwoGroups:
        a, b = self._laws(lambda fit: fit.before)
        return TwoGroups(
            comparisons(law.link if law else None for law in (a, b)), a, b, self.batch_shape
        )

    @cached_property
    def after(self) -> TwoGroups:
        a, b = self._laws(lambda fit: fit.after)
        return TwoGroups(self.before.names, a, b, self.batch_shape)

    @property
    def method(self) -> str:
        return (
            "from draws"
            if any(isinstance(side, Simulated) for side in self.after.sides)
            else "exact, by quadrature"
        )

    def member(self, position: int) -> "Contrast":
        a, b = (
            fit.member(at.flat[position]) for fit, at in zip(self.groups, self._places, strict=True)
        )
        return Contrast(a, b, self._psi) if self.batch_shape else self

    def _both(self, of: str, level: float, run: Callable[[Fit], Checks]) -> Checks:
        """Give both groups' checks as one set."""
        checks = [
            replace(
                check,
                name=f"{side}: {name}",
                p_value=np.asarray(check.p_value).flat[at],
                mcse=np.asarray(check.mcse).flat[at],
            )
            for side, fit, at in zip("ab", self.groups, self._places, strict=True)
            for name, check in run(fit).items()
        ]
        return Checks.of(of, checks, probability("level", level), self.batch_shape, self.labels)

    def check_model(self, level: float = 0.05) -> Checks:
        """Check the model in both groups."""
        return self._both("model", level, lambda fit: fit.check_model())

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check the prior in both groups."""
        return self._both("prior", level, lambda fit: fit.check_prior(invariant=invariant))

    @quiet
    def to_datatree(self, draws: int = 1000) -> "xr.DataTree":
        """Give the comparisons' prior and posterior draws, for one pair of groups."""
        import arviz as az

        if self.batch_shape:
            raise ValueError(
                f"to_datatree takes one contrast, but this is a batch of shape {self.batch_shape}. "
                "Select the groups first."
            )
        drawn = {"posterior": self.after.draws(4 * draws, fixed())[0]}
        with suppress(NoPrior):
            drawn["prior"] = self.before.draws(4 * draws, fixed())[0]
        return az.from_dict(
            {
                g: {k: v if v.ndim == 2 else v.reshape(4, -1) for k, v in own.items()}
                for g, own in drawn.items()
            }
        )

    def ingredients(self) -> Card:
        name = self.groups[0].before.read(self._psi).name
        rows = [
            (f"{label} of {side}", text)
            for side, fit in zip("ab", self.groups, strict=True)
            for label, text in fit.ingredients().rows
        ]
        return Card("Ingredients", [("contrast", f"{name} in group a against group b"), *rows])


@quiet
def contrast(fit_a: Fit, fit_b: Fit, psi: PsiLike = None) -> Contrast:
    """Compare a quantity between two independent groups.

    The result is a fit whose parameters are ``difference`` (a - b), ``ratio`` and, for
    probabilities, ``odds_ratio``. It is exact, by quadrature, when both fits are.

    >>> import ppl_bayes as pb
    >>> a, b = (pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=s) for s in (15, 9))
    >>> round(contrast(a, b, "theta").posterior("difference").sf(0), 6)
    0.971077
    """
    fit_a, fit_b = (fit.compute() if isinstance(fit, LazyFit) else fit for fit in (fit_a, fit_b))
    for name, fit in (("fit_a", fit_a), ("fit_b", fit_b)):
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a fit, but {name}={fit!r}. Pass model.fit(data).")
    found = Contrast(fit_a, fit_b, psi)
    _ = found.before  # refuse an unknown psi now
    return found
