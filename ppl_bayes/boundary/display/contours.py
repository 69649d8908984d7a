"""Contours of two quantities' joint density, each labelled with the probability that it holds."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...laws.draws.draws import Draws
from ...laws.univariate import Univariate
from ...numerics import Array
from ...numerics.estimate import fixed
from ...numerics.text import percent
from ...updates.pair_density import Surface, contours, exact_surface, surface_of
from ...updates.posterior import Posterior
from ..distributions.distribution import JointDistribution
from ..fits.fit import Fit, not_one
from ..inputs.kinds import PsiLike
from . import canvas
from .canvas import MAIN
from .sharing import Sheet

if TYPE_CHECKING:
    from arviz_plots import PlotCollection
    from matplotlib.axes import Axes

_DRAWS = 20_000


def plot_fit_contours(
    fit: Fit, psis: Sequence[PsiLike], prob: float, options: Mapping[str, object], *heading: str
) -> "PlotCollection":
    """Draw the joint posterior of two quantities."""
    _require_two(psis, fit.batch_shape)
    return canvas.compose([_panel(fit.after, psis, prob, "posterior")], options, *heading)


def plot_law_contours(
    law: JointDistribution, names: Sequence[Hashable], prob: float, options: Mapping[str, object]
) -> "PlotCollection":
    """Draw the joint law of two of a distribution's quantities."""
    _require_two(names, law.batch_shape)
    plain = law.law
    if hasattr(plain, "parameters"):  # a sampler's draws
        return canvas.compose([_panel(plain.parameters, names, prob, "density")], options)
    points, sides = plain.draw((_DRAWS,), fixed()), []
    for name in names:
        own, power = plain.restated(name)
        sides.append(
            _side(name, points[:, plain.coordinates.index(own)] ** power, plain.marginal(name))
        )
    _require_apart(names, sides)
    draw = partial(_draw, names, sides, surface_of(plain, *names), prob, "density")
    return canvas.compose([canvas.Panel("joint", draw, (4.3, 4.2))], options)


def _require_two(names: Sequence[object], shape: tuple[int, ...]) -> None:
    if shape:
        raise not_one("kind='joint'", shape)
    if len(names) != 2:
        listed = ", ".join(map(str, names[:12]))
        raise ValueError(
            f"kind='joint' takes two quantities, but there are {len(names)}: {listed}. List two, "
            "as in fit.plot(['mu', 'sigma'], kind='joint'), or names= for a distribution."
        )


def _panel(known: Posterior, psis: Sequence[PsiLike], prob: float, label: str) -> canvas.Panel:
    quantities = [known.read(psi) for psi in psis]
    named, shape = known.draws(_DRAWS, fixed())
    names = [each.name for each in quantities]
    sides = [
        _side(each.name, each.at(named, shape), None if each.function else known.of(each))
        for each in quantities
    ]
    _require_apart(names, sides)
    plain = not any(each.function for each in quantities)
    surface = exact_surface(known, *(each.arguments[0] for each in quantities)) if plain else None
    return canvas.Panel("joint", partial(_draw, names, sides, surface, prob, label), (4.3, 4.2))


def _side(name: Hashable, values: Array, marginal: Univariate | None) -> Draws:
    """Hold one quantity's draws, and refuse one that has no density."""
    law = marginal or Draws.of(values)
    if law.labelled or law.integer or law.parts().atoms:
        raise ValueError(
            f"kind='joint' takes continuous quantities, but {name} has point masses. Plot it alone."
        )
    if not np.abs(np.quantile(values, [0.01, 0.99])).max() < 1e30:
        raise ValueError(
            f"kind='joint' takes a distribution whose contours fit on axes, but that of {name} "
            "reaches beyond 1e30. Plot it alone, or use a prior that is less vague."
        )
    return (type(law) if isinstance(law, Draws) else Draws).of(values, law.support)


def _require_apart(names: Sequence[Hashable], sides: Sequence[Draws]) -> None:
    first, second = (side.values.ravel() for side in sides)
    steps = np.diff(second[np.argsort(first)])
    if max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.999:
        raise ValueError(
            f"kind='joint' takes two quantities with a joint density, but {names[0]} fixes "
            f"{names[1]}. Plot one of them alone."
        )


def _draw(
    names: Sequence[Hashable],
    sides: Sequence[Draws],
    surface: Surface | None,
    prob: float,
    label: str,
    ax: "Axes",
) -> None:
    probs = np.array([prob, *(p for p in (0.8, 0.5) if p < prob - 0.05)])
    x, y, logs, levels = contours(sides[0], sides[1], surface, probs)
    heights = np.clip(logs, levels[0] - 30, levels[-1] + 30)
    side = 1 if len(Sheet.of(ax).layers) % 2 else -1  # so that two plots' labels do not meet
    for p, level in zip(probs, levels, strict=True):
        inside = ax.contourf(x, y, heights, [level, levels[-1] + 31], alpha=0.13)
        inside.set(array=None, facecolor=MAIN)
        found = ax.contour(x, y, heights, [level], colors=MAIN, linewidths=1.5, linestyles="solid")
        found.set_gid(f"holds {p:g}")
        if len(line := np.asarray(found.get_paths()[0].vertices)):
            box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.85}
            across, up = line[(side * line[:, 1]).argmax()]
            ax.text(
                across, up, percent(p), color=MAIN, size="small", ha="center", va="center", bbox=box
            )
    how = "" if surface else f", from {sides[0].values.size:,} draws"
    ax.plot([], [], color=MAIN, lw=1.5, label=f"{label} contours, by the probability held{how}")
    for law, grid, limits in zip(sides, (x, y), ("xlim", "ylim"), strict=True):
        held = grid[heights >= levels[0]]
        low, high = held.min() - np.ptp(held) / 8, held.max() + np.ptp(held) / 8
        ax.set(**{limits: (max(low, law.bounds[0]), min(high, law.bounds[1]))})
    ax.set_ylabel(canvas.text(names[1], 36))
    canvas.finish(ax, names[0], density=False)
