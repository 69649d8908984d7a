"""Which plot belongs to which object."""

from collections.abc import Callable
from typing import Any

from ..distributions.joint import Joint
from ..distributions.univariate import Univariate
from ..fits.calibration import Calibration
from ..fits.compare import Comparison
from ..fits.fit import Fit
from ..numerics import quiet
from ..planning.bias import Bias
from ..planning.power import Power
from ..verbs.checks import Check, Checks
from ..verbs.evidence import RelativeBelief
from . import laws, results

_PLOTS: dict[type, Callable[..., Any]] = {
    Univariate: laws.plot_law,
    Joint: laws.plot_joint,
    Fit: laws.plot_fit,
    Check: results.plot_checks,
    Checks: results.plot_checks,
    Comparison: results.plot_comparison,
    RelativeBelief: results.plot_relative_belief,
    Calibration: results.plot_calibration,
    Bias: results.plot_bias,
    Power: results.plot_power,
}


@quiet
def plot(shown: Any, *args: Any, **options: Any) -> Any:
    """Draw an object."""
    return next(draw for kind, draw in _PLOTS.items() if isinstance(shown, kind))(
        shown, *args, **options
    )
