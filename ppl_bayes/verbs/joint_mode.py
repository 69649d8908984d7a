"""The point where a joint posterior density is greatest, in the prior's own coordinates."""

from collections.abc import Callable, Hashable, Sequence
from typing import cast

import numpy as np
from scipy import special

from ..laws.built.linear_normal import LinearNormal
from ..laws.built.mixture import parts_of, weighted_parts
from ..laws.formulas.dirichlet import Dirichlet
from ..laws.formulas.normal_gamma import NormalGamma
from ..laws.joint import Joint
from ..laws.law import Improper, Law
from ..laws.univariate import Univariate
from ..numerics import Array, Function, scalar
from ..numerics.batches import stack
from ..numerics.estimate import fixed
from ..numerics.rules import Unsure, require
from ..numerics.warp import Link
from ..updates.pooling.hyper import Hyper

_STARTS = 400  # draws from each component, of which the best is climbed from


def joint_mode(posterior: Joint, prior: Law) -> Array:
    """Give the mode, with the coordinates on its first axis and the batch's after it."""
    if isinstance(posterior, NormalGamma):
        law = posterior.linear
        precision = law.precision.tilted_mode(len(law.terms) / 2)
        return np.array(np.broadcast_arrays(*np.moveaxis(law.mu0, -1, 0), precision))
    for part in parts_of(posterior):
        if isinstance(part, Dirichlet):
            require(
                (part.alpha.min(axis=-1) >= 1) & (part.alpha.max(axis=-1) > 1),
                "map needs a density with one top, but this Dirichlet is flat or has a weight "
                "below 1",
                "Use posterior().mean().",
            )
    if isinstance(posterior, Dirichlet):
        excess = posterior.alpha - 1
        return np.moveaxis(excess / excess.sum(axis=-1, keepdims=True), -1, 0)
    if shape := posterior.batch_shape:
        members = enumerate(posterior.members())
        return stack([joint_mode(law, prior.take(shape, i)) for i, law in members], shape)
    starts = [
        part.draw((_STARTS,), fixed()) for part, log in weighted_parts(posterior) if log > -700
    ]
    if isinstance(parts_of(posterior)[0], Dirichlet):
        return _on_simplex(posterior, starts)
    stated = cast("Joint", posterior if isinstance(prior, Improper) else prior)
    links = [_link(name, stated.coordinate(name)) for name in stated.coordinates]
    if isinstance(posterior, LinearNormal):
        return _over_spread(posterior, links[-1], starts[0][:, -1:])
    return _greatest(posterior.logpdf, links, starts)


def hyper_mode(hyper: Hyper) -> Array:
    """Give the mode of (mu, tau), with the groups' effects integrated out."""
    priors = hyper.mu.prior, hyper.tau.prior
    links = [_link(name, prior) for name, prior in zip(("mu", "tau"), priors, strict=True)]

    def height(x: Array) -> Array:
        mu, tau = x[..., 0], x[..., 1]
        return priors[0].logpdf(mu) + priors[1].logpdf(tau) + hyper.groups.together(mu, tau)

    tau = hyper.tau_law.draw((_STARTS // 4,), rng := fixed())
    return _greatest(height, links, [np.column_stack([hyper.draw_mu(tau, rng), tau])])


def _link(name: Hashable, prior: Univariate) -> Link | None:
    """Give a coordinate's link, or None if it is known."""
    atoms, _, line = prior.parts()
    if atoms and (line or len(atoms.values) > 1):
        raise ValueError(
            f"map needs a joint density, but the prior of {name} has point masses. Use "
            "posterior(name).mode() for each parameter."
        )
    return None if atoms else prior.link


def _over_spread(law: LinearNormal, link: Link | None, starts: Array) -> Array:
    """Given the spread, the coefficients are normal and have their top at their mean."""

    def height(x: Array) -> Array:
        sd = law.coefficients.standard(law.as_sigma(x[..., 0]))[1]
        return law.spread_law.logpdf(x[..., 0]) - np.log(sd).sum(axis=-1)

    (spread,), given = _greatest(height, [link], [starts]), law.coefficients
    mean = given.mean + given.loadings @ given.standard(law.as_sigma(spread))[0]
    return np.append(mean, spread)


def _on_simplex(law: Joint, starts: Sequence[Array]) -> Array:
    def shares(u: Array) -> Array:
        return special.softmax(np.insert(u, 0, 0.0, axis=-1), axis=-1)

    odds = [np.log(x[:, 1:] / x[:, :1]) for x in starts]
    return shares(_climbed(lambda u: law.logpdf(shares(u)), odds))


def _greatest(height: Function, links: Sequence[Link | None], starts: Sequence[Array]) -> Array:
    """Climb on the links' scales, with no Jacobian. A top may lie on an end of the support."""
    free = {i: link for i, link in enumerate(links) if link}

    def points(u: Array) -> Array:
        x = np.array(np.broadcast_to(starts[0][0], (*u.shape[:-1], len(links))))
        for k, (i, link) in enumerate(free.items()):
            x[..., i] = np.clip(link.inverse(u[..., k]), *link.inside(1e-130))
        return x

    if not free:
        return starts[0][0]
    linked = [
        np.column_stack(
            [link.forward(link.rounded(link.forward(x[:, i]))[0]) for i, link in free.items()]
        )
        for x in starts
    ]
    top = points(u := _climbed(lambda u: height(points(u)), linked))
    least = height(top) - 1e-9
    for k, (i, link) in enumerate(free.items()):
        for end, step in ((link.lower, -5.0), (link.upper, 5.0)):
            if np.isfinite(end) and height(points(u + step * np.eye(len(u))[k])) >= least:
                top[i] = end
    return top


def _climbed(height: Function, starts: Sequence[Array]) -> Array:
    """Climb from the best of each set of draws, in their whitened coordinates."""
    from scipy import optimize

    tops = []
    for draws in starts:
        heights = np.fmax(height(draws), -np.inf)
        best, level = draws[np.argmax(heights)], heights.max()
        near = draws[heights >= np.median(heights)]
        factor = np.linalg.qr(near - best, mode="r").T / np.sqrt(len(near))
        depth = _depth(height, best, factor, level)
        found = optimize.minimize(depth, np.zeros(len(best)), jac="3-point", tol=1e-7)
        if not np.abs(found.jac).max() < 1e-4:  # a kink, as a Laplace prior has, or rounding
            options = {"xatol": 1e-7, "fatol": 1e-6, "maxfev": 5000}
            found = optimize.minimize(depth, found.x, method="Nelder-Mead", options=options)
            if not found.success:
                raise Unsure(
                    "The search for the joint mode must settle, but it did not. Use "
                    "posterior(name).mode() for each parameter."
                )
        tops.append(best + factor @ found.x)
    return tops[int(np.argmax(height(np.array(tops))))]


def _depth(
    height: Function, origin: Array, factor: Array, level: Array
) -> Callable[[Array], float]:
    return lambda z: float(np.fmin(level - height(origin + factor @ z), scalar(1e100)))
