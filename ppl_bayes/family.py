"""What a sampling family supplies, so that every verb is written once for all of them."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from .distributions.distribution import Distribution
from .distributions.external import as_prior
from .distributions.mixture import Mixture, mix
from .distributions.univariate import Univariate
from .inputs.labels import Labels
from .inputs.rules import SIZE, Rule, batch
from .inputs.sample import Sample, read
from .numerics import Array, Function, Shape, quiet
from .numerics.special import log_sum
from .shown import Rows, Shown

type Summary = Any
"""A family's named tuple of sufficient statistics. Its ``n`` has the batch's shape, every field
starts with that shape, and all zeros stand for no data."""

type Columns = dict[str, Array]
type Variables = dict[str, Any]
"""Parameters as PyMC holds them: arrays of draws, or symbolic variables."""


class Discrepancy(NamedTuple):
    """An observed statistic, and the law that it has if the ingredient being checked is right."""

    law: Any = None
    observed: Array = np.nan
    statistic: str = ""
    usable: Array = True
    reason: str = "there are too few observations"
    """Why the check cannot be made where it is not usable."""
    note: str = ""
    """What the method assumes, if anything."""

    @classmethod
    def lacking(cls, reason: str = "there are too few observations") -> "Discrepancy":
        """Stand in for a check that cannot be made."""
        return cls(usable=False, reason=reason)


def select(summary: Summary, shape: Shape, positions: Array) -> Summary:
    """Take members of a batch of summaries, broadcast to ``shape``, by their flat positions."""
    index = np.unravel_index(positions, shape) if shape else ()
    return summary._make(field[index] for field in spread(summary, shape))


def spread(summary: Summary, shape: Shape) -> Summary:
    """Broadcast a summary to a larger batch."""
    axes = np.ndim(summary.n)
    return summary._make(np.broadcast_to(f, shape + np.shape(f)[axes:]) for f in summary)


class Family(Shown):
    """A sampling family with its prior.

    A point is a value of the whole parameter: a number, or a vector on the last axis. Laws here
    are plain, and every method broadcasts over a batch unless it says otherwise.
    """

    prior: Any
    _conjugate: ClassVar[type[Distribution]]
    _model_checks: ClassVar[tuple[str, ...]]
    _extra_columns: ClassVar[tuple[str, ...]] = ()
    _summary_form: ClassVar[tuple[str, ...]] = ()
    """The arguments of ``fit`` that can stand in for the data."""
    _numeric: ClassVar[bool] = True
    _size: ClassVar[Rule] = SIZE
    _description: ClassVar[str]
    _one_dimensional: ClassVar[bool] = False
    """Whether the sufficient statistic is one number, so that planning needs no simulation."""
    _always_possible: ClassVar[bool] = True
    """Whether a conjugate prior allows any data."""
    _checks_need_data: ClassVar[bool] = True
    """Whether ``_misfits`` needs the observations, and not just their summary."""
    _conflicts_in_batch: ClassVar[bool] = True
    """Whether ``_conflicts`` takes a batch, and not just one data set."""

    @quiet
    def __init__(self, prior: Any) -> None:
        prior = as_prior("prior", prior)
        for part in parts_of(prior._plain):
            self._accept(part)
        self._set(prior=prior)

    def _accept(self, prior: Distribution) -> None:
        """Refuse a prior, or a mixture's component, that does not suit the family."""
        if not isinstance(prior, self._conjugate):
            raise TypeError(
                f"prior must be a {self._conjugate.__name__} or a Mixture of them, but it is "
                f"{prior!r}. See the models' table in the manual."
            )

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def _but(self, **attributes: Any) -> Self:
        """Give a copy with other attributes."""
        twin = object.__new__(type(self))
        twin._set(**(self.__dict__ | attributes))
        return twin

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        """Refuse: a model never changes."""
        raise AttributeError(f"A model cannot be changed, but {name} was set. Make a new one.")

    @property
    def _prior(self) -> Any:
        return self.prior._plain

    # Parameters.

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use."""
        return tuple(self._prior._names)

    def _marginal(self, law: Any, name: Hashable) -> Univariate:
        return law._marginal(name)

    def _named(self, points: Array) -> dict[Hashable, Array]:
        """Give each parameter at these points, and any vector that a function may ask for."""
        return self._prior._named(points)

    def _point(self, values: Mapping[Any, Any]) -> Array:
        """Give the point at which the parameters have these values."""
        return self._prior._point(values)

    def _variables(self, points: Array) -> Variables:
        """Give the same as a DataTree holds them."""
        return {str(name): values for name, values in self._named(points).items()}

    def _log_priors(self, points: Array) -> Variables:
        """Give the log prior density, as a term for each free variable."""
        prior, name = self._prior, str(next(iter(self._coords() or self.parameters)))
        if "precision" not in getattr(prior, "coordinates", ()):
            return {name: prior._logpdf(points)}
        spread = prior._marginal("precision")._logpdf(points[..., -1])
        return {name: prior._logpdf(points) - spread, "precision": spread}

    def _coords(self) -> dict[str, tuple[str, list[Any]]]:
        """Give each vector among the variables its dimension's name and labels."""
        return {}

    # Data.

    def _bound(self, data: Any) -> Self:
        """Give the model once it has seen the layout of the data, if it depends on that."""
        return self

    def _read(self, columns: dict[str, Any], dim: str | None, by: Any, missing: str) -> Sample:
        return read(columns, self._numeric, dim, by, missing)

    def _clean(self, sample: Sample) -> Columns:
        """Refuse observations that the family cannot produce, and complete the columns."""
        raise NotImplementedError

    def _summarize(self, sample: Sample) -> Summary:
        raise NotImplementedError

    def _from_summaries(self, *names: Any, **given: Any) -> tuple[Summary, Labels | None]:
        """Check the summary form of ``fit``."""
        raise NotImplementedError

    def _together(self, **summaries: tuple[Any, Rule]) -> tuple[list[Array], Labels | None]:
        """Check summaries that must all be given, and give them one shape."""
        for name, (value, _) in summaries.items():
            if value is None:
                raise TypeError(
                    f"The summaries must include {name}, but it was not given. "
                    f"{type(self).__name__} takes {', '.join(self._summary_form)}."
                )
        arrays, shape, labels = batch(**summaries)
        return [np.broadcast_to(array, shape) for array in arrays] if shape else arrays, labels

    def _merge(self, first: Summary, second: Summary) -> Summary:
        """Give the summary of two samples together."""
        return first._make(a + b for a, b in zip(first, second, strict=True))

    # Bayes' theorem.

    def _update(self, prior: Any, s: Summary) -> Any:
        """Give the posterior under a conjugate prior."""
        raise NotImplementedError

    def _log_likelihood(self, s: Summary, point: Array) -> Array:
        """Give the log likelihood less ``_log_constant``, which keeps it small near its top."""
        raise NotImplementedError

    def _log_constant(self, s: Summary) -> Array:
        """Give the rest of the log likelihood; nan where the summaries do not fix it."""
        raise NotImplementedError

    def _estimate(self, s: Summary) -> Array:
        """Give the point that fits the data best, with no prior."""
        raise NotImplementedError

    def _posterior(self, prior: Any, s: Summary) -> Any:
        if not isinstance(prior, Mixture):
            return self._update(prior, s)
        logs = prior._log_terms(lambda part: self._log_evidence(part, s))
        return mix([self._posterior(part, s) for part in prior.components], logs)

    def _log_evidence(self, prior: Any, s: Summary) -> Array:
        """Give the log of the prior mean of ``exp(_log_likelihood)``."""
        if isinstance(prior, Mixture):
            return log_sum(prior._log_terms(lambda part: self._log_evidence(part, s)))
        # m(x) = f(x | θ) π(θ) / π(θ | x) at any θ, and the terms are smallest at the centre.
        posterior = self._update(prior, s)
        point = posterior._centre()
        return self._log_likelihood(s, point) + prior._logpdf(point) - posterior._logpdf(point)

    def _is_vectorised(self, prior: Any) -> bool:
        """Say whether the update under this prior is a formula, and not an integral."""
        return True

    def _relative_belief(self, prior: Any, s: Summary) -> tuple[Function, Array] | None:
        """Give the log ratio and its peak, where the likelihood has one parameter and one peak."""
        return None

    def _remark(self, prior: Any, s: Summary) -> str | None:
        """Say something about one fit that a report should show."""
        return None

    # Checks and predictions.

    def _misfits(self, columns: Columns, s: Summary) -> dict[str, Discrepancy]:
        """Give one data set's discrepancies, with their laws given the sufficient statistic."""
        raise NotImplementedError

    def _summary_misfits(self, s: Summary) -> dict[str, Discrepancy] | None:
        """Give the same for a batch, where the summaries are enough."""
        return None

    def _conflicts(self, prior: Any, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        """Give the parts of the sufficient statistic, with their prior predictive laws."""
        raise NotImplementedError

    def _predictive(self, law: Any, n: Array, at: Any = None) -> Any:
        """Give the law of a new sample's total or mean."""
        raise NotImplementedError

    def _row_labels(self, at: Any, labels: Labels | None) -> Labels | None:
        """Give the labels of a batch's predictives at new rows."""
        if at is not None:
            raise TypeError(
                f"at is for a regression's new rows, but {type(self).__name__} has none. Leave it "
                "out."
            )
        return labels

    def _predicted(self, draws: Array, n: float) -> tuple[Array, Any]:
        """Give PyMC's predictive draws as users know them, with their labels if they have any."""
        return draws, None

    def _observation(self, points: Array, columns: Columns) -> Univariate:
        """Give the law of each observation. ``points`` has an axis, maybe of length 1, for them."""
        raise NotImplementedError

    def _pointwise(self, points: Array, columns: Columns) -> Array:
        """Give each observation's log likelihood."""
        return self._observation(points, columns)._logpdf(columns["data"].astype(float))

    def _replicate(self, points: Array, columns: Columns, shape: Shape, rng: Any) -> Array:
        """Draw the observations again, as the same study would record them."""
        return self._observation(points, columns)._rvs(shape, rng)

    def _layout(self, n: int) -> Columns:
        """Give the columns, other than the observations, of a planned sample."""
        return {}

    def _are_alike(self, columns: Columns) -> bool:
        """Say whether every observation has the law of one new observation."""
        plain = self._layout(len(columns["data"]))
        return all(np.array_equal(columns[name], column) for name, column in plain.items())

    def _as_given(self, x: Array) -> Array:
        """Turn the cleaned observations back into what users hold."""
        return x

    def _simulate(self, points: Array, n: int, rng: np.random.Generator) -> Array:
        """Draw a row of ``n`` cleaned observations for each point."""
        return self._observation(points[:, None], self._layout(n))._rvs((len(points), n), rng)

    def _draw_summaries(self, points: Array, n: Array, rng: np.random.Generator) -> Summary:
        """Draw one summary for each point, at a cost that does not depend on ``n``."""
        raise NotImplementedError

    def _outcomes(self, truth: Any, n: Array, count: int, rng: Any) -> tuple[Summary, Array]:
        """Give summaries of data sets from ``truth``, with their weights, or None if drawn."""
        return self._draw_summaries(truth._rvs((count,), rng), n, rng), None

    # PyMC. None of these may use the update.

    def _pymc_observations(self, pm: Any, v: Variables, columns: Columns) -> Any:
        """Add the observed variable ``y`` to the model in context."""
        raise NotImplementedError

    def _pymc_summary(self, s: Summary) -> Summary:
        """Fold the model's own constants into a summary, so that one compilation serves all."""
        return s

    def _pymc_log_likelihood(self, pt: Any, v: Variables, s: Summary) -> Any:
        """Give the log likelihood of a symbolic summary, up to a constant."""
        raise NotImplementedError

    def _pymc_predictive(self, pm: Any, v: Variables, n: float, at: Any = None) -> Any:
        """Give the unnamed PyMC law of a new sample's total or mean, for each draw in ``v``."""
        raise NotImplementedError

    def _pymc_statistics(self, pm: Any, v: Variables, s: Summary, invariant: bool) -> Variables:
        """Give the same for the statistics of ``_conflicts``."""
        raise NotImplementedError

    def _words(self) -> str:
        return self._description

    def _title(self) -> str:
        return f"{type(self).__name__}({self._prior!r})"

    def __repr__(self) -> str:
        """Give the call that makes this model."""
        return self._title()

    def _rows(self) -> Rows:
        return [("parameters", ", ".join(map(str, self.parameters)))]


def parts_of(law: Any) -> list[Any]:
    """List a mixture's components, at any depth; any other law is its own."""
    if isinstance(law, Mixture):
        return [part for component in law.components for part in parts_of(component)]
    return [law]


def through(law: Any, each: Callable[[Any], Any]) -> Any:
    """Apply a rule to a law, or to each component of a mixture."""
    return law._with(lambda part: through(part, each)) if isinstance(law, Mixture) else each(law)
