"""Updates by quadrature on the links' scales, for one to four continuous parameters."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..families.capabilities import OneStatistic
from ..families.family import Likelihood
from ..families.parameters import Values
from ..laws.built.integrated import Integrated, LogLikelihood, OnLinks, Weighed
from ..laws.built.mapped import Mapped
from ..laws.built.tabulated import Kernel, Tabulated
from ..laws.law import Law
from ..laws.univariate import Univariate
from ..numerics import Array, Function
from ..numerics.batches import Summary, lead, pick, rows_of, select
from ..numerics.rules import require
from ..numerics.trapezoid import Likelihoods, OfMembers
from ..numerics.warp import Link, Unlink, Warp
from .short_rule import log_means
from .update import INTEGRAL, OneParameter, Update

_DEEP = 50.0  # in logs


class Capped[S: Summary](Likelihood[S]):
    """A likelihood of one parameter that may have several peaks, under a bound that has one."""

    @abstractmethod
    def ceiling(self, s: S, at: Values) -> Array:
        """Give a bound on the log likelihood, which rises to ``estimate`` and then falls."""


class _Tilt(Kernel):
    """A prior times a likelihood, as a function of one parameter's link."""

    prior: Univariate  # of the link
    scale: Link
    log_likelihood: LogLikelihood
    summary: Summary
    peak: Array

    def __call__(self, u: Array) -> Array:
        return self.prior.logpdf(u) + self.log_likelihood(self.summary, self.scale.inverse(u))

    def frame(self) -> tuple[Warp, Array]:
        peak = Unlink(self.scale).inverse(np.asarray(self.peak))
        knots = rows_of([self.prior.knots, peak[None]])
        return self.prior.warp, self._thinned(knots) if self.batch_shape else knots

    def _thinned(self, knots: Array) -> Array:
        """Drop each member's knots on slopes far below its top, whose panels would hold nothing."""
        knots = np.sort(np.fmax(lead(knots, len(self.batch_shape)), -np.inf), axis=0)
        u = np.clip(knots, -1e130, 1e130)
        logs = np.fmax(self(u) + np.log(self.prior.warp.slope(u)), -np.inf)
        top = np.max(logs, axis=0, where=logs < np.inf, initial=-np.inf)
        left, middle, right = logs[:-2], logs[1:-1], logs[2:]
        idle = (middle < top - _DEEP) & ((middle < left) | (middle < right))
        needed = np.ones(logs.shape, bool)
        needed[2:-2] = ~(idle[:-2] & idle[1:-1] & idle[2:])
        return np.where(needed, knots, knots[:1])

    def require_proper(self) -> None:
        """Refuse a likelihood that grows toward an end faster than the prior falls."""
        at_an_end = ~np.isfinite(self.scale.forward(self.peak))
        if self.scale.is_identity or not at_an_end.any():
            return
        u = lead(np.array([-290.0, 290.0, -200.0, 200.0]), len(self.batch_shape))
        own = self.log_likelihood(self.summary, self.scale.inverse(u))
        both = own + self.prior.logpdf(u)
        unbounded = (own[:2] > own[2:] + 1) & (both[:2] > both[2:] - 20)
        require(
            ~(at_an_end & unbounded.any(axis=0)),
            "The posterior must be proper, but the likelihood grows without bound, as it does "
            "when data fit perfectly",
            "Use a prior that falls faster toward that end, such as a lognormal.",
        )


class Tilted(Mapped):
    """The posterior of one parameter, which remembers its prior and its data."""

    prior: Univariate
    tilt: _Tilt

    def reaching(self, log_likelihood: Function, peak: Array) -> Univariate:
        def both(x: Array) -> Array:
            return np.fmax(
                self.tilt.log_likelihood(self.tilt.summary, x) + log_likelihood(x), -np.inf
            )

        between = np.linspace(self.tilt.peak, peak, 65)
        self.prior.reaching(both, pick(between, both(between).argmax(axis=0)))
        return self

    def __repr__(self) -> str:
        return f"Posterior by quadrature, from the prior {self.prior!r}"


class OnLine(OneParameter[Univariate]):
    """Any continuous prior on one parameter, by adaptive panels or a short rule."""

    cost = INTEGRAL

    @cached_property
    def _linked(self) -> Univariate:
        return self.prior.linked(self.prior.link)

    def _tilt(self, s: Summary) -> _Tilt:
        self.reaching(s)
        tilt = _Tilt(self._linked, self.prior.link, self.log_likelihood, s, self.peak(s))
        tilt.require_proper()
        return tilt

    def posterior(self, s: Summary) -> Law:
        tilt = self._tilt(s)
        return Tilted(Tabulated.of(tilt), Unlink(tilt.scale), self.prior, tilt)

    def log_mean(self, s: Summary) -> Array:
        tilt = self._tilt(s)
        shape = tilt.batch_shape
        one_peak = isinstance(self.likelihood, OneStatistic | Capped)
        if not (shape and one_peak and not self.prior.batch_shape):
            return tilt.log_total()
        found = log_means(self.prior, self._likelihoods(s))
        if (rest := np.flatnonzero(np.isnan(found))).size:
            found[rest] = tilt.take(shape, rest).log_total()
        return found.reshape(shape)

    def _likelihoods(self, s: Summary) -> Likelihoods:
        likelihood = self.likelihood

        def of_members(log: Callable[[Any, Values], Array]) -> OfMembers:
            return lambda x, members: log(
                select(s, s.n.shape, members), likelihood.space.values(self.prior, x)
            )

        own = likelihood.log_likelihood
        ceiling = likelihood.ceiling if isinstance(likelihood, Capped) else own
        return Likelihoods(of_members(own), of_members(ceiling), np.ravel(self.peak(s)))


class OnLattice(Update[Likelihood[Any], OnLinks]):
    """Independent priors on two to four parameters, or a posterior that came of them."""

    @property
    def cost(self) -> int:
        return INTEGRAL * 30 ** len(self.prior.origin.links)

    def reaching(self, s: Summary) -> Law:
        origin, top = self.prior.origin, self._top(s)

        def along(index: int, x: Array) -> Array:
            columns = [x if i == index else top[..., i] for i in range(len(origin.laws))]
            return self.log_likelihood(s, np.stack(np.broadcast_arrays(*columns), axis=-1))

        for index in origin.links:
            origin.laws[index].reaching(partial(along, index), top[..., index])
        return self.prior

    def _top(self, s: Summary) -> Array:
        return self.likelihood.space.join(self.prior.coordinates, self.likelihood.estimate(s))

    def _integrated(self, s: Summary) -> Integrated:
        return Integrated.of(Weighed(self.prior, self.log_likelihood, s), self._top(s))

    def posterior(self, s: Summary) -> Law:
        return self._integrated(s) if self.prior.origin.links else self.prior

    def log_mean(self, s: Summary) -> Array:
        if self.prior.origin.links:
            return self._integrated(s).log_total
        return self.log_likelihood(s, self.prior.origin.points(np.empty(0)))
