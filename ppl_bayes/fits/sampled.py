"""A fit of one of this library's models by PyMC."""

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..distributions.each import Each
from ..distributions.joint import DRAWS, Joint, simulated_p_value
from ..family import Discrepancy, Family, Summary
from ..inputs.rules import generator, single
from ..numerics import Array, quiet
from ..sampling import forward
from ..sampling.chains import Chains, Sampled, diagnose
from ..sampling.posterior import sample_posterior
from ..sampling.trees import parameters_dataset
from .data import Data
from .exact import ExactFit
from .of_model import ModelFit


class SampledFit(ModelFit):
    """A fit whose posterior is PyMC's draws. Each of its numbers carries a Monte Carlo error.

    The prior is known, so it stays exact; the model check does not involve the posterior.

    Attributes
    ----------
    idata
        The sampler's output, as a DataTree.
    problems
        What the convergence diagnostics found; empty if nothing.
    """

    problems: tuple[str, ...]
    _options: dict[str, Any]
    _draws: Array
    _stats: xr.Dataset | None
    _seed: int

    @quiet
    def __init__(self, model: Family, data: Data, options: dict[str, Any]) -> None:
        super().__init__(model, data)
        rng = generator(options["seed"])
        settings: dict[str, Any] = options | {"seed": rng}
        draws, stats = sample_posterior(model, data.summary, **settings)
        draws.flags.writeable = False
        self.__dict__.update(
            _options=options, _draws=draws, _stats=stats, _seed=int(rng.integers(2**63))
        )
        named = {name: self._after.named[name] for name in self._headline}
        self.__dict__["problems"] = tuple(
            diagnose(named, stats["diverging"].values) if stats else ()
        )

    @cached_property
    def _after(self) -> Sampled:
        return Sampled(self.model._named(self._draws), self._before)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The sampler's output."""
        groups = {
            "posterior": parameters_dataset(self.model, np.array(self._draws)),
            "sample_stats": self._stats,
        }
        return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})

    @property
    def method(self) -> str:
        """How the posterior is found."""
        chains, draws = self._draws.shape[:2]
        return (
            f"{'NUTS' if self._stats else 'independent draws'} from PyMC, {chains} × {draws:,} "
            "draws"
        )

    @property
    def mcse(self) -> dict[Any, float]:
        """The Monte Carlo error of each parameter's posterior mean."""
        return {name: self.posterior(name).mcse for name in self.parameters}

    @quiet
    def predictive(self, n: float = 1, at: Any = None) -> Any:
        """Give the law of a new sample's total or mean, by PyMC's posterior predictive sampling."""
        model, n = self.model, single("n", n, self.model._size)
        rows = model._row_labels(at, None)
        flat = self._draws.reshape(-1, *self._draws.shape[2:])
        draws = forward.posterior_predictive(
            model._variables(flat),
            lambda v: model._pymc_predictive(pm, v, n, at),
            np.random.default_rng([self._seed, 1]),
        )
        draws, labels = model._predicted(draws.reshape(*self._draws.shape[:2], *draws.shape[1:]), n)
        if draws.ndim == 2:
            known = model._predictive(model._prior, n)
            return Chains._from(
                draws,
                known._support if draws.dtype != object else (-np.inf, np.inf),
                () if labels is None else labels,
            )._dressed()
        laws = [Chains._from(column) for column in np.moveaxis(draws, -1, 0)]
        return Each._from(laws, (len(laws),))._dressed(rows)

    def _conflicts(self, prior: Any, s: Summary, invariant: bool) -> dict[str, Discrepancy]:
        """Replace each statistic's law by PyMC's prior predictive draws of it."""
        found = super()._conflicts(prior, s, invariant)
        if not any(each.usable for each in found.values()):
            return found
        rng = np.random.default_rng([self._seed, 0])
        draws = forward.prior_predictive(
            self.model, lambda v: self.model._pymc_statistics(pm, v, s, invariant), DRAWS, rng
        )
        for name, each in found.items():
            if isinstance(each.law, Joint):
                found[name] = each._replace(
                    law=_RankedVectors._of(each.law, draws[name].astype(float))
                )
            elif each.usable:
                found[name] = each._replace(
                    law=Chains._from(np.clip(draws[name], -1e300, 1e300), each.law._support)
                )
        return found

    @quiet
    def update(self, data: Any = None, **options: Any) -> "SampledFit":
        """Give the fit to all the data so far, sampled afresh. It takes what ``fit`` does."""
        return ExactFit(*self._more(data, options)).sample(**self._options)

    def _draw_count(self, draws: int) -> int:
        return int(np.prod(self._draws.shape[:2]))

    def _points(self, rng: np.random.Generator, draws: int) -> tuple[Array, xr.Dataset | None]:
        return np.array(self._draws), self._stats

    def _notes(self) -> list[str]:
        return [f"Warning: {problem}." for problem in self.problems]


class _RankedVectors(Joint):
    """Draws of a vector statistic. Kernels fail in many dimensions, so its law ranks them."""

    law: Joint
    values: Array
    _fields = ("law", "values")
    _shared = ("values",)
    method = f"{DRAWS:,} draws from PyMC, ranked by their known density"

    @property
    def coordinates(self) -> Any:
        return self.law.coordinates

    def _logpdf(self, x: Array) -> Array:
        return self.law._logpdf(x)

    def _rvs(self, shape: Any, rng: np.random.Generator) -> Array:
        return self.values[rng.integers(len(self.values), size=shape)]

    def _marginal(self, name: Any) -> Any:
        return Chains._from(self.values[:, self.coordinates.index(name)])

    def _p_value(self, x: Array) -> Array:
        return simulated_p_value(self._logpdf(self.values), self._logpdf(x))
