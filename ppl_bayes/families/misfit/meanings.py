"""What it means when a family's discrepancy is too low or too high, and what to do about it."""

from typing import NamedTuple

import numpy as np

from ...numerics import Array, Numbers


class Reading(NamedTuple):
    """A fault in plain words, and the next step."""

    fault: str
    advice: str


class Plainly(NamedTuple):
    """A statistic as a more familiar one, which is ``(slope * x + offset) ** power``."""

    name: str
    slope: Numbers
    offset: Numbers = 0.0
    power: float = 1.0

    def restate(self, x: Array) -> Array:
        """Give the familiar statistic from the other."""
        return np.maximum(self.slope * x + self.offset, 0.0) ** self.power

    def undo(self, familiar: Array) -> Array:
        """Give the other statistic from the familiar one."""
        return (familiar ** (1 / self.power) - self.offset) / self.slope


class Meaning(NamedTuple):
    """How to read a discrepancy that fails on either side."""

    low: Reading
    high: Reading
    plainly: Plainly | None = None

    @classmethod
    def either(cls, fault: str, advice: str) -> "Meaning":
        """Read both sides alike."""
        return cls(Reading(fault, advice), Reading(fault, advice))

    def advising(self, advice: str) -> "Meaning":
        """Keep the faults, and give other advice."""
        low, high = (side._replace(advice=advice) for side in (self.low, self.high))
        return self._replace(low=low, high=high)


def _in_pymc(likelihood: str) -> str:
    return f"write the model with {likelihood} and call pb.from_pymc(model)"


_LOOK = "Look at fit.plot_residuals()"
_TOO_EVEN = "Check that the rows are independent, and were not averaged, capped or selected."

SKEWNESS = Meaning(
    Reading(
        "The residuals have a long tail of low values.",
        f"{_LOOK} for outliers and recording errors. If they are real, {_in_pymc('pm.StudentT')}.",
    ),
    Reading(
        "The residuals have a long tail of high values.",
        f"{_LOOK} for outliers. If the data are positive, fit their logarithms.",
    ),
)
KURTOSIS = Meaning(
    Reading(
        "The residuals' tails are too short, as they are when two groups are mixed.",
        f"{_LOOK} for clusters, and fit any groups apart with by=, or as a term of a regression.",
    ),
    Reading(
        "A few residuals are far larger than the rest.",
        f"{_LOOK} for outliers and recording errors. If they are real, {_in_pymc('pm.StudentT')}.",
    ),
)
KNOWN_SPREAD = Meaning(
    Reading(
        "The measurements agree more closely than their stated errors allow.",
        "Check sigma or se, and their units, or let pb.NormalModel estimate the spread.",
    ),
    Reading(
        "The measurements differ by more than their stated errors allow.",
        "Let pb.NormalModel estimate the spread, or give each study a mean of its own with "
        "pb.HierarchicalModel.",
    ),
)
RUNS = Meaning(
    Reading(
        "Like outcomes come together.",
        "If the rows were sorted, this means nothing. Otherwise look for a trend or a change in "
        "fit.plot_residuals(), and fit the periods apart with by=.",
    ),
    Reading(
        "The outcomes alternate too often.",
        "If two groups take turns, fit them apart with by=. Otherwise each outcome depends on the "
        f"last: {_in_pymc('the last outcome as a predictor')}.",
    ),
)
COUNTS = Meaning(
    Reading("The counts are too even.", f"{_TOO_EVEN} For counts out of n, use pb.BernoulliModel."),
    Reading(
        "The counts vary more than one rate can explain.",
        "Give each count or group a rate of its own with pb.HierarchicalModel(pb.PoissonModel, "
        f"...), or {_in_pymc('pm.NegativeBinomial')}.",
    ),
)
SHARES = Meaning(
    Reading("The shares of successes are too much alike.", _TOO_EVEN),
    Reading(
        "The shares of successes vary more than one probability can explain.",
        "Give each count a probability of its own with "
        "pb.HierarchicalModel(pb.BernoulliModel, ...).",
    ),
)
WAITS = Meaning(
    Reading(
        "The waits are too much alike: success gets more likely as a wait goes on.",
        f"To let the chance change, {_in_pymc('pm.DiscreteWeibull')}.",
    ),
    Reading(
        "The waits vary more than one probability of success can explain.",
        f"Fit any groups apart with by=, or {_in_pymc('pm.NegativeBinomial')}.",
    ),
)
_WEIBULL = _in_pymc("pm.Weibull, inside pm.Censored if need be,")
AGEING = Reading(
    "Too few lives end early: the hazard rises with age.",
    f"Look at fit.check_model().plot(). To let the hazard rise, {_WEIBULL}.",
)
EARLY_FAILURE = Reading(
    "Too many lives end early: the hazard falls with age, or differs between groups.",
    f"Look at fit.check_model().plot(). Fit any groups apart with by=, or {_WEIBULL}.",
)
TABLE = Meaning.either(
    "No row of the table fits these counts.",
    "Check the table, add any hypothesis that it lacks, or let pb.MultinomialModel estimate the "
    "probabilities.",
)
DISTANCE = Meaning.either(
    "The data do not have the shape of this family's distribution.",
    f"{_LOOK} to see where they differ, and change the family.",
)
NEIGHBOURS = Meaning(
    Reading(
        "Neighbouring residuals alternate in sign.",
        f"{_LOOK}. If rows come in pairs or are differences, add that to the model.",
    ),
    Reading(
        "Neighbouring residuals are alike.",
        f"{_LOOK}. Add time, or whatever groups the rows, as a term; for a time series, "
        f"{_in_pymc('pm.AR')}. If the rows were sorted by the response, this means nothing.",
    ),
)


def of_curve(term: str | None, upward: bool) -> Meaning:
    """Read a curve in one of a regression's terms, or with None in its fitted mean."""
    square = f"I({term}**2)" if term and term.isidentifier() else "a square or an interaction"
    return Meaning.either(
        f"The data lie {'above' if upward else 'below'} the fit at both ends of "
        f"{term or 'the fitted mean'}, and {'below' if upward else 'above'} it in the middle.",
        f"{_LOOK}. Add {square} to the formula, or transform the response.",
    )


def of_spread(against: str) -> Meaning:
    """Read a spread that changes with a regression's term or its fitted mean."""
    return Meaning.either(
        f"The spread changes with {against}.",
        f"{_LOOK}. If the spread grows with the mean, fit the response's logarithm. Otherwise "
        f"{_in_pymc('a sigma that varies')}.",
    )
