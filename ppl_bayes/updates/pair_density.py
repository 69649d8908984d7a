"""The joint density of two parameters: exact where it is known, and otherwise from draws."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import ndimage, special

from ..laws.built.coefficients import coefficients_law
from ..laws.built.integrated import Independent, OnLinks
from ..laws.built.linear_normal import LinearNormal
from ..laws.built.mixture import weighted_parts
from ..laws.draws.draws import Draws
from ..laws.draws.outline import outline
from ..laws.formulas.dirichlet import Dirichlet
from ..laws.formulas.normal_gamma import LinearNormalGamma, NormalGamma
from ..laws.joint import Joint
from ..laws.law import Law
from ..numerics import Array
from ..numerics.special import LOG_2PI
from .pooling.posterior import Pooled
from .posterior import Known, Posterior

type Surface = Callable[[Array, Array], Array]
"""A log density of x and y."""

_SCORES = np.linspace(-3.9, 3.9, 105)


@runtime_checkable
class OwnDensity(Protocol):
    """A posterior that finds its joint densities itself, as that of a PyMC model does."""

    def joint_density(self, *names: Hashable) -> Surface | None:
        """Give the log density of some quantities, if it is known."""


def exact_surface(known: Posterior, x: Hashable, y: Hashable) -> Surface | None:
    """Give two named parameters' joint density, if no integral over others stands in the way."""
    if isinstance(known, Known):
        return surface_of(known.law, x, y)
    if isinstance(known, OwnDensity):
        return known.joint_density(x, y)
    if not (isinstance(known, Pooled) and {x, y} == {"mu", "tau"}):
        return None
    hyper = known.pool.hyper

    def surface(mu: Array, tau: Array) -> Array:
        priors = hyper.mu.log_density(mu) + hyper.tau.log_density(tau)
        groups = hyper.groups.together(mu.ravel(), tau.ravel()).reshape(mu.shape)
        return priors + groups - hyper.log_evidence

    return surface if x == "mu" else lambda tau, mu: surface(mu, tau)


def surface_of(law: Law, x: Hashable, y: Hashable) -> Surface | None:
    """Do the same for a joint law, whose coordinates may be powers of the named quantities."""
    if not isinstance(law, Joint):
        return None
    (first, p), (second, q) = law.restated(x), law.restated(y)
    parts = [(_of_coordinates(part, first, second), log) for part, log in weighted_parts(law)]
    if not all(part for part, _ in parts):
        return None

    def surface(a: Array, b: Array) -> Array:
        logs = [part(a ** (1 / p), b ** (1 / q)) + log for part, log in parts if part]
        slopes = (np.log(v ** (1 / k - 1) / abs(k)) for v, k in ((a, p), (b, q)))
        return np.logaddexp.reduce(logs) + sum(slopes)

    return surface


def _of_coordinates(law: Law, x: Hashable, y: Hashable) -> Surface | None:
    assert isinstance(law, Joint)
    names = law.coordinates
    if names.index(x) > names.index(y):
        turned = _of_coordinates(law, y, x)
        return turned and (lambda a, b: turned(b, a))
    i, j, last = names.index(x), names.index(y), y == names[-1]
    if isinstance(law, Independent):
        return lambda a, b: law.laws[i].logpdf(a) + law.laws[j].logpdf(b)
    if isinstance(law, Dirichlet):
        rest = np.delete(law.alpha, [i, j]).sum()
        three = Dirichlet(np.append(law.alpha[[i, j]], rest), (0, 1, 2))
        return lambda a, b: three.logpdf(np.stack([a, b, 1 - a - b], axis=-1))
    if isinstance(law, LinearNormal) and last:

        def with_spread(a: Array, b: Array) -> Array:
            given = law.coefficients
            mean, sd = given.standard(law.as_sigma(b))
            centre = given.mean[i] + mean @ given.loadings[i]
            scale = np.linalg.norm(sd * given.loadings[i], axis=-1)
            normal = -(((a - centre) / scale) ** 2 + LOG_2PI) / 2 - np.log(scale)
            return law.spread_law.logpdf(b) + normal

        return with_spread
    pair: Law = law
    if isinstance(law, LinearNormalGamma) and last:
        pair = NormalGamma(law.mu0[i], law.tau0[i], law.alpha0, law.beta0)
    elif isinstance(law, LinearNormalGamma | LinearNormal):
        pair = coefficients_law(law, [x, y])
    elif len(law.origin.links if isinstance(law, OnLinks) else names) != 2:
        return None
    elif isinstance(law, OnLinks):  # any other coordinates are fixed
        fixed = law.origin.points(np.zeros(2))
        return lambda a, b: law.logpdf(
            np.stack([a if k == i else b if k == j else v + 0 * a for k, v in enumerate(fixed)], -1)
        )
    return lambda a, b: pair.logpdf(np.stack([a, b], axis=-1))


class Contours(NamedTuple):
    """A log density on a grid, and the levels above which lie some given probabilities."""

    x: Array
    y: Array
    logs: Array
    levels: Array


def contours(x: Draws, y: Draws, surface: Surface | None, probs: Array) -> Contours:
    """Lay a grid over paired draws, and find the levels. With no surface, estimate one."""
    a, b = x.values.ravel(), y.values.ravel()
    scores = [_scores(a), _scores(b)]
    slope = 0.0
    if abs(np.corrcoef(scores)[0, 1]) > 0.9:  # shear the grid, or a thin ridge would slip through
        middle = np.abs(scores[0]) < 2.5
        offsets = a[middle] - a[middle].mean()
        slope = float(offsets @ b[middle] / (offsets @ offsets))
        y = type(y).of(y.values - slope * x.values)
    u, v = (_nodes(law) for law in (x, y))
    across, up = np.meshgrid(u, v)
    up = up + slope * across
    if surface:
        logs = np.fmax(surface(across, up), -np.inf)
        masses = (np.exp(logs) * np.outer(_widths(v), _widths(u))).ravel()
        if abs(masses.sum() - 1) < 0.01:
            order = np.argsort(-logs, axis=None)
            levels = np.interp(probs, masses[order].cumsum(), logs.ravel()[order])
        else:  # at a pole, the grid misses mass that the draws do not
            levels = np.quantile(np.fmax(surface(a, b), -1e300), 1 - probs)
        return Contours(across, up, logs, levels)
    estimate = _estimated(x, y)
    at_draws = np.fmax(estimate(a, y.values.ravel()), -1e300)
    return Contours(across, up, estimate(*np.meshgrid(u, v)), np.quantile(at_draws, 1 - probs))


def _scores(values: Array) -> Array:
    return special.ndtri((values.argsort().argsort() + 0.5) / len(values))


def _nodes(law: Draws) -> Array:
    """Give points that follow the draws, however heavy their tails, and that cross any gap."""
    nodes = np.quantile(law.values, special.ndtr(_SCORES))
    low, high = np.quantile(law.values, [0.005, 0.995])
    even = np.linspace(low - (high - low) / 4, high + (high - low) / 4, 70)
    nodes = np.union1d(nodes, even)
    return nodes[(nodes > law.bounds[0]) & (nodes < law.bounds[1])]


def _widths(nodes: Array) -> Array:
    return np.diff(np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]]))


def _estimated(x: Draws, y: Draws) -> Surface:
    """Multiply the two marginal densities by a smoothed histogram of how the ranks go together."""
    pairs = [_scores(law.values.ravel()) for law in (x, y)]
    marginals, cells = (outline(x), outline(y)), np.linspace(-5, 5, 201)
    counts = np.histogram2d(pairs[0], pairs[1], cells)[0]
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    width = 1.2 * (x.values.size * min(x.efficiency, y.efficiency)) ** (-1 / 6) / 0.05
    seen, expected = (ndimage.gaussian_filter(each, width) for each in (counts, independent))
    dependence = np.log((seen + 1e-12) / (expected + 1e-9))

    def place(law: Draws, values: Array) -> Array:
        knots = np.quantile(law.values, special.ndtr(_SCORES[::4]))
        return (np.interp(values, knots, _SCORES[::4]) + 5) / 0.05 - 0.5

    def surface(a: Array, b: Array) -> Array:
        together = ndimage.map_coordinates(dependence, [place(x, a), place(y, b)], order=1)
        return marginals[0](a) + marginals[1](b) + together

    return surface
