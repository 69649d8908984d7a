"""SciPy's and PreliZ's distributions as PyMC's, each checked against its source's density."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pymc as pm

from ...laws.foreign.wrapped import External, Source, kind_of, parameters_of
from ...laws.law import Law
from ...numerics import Array, quiet, scalar
from .graphs import evaluate

type Translation = tuple[str, dict[str, Array]]
"""The name of PyMC's class, and its arguments. The variable is ``loc + times * that``."""

# From SciPy's name, shapes, loc and scale to PyMC's class and arguments. Those marked with "loc"
# have no location in PyMC, and are shifted afterwards.
_SCIPY: dict[str, Callable[..., Translation]] = {
    "norm": lambda loc, scale: ("Normal", {"mu": loc, "sigma": scale}),
    "t": lambda df, loc, scale: ("StudentT", {"nu": df, "mu": loc, "sigma": scale}),
    "cauchy": lambda loc, scale: ("Cauchy", {"alpha": loc, "beta": scale}),
    "laplace": lambda loc, scale: ("Laplace", {"mu": loc, "b": scale}),
    "logistic": lambda loc, scale: ("Logistic", {"mu": loc, "s": scale}),
    "gumbel_r": lambda loc, scale: ("Gumbel", {"mu": loc, "beta": scale}),
    "skewnorm": lambda a, loc, scale: ("SkewNormal", {"alpha": a, "mu": loc, "sigma": scale}),
    "uniform": lambda loc, scale: ("Uniform", {"lower": loc, "upper": loc + scale}),
    "triang": lambda c, loc, scale: (
        "Triangular",
        {"lower": loc, "c": loc + c * scale, "upper": loc + scale},
    ),
    "truncnorm": lambda a, b, loc, scale: (
        "TruncatedNormal",
        {"mu": loc, "sigma": scale, "lower": loc + a * scale, "upper": loc + b * scale},
    ),
    "beta": lambda a, b, loc, scale: ("Beta", {"alpha": a, "beta": b, "loc": loc, "times": scale}),
    "gamma": lambda a, loc, scale: ("Gamma", {"alpha": a, "beta": 1 / scale, "loc": loc}),
    "chi2": lambda df, loc, scale: ("Gamma", {"alpha": df / 2, "beta": 0.5 / scale, "loc": loc}),
    "expon": lambda loc, scale: ("Exponential", {"lam": 1 / scale, "loc": loc}),
    "invgamma": lambda a, loc, scale: ("InverseGamma", {"alpha": a, "beta": scale, "loc": loc}),
    "lognorm": lambda s, loc, scale: ("LogNormal", {"mu": np.log(scale), "sigma": s, "loc": loc}),
    "halfnorm": lambda loc, scale: ("HalfNormal", {"sigma": scale, "loc": loc}),
    "halfcauchy": lambda loc, scale: ("HalfCauchy", {"beta": scale, "loc": loc}),
    "weibull_min": lambda c, loc, scale: ("Weibull", {"alpha": c, "beta": scale, "loc": loc}),
    "pareto": lambda b, loc, scale: ("Pareto", {"alpha": b, "m": scale, "loc": loc}),
}
_NEUTRAL = {"loc": 0, "times": 1, "lower": -np.inf, "upper": np.inf}
_LEVELS = np.array([1e-4, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999])


@lru_cache(maxsize=64)
@quiet
def translated(prior: Law) -> Translation:
    """Give PyMC's law with the same density as another library's, or refuse."""
    if isinstance(prior, External) and (found := _proposed(prior.source)):
        arguments = {k: scalar(v) for k, v in found[1].items() if _NEUTRAL.get(k) != v}
        if _agrees(prior, found[0], dict(arguments)):
            return found[0], arguments
    raise TypeError(
        f"The prior must be one that PyMC has too, but {prior!r} cannot be translated. The exact "
        f"fit still works. Translated are this library's priors, SciPy's {', '.join(_SCIPY)}, "
        "and those of PreliZ that PyMC has with the same name and density. "
        "Mixture.approximate gives one that is near to any other."
    )


def _proposed(source: Source) -> Translation | None:
    kind = kind_of(source)
    if hasattr(source, "kwds"):
        given = {"loc": 0.0, "scale": 1.0} | parameters_of(source)
        return _SCIPY[kind](**given) if kind in _SCIPY else None
    if not hasattr(source, "params_dict"):
        standard = _located(source)
        return _SCIPY[standard[0]](*standard[1:]) if standard else None
    if kind == "AsymmetricLaplace":  # PreliZ's b is a scale, and PyMC's a rate
        return kind, {"kappa": source.kappa, "mu": source.mu, "b": 1 / source.b}
    return (kind, source.params_dict) if hasattr(pm, kind) and not hasattr(source, "dist") else None


def _located(source: Source) -> tuple[str, float, float] | None:
    """Give the family, location and scale of one of SciPy's newer classes."""
    match kind_of(source):
        case "Normal" | "StandardNormal":
            return "norm", source.mu, source.sigma
        case "Logistic":
            return "logistic", 0.0, 1.0
        case "Uniform":
            return "uniform", source.a, source.b - source.a
        case "ShiftedScaledDistribution" if inner := _located(source._dist):
            kind, loc, scale = inner
            loc, scale = source.loc + source.scale * loc, source.scale * scale
            return kind, loc + min(scale, 0) * (kind == "uniform"), abs(scale)
    return None


def _agrees(prior: External, kind: str, arguments: dict[str, Array]) -> bool:
    """Say whether PyMC's log density is the prior's, from one tail to the other."""
    loc, times = arguments.pop("loc", 0.0), arguments.pop("times", 1.0)
    x = np.clip(prior.ppf(_LEVELS), *prior.warp.inside(1e-100))
    try:
        log = pm.logp(getattr(pm, kind).dist(**arguments), (x - loc) / times)
        theirs = evaluate([log])[0] - np.log(times)
    except (TypeError, ValueError):  # PyMC's class takes other arguments
        return False
    ours = prior.logpdf(x)
    usable = np.isfinite(ours) & (prior.warp.slope(x) > 1e-10 * np.abs(x))  # not on an end
    return bool(usable.any() and np.allclose(theirs[usable], ours[usable], rtol=1e-9, atol=1e-4))
