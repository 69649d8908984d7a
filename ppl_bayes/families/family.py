"""What a family supplies. All else is optional: see ``capabilities``."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.random import Generator

from ..laws.foreign.external import as_law
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array, Numbers, Shape, scalar
from ..numerics.batches import Summary, chunks, joined, rebuilt, select, spread
from ..numerics.peaks import climb
from ..numerics.rules import FINITE, Rule
from .parameters import Parameter, Space, Values, at_rows
from .sample import Columns, Sample

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

type Tensor = TensorVariable
"""One of PyMC's symbolic values. Naming it imports nothing."""

type Variables = Mapping[str, Tensor]
"""The parameters as PyMC's symbolic variables, under each of their names."""

MOST_OBSERVATIONS = 10**6
"""In a data set that is simulated whole."""


class Extra(NamedTuple):
    """A column that may come with the observations: its rule, and its value if it does not."""

    rule: Rule
    default: float


class Likelihood[S: Summary](ABC):
    """A function of the parameters and a summary of the data: all that an update needs."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """What the likelihood depends on."""

    @abstractmethod
    def log_likelihood(self, s: S, at: Values) -> Array:
        """Give the log likelihood, less ``log_constant``. The summary and the values broadcast."""

    @property
    def space(self) -> Space:
        """The parameters together."""
        return Space(self.parameters)

    def log_likelihood_on_link(self, s: S, u: Array) -> Array:
        """Give the log likelihood of one parameter's link.

        Where floats run out beside an end, it goes on falling as it does there.
        """
        parameter = self.parameters[0]
        link = parameter.link

        def at(v: Array) -> Array:
            return self.log_likelihood(s, parameter.restated(parameter.name, link.inverse(v)))

        if link.is_identity:
            return at(u)
        low, high = (18.0 if 0 < abs(end) < np.inf else 100.0 for end in (link.lower, link.upper))
        logs = at(held := np.clip(u, -low, high))
        if np.all(held == u):
            return logs
        fall = np.fmax(at(held - np.sign(held) / 2) - logs, 0.0)
        return logs - np.where(held == u, 0.0, 2 * fall * np.abs(u - held))

    def estimate(self, s: S) -> Values:
        """Give the values that fit the data best, with no prior."""
        parameters, shape = self.parameters, np.shape(s.n)
        flat = select(spread(s, shape or (1,)), shape or (1,), np.arange(prod(shape)))

        def values(u: Array) -> Values:
            points = np.stack(
                [p.link.inverse(u[..., i]) for i, p in enumerate(parameters)], axis=-1
            )
            return self.space.split(self.space.headline, points)

        def height(u: Array, owner: Array) -> Array:
            return self.log_likelihood(select(flat, (prod(shape),), owner[:, None]), values(u))

        start = np.zeros((prod(shape), len(parameters)))
        peaks = climb(height, start, scalar(1), np.arange(len(start)))
        found = np.where(np.isfinite(peaks.height)[:, None], peaks.centre, np.nan)
        return values(found.reshape(*shape, -1))


class Family[S: Summary](Likelihood[S]):
    """A model for the data, with no prior. ``pb.Model(family, prior)`` gives it every verb.

    A family supplies ``parameters``, ``summarize``, ``log_likelihood``, ``observation``,
    ``pymc_observations`` and ``pymc_log_likelihood``. Its attributes are its constants.

    docs/architecture.md has a whole family. Each of the library's models has one too:

    >>> import ppl_bayes as pb
    >>> [parameter.name for parameter in pb.NormalModel("reference").family.parameters]
    ['mu', 'sigma']
    """

    rule: Rule = FINITE
    """What an observation must be."""

    @abstractmethod
    def summarize(self, sample: Sample) -> S:
        """Reduce the data to a named tuple of sufficient statistics, of which one is ``n``."""

    @abstractmethod
    def observation(self, at: Values, columns: Columns) -> object:
        """Give the distribution of an observation at these values: this library's, or SciPy's."""

    @abstractmethod
    def pymc_observations(self, at: Variables, columns: Columns, **options: object) -> Tensor:
        """Add the variable ``y`` to the PyMC model in context, passing the options on to it."""

    @abstractmethod
    def pymc_log_likelihood(self, s: S, at: Variables) -> Tensor:
        """Give the log likelihood, up to a constant, of a symbolic summary and constants."""

    @property
    def description(self) -> str:
        """What it says of the data, in words."""
        return type(self).__name__

    @property
    def extras(self) -> Mapping[str, Extra]:
        """The columns that may come with the observations."""
        return {}

    @property
    def constants(self) -> Mapping[str, object]:
        """The attributes that ``pymc_log_likelihood`` may read."""
        return vars(self)

    def column(self, columns: Columns, name: str) -> Array:
        """Give one of the extra columns, or its default."""
        return columns.get(name, np.asarray(self.extras[name].default))

    def clean(self, sample: Sample) -> Columns:
        """Refuse observations that the family cannot produce."""
        for name in sample.columns:
            sample.require(name, self.extras[name].rule if name in self.extras else self.rule)
        return sample.columns

    def as_given(self, x: Array) -> Array:
        """Turn cleaned observations back into what users hold."""
        return x

    def columns_from(self, s: S) -> Columns | None:
        """Give what a summary tells of one data set's observations, if that is of any use."""
        return None

    def as_observations(self, s: S) -> Columns | None:
        """Give one observation for each member that has its likelihood, if there is such a one."""
        return None

    def merge(self, first: S, second: S) -> S | None:
        """Give the summary of two samples together, or None to have them summarized afresh."""
        return None

    def summarize_batch(self, sample: Sample) -> S:
        """Summarize a batch at once, or member by member if ``summarize`` ignores the groups."""
        if not hasattr(whole := self.summarize(sample), "n"):
            raise TypeError(
                f"summarize must give a named tuple with a field n, but it gave {whole!r}. "
                "Declare a NamedTuple class for it."
            )
        if sample.group is None or not len(sample.x):
            return whole
        position, axes = int(sample.group[0]), len(sample.shape)
        if all(np.shape(field)[:axes] == sample.shape for field in whole):
            own = sample.group == position
            alone = self.summarize(Sample({k: v[own] for k, v in sample.columns.items()}))
            pairs = zip(alone, select(whole, sample.shape, position), strict=True)
            if all(np.shape(a) == np.shape(b) and _agree(a, b) for a, b in pairs):
                return whole
        each = [self.summarize(Sample(sample.member(i))) for i in range(prod(sample.shape))]
        if len({tuple(map(np.shape, own)) for own in each}) > 1:
            raise ValueError(
                f"In a batch, {type(self).__name__}.summarize must give each member a summary of "
                "one shape, but they differ. Fit the groups one at a time."
            )
        fields = map(np.array, zip(*each, strict=True))
        return rebuilt(whole, (v.reshape(*sample.shape, *v.shape[1:]) for v in fields))

    def log_constant(self, s: S) -> Array:
        """Give what ``log_likelihood`` leaves out; nan where the summaries do not fix it."""
        return scalar(0)

    def law(self, at: Values, columns: Columns) -> Univariate:
        """Give ``observation`` as a law."""
        return cast("Univariate", as_law("What observation gives", self.observation(at, columns)))

    def pointwise(self, at: Values, columns: Columns) -> Array:
        """Give each observation's log likelihood. The values have an axis for the rows."""
        return self.law(at, columns).logpdf(columns["data"].astype(float))

    def replicate(self, at: Values, columns: Columns, shape: Shape, rng: Generator) -> Array:
        """Draw the observations again, as the same study would record them."""
        return self.law(at, columns).draw(shape, rng)

    def layout(self, n: int) -> Columns:
        """Give the columns, other than the observations, of a planned sample."""
        return {}

    def simulate(self, at: Values, n: Numbers, rng: Generator) -> Iterator[Array]:
        """Draw a row of ``n`` cleaned observations for each of a row of values, in blocks."""
        if n % 1 or n > MOST_OBSERVATIONS:
            raise ValueError(
                f"n must be a whole number of at most {MOST_OBSERVATIONS:,} where whole data sets "
                f"are simulated, but n={n:g}. Use a smaller n."
            )
        count, columns = len(next(iter(at.values()))), self.layout(int(n))
        for some in chunks((count,), 1 + 10**6 // int(n)):
            yield self.replicate(at_rows(at, some[:, None]), columns, (len(some), int(n)), rng)

    def summarize_rows(self, rows: Array) -> S:
        """Summarize each row of simulated observations."""
        group = np.repeat(np.arange(len(rows)), rows.shape[1])
        return self.summarize_batch(Sample({"data": rows.ravel()}, group, (len(rows),)))

    def summarize_blocks(self, blocks: Iterable[Array]) -> S:
        """Do the same for all that ``simulate`` gives, which may be another family's."""
        parts = list(map(self.summarize_rows, blocks))
        return joined(parts)

    def draw_summaries(self, at: Values, n: Array, rng: Generator) -> S:
        """Draw one summary for each of a row of values."""
        return self.summarize_blocks(self.simulate(at, n, rng))

    def redraw(self, at: Values, s: S, columns: Columns | None, rng: Generator) -> S:
        """Draw one data set's summary again at each of a row of values, as its study would."""
        if columns is None:
            return self.draw_summaries(at, s.n, rng)
        count, size, parts = len(next(iter(at.values()))), len(columns["data"]), []
        for some in chunks((count,), 1 + 10**6 // size):
            rows = self.replicate(at_rows(at, some[:, None]), columns, (len(some), size), rng)
            tiled = {name: np.tile(column, len(some)) for name, column in columns.items()}
            group = np.repeat(np.arange(len(some)), size)
            parts.append(
                self.summarize_batch(Sample(tiled | {"data": rows.ravel()}, group, some.shape))
            )
        return joined(parts)

    def sampling(self, at: Values, n: Array, rows: Array | None = None) -> Law:
        """Give the law of a new sample's total or mean; for a regression, at each of ``rows``."""
        law = self.law(at, {})
        return law if n == 1 else MeanOf(law, int(n))

    def __repr__(self) -> str:
        """Give the call that makes it."""
        listed = ", ".join(f"{name}={value!r}" for name, value in self.constants.items())
        return f"{type(self).__name__}({listed})"


def _agree(a: Array, b: Array) -> bool:
    return np.allclose(a, b, 1e-6, 1e-9 * np.abs(np.nan_to_num(a)).max(initial=0), equal_nan=True)


class MeanOf(Law):
    """The mean of independent draws from a law, which is known only by drawing."""

    law: Univariate
    n: int

    def draw(self, shape: Shape, rng: Generator) -> Array:
        if self.n * prod(shape) > 1000 * MOST_OBSERVATIONS:
            raise ValueError(
                f"n must be small enough to simulate, but n={self.n:,}. Use a smaller n."
            )
        blocks = chunks((self.n,), 1 + 10**6 // prod(shape))
        total = sum(self.law.draw((len(some), *shape), rng).sum(axis=0) for some in blocks)
        return total / scalar(self.n)
