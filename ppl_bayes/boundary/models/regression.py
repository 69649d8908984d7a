"""The regression model, whose terms come from a formula and the first table that it sees."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from ...families.regression import Regression
from ...laws.built.integrated import Independent
from ...laws.built.linear_normal import LinearNormal
from ...laws.built.mixture import parts_of, through
from ...laws.foreign.external import suggesting
from ...laws.formulas.normal_gamma import LinearNormalGamma, NormalGamma
from ...laws.joint import SPREADS, Joint
from ...laws.law import Improper, Law
from ...numerics import Array, quiet
from ...numerics.imports import is_a
from ...numerics.text import percent, span
from ...numerics.warning import warn
from ...updates.choose import choose
from ..distributions import priors
from ..distributions.distribution import Distribution, held
from ..distributions.elicitable import between
from ..distributions.making import as_held_prior
from ..fits.data import Data
from ..fits.exact import ExactFit
from ..inputs.arguments import pair
from ..inputs.formulas.design import Design
from ..inputs.formulas.formula import Formula, parse
from ..inputs.kinds import Container, Prior, PsiLike, Table
from ..inputs.labels import Labels, labelled
from ..inputs.observations import Observations
from ..results.shown import ELICITED, Card, Rows
from .by_name import elicited_as, independent, one_prior, read_prior, statements
from .model import Model

_NO_ROWS = "at must be a table of the new rows, but at=None. Pass at=frame."
_NARROWER = (
    "The prior is narrower than stated: each interval holds only at the largest half-width.",
    "coverage='exact' keeps them on average, and pb.Normal.elicit by name keeps them at any sigma.",
)


class RegressionModel(Model):
    """The response is normal around a linear function of the terms, with spread ``sigma``.

    The prior is a mapping with a normal prior for each term or factor and any prior for ``sigma``;
    a NormalGamma whose ``mu0`` and ``tau0`` have an entry for each of ``terms``; or
    ``"reference"``. ``fit`` takes a data frame. A function may take the vector ``coefficients``.

    Parameters
    ----------
    formula
        The response and the terms, such as ``"y ~ x + C(site)"``, as formulaic reads them.
    prior
        As above.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> model = RegressionModel("y ~ x", pb.NormalGamma([0, 0], [10, 10], 2, 1))
    >>> model.fit({"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}).posterior("x").interval(0.5)
    50% equal-tailed credible interval: 1.775 to 2.098
    """

    formula: str
    _formula: Formula
    _design: Design | None = None
    _named: Mapping[str, Distribution] = {}  # priors, by the names that the user gave

    @quiet
    def __init__(self, formula: str, prior: Prior) -> None:
        vars(self).update(formula=formula, _formula=parse(formula))
        if isinstance(prior, Mapping):
            with suggesting("Pass pb.Normal(mean, sd) for a term, and pb.Gamma, say, for sigma."):
                named = {name: one_prior(f"prior[{name!r}]", law) for name, law in prior.items()}
            vars(self).update(_named=named, prior=independent(named), _elicited=statements(named))
            return
        reference = isinstance(prior, str) and prior == "reference"
        with suggesting("Pass a mapping by term and sigma, a NormalGamma, or 'reference'."):
            found = held(Improper()) if reference else as_held_prior("prior", prior)
        kinds = NormalGamma | Improper | Independent | LinearNormal
        if not all(isinstance(part, kinds) for part in parts_of(found.law)):
            raise TypeError(
                "prior must be a mapping from each term and sigma to a distribution, a NormalGamma "
                f"or a Mixture of them, or 'reference', but it is {found.law!r}. Pass one."
            )
        vars(self).update(prior=found)

    @classmethod
    def elicit(
        cls,
        formula: str,
        data: Table,
        coefficients: Mapping[str, tuple[float, float]],
        half_width: tuple[float, float],
        certainty: float = 0.99,
        coverage: str | None = None,
    ) -> Self:
        """Make the model whose prior fits intervals of virtual certainty.

        Under this conjugate prior a coefficient's spread is in proportion to sigma. By default its
        interval has the stated certainty at the largest half-width, so at likelier ones it is
        narrower, and the estimate is shrunk more. The model prints what it implies, and warns if
        that is under half of what was stated, unless ``coverage`` is given. For intervals that hold
        whatever sigma is, give each term ``pb.Normal.elicit(lower, upper)`` by name.

        Parameters
        ----------
        formula, data
            These fix the terms. The response is not looked at, and may be absent.
        coefficients
            A mapping from each term to the interval ``(lower, upper)`` where its coefficient lies.
        half_width, certainty, coverage
            As for ``NormalGamma.elicit``, about the errors.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> stated = {"Intercept": (-10, 10), "x": (-4, 4)}
        >>> model = pb.RegressionModel.elicit("y ~ x", {"x": [0, 1]}, stated, half_width=(6, 12))
        >>> round(model.prior.marginal("x").ppf(0.995), 1)
        2.9
        """
        design = Design.learn(parse(formula), data, planned=True)
        if not isinstance(coefficients, Mapping) or set(coefficients) != set(design.terms):
            raise ValueError(
                f"coefficients must map each of the terms {', '.join(design.terms)} to an "
                f"interval, but coefficients={coefficients!r}. Give one for each."
            )
        lower, upper = np.transpose(
            [pair(f"coefficients[{term!r}]", coefficients[term]) for term in design.terms]
        )
        rule = "at_least" if coverage is None else coverage
        prior = priors.NormalGamma.elicit((lower, upper), half_width, certainty, rule)
        model = cls(formula, prior)._with(design)
        rows, kept = _implied(model.prior, zip(design.terms, lower, upper, strict=True), certainty)
        if coverage is None and kept < 0.5:
            said = (*(line for _, line in rows), _NARROWER[1], "coverage='at_least' accepts this.")
            warn(
                f"The prior's intervals are only {kept:.0%} as wide as those stated, so it may "
                "shrink a real effect.\n  " + "\n  ".join(said)
            )
        rows.append(("", f"half-width: {percent(certainty)} certain of {between(*half_width)}"))
        if rule == "at_least":
            rows += [("", line) for line in _NARROWER]
        vars(model).update(_elicited={model.prior.law: rows})
        return model

    @quiet
    def at(self, frame: Table) -> Self:
        """Give the model with its terms fixed by a ``frame``, whose rows a planned sample repeats.

        The methods that come before the data, such as ``power``, need this.

        >>> import ppl_bayes as pb
        >>> pb.RegressionModel("y ~ x", "reference").at({"x": [1, 2, 3]}).terms
        ('Intercept', 'x')
        """
        if self._design:
            return self._with(replace(self._design, rows=self._design.at(frame)))
        return self._with(Design.learn(self._formula, frame, planned=True))

    def _with(self, design: Design) -> Self:
        if not design.terms:
            raise ValueError(
                f"formula must have a term, but {self.formula!r} has none. Keep the intercept, or "
                "use NormalModel with a point mass for mu."
            )
        if taken := set(design.terms) & {*SPREADS, "coefficients"}:
            raise ValueError(
                f"A term must not share a parameter's name, but one is called {taken.pop()!r}. "
                "Rename that column."
            )
        twin = copy(self)
        vars(twin).update(_design=design)
        if not self._design:
            if self._named:
                covered = _covered(self._named, design)
                by_term = {term: self._named[name] for name in covered for term in covered[name]}
                found = read_prior(twin.family, by_term)
            else:
                found = _linear(self.prior, design.terms)
            vars(twin).update(prior=found)
            choose(twin.family, found.law)
        return twin

    def with_prior(self, prior: Distribution) -> Self:
        twin = super().with_prior(prior)
        if prior.law is not self.prior.law:  # the names that the user gave describe it no longer
            vars(twin).update(_named={})
        return twin

    def _suited(self, prior: Prior) -> Distribution:
        return type(self)(self.formula, prior)._with(self._fixed).prior

    @property
    def _fixed(self) -> Design:
        if self._design is None:
            raise ValueError(
                "A regression needs a table to know its terms, but it has seen none. Call "
                "fit(frame), or model.at(frame) for the methods that come before the data."
            )
        return self._design

    @property
    def family(self) -> Regression:  # type: ignore[override]
        """The likelihood, once the model has seen a table."""
        return Regression(self.formula, self._fixed.terms, self._fixed.rows)

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, once the model has seen a table."""
        return self._fixed.terms

    def terms_of(self, name: PsiLike) -> Sequence[PsiLike]:
        """Give the coefficients that a factor's name covers; any other name covers itself."""
        if not isinstance(name, str):
            return [name]
        return self.terms if name == "coefficients" else _covered([name], self._fixed)[name]

    @quiet
    def fit(
        self,
        data: Table | None = None,
        *,
        by: Container | None = None,
        missing: str = "error",
        **given: Any,
    ) -> ExactFit:
        """Fit the model exactly. A regression has no summaries.

        Parameters
        ----------
        data
            A data frame, or a mapping of columns, with all that the formula names.
        by
            A column's name, or the group of each row, for a batch of regressions.
        missing
            ``"drop"`` leaves out rows with a missing value, which are otherwise an error.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> fit = RegressionModel("y ~ x", "reference").fit({"x": [1, 2, 3, 4], "y": [2, 4, 5, 9]})
        >>> round(fit.posterior("x").median(), 6)
        2.2
        """
        return super().fit(data, by=by, missing=missing, **given)

    def read(
        self,
        data: Container | Table | None = None,
        *,
        dim: str | None = None,
        by: Container | None = None,
        missing: str = "error",
        **given: Container,
    ) -> tuple[Self, Data]:
        if dim is not None:
            raise ValueError(
                f"A regression takes a table, but dim={dim!r} was given. For a batch, use by=."
            )
        model = self
        if not (data is None or (self._design and isinstance(data, list))):
            model = self._with(
                self._design.with_response(data, by)
                if self._design
                else Design.learn(self._formula, data, by)
            )
        return Model.read(model, data, dim=None, by=by, missing=missing, **given)

    def _observations(
        self, columns: dict[str, Container], dim: str | None, by: Container | None, missing: str
    ) -> Observations:
        if isinstance(columns["data"], list) and not columns["data"]:
            return Observations({"data": np.empty(0), "design": self._fixed.rows[:0]})
        return self._fixed.sample(columns["data"], by, missing)

    def prior_predictive(self, n: float = 1, at: Table | None = None) -> Distribution:
        if at is None:
            raise TypeError(_NO_ROWS)
        return Model.prior_predictive(self if self._design else self.at(at), n, at)

    def new_rows(self, at: Table | None, labels: Labels | None) -> tuple[Array, Labels | None]:
        if at is None:
            raise TypeError(_NO_ROWS)
        rows, named = self._fixed.at(at), is_a(at, "pandas", "DataFrame")
        if not (labels or named):
            return rows, None
        import pandas as pd

        own = labelled(pd.Series(0, cast("pd.DataFrame", at).index if named else range(len(rows))))
        assert own is not None
        if labels and own.dims[0] in labels.positions.dims:
            own = own.rename({own.dims[0]: "row"})
        return rows, Labels.like(own + labels.positions if labels else own)

    def baseline_rows(self) -> Rows:
        """Name the category that each factor's coefficients are measured from."""
        each = self._fixed.baselines.items()
        return [(f"baseline of {name}", f"the category {level!r}") for name, level in each]

    def prior_rows(self) -> Rows:
        if not self._named or self.prior.batch_shape:
            return super().prior_rows()
        rows: Rows = []
        for name, terms in _covered(self._named, self._fixed).items():
            each = "each of " * (len(terms) > 1)
            covers = "" if terms == [name] else f", for {each}{', '.join(terms) or 'no term'}"
            rows.append((f"prior of {name}", f"{self._named[name].law!r}{covers}"))
            rows += elicited_as(self._named[name], name)
        return rows

    def card(self) -> Card:
        if not self._design:
            return Card(repr(self))
        if not (self._named or self.prior.law in self._elicited):
            return super().card()
        names = "parameters", ", ".join(map(str, self.parameters))
        return Card(f"RegressionModel({self.formula!r})", [*self.prior_rows(), names])

    def __repr__(self) -> str:
        """Give the call that makes this model; for an elicited one, what it implies."""
        if self.prior.law in self._elicited:
            return str(self.card())
        return f"RegressionModel({self.formula!r}, {self.prior.law!r})"


def _implied(
    prior: Distribution, stated: Iterable[tuple[str, Array, Array]], certainty: float
) -> tuple[Rows, float]:
    """Set each stated interval beside the prior's own, and give the least share of width kept."""
    rows: Rows = []
    kept = np.inf
    for term, lower, upper in stated:
        implied = cast("Joint", prior.law).marginal(term).interval(certainty)
        said = f"{term}: {percent(certainty)} certain of {between(lower, upper)}"
        gives = span(implied.lower, implied.upper)
        rows.append(("" if rows else ELICITED, f"{said}; the prior gives {gives}"))
        kept = min(kept, float(np.min((implied.upper - implied.lower) / (upper - lower))))
    return rows, kept


def _spelling(term: str) -> frozenset[str]:
    """Give what two ways to write one term share: its factors, in any order and without spaces."""
    return frozenset("".join(str(term).split()).split(":"))


def _covered(names: Collection[str], design: Design) -> dict[str, list[str]]:
    """List what each prior is for. A factor's is for those of its terms that have no other."""
    found: dict[str, list[str]] = {}
    known = {_spelling(name): name for name in (*design.factors, *design.terms)}
    exact = {*design.factors, *design.terms}
    meant = {name: name if name in exact else known.get(_spelling(name), name) for name in names}
    for name, own in meant.items():
        is_factor = own in design.factors and own not in design.terms
        terms = [t for t in design.factors[own] if t not in meant.values()] if is_factor else [own]
        for other in found:
            if twice := [term for term in terms if term in found[other]]:
                raise ValueError(
                    f"prior must give each term one distribution, but {twice[0]!r} has two, "
                    f"through {other!r} and {name!r}. Leave one out."
                )
        found[name] = terms
    return found


def _linear(prior: Distribution, terms: tuple[str, ...]) -> Distribution:
    """Turn the last axis of a NormalGamma's batch into the coefficients."""

    def linear(part: Law) -> Law:
        if not isinstance(part, NormalGamma) or (
            isinstance(part, LinearNormalGamma) and part.terms == terms
        ):
            return part
        mu0, tau0 = np.broadcast_arrays(np.atleast_1d(part.mu0), part.tau0)
        if mu0.shape[-1] != len(terms) or isinstance(part, LinearNormalGamma):
            raise ValueError(
                f"mu0 and tau0 must have one entry for each of the {len(terms)} terms, "
                f"{', '.join(terms)}, but the prior is {part!r}. List them in that order."
            )
        alpha0, beta0 = (
            v[..., 0] if np.ndim(v) and np.ptp(v, axis=-1).max() == 0 else v
            for v in (part.alpha0, part.beta0)
        )
        return LinearNormalGamma(
            mu0, tau0, alpha0[()], beta0[()], np.eye(len(terms)) / tau0[..., None], terms
        )

    law, labels = prior.law, prior.labels
    if labels and type(parts_of(law)[0]) is NormalGamma:
        positions = labels.positions
        dim = positions.dims[-1]
        if dim in positions.indexes and set(positions.indexes[dim]) == set(terms):
            positions = positions.sel({dim: list(terms)})
        elif dim in positions.indexes:
            raise ValueError(
                f"The prior's last labels must be the terms {', '.join(terms)}, but they are "
                f"{list(positions.indexes[dim])}. Rename them."
            )
        law = law.take(labels.shape, positions.values)
        labels = Labels.like(positions.isel({dim: 0}, drop=True)) if positions.ndim > 1 else None
    return held(through(law, linear), labels)
