"""Two independent groups, compared by a difference, a ratio or an odds ratio."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...laws.built.compared import comparisons
from ...laws.draws.draws import Simulated
from ...laws.law import NoPrior
from ...laws.univariate import Univariate
from ...numerics import Array, quiet, scalar
from ...numerics.batches import numbered
from ...numerics.estimate import fixed, mcse_of
from ...numerics.functions import Portable
from ...numerics.text import chance
from ...updates.pair import TwoGroups
from ...updates.posterior import Posterior
from ..distributions.distribution import Distribution
from ..inputs.arguments import probability
from ..inputs.discrepancies import Statistics, level_and_discrepancies
from ..inputs.kinds import Hypothesis, PsiLike
from ..inputs.labels import join
from ..results.checks import Checks
from ..results.result import table
from ..results.shown import Card
from .described import member_in_words, side_by_side
from .estimates import Estimates, first_laws
from .fit import Fit
from .lazy import LazyFit
from .of_model import ModelFit

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ..display.contrast_report import ContrastReport

UNNAMED = "a", "b"
_MEANINGS = {"difference": "{} - {}", "ratio": "{} / {}", "odds_ratio": "odds in {} / odds in {}"}


class Contrast(Fit, Portable):
    """A fit for two independent groups.

    Attributes
    ----------
    groups, names
        The two fits, and what they are called: "a" and "b" unless they were given names.
    """

    groups: tuple[Fit, Fit]
    names: tuple[str, str]
    _psi: PsiLike
    _places: list[Array]  # of each member, in each group's batch

    def __init__(self, a: Fit, b: Fit, psi: PsiLike, names: tuple[str, str] = UNNAMED) -> None:
        shape, labels, found = join(
            ("fit_a", a.batch_shape, a.labels), ("fit_b", b.batch_shape, b.labels)
        )
        places = [
            np.broadcast_to(numbered(f.batch_shape), shape) if at is None else at
            for f, at in zip((a, b), found, strict=True)
        ]
        vars(self).update(groups=(a, b), names=names, batch_shape=shape, labels=labels)
        vars(self).update(_psi=psi, _places=places)

    def _laws(self, stage: Callable[[Fit], Posterior]) -> list[Univariate | None]:
        laws = (stage(fit).proper(fit.before.read(self._psi)) for fit in self.groups)
        return [
            law and law.take(fit.batch_shape, at)
            for law, fit, at in zip(laws, self.groups, self._places, strict=True)
        ]

    @cached_property
    def before(self) -> TwoGroups:
        a, b = self._laws(lambda fit: fit.before)
        names = comparisons(law.link if law else None for law in (a, b))
        # An improper prior has no range to read, but its posterior has.
        ranged = (a, b) if a and b else self._laws(lambda fit: fit.after)
        signed = any(not law or law.labelled or law.link.lower < 0 for law in ranged)
        return TwoGroups(names, a, b, self.batch_shape).described(meanings(self.names), signed)

    @cached_property
    def after(self) -> TwoGroups:
        a, b = self._laws(lambda fit: fit.after)
        first, second = (
            np.broadcast_to(fit.after.unmoved, fit.batch_shape).ravel()[at]
            for fit, at in zip(self.groups, self._places, strict=True)
        )
        return TwoGroups(self.before.names, a, b, self.batch_shape, first & second)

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
        return Contrast(a, b, self._psi, self.names) if self.batch_shape else self

    def _both(self, of: str, level: float, run: Callable[[Fit], Checks]) -> Checks:
        """Give both groups' checks as one set."""
        checks = [
            replace(
                check,
                name=f"{side}: {name}",
                p_value=np.asarray(check.p_value).flat[at],
                mcse=np.asarray(check.mcse).flat[at],
            )
            for side, fit, at in zip(self.names, self.groups, self._places, strict=True)
            for name, check in run(fit).items()
        ]
        return Checks.of(of, checks, probability("level", level), self.batch_shape, self.labels)

    def check_model(
        self, level: float | Statistics = 0.05, discrepancy: Statistics | None = None
    ) -> Checks:
        """Check the model in both groups, by its own discrepancies or by yours.

        Parameters
        ----------
        level, discrepancy
            As for one fit. The groups share the level.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(1, 1))
        >>> both = pb.contrast(coin.fit([1, 0, 1, 1, 0, 1]), coin.fit([0, 0, 1, 0, 1, 0]))
        >>> both.check_model().passed
        True
        """
        level, named = level_and_discrepancies(level, discrepancy)
        own: dict[str, Any] = {"discrepancy": named} if named else {}
        return self._both("model", level, lambda fit: fit.check_model(**own))

    def check_prior(self, level: float = 0.05, invariant: bool = False) -> Checks:
        """Check the prior in both groups.

        Parameters
        ----------
        level, invariant
            As for one fit. The groups share the level.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(1, 1))
        >>> both = pb.contrast(coin.fit(n=20, successes=15), coin.fit(n=20, successes=9))
        >>> list(both.check_prior())
        ['a: theta', 'b: theta']
        """
        checks = self._both("prior", level, lambda fit: fit.check_prior(invariant=invariant))
        prior_free = all(isinstance(fit, ModelFit) for fit in self.groups)
        return checks.resting_on(self.check_model) if prior_free else checks

    def repair(self, level: float = 0.05) -> "Contrast":
        """Give the contrast after ``repair`` of each group whose prior conflicts with its data.

        The groups share the level, as in ``check_prior``. Each of ``groups`` has its ``repaired``.

        Parameters
        ----------
        level
            The level of that check.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(10, 40))
        >>> both = pb.contrast(coin.fit(n=20, successes=15), coin.fit(n=20, successes=4))
        >>> both.check_prior().passed, both.repair().check_prior().passed
        (False, True)
        """
        half = probability("level", level) / 2
        a, b = (fit.repair(half) if fit.check_prior(half).failures else fit for fit in self.groups)
        same = a is self.groups[0] and b is self.groups[1]
        return self if same else Contrast(a, b, self._psi, self.names)

    @quiet
    def to_datatree(self, draws: int = 1000) -> "xr.DataTree":
        """Give the comparisons' prior and posterior draws, for one pair of groups.

        Parameters
        ----------
        draws
            How many in each of four chains.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(1, 1))
        >>> both = pb.contrast(coin.fit(n=20, successes=15), coin.fit(n=20, successes=9))
        >>> both.to_datatree(100).posterior["difference"].shape
        (4, 100)
        """
        import arviz as az

        if self.batch_shape:
            raise ValueError(
                f"to_datatree takes one contrast, but this is a batch of shape {self.batch_shape}. "
                "Select the groups first."
            )
        drawn = {"posterior": self.after.draws(4 * draws, fixed())[0]}
        with suppress(NoPrior):
            drawn["prior"] = self.before.draws(4 * draws, fixed())[0]
        chains = {
            g: {k: v if v.ndim == 2 else v.reshape(4, -1) for k, v in own.items()}
            for g, own in drawn.items()
        }
        return self._noted(az.from_dict(chains))

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give each comparison's median and equal-tailed credible interval.

        Unlike a highest-density region, a ratio's only inverts when the groups are swapped.

        Parameters
        ----------
        prob
            The probability that each interval holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(1, 1))
        >>> both = pb.contrast(coin.fit(n=20, successes=15), coin.fit(n=20, successes=9))
        >>> both.summary().loc["ratio", "median"].round(1).item()
        1.6
        """
        import pandas as pd

        def of(law: Distribution) -> "pd.DataFrame":
            region = law.interval(prob)
            ends = {"lower": region.lower, "upper": region.upper, "prob": region.prob}
            return table({"median": law.median()} | ends)

        tables = {name: of(self.posterior(name)) for name in self.before.headline}
        joined = pd.concat(tables, names=["parameter"])
        return joined if self.batch_shape else joined.droplevel(1)

    def to_dataframe(self, prob: float = 0.95) -> "pd.DataFrame":
        """Give ``summary``, which is what prints, and then the columns that any fit has.

        For a ratio, quote ``lower`` and ``upper``: the highest-density region depends on which
        group is on top.

        Parameters
        ----------
        prob
            The probability that each interval holds.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> coin = pb.BernoulliModel(pb.Beta(1, 1))
        >>> both = pb.contrast(coin.fit(n=20, successes=15), coin.fit(n=20, successes=9))
        >>> list(both.to_dataframe().index)
        ['difference', 'ratio', 'odds_ratio']
        """
        usual = super().to_dataframe(prob)
        return self.summary(prob).assign(**{str(k): v.array for k, v in usual.items()})

    @property
    def as_stated(self) -> "Contrast | None":
        """The contrast before a repair changed either prior; None if none did."""
        if not any(fit.repaired and fit.repaired.changed for fit in self.groups):
            return None
        a, b = (fit.repaired.original if fit.repaired else fit for fit in self.groups)
        return Contrast(a, b, self._psi, self.names)

    # What is shown.

    @cached_property
    def _quantity(self) -> str:
        return self.groups[0].before.read(self._psi).name

    def meaning(self, name: Hashable) -> str:
        """Write a comparison in terms of the groups' names, as "drug - placebo"."""
        return _MEANINGS[str(name)].format(*self.names)

    def estimates(self, prob: float, most: int) -> Estimates:
        """Give medians and equal-tailed intervals, which invert when the groups are swapped."""
        laws = {f"{n} ({self.meaning(n)})": self.after.marginal(n) for n in self.before.headline}
        return Estimates.of(laws, self, prob, most, tails=True)

    def alone(self, prob: float) -> Estimates:
        """Give the same for the quantity in each group of one contrast."""
        laws = zip(self.names, self.after.sides, strict=True)
        named = {f"{self._quantity} in {name}": law for name, law in laws}
        return Estimates.of(named, self, prob, 1, tails=True)

    @quiet
    def _greater(self, most: int) -> list[str]:
        """Write P(a > b) for the first members."""
        law = first_laws(self.after.marginal("difference"), self.batch_shape, most)
        above = law.tails(scalar(0))[1]
        sure = "above 0.9999999" if law.parts().line else "1"  # a density leaves some doubt
        return [
            sure if (text := chance(float(p), mcse_of(p))) == "1" else text
            for p in (above if law.batch_shape else [above])
        ]

    @quiet
    def direction(self) -> str:
        """Say how probable it is that the quantity is greater in one contrast's first group."""
        (first, second), law = self.names, self.after.marginal("difference")
        tied = law.between(scalar(0), scalar(0)) if law.parts().atoms else 0.0
        same = f", and that it is the same in both, {chance(float(tied), mcse_of(tied))}"
        return (
            f"The probability that {self._quantity} is greater in {first} than in {second} is "
            f"{self._greater(1)[0]}{same * bool(tied)}."
        )

    def table(self, estimates: Estimates, with_data: bool = False) -> Card:
        """Tabulate the comparisons; for a batch, beside P(a > b) and perhaps the data."""
        if not self.batch_shape:
            return estimates.card()
        extra = {}
        for name, fit, at in zip(self.names, self.groups, self._places, strict=True):
            if with_data and isinstance(fit, ModelFit):
                members = map(fit.data.member, at.flat[: estimates.members].tolist())
                extra[f"data in {name}"] = [member_in_words(fit.model.family, m) for m in members]
        extra["P({} > {})".format(*self.names)] = self._greater(estimates.members)
        return estimates.card(extra)

    def ingredients(self) -> Card:
        own = [fit.ingredients().rows for fit in self.groups]
        rest = [[row for row in rows if row[0] != "data"] for rows in own]
        data = [
            (f"data ({name})", text)
            for name, rows in zip(self.names, own, strict=True)
            for label, text in rows
            if label == "data"
        ]
        compared = "contrast", "{} in {} against {}".format(self._quantity, *self.names)
        return Card("Ingredients", [compared, *side_by_side(self.names, rest), *data])

    @quiet
    def card(self) -> Card:
        title = f"Fit ({self.method})"
        title += f", a batch of shape {self.batch_shape}" * bool(self.batch_shape)
        card = self.ingredients()._replace(title=title)
        if prod(self.batch_shape):
            said = [] if self.batch_shape else [self.direction()]
            card = card._replace(table=self.table(self.estimates(0.95, 6)), paragraphs=said)
        return card._replace(notes=[*card.notes, *self._repair_notes])

    @property
    def _repair_notes(self) -> list[str]:
        notes: list[str] = []
        for name, fit in zip(self.names, self.groups, strict=True):
            if fit.repaired:
                notes += [f"In {name}:", *fit._repair_notes]
        return notes

    def report(
        self,
        *hypotheses: tuple[PsiLike, Hypothesis],
        prob: float = 0.95,
        level: float = 0.05,
        title: str | None = None,
    ) -> "ContrastReport":
        from ..display.contrast_report import ContrastReport

        return ContrastReport(self, hypotheses, prob, level, title)


def meanings(names: Sequence[str]) -> dict[Hashable, str]:
    """Write each comparison in terms of the groups' names, if they were given any."""
    return {key: text.format(*names) for key, text in _MEANINGS.items() if names != UNNAMED}


def read_names(names: object) -> tuple[str, str]:
    """Check what two groups are called."""
    if not isinstance(names, tuple | list) and getattr(names, "ndim", 0) != 1:
        raise TypeError(
            f"names must be a pair, but names={names!r}. Pass names=('drug', 'placebo'), say."
        )
    texts = [str(name) for name in cast("Iterable[object]", names)]
    if len(texts) != 2 or texts[0] == texts[1] or not all(map(str.strip, texts)):
        raise ValueError(
            f"names must be two different names, but names={names!r}. Give one for each group."
        )
    return texts[0], texts[1]


@quiet
def contrast(
    fit_a: Fit, fit_b: Fit, psi: PsiLike = None, names: Sequence[Hashable] = UNNAMED
) -> Contrast:
    """Compare a quantity between two independent groups.

    Parameters
    ----------
    fit_a, fit_b
        The groups' fits, or batches of them.
    psi
        The quantity to compare; it may be left out where there is one parameter.
    names
        What to call the groups, in all that the contrast prints and in its checks' keys.

    Returns
    -------
    Contrast
        A fit whose parameters are ``difference`` (a - b), ``ratio`` and, for probabilities,
        ``odds_ratio``. It is exact, by quadrature, when both fits are. For a ratio, use
        ``interval``: unlike ``hpd``, it does not depend on which group is on top.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> a, b = (pb.BernoulliModel(pb.Beta(1, 1)).fit(n=20, successes=s) for s in (15, 9))
    >>> round(contrast(a, b, names=("drug", "placebo")).posterior("difference").sf(0), 6)
    0.971077
    """
    fit_a, fit_b = (fit.compute() if isinstance(fit, LazyFit) else fit for fit in (fit_a, fit_b))
    for name, fit in (("fit_a", fit_a), ("fit_b", fit_b)):
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a fit, but {name}={fit!r}. Pass model.fit(data).")
    found = Contrast(fit_a, fit_b, psi, read_names(names))
    _ = found.before  # refuse an unknown psi now
    return found
