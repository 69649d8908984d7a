"""The moments of a new rate, which rest on the farthest tail of tau."""

from functools import partial

import numpy as np

from ...numerics import Array, scalar
from ...numerics.bumps import gauss, survey
from ...numerics.special import log_sum
from .hyper import Hyper
from .split import Slab, as_power_law

_LAST = 1e3  # beyond this tau, the growth and the prior's fall cancel to noise


def log_moment(hyper: Hyper, power: float) -> Array:
    """Give log E exp(power u) for a new effect u, which is that of exp(k mu + k² tau² / 2)."""

    def log_term(tau: Array, _: Array | None = None) -> Array:
        row = np.ravel(tau)
        mean, precision, _ = hyper.groups.pooled(row)

        def tilted(mu: Array, i: Array) -> Array:
            return hyper.groups.together(mu, row[i]) + power * mu

        starts = hyper.rough.mu_starts(mean + power / precision, precision)
        logs = hyper.mu.log_averages(tilted, len(row), starts) + (power * row) ** 2 / 2
        return logs.reshape(np.shape(tau))

    def over(slab: Slab) -> Array:
        def integrand(v: Array, _: Array | None = None) -> Array:
            return slab.times(log_term)(v, scalar(0))

        places, scales = hyper.rough.tau_starts(slab)
        if np.isfinite(slab.link.upper):  # the growth may put all the weight at the upper end
            places, scales = np.append(places, [[5.0]], 0), np.append(scales, [[1.0]], 0)
        else:
            last = np.log(_LAST) + np.array([-1.0, 0.0])
            rise = np.diff(slab.law.logpdf(last) + (power * slab.link.inverse(last)) ** 2 / 2)
            if rise > 10 + hyper.groups.counts.sum() or (
                rise > 0 and np.diff(integrand(last)) > -0.1
            ):
                return scalar(np.inf)
            integrand = partial(as_power_law, integrand, last[1])
        return gauss(integrand, survey(integrand, places, scales).knots).totals(1)[0]

    listed = hyper.tau.log_masses + log_term(hyper.tau.atoms)
    return log_sum(np.array([*listed, *map(over, hyper.tau.slabs)])) - hyper.log_evidence
