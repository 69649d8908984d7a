"""Hold MCMC draws against the exact answer."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...laws.draws.draws import Simulated
from ...laws.univariate import Univariate
from ...numerics import Array, quiet, scalar
from ...numerics.estimate import fixed
from ...numerics.imports import is_a
from ...numerics.text import number
from ..results.result import Result
from ..results.shown import Card, Plotted, Rows
from .fit import Fit

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_LEVELS = (0.05, 0.5, 0.95)
_FALSE_ALARMS = 0.002
"""Spent over all the rows. The promise is 1%, and the effective sample sizes are estimates."""
_STUCK = 1.1  # R-hat


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result, Plotted):
    """The exact and the sampled answers, side by side.

    Attributes
    ----------
    table
        ``exact``, ``mcmc``, ``mcse`` and their standardised difference ``z``, for each parameter's
        mean, standard deviation and quantiles. ``z`` is nan where a tail is too heavy for one.
    agrees
        False if some ``z`` is too large for chance, or a chain is stuck. A right sampler is called
        wrong at most 1% of the time.
    """

    table: "pd.DataFrame"
    agrees: bool
    threshold: float
    stuck: tuple[Hashable, ...]
    laws: dict[Hashable, tuple[Univariate, Array]]
    headline: tuple[Hashable, ...]

    def __bool__(self) -> bool:
        """Give ``agrees``."""
        return self.agrees

    def to_dataframe(self) -> "pd.DataFrame":
        """Give a copy of the table."""
        return self.table.copy()

    def sentence(self) -> str:
        worst = (
            f"the largest difference is {self.table.z.abs().max():.1f} Monte Carlo errors, of "
            f"{self.threshold:.1f} allowed"
        )
        if self.stuck:
            return (
                "The draws DISAGREE with the exact fit: the chains for "
                f"{', '.join(map(str, self.stuck))} are stuck or have not mixed"
            )
        return f"The draws {'agree' if self.agrees else 'DISAGREE'} with the exact fit: {worst}"

    def details(self) -> Rows:
        return [
            (
                str(name),
                quantity,
                number(exact, 5 * mcse),
                number(mcmc, 5 * mcse),
                number(mcse, digits=2),
                f"{z:+.1f}" if z == z else "",
            )
            for (name, quantity), exact, mcmc, mcse, z in self.table.itertuples()
            if name in self.headline
        ]

    def card(self) -> Card:
        return Card(
            self.sentence(),
            self.details(),
            header=("parameter", "quantity", "exact", "MCMC", "MCSE", "z"),
        )


@quiet
def compare(fit: Fit, draws: "Fit | xr.DataTree") -> Comparison:
    """Compare each parameter's mean, standard deviation and quantiles with their exact values.

    ``fit`` is exact. ``draws`` is a sampled fit, or any DataTree whose posterior has one of the
    parameters or more.

    >>> import ppl_bayes as pb
    >>> fit = pb.BernoulliModel(pb.Beta(2, 8)).fit(n=40, successes=17)
    >>> pb.compare(fit, fit.to_datatree(["posterior"])).agrees
    True
    """
    import pandas as pd

    from ...updates.sampling.chains import r_hat

    if not isinstance(fit, Fit) or fit.batch_shape or _is_sampled(fit):
        raise TypeError(
            f"fit must be the exact fit of one data set, but it is {_kind(fit)}. Pass "
            "model.fit(data) first, then the draws."
        )
    laws = {name: (fit.after.marginal(name), x) for name, x in _matched(fit, draws).items()}
    rows = {
        (name, quantity): row
        for name, pair in laws.items()
        for quantity, row in _rows(*pair).items()
    }
    table = pd.DataFrame(
        list(rows.values()),
        pd.MultiIndex.from_tuples(rows, names=["parameter", "quantity"]),
        ["exact", "mcmc", "mcse"],
    )
    table["z"] = ((table.mcmc - table.exact) / table.mcse).mask(
        (table.mcmc == table.exact) & table.mcse.notna(), 0.0
    )
    threshold = float(-special.ndtri(_FALSE_ALARMS / (2 * table.z.count())))
    stuck = tuple(
        name
        for name, (law, x) in laws.items()
        if x.dtype != object
        and (
            r_hat(x.astype(float)) > _STUCK
            or (not law.parts()[0] and (np.ptp(x, axis=1) == 0).any())
        )
    )
    agrees = not stuck and not (table.z.abs() > threshold).any()
    return Comparison(
        table=table,
        agrees=bool(agrees),
        threshold=threshold,
        stuck=stuck,
        laws=laws,
        headline=tuple(name for name in laws if name in fit.before.headline) or tuple(laws),
        method="MCMC",
        mcse=float(table.mcse.max()),
    )


def _is_sampled(fit: Fit) -> bool:
    return isinstance(fit.after.marginal(fit.after.compared[0]), Simulated)


def _kind(value: object) -> str:
    if not isinstance(value, Fit):
        return f"a {type(value).__name__}"
    batch = f", a batch of shape {value.batch_shape}" if value.batch_shape else ""
    return f"a fit ({value.method}){batch}"


def _matched(fit: Fit, draws: "Fit | xr.DataTree") -> dict[Hashable, Array]:
    """Find the (chain, draw) values of each of the fit's parameters."""
    from ...updates.sampling.names import as_text
    from .trees import scalar_draws, stored_name

    names = fit.after.compared
    if isinstance(draws, Fit) and _is_sampled(draws):
        laws = {name: draws.after.marginal(name) for name in draws.parameters if name in names}
        named: dict[Hashable, Array] = {
            name: np.atleast_2d(law.values)
            for name, law in laws.items()
            if isinstance(law, Simulated)
        }
    elif not isinstance(draws, Fit) and is_a(draws, "xarray", "DataTree") and "posterior" in draws:
        posterior = draws["posterior"].to_dataset()
        lone = [
            d for d, size in posterior.sizes.items() if size == 1 and d not in ("chain", "draw")
        ]
        named = scalar_draws(posterior) | scalar_draws(posterior.squeeze(lone))
    else:
        raise TypeError(
            "draws must be a sampled fit or a DataTree with a group called posterior, but it is "
            f"{_kind(draws)}. Pass fit.sample()."
        )
    found = {}
    for name in names:
        elements = [f"{vector}[{as_text(name)}]" for vector in fit.after.vectors]
        spellings = name, stored_name(name), *elements
        x = next((named[s] for s in spellings if s in named and named[s].ndim == 2), None)
        if x is None or isinstance(fit.after.marginal(name), Simulated):  # that is no oracle
            continue
        atoms = fit.after.marginal(name).parts()[0]
        if x.dtype.kind == "f" and not np.isfinite(x).all():
            raise ValueError(
                f"draws must be finite, but those of {name} include {x[~np.isfinite(x)][0]}. "
                "Sample again."
            )
        labelled = atoms and not atoms.numeric and x.dtype.kind in "iuf"
        found[name] = atoms.ordered[x.astype(int)] if atoms and labelled else x
    if not found:
        raise ValueError(
            f"draws must hold one of the parameters {', '.join(map(str, fit.parameters))}, but it "
            f"holds {', '.join(map(str, list(named)[:20])) or 'none'}. Rename its variables."
        )
    return found


def _rows(law: Univariate, x: Array) -> dict[str, tuple[float, float, float]]:
    """Give the exact value, the estimate and its error for each quantity.

    Errors use the exact law's spread where it is the larger, since draws that miss a tail would
    understate their own.
    """
    from ...updates.sampling.chains import effective_size

    def share_error(hits: Array, p: float) -> float:
        size = effective_size(hits)
        return float(np.sqrt(p * (1 - p) / size) + 1 / size)

    atoms = law.parts()[0]
    if atoms and not atoms.numeric:
        pairs = zip(atoms.values, atoms.weights, strict=True)
        return {
            f"P({value})": (p, np.mean(x == value), share_error(x == value, p))
            for value, p in pairs
        }
    x = x.astype(float)
    mean, std = float(law.mean()), float(law.std())
    squares = (x - mean) ** 2
    powers = ((law.draw((100_000,), fixed()) - mean) / std) ** 4
    fourth = powers.mean() if powers.max() < powers.sum() / 10 else np.nan  # else one draw rules it
    errors = [np.nan, np.nan]
    if np.isfinite(std):
        errors[0] = max(std, x.std()) / np.sqrt(effective_size(x))
    if np.isfinite(fourth):
        error = max(std**2 * np.sqrt(max(fourth - 1, 0)), squares.std()) / np.sqrt(
            effective_size(squares)
        )
        errors[1] = error / (2 * std) + errors[0] ** 2 / std
    rows = {"mean": (mean, float(x.mean()), errors[0]), "std": (std, float(x.std()), errors[1])}
    for level in _LEVELS:
        exact = float(law.ppf(scalar(level)))
        found = float(np.quantile(x, level, method="inverted_cdf"))
        if found > exact:
            below, p = x <= exact, float(law.tails(scalar(exact))[0])
        else:
            below, p = x < exact, 1 - float(law.between(scalar(exact), scalar(np.inf)))
        error = share_error(below, p)
        low, high = law.ppf(np.clip(level + np.array([-error, error]), 1e-9, 1 - 1e-9))
        # Across a gap a quantile moves far for a little probability, so that is what is judged.
        judged = abs(found - exact) / max(abs(below.mean() - p) / error, 1)
        rows[f"{level:.0%}"] = exact, found, max((high - low) / 2, judged)
    return rows
