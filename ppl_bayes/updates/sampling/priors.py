"""Priors as PyMC variables."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ...families.family import Variables
from ...families.parameters import Space
from ...laws.built.integrated import Independent
from ...laws.built.mixture import weighted_parts
from ...laws.formulas.continuous import Beta, Gamma, Normal
from ...laws.formulas.derived import Power
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.formulas.finite import Finite
from ...laws.formulas.normal_gamma import LinearNormalGamma, NormalGamma
from ...laws.law import Improper, Law
from ...laws.stretched import Stretched
from ...laws.univariate import Univariate
from ...numerics import Array, Numbers, scalar
from .translation import translated

_MOVES = {"loc", "times", "pivot", "stretch", "least", "most"}


class Recipe(NamedTuple):
    """One variable's prior: a PyMC class and its arguments, which a compiled model can swap.

    Beside PyMC's own there are ``Fixed``, ``LogFlat``, and ``GivenSigma`` for a normal-gamma law.
    """

    name: str
    kind: str
    arguments: Mapping[str, Array]

    def dist(self, known: Variables) -> TensorVariable:
        """Give the unnamed law of the whole variable, as a component of a mixture."""
        arguments = dict(self.arguments)
        if self.kind == "GivenSigma":
            return _normal(arguments["mu0"], arguments["tau0"], known["sigma"])
        if self.kind == "Normal":
            return _normal(arguments["mu"], arguments["sigma"], 1.0)
        law = getattr(pm, self.kind).dist(**self._own)
        return self._moved(law) if self.is_moved else law

    @property
    def is_moved(self) -> bool:
        """Whether it is shifted, scaled or stretched, since PyMC's class has no such argument."""
        return bool(_MOVES & set(self.arguments))

    @property
    def _own(self) -> dict[str, Array]:
        return {name: value for name, value in self.arguments.items() if name not in _MOVES}

    def _moved(self, x: TensorVariable) -> TensorVariable:
        """Shift and scale a variable, and then stretch it about a pivot on its link's scale."""
        given = self.arguments
        x = given.get("loc", 0.0) + given.get("times", 1.0) * x
        if "stretch" not in given:
            return x

        def stretch(u: TensorVariable) -> TensorVariable:
            return given["pivot"] + given["stretch"] * (u - given["pivot"])

        match given.get("least"), given.get("most"):
            case None, None:
                return stretch(x)
            case least, None:
                return least + pt.exp(stretch(pt.log(x - least)))
            case None, most:
                return most - pt.exp(-stretch(-pt.log(most - x)))
            case least, most:  # x comes once, so that PyMC can derive the density
                odds = pt.reciprocal(pt.reciprocal((x - least) / (most - least)) - 1)
                return least + (most - least) * pt.sigmoid(stretch(pt.log(odds)))

    def add(self, known: Variables, **options: object) -> TensorVariable:
        """Add the variable to the PyMC model in context."""
        name, arguments = self.name, dict(self.arguments)
        match self.kind:
            case "Fixed":
                return pm.Deterministic(name, pt.as_tensor(arguments["value"]))
            case "LogFlat":
                return pm.Deterministic(name, pt.exp(pm.Flat(f"log_{name}")))
            case "Flat":
                return pm.Flat(name, shape=pt.as_tensor(arguments["like"]).type.shape, **options)
            case "GivenSigma" if arguments["tau0"].ndim < 2:
                spread = known["sigma"] * arguments["tau0"]
                return pm.Normal(name, arguments["mu0"], spread, **options)
            case "GivenSigma":  # independent normals and no matrix product, which compile quickly
                mu0, factor = arguments["mu0"], arguments["tau0"]
                free = pm.Normal(f"{name}_whitened", pt.zeros_like(mu0), known["sigma"])
                return pm.Deterministic(name, mu0 + (factor * free).sum(axis=-1), **options)
        if not self.is_moved:
            return getattr(pm, self.kind)(name, **arguments, **options)
        standard = getattr(pm, self.kind)(f"{name}_standard", **self._own)
        return pm.Deterministic(name, self._moved(standard))


def _normal(mean: Array, spread: Array, unit: TensorVariable | float) -> TensorVariable:
    if not spread.ndim:
        return pm.Normal.dist(mean, unit * spread)
    return pm.MvNormal.dist(mean, chol=unit * (np.diag(spread) if spread.ndim == 1 else spread))


def recipes(space: Space, prior: Law) -> list[Recipe]:
    """Translate a prior that is not a mixture. A scale that others depend on comes first."""
    first = space.parameters[0]
    match prior:
        case Improper():
            location = Recipe(first.name, "Flat", {"like": np.zeros(len(first.labels) or ())})
            return [Recipe(p.name, "LogFlat", {}) for p in space.parameters[1:]] + [location]
        case Dirichlet():
            return [Recipe(first.name, "Dirichlet", {"a": prior.alpha})]
        case NormalGamma():
            tau0 = prior.tau0
            if isinstance(prior, LinearNormalGamma) and np.count_nonzero(prior.root) > len(tau0):
                lower = np.linalg.qr(prior.factor.T, mode="r").T
                tau0 = lower * np.sign(np.diag(lower))
            return [
                recipe_for("precision", prior.precision),
                Recipe(first.name, "GivenSigma", {"mu0": prior.mu0, "tau0": tau0}),
            ]
        case Independent():
            size = len(first.labels)
            pairs = zip(prior.order[size:], prior.laws[size:], strict=True)
            listed = [recipe_for(str(name), law) for name, law in pairs][::-1]
            return [*listed, normal_vector(first.name, prior.laws[:size])] if size else listed
    return [recipe_for(first.name, prior)]


def normal_vector(name: str, laws: Sequence[Univariate]) -> Recipe:
    """Translate independent normal laws together."""
    mu, sigma = np.transpose([(law.mean(), law.std()) for law in laws])
    return Recipe(name, "Normal", {"mu": mu, "sigma": sigma})


def recipe_for(name: str, prior: Law) -> Recipe:
    """Translate the law of one number."""
    match prior:
        case Beta():
            return Recipe(name, "Beta", {"alpha": prior.alpha, "beta": prior.beta})
        case Normal():
            return Recipe(name, "Normal", {"mu": prior.mu, "sigma": prior.sigma})
        case Gamma():
            return Recipe(name, "Gamma", {"alpha": prior.shape, "beta": prior.rate})
        case Power(base=Gamma() as base, power=-1):
            return Recipe(name, "InverseGamma", {"alpha": base.shape, "beta": base.rate})
        case Stretched(base=line):
            own, ends = (
                recipe_for(name, line.law),
                {"least": prior.link.lower, "most": prior.link.upper},
            )
            moves = {k: scalar(end) for k, end in ends.items() if np.isfinite(end)}
            moves |= {"pivot": line.pivot, "stretch": line.factor}
            return own._replace(arguments={**own.arguments, **moves})
        case Finite() if len(prior.values) == 1:
            return Recipe(name, "Fixed", {"value": prior.numbers[0]})
    return Recipe(name, *translated(prior))


def restated(space: Space, name: str, variable: TensorVariable) -> dict[str, TensorVariable]:
    """Give a variable under each of its parameter's names, adding the others to the model."""
    parameter = next(p for p in space.parameters if name in p.spellings)
    found = parameter.restated(name, variable)
    return {k: v if k == name else pm.Deterministic(k, v) for k, v in found.items()}


def dims_of(space: Space, name: str) -> dict[str, str]:
    """Give the option that labels a vector."""
    return {"dims": space.vectors[name].dim} if name in space.vectors else {}


def add_recipes(space: Space, listed: Sequence[Recipe], labelled: bool = True) -> Variables:
    """Add the parameters to the PyMC model in context."""
    known: dict[str, TensorVariable] = {}
    for recipe in listed:
        options = dims_of(space, recipe.name) if labelled else {}
        known |= restated(space, recipe.name, recipe.add(known, **options))
    return known


def held_parts(prior: Law) -> list[tuple[Law, Numbers]]:
    """Flatten a prior into the parts that have weight, none of which is a mixture of any kind."""
    found: list[tuple[Law, Numbers]] = []
    for part, log in weighted_parts(prior):
        each = part.expanded() if isinstance(part, Independent) else [(part, 0.0)]
        found += [(law, log + own) for law, own in each if log + own > -np.inf]
    return found
