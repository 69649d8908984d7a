"""Our priors, and SciPy's and PreliZ's common ones, as PyMC variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..distributions.continuous import Beta, Gamma, Normal
from ..distributions.dirichlet import Dirichlet
from ..distributions.external import External
from ..distributions.mixture import Mixture
from ..distributions.normal_gamma import POWERS, LinearNormalGamma, NormalGamma
from ..family import Family, Variables
from ..numerics import Array

# From SciPy's name, shapes, loc and scale to PyMC's class and arguments. Those marked with "loc"
# have no location in PyMC, and are shifted afterwards.
_SCIPY: dict[str, Callable[..., tuple[str, dict[str, Any]]]] = {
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


@dataclass(frozen=True)
class Recipe:
    """A continuous prior as a PyMC class and its arguments, which a compiled model can swap."""

    kind: str
    arguments: dict[str, Array]

    @classmethod
    def of(cls, prior: Any) -> "Recipe":
        """Translate one prior that is not a mixture."""
        match prior:
            case Beta():
                return cls("Beta", {"alpha": prior.alpha, "beta": prior.beta})
            case Normal():
                return cls("Normal", {"mu": prior.mu, "sigma": prior.sigma})
            case Gamma():
                return cls("Gamma", {"alpha": prior.shape, "beta": prior.rate})
            case Dirichlet():
                return cls("Dirichlet", {"a": prior.alpha})
            case NormalGamma():
                arguments = {name: getattr(prior, name) for name in NormalGamma._fields}
                if isinstance(prior, LinearNormalGamma) and np.count_nonzero(prior._root) > len(
                    prior.terms
                ):
                    lower = np.linalg.qr(prior._spread.T, mode="r").T
                    arguments["tau0"] = lower * np.sign(np.diag(lower))
                return cls("NormalGamma", arguments)
            case External() if found := _translated(prior.source):
                neutral = {"loc": 0, "times": 1, "lower": -np.inf, "upper": np.inf}
                return cls(found[0], {k: v for k, v in found[1].items() if neutral.get(k) != v})
        raise TypeError(
            f"The prior must be one that PyMC has too, but {prior!r} cannot be translated. The "
            "exact "
            f"fit still works. Translated are this library's priors, SciPy's {', '.join(_SCIPY)}, "
            "and those of PreliZ that PyMC has under the same name."
        )

    @property
    def key(self) -> tuple[Any, ...]:
        """What two priors must share for one compiled model to serve both."""
        return self.kind, *((name, np.shape(value)) for name, value in self.arguments.items())

    def dist(self) -> Any:
        """Give the unnamed law of a scalar or a Dirichlet."""
        arguments = dict(self.arguments)
        loc, scale = arguments.pop("loc", None), arguments.pop("times", None)
        law = getattr(pm, self.kind).dist(**arguments)
        law = law if scale is None else law * scale
        return law if loc is None else law + loc

    def add(self, model: Family, size: tuple[int, ...] = ()) -> Variables:
        """Add the parameters to the PyMC model in context; ``size`` independent copies of them."""
        arguments = dict(self.arguments)
        if self.kind == "NormalGamma":
            return _normal_gamma(model, [arguments], None, size)
        name, options = _whole(model, size)
        if not {"loc", "times"} & set(arguments):
            return {name: getattr(pm, self.kind)(name, **arguments, **options)}
        loc, scale = arguments.pop("loc", 0.0), arguments.pop("times", 1.0)
        standard = getattr(pm, self.kind)(f"{name}_standard", **arguments, **options)
        return {name: pm.Deterministic(name, loc + scale * standard)}


def _translated(source: Any) -> tuple[str, dict[str, Any]] | None:
    name = type(source).__name__
    if hasattr(source, "kwds"):
        if source.dist.name not in _SCIPY:
            return None
        names = [*(source.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = (
            {"loc": 0.0, "scale": 1.0} | dict(zip(names, source.args, strict=False)) | source.kwds
        )
        return _SCIPY[source.dist.name](**given)
    if hasattr(source, "params_dict"):
        known = hasattr(pm, name) and name not in ("Truncated", "Censored", "Mixture")
        return (name, source.params_dict) if known else None
    newer = {
        "Normal": lambda: _SCIPY["norm"](source.mu, source.sigma),
        "Uniform": lambda: _SCIPY["uniform"](source.a, source.b - source.a),
    }
    return newer[name]() if name in newer else None


def _whole(model: Family, size: tuple[int, ...]) -> tuple[str, dict[str, Any]]:
    """Give the name of a parameter that is one number or one vector, and its shape or dimension."""
    coords = model._coords()
    name = str(next(iter(coords or model.parameters)))
    return name, {"size": size} if size else {"dims": coords[name][0]} if coords else {}


def _normal_gamma(
    model: Family, parts: list[dict[str, Any]], weights: Array, size: tuple[int, ...]
) -> Variables:
    """Add a precision, then the locations given it. A mixture's component is marginalised."""
    gammas = [pm.Gamma.dist(part["alpha0"], part["beta0"]) for part in parts]
    if weights is None:
        precision = pm.Gamma("precision", parts[0]["alpha0"], parts[0]["beta0"], size=size or None)
    else:
        precision = pm.Mixture("precision", weights, gammas, size=size or None)
    v = {
        name: pm.Deterministic(name, precision**power)
        for name, power in POWERS.items()
        if power != 1
    }
    name, options = _whole(model, ())
    options = {} if size else options

    def location(part: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        mu0, tau0 = pt.as_tensor(part["mu0"]), pt.as_tensor(part["tau0"])
        if weights is not None and tau0.ndim == 1:
            tau0 = pt.diag(tau0)
        spread = pt.shape_padright(v["sigma"], tau0.ndim) * tau0 if size else v["sigma"] * tau0
        return (
            (pm.MvNormal, {"mu": mu0, "chol": spread})
            if tau0.ndim == 2
            else (pm.Normal, {"mu": mu0, "sigma": spread})
        )

    laws = list(map(location, parts))
    if (
        weights is None and laws[0][0] is pm.MvNormal
    ):  # as independent normals, which compile quickly
        mu0, lower = parts[0]["mu0"], parts[0]["tau0"]
        free = pm.Normal(f"{name}_whitened", pt.zeros_like(mu0), pt.shape_padright(v["sigma"]))
        v[name] = pm.Deterministic(name, mu0 + free @ lower.T, **options)
    elif weights is None:
        v[name] = laws[0][0](name, **laws[0][1], **options)
    else:
        given = pt.special.softmax(
            np.log(weights) + pt.stack([pm.logp(g, precision) for g in gammas], axis=-1), axis=-1
        )
        v[name] = pm.Mixture(
            name, given, [kind.dist(**arguments) for kind, arguments in laws], **options
        )
    return v | {"precision": precision}


def weighted_parts(prior: Any, log_weight: float = 0.0) -> list[tuple[Any, float]]:
    """Flatten a mixture into its parts that have weight, with the logs of their weights."""
    if not isinstance(prior, Mixture):
        return [(prior, log_weight)]
    pairs = zip(prior.components, prior._logs, strict=True)
    return [
        found
        for part, log in pairs
        if log > -np.inf
        for found in weighted_parts(part, log_weight + log)
    ]


def add_continuous(model: Family, prior: Any, name: str | None = None) -> Variables:
    """Add a continuous prior. A mixture's component is marginalised."""
    parts, logs = zip(*weighted_parts(prior), strict=True)
    recipes, weights = list(map(Recipe.of, parts)), np.exp(logs)
    if len(parts) == 1 and name is None:
        return recipes[0].add(model)
    if recipes[0].kind == "NormalGamma":
        return _normal_gamma(model, [recipe.arguments for recipe in recipes], weights, ())
    whole, options = _whole(model, ())
    transform = pm.distributions.transforms.simplex
    if recipes[0].kind != "Dirichlet":
        ends = [end if np.isfinite(end) else None for end in prior._support]
        transform = None if ends == [None, None] else pm.distributions.transforms.Interval(*ends)
    if len(parts) == 1 and not {"loc", "times"} & set(recipes[0].arguments):
        return {whole: getattr(pm, recipes[0].kind)(name, **recipes[0].arguments)}
    laws = [recipe.dist() for recipe in recipes]
    if any({"loc", "times"} & set(recipe.arguments) for recipe in recipes):
        laws = [
            pm.CustomDist.dist(dist=lambda size, r=recipe: pt.broadcast_to(r.dist(), ()))
            for recipe in recipes
        ]
    return {whole: pm.Mixture(name or whole, weights, laws, default_transform=transform, **options)}


def add_listed(model: Family, prior: Any, size: tuple[int, ...] = ()) -> Variables:
    """Add a parameter that lists its values. Labels are replaced by their positions."""
    name, options = _whole(model, size)
    weights = np.exp(prior._log_masses)
    if not prior._numeric:
        return {name: pm.Categorical(name, weights, **options)}
    index = pm.Categorical(f"{name}_index", weights, **options)
    return {name: pm.Deterministic(name, pt.as_tensor(prior._numbers)[index])}
