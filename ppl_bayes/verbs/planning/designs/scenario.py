"""What is taken to be true of one arm: values, a distribution, or its prior."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ....families.parameters import Parameter, Values, require_support
from ....laws.built.compound import Compound
from ....laws.built.integrated import Independent
from ....laws.built.mixture import parts_of
from ....laws.formulas.finite import Finite
from ....laws.joint import Joint
from ....laws.law import Improper, Law, NoPrior
from ....laws.univariate import Univariate
from ....numerics import Array, scalar
from ....numerics.batches import Positions
from ....numerics.estimate import fixed
from ....numerics.memo import Memo
from ....numerics.text import number, show
from ...measure import require_in_support
from ..study import Study
from ..truth import Cloud, Conditional

type Truth = Law | Mapping[Hashable, Array | Law] | Array | None
"""A law, a value or a law for each parameter, psi's value, or None for the prior."""

_POINTS = 400_000  # that stand for some parameters' laws: far more than there are trials


@dataclass(frozen=True, eq=False)
class Scenario:
    """One arm's truth in each of ``count`` cases. An array or a batch has a member for each."""

    study: Study
    at: Truth
    count: int = 1
    _ranges: dict[float, Array] = field(default_factory=dict, init=False)
    _log_densities: Memo = field(default_factory=Memo, init=False)

    def __str__(self) -> str:
        """Write one case."""
        at = self.at
        if at is None:
            return "under the prior"
        if isinstance(at, Law):
            return f"under {at!r}"
        named = at if isinstance(at, Mapping) else {self.study.psi.name: at}
        each = (
            f"{name} follows {own!r}" if isinstance(own, Law) else f"{name} = {show(own)}"
            for name, own in named.items()
        )
        return f"when {', '.join(each)}"

    def taken(self, cases: Positions) -> Self:
        """Select a row of cases, or one by its position."""

        def part(own: Array | Law) -> Array | Law:
            if isinstance(own, Law):
                return own.take((self.count,), cases)
            if not np.ndim(own):
                return own
            return own[cases, ...] if own.dtype == object else own[cases]

        at = self.at
        if isinstance(at, Mapping):
            at = {name: part(own) for name, own in at.items()}
        elif at is not None:
            at = part(at)
        return replace(self, at=at, count=np.size(cases))

    @property
    def improper(self) -> bool:
        """Whether it is left to a prior that cannot be a truth."""
        return self.at is None and isinstance(self.study.law, Improper)

    @property
    def averaged(self) -> bool:
        """Whether any of it is a distribution, so that a power under it is an assurance."""
        parts = self.at.values() if isinstance(self.at, Mapping) else [self.at]
        return any(own is None or isinstance(own, Law) for own in parts)

    def _require_proper(self) -> None:
        if self.improper:
            raise NoPrior(
                "The truth is by default the prior, which must then be proper, but it is "
                "'reference'. Pass the truth as at."
            )

    @property
    def summable(self) -> bool:
        """Whether its cases can be summed together: they are values, or share one distribution."""
        if isinstance(self.at, Mapping):
            return not any(isinstance(own, Law) for own in self.at.values())
        return not (isinstance(self.at, Law) and self.at.batch_shape)

    # Where one statistic says all there is.

    @cached_property
    def _distinct(self) -> tuple[Array | None, Array]:
        """The parameter's distinct values, unless it has a law, and each case's among them."""
        at, parameter = self.at, self.study.family.parameters[0]
        if at is None or isinstance(at, Law):
            return None, np.zeros(self.count, int)
        theta = self.values()[parameter.name] if isinstance(at, Mapping) else self.study.inward(at)
        theta = np.broadcast_to(theta, self.count)
        if theta.dtype == object:
            raise TypeError(
                f"at must give {parameter.name} a number, but it gives {show(theta[0])}. Pass one."
            )
        _require_within(theta, parameter)
        return np.unique(theta, return_inverse=True)

    @property
    def places(self) -> Array:
        """Each case's member of the batch that ``statistic`` gives."""
        return self._distinct[1]

    @property
    def random(self) -> bool:
        """Whether the truth is a distribution."""
        return self._distinct[0] is None

    @cached_property
    def _law(self) -> tuple[Univariate, bool]:
        """That distribution, and whether it is of a function of the parameter."""
        study, law = self.study, self.at or self.study.law
        self._require_proper()
        assert isinstance(law, Law)
        indirect = bool(self.at and study.function and isinstance(law, Univariate))
        if not indirect:
            require_support("at", law, study.family.parameters[0])
        assert isinstance(law, Univariate)
        return law, indirect

    def thetas(self, tail: float) -> Array:
        """Give values of the parameter that mark out where it lies, but for about this much."""
        if (values := self._distinct[0]) is not None:
            return values[[0, -1]]
        if tail not in self._ranges:
            law, indirect = self._law
            levels = np.array([tail, 0.01, 0.5])
            parts = [part for part in parts_of(law) if isinstance(part, Univariate)]
            found = np.concatenate([[part.ppf(levels), part.isf(levels)] for part in parts], None)
            self._ranges[tail] = self.study.inward(found) if indirect else found
        return self._ranges[tail]

    def statistic(self, size: float) -> Univariate:
        """Give the statistic's law: one, or a batch for the distinct values."""
        study, family, n = self.study, self.study.exact, scalar(size)
        assert family
        if (values := self._distinct[0]) is not None:
            return family.law_at(values, n)
        law, indirect = self._law
        if indirect:
            return Compound(law, lambda value: family.law_at(study.inward(value), n), None)
        return study.predictive(n, law)

    def densities(self, size: float, values: Array) -> Array:
        """Give a row for each value of the statistic, with a column for each distinct truth."""
        law = self.statistic(size)
        if not self.random:
            return np.exp(law.logpdf(values[:, None]))
        # Each may be an integral, and the same values are asked for again.
        logs = self._log_densities.of(lambda x, _: law.logpdf(x), values, size + 0 * values)
        return np.exp(logs)[:, None]

    # For any family, in one case.

    @property
    def shares(self) -> bool:
        """Whether the parameters are the shares of some categories."""
        return any(own.labels and own.upper == 1 for own in self.study.family.parameters)

    def values(self, draws: int = 0) -> Values:
        """Check a truth that names each parameter. A law gives its draws, or else its median."""
        at, space, given, rng = self.at, self.study.family.space, {}, fixed(7)
        assert isinstance(at, Mapping)
        if unknown := [name for name in at if name not in space.names]:
            raise ValueError(
                f"at must name parameters, but {show(unknown[0])} is not among "
                f"{', '.join(map(str, space.names))}. Check its spelling."
            )
        for parameter in space.parameters:
            for spellings in parameter.entries:
                if len(own := [name for name in spellings if name in at]) != 1:
                    raise ValueError(
                        f"at must have one value for {show(spellings[0])}, but it has {len(own)}. "
                        "Give each parameter one."
                    )
                if isinstance(value := at[own[0]], Law):
                    require_support("at", value, parameter)
                    assert isinstance(value, Univariate)
                    value = value.draw((draws,), rng) if draws else value.median()
                elif value.dtype != object:
                    _require_within(value, parameter)
                given[own[0]] = value
        points = np.stack(np.broadcast_arrays(*given.values()), -1)
        if self.shares and not np.allclose(totals := points.sum(axis=-1), 1, 0, 1e-9):
            raise ValueError(
                f"at must give the categories shares that sum to 1, but they sum to "
                f"{number(totals.flat[np.abs(totals - 1).argmax()])}. Pass such values, or a "
                "Dirichlet."
            )
        return space.split(list(given), points)

    def whole(self) -> Law:
        """Give the law of the whole parameter."""
        study, at, space = self.study, self.at, self.study.family.space
        self._require_proper()
        if at is None or isinstance(at, Joint):
            return at or study.law
        if isinstance(at, Mapping):
            points = space.join(space.headline, self.values(_POINTS))
            return Cloud.even(Independent((), space.headline), np.atleast_2d(points))
        if len(space.headline) == 1 and study.exact:
            value = at if isinstance(at, Univariate) else Finite.at(np.asarray(at))
            return Conditional(value, study.psi.arguments[0], value, study.inward)
        if isinstance(study.law, Improper):
            raise NoPrior(
                "at must give every parameter a value when the prior is 'reference', but it leaves "
                f"some to the prior. Pass a mapping for {', '.join(map(str, space.headline))}."
            )
        if not isinstance(at, Law):
            require_in_support(at, study.prior)
            return study.truth(at)
        assert isinstance(at, Univariate)
        if study.listed and not study.psi.function:
            return at
        if study.one_to_one:
            return Conditional(study.law, study.psi.arguments[0], at, study.inward)
        values, rng = at.ppf((np.arange(40) + 0.5) / 40), fixed(6)
        return Cloud.even(
            study.law, np.concatenate([study.truth(v).draw((50,), rng) for v in values])
        )


def _require_within(values: Array, parameter: Parameter) -> None:
    lower, upper = parameter.lower, parameter.upper
    wrong = (values < lower) | (values > upper) | ((values == lower) & parameter.open_below)
    if wrong.any():
        allowed = f"{'(' if parameter.open_below else '['}{show(lower)}, {show(upper)}]"
        raise ValueError(
            f"at must have its support in the range of {parameter.name}, {allowed}, but it has "
            f"the value {show(np.extract(wrong, values)[0])}. Pass a value in that range."
        )
