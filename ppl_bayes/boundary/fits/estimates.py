"""A fit's posteriors as a table: a row for each quantity, and for each member of a batch."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ...laws.level_sets.region import Region
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, Shape, quiet
from ...numerics.batches import lead
from ...numerics.estimate import mcse_of
from ...numerics.text import chance, number, percent
from ..distributions.printed import for_summary
from ..inputs.labels import Labels
from ..results.shown import Card, Rows, member_names, with_rest

if TYPE_CHECKING:
    from .fit import Fit
    from .of_model import ModelFit

MOST_QUANTITIES = 12


class Estimated(NamedTuple):
    """One quantity in one data set: its centre, its spread if that is given, and its region."""

    centre: Numbers
    std: float
    region: Region

    def value(self) -> str:
        """Write the centre, with the digits that the uncertainty calls for."""
        width = np.nan_to_num(self.region.upper - self.region.lower) / 4
        return number(self.centre, self.std if np.isfinite(self.std) else width)


class Estimates(NamedTuple):
    """Some quantities' posteriors, in the first members of a batch or in one data set."""

    found: Mapping[str, Sequence[Estimated]]
    centre: str
    kind: str
    shape: Shape
    labels: Labels | None

    @classmethod
    @quiet
    def of(
        cls, laws: Mapping[str, Univariate], fit: "Fit", prob: float, most: int, tails: bool = False
    ) -> "Estimates":
        """Give means and highest-density regions; with ``tails``, medians and equal tails.

        Medians also stand in where a mean or a standard deviation does not exist.
        """
        shape = fit.batch_shape
        laws = {text: first_laws(law, shape, most) for text, law in laws.items()}
        moments = {} if tails else {text: (law.mean(), law.std()) for text, law in laws.items()}
        by_mean = bool(moments) and all(np.isfinite(own).all() for own in moments.values())
        found = {}
        for text, law in laws.items():
            centre, std = moments[text] if by_mean else (law.median(), np.nan)
            region = law.interval(prob) if tails else law.hpd(prob)
            if not (size := law.batch_shape):
                found[text] = [Estimated(centre, float(std), for_summary(law, region))]
                continue
            centre, std = np.broadcast_to(centre, size), np.broadcast_to(std, size)
            regions = (region.member(size, (i,)) for i in range(size[0]))
            found[text] = [
                Estimated(
                    centre[i], std[i], for_summary(law.take(size, i), own) if own.points else own
                )
                for i, own in enumerate(regions)
            ]
        kind = f"{percent(prob)} credible {'interval' if tails else 'region'}"
        return cls(found, "mean" if by_mean else "median", kind, shape, fit.labels)

    @property
    def members(self) -> int:
        """How many members it holds."""
        return max(map(len, self.found.values()), default=1)

    def phrase(self, name: str) -> str:
        """Write one data set's estimate of a quantity, for a sentence."""
        (one,) = self.found[name]
        return f"{one.value()}, with a {self.kind} of {one.region.where()}"

    def card(self, extra: Mapping[str, Sequence[str]] | None = None) -> Card:
        """Give the table. ``extra`` has more columns, with an entry for each member."""
        extra, everyone = extra or {}, [one for own in self.found.values() for one in own]
        by_mean = self.centre == "mean"
        drawn = any(mcse_of(one.centre) or np.any(one.region.mcse) for one in everyone)
        count = self.members
        dims, members = member_names(self.shape, self.labels, range(count))
        rows: Rows = []
        for i, member in enumerate(members):
            for k, (name, own) in enumerate(self.found.items()):
                one = own[i]
                lead = (*member, *(column[i] for column in extra.values()))
                errors = " and ".join(
                    number(e, digits=2) for e in (mcse_of(one.centre), float(one.region.mcse))
                )
                cells = one.value(), *[number(one.std)] * by_mean, one.region.where()
                rows.append((*(text * (k == 0) for text in lead), name, *cells, *[errors] * drawn))
        errors = f"Monte Carlo error of the {self.centre} and the ends"
        header = *dims, *extra, "", self.centre, *["sd"] * by_mean, self.kind, *[errors] * drawn
        return Card("", with_rest(rows, prod(self.shape) - count), header=header)


def first_laws(law: Univariate, shape: Shape, most: int) -> Univariate:
    """Give a batch's first members in a row, or the one law of one data set."""
    return law.spread(shape).take(shape, np.arange(min(prod(shape), most))) if shape else law


def listed_values(fit: "Fit") -> Array | None:
    """Give the values of a fit's one parameter, if they are labels or a few listed numbers."""
    if len(names := fit.before.headline) > 1:
        return None
    law = fit.after.marginal(names[0])
    atoms, _, line = law.parts()
    if line or not atoms or not (law.labelled or len(atoms.ordered) <= MOST_QUANTITIES):
        return None
    return atoms.ordered


@quiet
def probabilities(fit: "Fit", values: Array, most: int, extra: Mapping[str, Sequence[str]]) -> Card:
    """Tabulate the probabilities of listed values: before and after, or after for each member."""
    (name,), shape, values = fit.before.headline, fit.batch_shape, values[:most]

    def masses(law: Univariate) -> Array:
        law = first_laws(law, shape, most)
        return np.exp(law.logpdf(lead(values, len(law.batch_shape))))

    after = masses(fit.after.marginal(name))
    if not shape:
        before = masses(fit.before.marginal(name))
        columns = {
            str(name): [number(value, digits=6) for value in values.tolist()],
            "prior probability": list(map(chance, before)),
            **_working(fit, values, before),
            "posterior probability": list(map(chance, after)),
        }
        ordered = "likelihood" in columns and bool(cast("ModelFit", fit).n > 1)
        notes = ["The likelihood is that of the observations in one given order."] * ordered
        return Card("", list(zip(*columns.values(), strict=True)), notes, tuple(columns))
    dims, members = member_names(shape, fit.labels, range(after.shape[1]))
    rows: Rows = [
        (*member, *(column[i] for column in extra.values()), *map(chance, after[:, i]))
        for i, member in enumerate(members)
    ]
    header = *dims, *extra, *(f"P({number(value, digits=6)})" for value in values.tolist())
    return Card("", with_rest(rows, prod(shape) - len(rows)), header=header)


def _working(fit: "Fit", values: Array, prior: Array) -> dict[str, list[str]]:
    """Give the middle columns of Bayes's table: the likelihood, and its product with the prior."""
    from .of_model import ModelFit

    if not (isinstance(fit, ModelFit) and fit.n):
        return {}
    family, s = fit.model.family, fit.data.summary
    (parameter,) = family.parameters
    logs = family.log_likelihood(s, parameter.restated(parameter.name, values))
    name, whole = "likelihood", logs + family.log_constant(s)
    if not -700 < np.max(whole) < 700:  # summaries leave a factor open, or floats cannot hold it
        name, whole = "scaled likelihood", logs - np.max(logs)
    return {
        name: list(map(number, np.exp(whole))),
        f"prior × {name}": list(map(number, prior * np.exp(whole))),
    }


def posterior_table(
    fit: "Fit", prob: float = 0.95, most: int = 6, extra: Mapping[str, Sequence[str]] | None = None
) -> Card:
    """Tabulate a fit's parameters, for at most so many members of a batch."""
    if not prod(fit.batch_shape):
        return Card("")
    if (values := listed_values(fit)) is not None:
        return probabilities(fit, values, max(most, MOST_QUANTITIES), extra or {})
    return estimates_of(fit, prob, most).card(extra)


def estimates_of(fit: "Fit", prob: float, most: int) -> Estimates:
    """Estimate a fit's first parameters."""
    names = fit.before.headline[:MOST_QUANTITIES]
    return Estimates.of({str(name): fit.after.marginal(name) for name in names}, fit, prob, most)
