"""What to draw so that a reader sees what a model check has found."""

from typing import NamedTuple

from ...numerics import Array

FITTED = "the fitted mean"


class Scatter(NamedTuple):
    """Standardised residuals against something that should tell nothing about them."""

    x: Array
    residuals: Array
    against: str
    sizes: bool = False
    """Whether to draw their sizes, which show a changing spread."""
    grouped: bool = False
    """Whether ``x`` numbers groups."""


class Quantiles(NamedTuple):
    """Standardised residuals against the quantiles of a normal law."""

    residuals: Array


class Survival(NamedTuple):
    """Lives, some of them censored, and the share that the model expects to outlast some times."""

    lives: Array
    censored: Array
    times: Array
    expected: Array


type Picture = Scatter | Quantiles | Survival
