"""The law of new data under any law of the parameters."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from ..families.capabilities import Conjugate, OneStatistic
from ..families.categories import Categorical
from ..families.family import Family, MeanOf
from ..families.linear import NormalErrors
from ..families.parameters import Named, Values, at_rows
from ..laws.built.compound import Compound
from ..laws.built.each import Each
from ..laws.built.mixture import mix, parts_of, through
from ..laws.built.sampled_compound import DrawsOf, SampledCompound
from ..laws.built.smooth import Smooth
from ..laws.draws.draws import Draws
from ..laws.formulas.finite import Finite
from ..laws.joint import DRAWS
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics import Array, scalar
from ..numerics.estimate import fixed
from .linear import as_linear
from .posterior import Known
from .quadrature import Tilted


def predictive(family: Family[Any], law: Law, n: Array, rows: Array | None = None) -> Law:
    """Average ``family.sampling`` over a law. For a batch, ``rows`` has axes to spare for it."""
    shape = np.broadcast_shapes(law.batch_shape, np.shape(n))
    parts = parts_of(law)
    if isinstance(family, Conjugate) and all(isinstance(part, family.conjugate) for part in parts):
        return through(law, lambda part: family.averaged(part, n, rows))
    if isinstance(law, Improper):
        law.refuse()
    if isinstance(law, Finite) and isinstance(family, Categorical):
        name = family.parameters[0].name
        tables = [
            family.sampling({name: law.ordered[i : i + 1].reshape(())}, n)
            for i in range(len(law.values))
        ]
        return mix(tables, law.log_masses)
    if rows is not None and rows.ndim > 1:
        laws = [
            predictive(family, member, n, row.ravel()) for row in rows for member in law.members()
        ]
        return Each.of(cast("list[Univariate]", laws), (len(rows), *shape))
    if shape:
        sizes = np.broadcast_to(n, shape).ravel()
        shared = (
            {}
            if law.batch_shape
            else {size: predictive(family, law, size) for size in np.unique(sizes)}
        )
        laws = [
            shared.get(size) or predictive(family, law.take(shape, i), size)
            for i, size in enumerate(sizes)
        ]
        return Each.of(cast("list[Univariate]", laws), shape)
    if not all(_has_integral(family, part, n) for part in parts):
        values, known = family.space.draw(law, (DRAWS,), fixed()), Known(family.space, law)
        return by_draws(family, values, n, rows, known)
    return through(law, partial(_averaged, family, n=n, rows=rows))


def _has_integral(family: Family[Any], law: Law, n: Array) -> bool:
    if isinstance(law, Univariate):
        return isinstance(family, OneStatistic) or bool(n == 1)
    return isinstance(family, NormalErrors) and as_linear(law) is not None


def _averaged(family: Family[Any], law: Law, n: Array, rows: Array | None) -> Law:
    if isinstance(family, Conjugate) and isinstance(law, family.conjugate):
        return family.averaged(law, n, rows)
    if linear := as_linear(law):
        return linear.combination(np.ones(1) if rows is None else rows, n**-0.5)
    assert isinstance(law, Univariate)
    given = partial(_sampling, family, law, n)
    if not isinstance(family, OneStatistic):
        return Compound(law, given, None)
    # Where x's own density is dear in its tails, the rule's outer nodes would cost too much.
    cheap = law.method == "exact" or isinstance(law, Tilted)
    return (Smooth if cheap else Compound)(law, given, partial(_best, family, n))


def _sampling(family: Family[Any], law: Law, n: Array, points: Array) -> Univariate:
    return cast("Univariate", family.sampling(family.space.values(law, points), n))


def _best(family: OneStatistic[Any], n: Array, t: Array) -> Array:
    return family.best(family.summaries_at(t, n))[:, None]


def _at_draws(
    family: Family[Any], values: Values, n: Array, rows: Array | None, index: Array
) -> Law:
    return family.sampling(at_rows(values, index), n, rows)


def by_draws(
    family: Family[Any], values: Values, n: Array, rows: Array | None, known: Known | None = None
) -> Univariate:
    """Average over a row of independent draws: the densities if there are any, or else draws.

    Where their law is ``known``, it shows which moments are infinite.
    """
    count, given = len(next(iter(values.values()))), partial(_at_draws, family, values, n, rows)
    if not isinstance(law := given(np.arange(count)), Univariate):
        draws = Draws.of(law.draw((count,), fixed(1)))
        if not isinstance(law, MeanOf):
            return draws
        return DrawsOf(
            **draws.fields, law=by_draws(family, values, scalar(1), rows, known), share=1.0
        )
    sampling = cast("Callable[[Named], Univariate]", partial(family.sampling, n=n, rows=rows))
    law_of = partial(known.of_moment, tuple(values), sampling) if known else None
    return SampledCompound.over(count, cast("Callable[[Array], Univariate]", given), count, law_of)
