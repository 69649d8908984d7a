"""Groups that share a family, and whose parameters are drawn around one mean."""

import re
from collections.abc import Hashable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...families.family import Family
from ...families.parameters import Parameter
from ...laws.formulas.finite import Finite
from ...laws.univariate import Univariate
from ...numerics import quiet, scalar
from ...numerics.rules import FINITE
from ...numerics.text import brief
from ...numerics.warp import LOGIT, Link
from ...updates.pooling.posterior import EFFECT, SHARED
from ...updates.pooling.split import Split
from ...verbs.pooled_checks.informativity import degrees
from ..distributions.distribution import Distribution, held, one_quantity
from ..fits.data import Data
from ..fits.grouped_data import with_distinct_labels
from ..fits.hierarchical_exact import ExactHierarchicalFit
from ..inputs.arguments import probability, single
from ..inputs.kinds import Container, Foreign, Table
from ..results.informativity import Informativity
from ..results.shown import Card, Rows, Shown, Unchanging
from .by_name import elicited_as, prior_for
from .model import Model
from .numeric import BernoulliModel, ExponentialModel, GeometricModel, NormalMeanModel, PoissonModel

if TYPE_CHECKING:
    import pymc as pm

MOST_GROUPS = 10**6
_ONE_PARAMETER = (BernoulliModel, GeometricModel, PoissonModel, ExponentialModel, NormalMeanModel)


class HierarchicalModel(Shown, Unchanging):
    """Each group has a parameter of its own, its ``effect``, and these are alike but not equal.

    On the link's scale (the logit of a probability, the log of a rate, or a mean as it is) the
    effects are normal, with mean ``mu`` and standard deviation ``tau``. ``new_effect`` is that of
    a group not yet seen. The fit is exact, by quadrature.

    Parameters
    ----------
    family
        The class of a model with one parameter, such as ``pb.BernoulliModel``; or a ``Family``.
    mu, tau
        Their priors, or known values. ``tau`` cannot be negative, and may have a point mass at 0.
    **constants
        The class's other arguments, such as ``sigma``.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> from scipy import stats
    >>> model = HierarchicalModel(pb.BernoulliModel, mu=pb.Normal(0, 2), tau=stats.halfnorm())
    >>> fit = model.fit(n=[20, 107, 44, 51], successes=[6, 23, 12, 19])
    >>> fit.posterior("effect[0]").interval()
    95% equal-tailed credible interval: 0.169 to 0.441
    """

    group_model: Model
    """The model of one group, which reads the data. Its prior plays no part."""
    mu: Distribution
    tau: Distribution
    parts: tuple[Split, Split]

    @quiet
    def __init__(
        self,
        family: type[Model] | type[Family[Any]] | Family[Any],
        mu: Foreign | float,
        tau: Foreign | float,
        **constants: object,
    ) -> None:
        priors = _priors(mu, tau)
        vars(self).update(
            group_model=_one_group(family, constants),
            mu=priors[0],
            tau=priors[1],
            parts=tuple(Split.of(one_quantity(prior.law)) for prior in priors),
        )

    @property
    def family(self) -> Family[Any]:
        """Each group's likelihood."""
        return self.group_model.family

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        """The names that ``psi`` may use. A fit also has ``effect[label]`` for each group."""
        return (*SHARED, EFFECT)

    def with_priors(self, mu: Univariate, tau: Univariate) -> Self:
        """Give the same model under priors that are known to suit it."""
        twin = copy(self)
        own = (
            old if old.law is new else held(new) for old, new in ((self.mu, mu), (self.tau, tau))
        )
        vars(twin).update(zip(("mu", "tau"), own, strict=True), parts=(Split.of(mu), Split.of(tau)))
        return twin

    @quiet
    def weak_informativity(
        self, other: Mapping[str, Foreign | float], *, n: Container, level: float = 0.05
    ) -> Informativity:
        """Give how much rarer conflict is under other priors; see ``Model.weak_informativity``.

        The degrees of ``tau`` and ``mu`` are averaged over some simulated sets of groups.

        Parameters
        ----------
        other
            A mapping with another prior for ``mu``, for ``tau`` or for both.
        n
            The size of each group.
        level
            The level of each check.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 1), tau=0.5)
        >>> model.weak_informativity({"mu": pb.Normal(0, 4)}, n=[10] * 4).value["mu"] > 0.99
        True
        """
        if not (isinstance(other, Mapping) and other and set(other) <= {"mu", "tau"}):
            raise TypeError(
                f"other must map mu, tau or both to a prior, but other={other!r}. Write "
                "{'tau': prior}, say."
            )
        level, sizes = probability("level", level), np.ravel(self.group_model.sizes(n)[0])
        priors = _priors(**{"mu": self.mu, "tau": self.tau, **other})
        parts = [
            Split.of(one_quantity(prior.law)) if name in other else own
            for name, prior, own in zip(("mu", "tau"), priors, self.parts, strict=True)
        ]
        return Informativity.of(
            [degrees(self.family, self.parts, parts, sizes, level)], sizes, level
        )

    @quiet
    def fit(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
    ) -> ExactHierarchicalFit:
        """Fit the model exactly.

        It takes whatever makes a batch in the family's own ``fit``, and the batch's members are
        the groups: summaries with an entry for each, or observations with ``by`` or ``dim``.

        Parameters
        ----------
        data, dim, by, missing, **given
            As for the ``fit`` of the groups' own model, whose help names its summaries.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> fit = model.fit(mean=[0.2, 1.1, -0.4], se=0.5)
        >>> fit.groups
        [0, 1, 2]
        """
        return ExactHierarchicalFit(self, self.read(data, dim=dim, by=by, missing=missing, **given))

    def read(self, data: Container | Table | None = None, **options: Any) -> Data:
        """Check what ``fit`` takes, and give a batch of groups."""
        if data is None and options.get("by") is not None:
            raise ValueError(
                "by goes with observations, but fit was given none. To name the groups of "
                "summaries, pass Series with the names as their index."
            )
        found = self.group_model.read(data, **options)[1]
        if found.summary.n.size > MOST_GROUPS:
            raise ValueError(
                f"There must be at most {MOST_GROUPS:,} groups, but there are "
                f"{found.summary.n.size:,}. Fit them in parts."
            )
        if found.shape:
            return with_distinct_labels(found)
        if data is not None:
            raise ValueError(
                "A hierarchical model needs the group of each observation, but fit was given "
                "data without by. Pass by=, or summaries with an entry for each group."
            )
        return found.placed((int(found.parts is None),), None, None)

    @quiet
    def prior_predictive(self, n: float = 1) -> Distribution:
        """Give the distribution of the total or the mean of a group of size ``n``.

        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> round(model.prior_predictive(n=1).var(), 6)
        27.0
        """
        return self.fit().predictive(n)

    @quiet
    def to_pymc(self, data: Container | Table | None = None, **options: Any) -> "pm.Model":
        """Give the plain non-centred PyMC model.

        Parameters
        ----------
        data, **options
            As for ``fit``.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> model = pb.HierarchicalModel(pb.NormalMeanModel, mu=pb.Normal(0, 5), tau=1)
        >>> "effect" in model.to_pymc(mean=[0.2, 1.1], se=0.5).named_vars
        True
        """
        return ExactHierarchicalFit(self, self.read(data, **options)).to_pymc()

    def rows(self, each: str = "") -> Rows:
        """Describe the model and its priors; ``each`` describes a group's, as a fit's data suit."""
        parameter = self.family.parameters[0]
        return [
            (
                "each group",
                re.sub(
                    rf"\b{re.escape(parameter.name)}\b", EFFECT, each or self.family.description
                ),
            ),
            (
                "across groups",
                f"{_on_link(parameter.link)} is normal, with mean mu and standard deviation tau",
            ),
            ("prior of mu", repr(self.mu.law)),
            *elicited_as(self.mu, "mu"),
            ("prior of tau", repr(self.tau.law)),
            *elicited_as(self.tau, "tau"),
        ]

    def card(self) -> Card:
        return Card(repr(self), self.rows()[:2])

    def __repr__(self) -> str:
        """Give the call that makes this model."""
        kind, constants = type(self.group_model), self.family.constants.items()
        listed = [
            repr(self.family) if kind is Model else kind.__name__,
            f"mu={self.mu.law!r}",
            f"tau={self.tau.law!r}",
        ]
        listed += [
            f"{name}={brief(value)}"
            for name, value in constants
            if kind is not Model and isinstance(value, float)
        ]
        return f"HierarchicalModel({', '.join(listed)})"


def _on_link(link: Link) -> str:
    """Write an effect on its link's scale."""
    above = f"{EFFECT} - {link.lower:g}".replace("- -", "+ ") if link.lower else EFFECT
    below = f"{link.upper:g} - {EFFECT}"
    if link.is_identity:
        return EFFECT
    if np.isinf(link.lower):
        return f"-log({below})"
    if np.isinf(link.upper):
        return f"log({above})"
    return f"logit({EFFECT})" if link == LOGIT else f"log({above}) - log({below})"


def _priors(mu: Foreign | float, tau: Foreign | float) -> tuple[Distribution, Distribution]:
    return _prior(Parameter("mu"), mu), _prior(Parameter("tau", lower=0), tau)


def _prior(parameter: Parameter, prior: Foreign | float) -> Distribution:
    known = (
        held(Finite.at(single(parameter.name, prior, FINITE)))
        if isinstance(prior, int | float)
        else prior
    )
    found = prior_for(parameter.name, known, parameter)
    if found.batch_shape:
        raise ValueError(
            f"{parameter.name} must be one distribution, but it is a batch of shape "
            f"{found.batch_shape}. Loop over the priors."
        )
    return found


def _one_group(family: object, constants: dict[str, Any]) -> Model:
    """Make the model of one group, under a point mass that every such model takes."""
    kind = family if isinstance(family, type) else type(None)
    if issubclass(kind, Family):
        family, constants = kind(**constants), {}
    if isinstance(family, Family) and len(family.space.headline) == 1:
        if constants:
            raise TypeError(
                f"Constants go with a class, but {next(iter(constants))} came with {family!r}. "
                "Give it to the family itself."
            )
        return Model(family, held(Finite.at(family.parameters[0].link.inverse(scalar(0)))))
    if issubclass(kind, _ONE_PARAMETER):
        return kind(held(Finite.at(0.5)), **constants)
    name = kind.__name__ if kind is family else repr(family)
    raise TypeError(
        f"family must be the class of a model with one continuous parameter, or such a Family, but "
        f"it is {name}. Pass pb.BernoulliModel, pb.PoissonModel or pb.NormalMeanModel, say, with "
        "no brackets."
    )
