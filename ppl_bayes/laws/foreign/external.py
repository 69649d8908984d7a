"""Taking in SciPy's and PreliZ's distributions: what each is made of, and whether it is sound."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np

from ...numerics import quiet
from ...numerics.text import show
from ..built.mixture import mix
from ..formulas.finite import Finite
from ..law import Law
from ..univariate import Univariate
from .listed import Listed
from .verified import MASS_ERROR, Verified
from .wrapped import External, Source, kind_of, parameters_of, pickled


@runtime_checkable
class HoldsLaw(Protocol):
    """One of this library's distributions, as users hold it."""

    law: Law


class NoDistribution(TypeError):
    """Something else came where a distribution is due. Whoever knows which kind can say so."""

    def __str__(self) -> str:
        """Give the fault and the remedy."""
        return ". ".join(self.args)


@contextmanager
def suggesting(remedy: str) -> Iterator[None]:
    """Say what to pass in place of anything that is not a distribution."""
    try:
        yield
    except NoDistribution as error:
        raise NoDistribution(error.args[0], remedy) from None


def as_law(name: str, law: object) -> Law:
    """Take one of ours as it is, and wrap a frozen SciPy or PreliZ distribution."""
    if isinstance(law, Law):
        return law
    return law.law if isinstance(law, HoldsLaw) else _taken(name, _frozen(name, law), External)


@quiet
def as_prior(name: str, law: object) -> Law:
    """Do the same for a prior, which is copied and verified. Discrete values are listed."""
    law = law.law if isinstance(law, HoldsLaw) else law
    if isinstance(law, Law) and not isinstance(law, External):
        return _own(law) if isinstance(law, Univariate) and law.integer else law
    source = law.source if isinstance(law, External) else _frozen(name, law)
    return _taken(name, _copied(name, source), lambda part: _verified(name, part))


def _own(law: Univariate) -> Law:
    """List one of our own laws on whole numbers."""
    if law.batch_shape:
        raise ValueError(
            f"A discrete prior must be one distribution, but {law!r} is a batch. Pick one."
        )
    return Listed.of(law, 0.0)


def _frozen(name: str, law: Source) -> Source:
    if hasattr(law, "freeze") and (hasattr(law, "xk") or hasattr(law, "_hbins")):
        return law.freeze()  # a list of values, or a histogram, has no parameters to set
    unfrozen = hasattr(law, "freeze") or not getattr(law, "is_frozen", True)
    if isinstance(law, type) or unfrozen or not (hasattr(law, "cdf") and hasattr(law, "support")):
        raise NoDistribution(
            f"{name} must be a distribution with its parameters set, but it is {show(law)}",
            "Pass one of this library's, or a one-dimensional one from SciPy or PreliZ.",
        )
    return law


def _copied(name: str, source: Source) -> Source:
    """Copy a law, since its owner may change it, in the way that it will later be pickled."""
    law, copy = External(source), External(pickle.loads(pickled(source)))
    if law.batch_shape or not law.support[0] <= law.support[1]:
        raise ValueError(
            f"{name} must have one valid value for each of its parameters, but it is {law!r}. "
            "For a batch of priors, use this library's own distributions."
        )
    points = law.ppf(np.array([0.2, 0.7]))
    if copy.batch_shape or not np.array_equal(law.logpdf(points), copy.logpdf(points)):
        raise ValueError(
            f"{name} must be the same once it is copied, but a copy of {law!r} has another "
            "density. Mend how its class is pickled, or use another."
        )
    return copy.source


def _taken(name: str, source: Source, wrap: Callable[[Source], Law]) -> Law:
    """Wrap each of a law's parts, so that no point mass or narrow component hides in a density."""
    parts = _parts(name, source)
    if parts is None:
        if kind_of(source) == "vonmises":  # its density repeats along the whole line
            from scipy import stats

            source = stats.vonmises_line(*source.args, **source.kwds)
        return wrap(source)
    held = [(part, weight) for part, weight in parts if weight > 0]
    laws = [p if isinstance(p, Finite) else _taken(name, p, wrap) for p, _ in held]
    mixed = mix(laws, np.log([weight for _, weight in held]))
    return laws[0] if len(laws) == 1 else mixed


def _parts(name: str, source: Source) -> list[tuple[Source, float]] | None:
    """Give the parts and weights of a mixture, or of a censored or hurdle law; else nothing."""
    kind = kind_of(source)
    hides_mass = kind in ("Censored", "Hurdle") and source.kind == "continuous"
    if not (hides_mass or kind == "Mixture"):
        return None
    if External(source).batch_shape:
        raise ValueError(f"{name} must be one {kind}, but it is a batch. Give one at a time.")
    if kind == "Mixture":
        components = source.components if hasattr(source, "components") else source.dist
        return list(zip(components, source.weights, strict=True))
    if kind == "Hurdle":
        if source.support[0] < 0:
            raise ValueError(
                f"{name} must put its hurdle on positive values, but it is "
                f"{External(source)!r}. Truncate it at 0, or use pb.Mixture."
            )
        return [(Finite.at(0.0), 1 - source.psi), (source.dist, source.psi)]

    from preliz import Truncated

    ends = np.array(source.support, float)
    (below, _), (_, above) = External(source.dist).tails(ends)
    atoms = [(Finite.at(end), p) for end, p in zip(ends, (below, above), strict=True) if p > 0]
    return [*atoms, (Truncated(source.dist, *ends), 1 - below - above)]


def _verified(name: str, source: Source) -> Law:
    """Give a law that is not a mixture, if its mass is 1."""
    stated = External(source)
    if not np.isfinite(stated.median()):
        raise ValueError(
            f"{name} must have valid parameters, but {stated!r} has no median. Check them."
        )
    law: Listed | Verified
    if not stated.integer:
        law = Verified(source)
    elif hasattr(source, "kwds"):
        # SciPy loses the masses of values that a fractional shift rounds.
        shapes = parameters_of(source)
        shift = float(shapes.pop("loc", 0.0))
        if hasattr(source.dist, "xk"):  # its own list of values
            return Finite.weighted(source.dist.xk + shift, np.log(source.dist.pk))
        law = Listed.of(External(source.dist(**shapes)) if shift else stated, shift)
    else:
        law = Listed.of(stated, 0.0)
    if not abs(law.mass - 1) < MASS_ERROR:
        raise ValueError(
            f"{name} must have a density with mass 1, but that of {stated!r} has {law.mass:.6g}. "
            "Check its parameters and its support. If it has a point mass or a narrow spike, give "
            "that as a component of a pb.Mixture."
        )
    return law
