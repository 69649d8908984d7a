"""A family with a prior: how it reads data, and what it predicts before them."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import wraps
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...families.capabilities import Summarised
from ...families.categories import Categorical
from ...families.family import Family
from ...laws.built.integrated import Independent
from ...laws.law import Law
from ...numerics import Array, quiet
from ...numerics.functions import UserFunction
from ...numerics.rules import SIZE, Rule
from ...numerics.text import brief
from ...updates.choose import choose
from ...verbs.prediction import predict_before
from ..distributions.distribution import Distribution, held
from ..distributions.mixture import law_rows
from ..fits.chunked import is_lazy
from ..fits.data import Data
from ..fits.exact import ExactFit
from ..fits.lazy import LazyFit
from ..fits.of_model import predictive_of
from ..inputs.arguments import (
    batch,
    single,
)
from ..inputs.kinds import Container, Prior, Table
from ..inputs.labels import Labels, naming
from ..inputs.observations import Observations, read
from ..results.shown import Card, Rows
from .by_name import read_prior, statements
from .planning import Planning

if TYPE_CHECKING:
    import pymc as pm

_BATCHES = "Arrays of summaries make a batch, and Dask arrays a lazy one."


class Model(Planning):
    """A family with a prior. In planning, an array of ``n`` gives a result for each.

    Parameters
    ----------
    family
        The likelihood: see ``Family``.
    prior
        A distribution of the parameter, or a mapping with a distribution for each parameter.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> model = pb.Model(pb.PoissonModel(pb.Gamma(1, 1)).family, pb.Gamma(3, 1))
    >>> model.fit([2, 4]).posterior()
    Gamma(shape=9, rate=3)
    """

    _elicited: Mapping[Law, Rows] = {}  # what each prior was elicited from

    @quiet
    def __init__(self, family: Family[Any], prior: Prior) -> None:
        if not isinstance(family, Family):
            raise TypeError(
                f"family must be an instance of a Family, but family={family!r}. Call its class."
            )
        # A copy, since its owner may go on to change its constants.
        vars(self).update(
            family=copy(family), prior=read_prior(family, prior), _elicited=statements(prior)
        )
        choose(family, self.prior.law)  # refuse now a prior that no update takes

    def with_prior(self, prior: Distribution) -> Self:
        """Give the same model under a prior that is known to suit it."""
        twin = copy(self)
        vars(twin).update(prior=prior)
        return twin

    @quiet
    def fit(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
    ) -> ExactFit:
        """Fit the model exactly.

        Parameters
        ----------
        data
            Observations in any container with one dimension or one column. None gives the prior.
        dim
            For a DataArray, the dimension that holds the observations. The others make a batch.
        by
            The group of each observation, for a batch of groups; several columns cross.
        missing
            ``"drop"`` leaves out rows with a missing value, which are otherwise an error.
        **given
            The family's summaries in place of the data, or its columns that go with them.
            Arrays of summaries make a batch, and Dask arrays a lazy one.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> model.fit([1, 0, 1]).posterior()
        Beta(alpha=4, beta=3)
        """
        if by is None and is_lazy(data, dim, given):
            lazy = LazyFit.of(self, data, dim, missing, given)
            return cast("ExactFit", lazy)  # it has the same verbs
        return ExactFit(*self.read(data, dim=dim, by=by, missing=missing, **given))

    @quiet
    def read(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
    ) -> tuple[Self, Data]:
        """Check what ``fit`` takes. Gives the model, once it knows their layout, and the data."""
        family = self.family
        summaries = family.summaries if isinstance(family, Summarised) else {}
        if unknown := set(given) - {*summaries, *family.extras}:
            options = ", ".join(dict.fromkeys(("data", *family.extras, *summaries)))
            raise TypeError(
                f"{type(self).__name__}.fit takes {options}, but it was given "
                f"{unknown.pop()!r}. Use those names."
            )
        given = {key: value for key, value in given.items() if value is not None}
        if not (own := [key for key in given if key not in family.extras]):
            if data is None and given:
                raise TypeError(
                    f"{next(iter(given))} goes with observations or summaries, but fit was given "
                    "neither. Pass the data too."
                )
            columns = {"data": [] if data is None else data} | given
            return self, Data.of(family, self._observations(columns, dim, by, missing))
        if data is not None or dim is not None or by is not None:
            raise ValueError(
                f"fit takes observations or summaries, but it was given both: {own[0]} with data, "
                "dim or by. Leave one out, or add the other with update()."
            )
        if stray := set(given) - set(summaries):
            raise TypeError(
                f"{stray.pop()} goes with observations, but summaries were given. The summaries "
                f"are {', '.join(summaries)}."
            )
        assert isinstance(family, Summarised)
        arrays, labels = self._summaries(
            {name: (value, summaries[name]) for name, value in given.items()}
        )
        with naming(labels):
            return self, Data(family.from_summaries(arrays), labels)

    def _observations(
        self, columns: dict[str, Container], dim: str | None, by: Container | None, missing: str
    ) -> Observations:
        return read(columns, not isinstance(self.family, Categorical), dim, by, missing)

    def _summaries(
        self, given: dict[str, tuple[object, Rule]]
    ) -> tuple[dict[str, Array], Labels | None]:
        arrays, shape, labels = batch(**given)
        spread = (np.broadcast_to(array, shape)[()] for array in arrays)
        return dict(zip(given, spread, strict=True)), labels

    def new_rows(
        self, at: Table | None, labels: Labels | None
    ) -> tuple[Array | None, Labels | None]:
        """Give a regression's design at new rows, and the labels of a batch's predictives there."""
        if at is not None:
            raise TypeError(
                f"at is for a regression's new rows, but {type(self).__name__} has none. Leave "
                "it out."
            )
        return None, labels

    @quiet
    def to_pymc(
        self, data: Container | Table | None = None, *, missing: str = "error", **columns: Container
    ) -> "pm.Model":
        """Give a plain PyMC model, whose variable ``y`` has one value for each observation.

        Parameters
        ----------
        data, missing, **columns
            The observations, as ``fit`` takes them.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> list(model.to_pymc([1, 0, 1]).named_vars)
        ['theta', 'y']
        """
        from ...updates.sampling.factory import to_pymc

        fit = self.fit(data, dim=None, by=None, missing=missing, **columns)
        family, s = fit.model.family, fit.data.summary
        if fit.batch_shape or not (observed := fit.data.columns() or family.columns_from(s)):
            raise ValueError(
                "to_pymc takes the observations of one data set and one prior, but it was given "
                "summaries or a batch. Pass the data, or use fit(...).sample() on summaries."
            )
        return to_pymc(family, fit.model.prior.law, observed, s)

    @quiet
    def prior_predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        """Give the distribution of a sample's total or mean, or of one category.

        Parameters
        ----------
        n
            The size of the sample.
        at
            For a regression, a table of rows. The result is a batch, with a member for each.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> round(model.prior_predictive(n=10).mean(), 6)
        5.0
        """
        return predictive_of(self, self.prior.law, self.prior.labels, n, at)

    @quiet
    def predict(self, g: UserFunction, n: int = 1) -> Distribution:
        """Give the distribution of a new quantity y, averaged over the prior.

        ``g`` takes parameters by name and gives y's distribution. If it also takes the data ``x``,
        the average is over samples of size ``n`` too.

        >>> from scipy import stats
        >>> import ppl_bayes as pb
        >>> model = pb.BernoulliModel(pb.Beta(2, 2))
        >>> round(model.predict(lambda theta: stats.binom(10, theta)).mean(), 6)
        5.0
        """
        return held(
            predict_before(g, self.family, self.prior.law, single("n", n, SIZE)), self.prior.labels
        )

    def prior_rows(self) -> Rows:
        """Describe the prior, for a fit's card and its report."""
        law = self.prior.law
        parts: dict[str, Law] = {"prior": law}
        if isinstance(law, Independent):
            parts = {f"prior of {name}": law.coordinate(name) for name in law.coordinates}
        return [
            row
            for name, part in parts.items()
            for row in [*law_rows(name, part), *self._elicited.get(part, [])]
        ]

    def card(self) -> Card:
        return Card(repr(self), [("parameters", ", ".join(map(str, self.parameters)))])

    def __repr__(self) -> str:
        """Give the call that makes this model."""
        if type(self) is Model:
            return f"Model({self.family!r}, {self.prior.law!r})"
        constants = (f", {k}={brief(cast('float', v))}" for k, v in self.family.constants.items())
        return f"{type(self).__name__}({self.prior.law!r}{''.join(constants)})"


def fit_taking[F: Callable[..., object]](fit: F, summaries: str, example: str) -> F:
    """Give ``fit`` again for one family, whose help names its summaries and has its own example."""

    @wraps(fit)
    def own(self: Model, *args: object, **options: object) -> object:
        return fit(self, *args, **options)

    general = cleandoc(fit.__doc__ or "").split("**given")[0]
    own.__doc__ = f"{general}{cleandoc(summaries)}\n\n{_BATCHES}\n\nExamples\n--------\n"
    own.__doc__ += f">>> import ppl_bayes as pb\n{cleandoc(example)}\n"
    return cast("F", own)
