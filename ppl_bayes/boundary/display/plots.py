"""Which plot belongs to which object."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...numerics import quiet
from ..distributions.distribution import Distribution, JointDistribution
from ..fits.calibration import Calibration
from ..fits.compare import Comparison
from ..fits.fit import Fit
from ..results.check import Check
from ..results.checks import Checks
from ..results.evidence import RelativeBelief
from ..results.planning import Bias, Power, Risk
from ..results.shown import Plotted
from . import checks, laws, posteriors, results

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_PLOTS: dict[type, Callable[..., "PlotCollection"]] = {
    JointDistribution: laws.plot_joint,
    Distribution: laws.plot_law,
    Fit: posteriors.plot_fit,
    Check: checks.plot_checks,
    Checks: checks.plot_checks,
    Comparison: results.plot_comparison,
    RelativeBelief: results.plot_relative_belief,
    Calibration: results.plot_calibration,
    Bias: results.plot_bias,
    Power: results.plot_power,
    Risk: results.plot_risk,
}


@quiet
def plot(shown: Plotted, *args: object, **options: object) -> "PlotCollection":
    """Draw an object."""
    draw = next(draw for kind, draw in _PLOTS.items() if isinstance(shown, kind))
    return draw(shown, *args, **options)
