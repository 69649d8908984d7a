"""A prior of the same kind and median, whose quartiles are farther apart on the link's scale.

A factor is a number of at least 1, or an array with one for each member of a batch. An infinite
factor stands for the uniform law on a bounded range.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from ..numerics import Array, scalar
from ..numerics.batches import lead
from ..numerics.roots import root
from ..numerics.rules import Unsure
from ..numerics.warp import LOGIT, Link
from .built.integrated import Independent
from .built.mixture import mix, parts_of, through
from .foreign.external import as_prior
from .foreign.wrapped import External, kind_of, parameters_of
from .formulas.continuous import Beta, Gamma, Normal, Symmetric
from .formulas.derived import Power, power_of
from .formulas.dirichlet import Dirichlet
from .formulas.finite import Finite
from .formulas.normal_gamma import LinearNormalGamma, NormalGamma
from .formulas.on_link import LogGamma, LogitBeta
from .joint import Joint
from .law import Improper, Law
from .stretched import stretched
from .univariate import Univariate

type Factors = Mapping[Hashable, Array]
"""A factor for some of a law's ``pieces``. The rest stay as they are."""

WHOLE = None
"""The one piece of a law that is not widened coordinate by coordinate."""

_QUARTILES = np.array([0.25, 0.5, 0.75])
_LARGEST_LOG = 700.0


def pieces(law: Law) -> tuple[Hashable, ...]:
    """Name what can be widened separately."""
    first = parts_of(law)[0]
    by_coordinate = isinstance(first, Joint) and not isinstance(first, Dirichlet)
    return first.coordinates if isinstance(first, Joint) and by_coordinate else (WHOLE,)


def piece(law: Law, name: Hashable) -> Law:
    """Give the law of one piece."""
    return law.coordinate(name) if isinstance(law, Joint) and name is not WHOLE else law


def obstacle(law: Law) -> str | None:
    """Say why a law has nothing to widen, if it has not."""
    if isinstance(law, Improper):
        return "an improper prior is as wide as can be"
    parts = parts_of(law)
    if all(map(_is_discrete, parts)):
        return "a prior on listed values has nothing to widen"
    if not all(isinstance(p, Univariate | NormalGamma | Dirichlet | Independent) for p in parts):
        return "a joint posterior has no wider distribution of its kind"
    if isinstance(law, Independent) and all(map(obstacle, law.laws)):
        return obstacle(law.laws[0])
    return None


def _is_discrete(law: Law) -> bool:
    return isinstance(law, Univariate) and (law.integer or not law.parts().line)


def is_bounded(law: Law) -> bool:
    """Say whether all of a law's continuous parts have bounded ranges, and so a uniform law."""
    return all(
        isinstance(part, Dirichlet)
        or (isinstance(part, Univariate) and np.isfinite(part.link.upper - part.link.lower))
        for part in parts_of(law)
    )


def quartile_gap(law: Univariate) -> tuple[Array, Array]:
    """Give the median of a law on the real line, and the distance between its quartiles."""
    low, middle, high = law.ppf(lead(_QUARTILES, len(law.batch_shape)))
    return middle, high - low


def widened(law: Law, factors: Factors) -> Law:
    """Widen some pieces of a law: of a mixture, in each component. Point masses stay."""
    if all(not np.ndim(factor) and factor == 1 for factor in factors.values()):
        return law
    return through(law, lambda part: _component(part, factors))


def _component(law: Law, factors: Factors) -> Law:
    one = scalar(1)
    match law:
        case Independent():
            pairs = zip(law.order, law.laws, strict=True)
            laws = (widened(own, {WHOLE: factors.get(name, one)}) for name, own in pairs)
            return replace(law, laws=tuple(laws))  # type: ignore[arg-type]
        case NormalGamma():
            return _normal_gamma(law, [factors.get(name, one) for name in law.coordinates])
        case Dirichlet():
            return _dirichlet(law, factors[WHOLE])
    assert isinstance(law, Univariate)
    factor = factors[WHOLE]
    if isinstance(law, Finite):
        return law
    if not (flat := np.isinf(factor)).any():
        return _univariate(law, factor)
    if flat.all():
        return _uniform(law.link)
    rest = _univariate(law, np.where(flat, 1.0, factor))
    if isinstance(rest, Beta):
        return Beta(np.where(flat, 1.0, rest.alpha), np.where(flat, 1.0, rest.beta))
    return mix([rest, _uniform(law.link)], np.log([~flat, flat], dtype=float))


def _uniform(link: Link) -> Univariate:
    if link == LOGIT:
        return Beta(scalar(1), scalar(1))
    from scipy import stats

    return _scipy(stats.uniform(link.lower, link.upper - link.lower))


def _univariate(law: Univariate, factor: Array) -> Univariate:
    match law:
        case Symmetric():
            return replace(law, sigma=law.sigma * factor)
        case Gamma():
            return _gamma(law, factor)
        case Beta():
            return _beta(law, factor)
        case Power():
            return power_of(_univariate(law.base, factor), law.power)
        case External() if own := _as_formula(law):
            return _univariate(own, factor)
        case External() if not np.ndim(factor) and (same := _restated(law, float(factor))):
            return same
    return stretched(law, factor)


def _gamma(law: Gamma, factor: Array) -> Gamma:
    """Find the shape from the quartiles' ratio, which is free of the rate."""
    median, gap = quartile_gap(LogGamma(law.shape, law.rate))
    gap = gap * factor

    def standard(log_shape: Array) -> tuple[Array, Array]:
        return quartile_gap(LogGamma(np.exp(log_shape), scalar(1)))

    log_shape = root(lambda x: np.log(standard(x)[1] / gap), *_around_shape(gap))
    log_rate = standard(log_shape)[0] - median
    _require_floats(law, (factor == 1) | (np.abs(log_rate) < _LARGEST_LOG))
    found = np.where(factor == 1, law.shape, np.exp(log_shape))
    return Gamma(found[()], np.where(factor == 1, law.rate, np.exp(log_rate))[()])


def _beta(law: Beta, factor: Array) -> Beta:
    """For any harmonic sum of the shapes one ratio has the median, so that sum is one root."""
    median, gap = quartile_gap(LogitBeta(law.alpha, law.beta))
    median, gap = np.broadcast_arrays(median, gap * factor)
    reach = np.clip(median, 50 - _LARGEST_LOG, _LARGEST_LOG - 50)

    def centred(log_size: Array) -> LogitBeta:
        def shaped(log_ratio: Array) -> LogitBeta:
            size = np.exp(log_size)
            return LogitBeta(size * (1 + np.exp(log_ratio)), size * (1 + np.exp(-log_ratio)))

        ends = np.minimum(reach, 0) - 1, np.maximum(reach, 0) + 1
        return shaped(root(lambda x: shaped(x).tails(median)[0] - 0.5, *ends))

    found = centred(root(lambda x: np.log(quartile_gap(centred(x))[1] / gap), *_around_shape(gap)))
    errors = np.abs(np.array(quartile_gap(found)) - [median, gap])
    _require_floats(law, (factor == 1) | np.all(errors < 1e-6 * gap, axis=0))
    alpha = np.where(factor == 1, law.alpha, found.alpha)
    return Beta(alpha[()], np.where(factor == 1, law.beta, found.beta)[()])


def _around_shape(gap: Array) -> tuple[Array, Array]:
    """Bracket a log shape: near 1.8 / gap² where the law is normal, and 1 / gap where it is not."""
    guess = np.log(np.maximum(1.8 / gap**2, 1 / gap))
    return guess - 1.5, guess + 1.5


def _require_floats(law: Law, fits: Array) -> None:
    if not np.all(fits):
        raise Unsure(
            f"The widened prior must lie within floating point, but {law!r} is too wide for this "
            "factor. Use a smaller one."
        )


def _normal_gamma(law: NormalGamma, factors: list[Array]) -> NormalGamma:
    *locations, spread = factors
    precision = _gamma(law.precision, spread)
    law = replace(law, alpha0=precision.shape, beta0=precision.rate)
    if not isinstance(law, LinearNormalGamma):
        return replace(law, tau0=law.tau0 * locations[0])
    each = np.stack(np.broadcast_arrays(*locations), axis=-1)
    return replace(law, tau0=law.tau0 * each, root=law.root / each[..., None, :])


def _dirichlet(law: Dirichlet, factor: Array) -> Dirichlet:
    """Divide the total by the factor's square, until it is down to the uniform law's."""
    factor, count = np.asarray(factor)[..., None], len(law.categories)
    total = law.alpha.sum(axis=-1, keepdims=True)
    alpha = np.where(total / factor**2 > count, law.alpha / factor**2, 1.0)
    kept = (factor == 1) | ((total <= count) & np.isfinite(factor))
    return replace(law, alpha=np.where(kept, law.alpha, alpha))


def _as_formula(law: External) -> Univariate | None:
    """Give this library's form of another's normal, beta, gamma or inverse gamma law."""
    kind, link, source = kind_of(law.source).lower(), law.link, law.source
    if kind in ("norm", "normal"):
        return Normal(law.mean(), law.std())
    if link.lower != 0:
        return None
    mean, variance = law.mean(), law.std() ** 2
    if kind in ("gamma", "chi2", "erlang", "chisquared"):
        return Gamma(mean**2 / variance, mean / variance)
    if kind == "beta" and link == LOGIT:
        total = mean * (1 - mean) / variance - 1
        return Beta(mean * total, (1 - mean) * total)
    if kind == "invgamma":
        given = parameters_of(source)
        return Power(Gamma(scalar(given["a"]), scalar(given.get("scale", 1))), -1)
    if kind == "inversegamma":
        return Power(Gamma(scalar(source.alpha), scalar(source.beta)), -1)
    return None


def _restated(law: External, factor: float) -> Univariate | None:
    """Give the stretched law as SciPy's own, if it is of the same kind."""
    if not hasattr(source := law.source, "kwds"):
        return None
    given = parameters_of(source)
    loc, scale = given.pop("loc", 0.0), given.pop("scale", 1.0)
    if law.link.is_identity:
        median = law.median()
        if abs(loc - median) > 1e-12 * scale:
            loc = median + factor * (loc - median)
        return _scipy(source.dist(**given, loc=loc, scale=scale * factor))
    if kind_of(source) == "lognorm" and given["s"] * factor < 30:  # or its tails would overflow
        shift = {"loc": loc} if loc else {}
        return _scipy(source.dist(given["s"] * factor, **shift, scale=scale))
    return None


def _scipy(source: object) -> Univariate:
    law = as_prior("prior", source)
    assert isinstance(law, Univariate)
    return law
