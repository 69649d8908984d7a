"""Choose the action with the least posterior risk."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..laws.built.expectation import expectation
from ..laws.draws.draws import Simulated
from ..laws.draws.heavy_tails import Unresolved
from ..laws.univariate import Univariate
from ..numerics import Array, Function, scalar
from ..numerics.batches import objects
from ..numerics.estimate import Estimate, estimated, mcse_of
from ..numerics.functions import Elementwise, UserFunction
from ..numerics.rules import Unsure, one_of
from ..numerics.text import show
from ..updates.psi import Psi
from .loss_order import value_first


def quadratic(value: Array, action: Array) -> Array:
    """Give the squared error."""
    return (value - action) ** 2


def absolute(value: Array, action: Array) -> Array:
    """Give the absolute error."""
    return np.abs(value - action)


@dataclass(frozen=True)
class Loss:
    """A loss function, and the actions to choose among if they are not all numbers."""

    name: str
    function: Elementwise
    actions: Array | None

    @classmethod
    def read(
        cls,
        psi: Psi,
        names: Collection[Hashable],
        loss: str | UserFunction,
        actions: Iterable[object] | None,
    ) -> "Loss":
        """Check the user's ``loss`` and ``actions``. ``names`` are the parameters'."""
        listed = None
        if actions is not None:
            if (
                isinstance(actions, str)
                or not np.iterable(actions)
                or not (actions := list(actions))
            ):
                raise ValueError(
                    f"actions must list one action or more, but actions={show(actions)}. Pass a "
                    "list."
                )
            listed = objects(actions)
        if callable(loss):
            return cls("your", Elementwise(value_first(loss, psi, names)), listed)
        named = {"quadratic": quadratic, "absolute": absolute}
        one_of("loss", loss, named)
        return cls(loss, Elementwise(named[loss]), listed)

    @property
    def closed(self) -> bool:
        """Whether the best action is the mean or the median."""
        return self.name != "your" and self.actions is None

    def of(self, action: object) -> Function:
        """Give the loss of one action, as a function of the value."""
        each = Elementwise(lambda value: self.function.f(value, action))
        return lambda values: each(values).astype(float)

    def best(self, law: Univariate, precise: bool = True) -> tuple[object, Array]:
        """Give the best action and its risk; with less care and more speed unless ``precise``."""
        if self.closed and self.name == "quadratic":
            std = law.std()
            if isinstance(std, Unresolved):
                return law.mean(), std
            return law.mean(), estimated(std**2, 2 * std * mcse_of(std)) if mcse_of(std) else std**2
        if self.closed:
            return law.median(), law.deviation()
        values, weights = law.nodes(400)
        continuous, simulated = (
            bool(law.parts()[2]),
            isinstance(law, Simulated) or bool(np.any(law.mcse)),
        )
        rough = not (simulated or (precise and continuous))
        hidden = continuous and not simulated and law.hides_mass
        if hidden:
            values = np.clip(values, *law.warp.inside(1e-130))

        def risk(action: object) -> Array:
            loss = self.of(action)
            if rough:
                return weights @ loss(values)
            return expectation(law, loss) if hidden else law.expect(loss)

        if self.actions is not None or values.dtype == object:
            options = self.actions if self.actions is not None else values
            risks = [
                risk(action) if rough else expectation(law, self.of(action)) for action in options
            ]
            index = self._least(risks, options)
            self._require_value_matters(values, options)
            return options[index], risks[index]
        starts = np.unique(law.nodes(60)[0] if len(values) > 400 else values)
        starts = starts[:: 1 + len(starts) // 200].astype(float)
        first = self._least(self.function(values[:, None], starts).T @ weights, starts)
        action = _descend(risk, starts, first, smooth=precise and continuous and not simulated)
        if isinstance(law, Simulated):  # its error shows in the answers from parts of the draws
            parts = np.array_split(np.ravel(law.values), 8)
            each = [_descend(partial(self._average, x), starts, first, False) for x in parts]
            action = Estimate(action, np.std(each, ddof=1) / np.sqrt(len(each)))
        if rough:
            return action, risk(action)
        least = expectation(law, self.of(action))  # the search took the risk to be finite
        return (action if np.isfinite(least) else np.nan), least

    def _require_value_matters(self, values: Array, options: Array) -> None:
        """Refuse a loss that takes the labels of the actions for values."""
        if len(values) < 2 or not all(isinstance(action, str) for action in options):
            return
        if len(np.unique([self.of(action)(values) for action in options])) == 1:
            raise ValueError(
                "loss must depend on the value or the action, but it is the same for all. Is it "
                "loss(value, action), in that order?"
            )

    def diverges(self, law: Univariate) -> bool:
        """Say whether a tail or a pole makes the risk infinite, judging by a few actions."""
        if law.labelled or not law.parts().line:
            return False
        actions = law.rough_ppf(np.array([0.3, 0.7])) if self.actions is None else self.actions
        return all(expectation(law, self.of(action)) == np.inf for action in actions)

    def _average(self, values: Array, action: Array) -> Array:
        return scalar(self.of(action)(values).mean())

    def _least(self, risks: Sequence[Array] | Array, options: Array) -> int:
        if unresolved := [risk for risk in risks if isinstance(risk, Unresolved)]:
            raise Unsure(unresolved[0].reason)
        if np.isnan(risks).any():
            raise ValueError(
                "loss must give a number for every value and action, but its average is nan for "
                f"the action {show(options[int(np.argmax(np.isnan(risks)))])}. Check its formula."
            )
        if len(options) > 1 and np.min(risks) == np.inf:
            raise ValueError(
                "loss must give some action a finite risk, but its average is infinite for all. "
                "The posterior's tail is too heavy for it: use a loss that grows more slowly."
            )
        return int(np.argmin(risks))


def _descend(risk: Function, starts: Array, first: int, smooth: bool) -> float:
    """Walk downhill from the best of some actions, beyond them if need be."""
    from scipy import optimize

    start = starts[first]
    step = np.ptp(starts[max(first - 1, 0) : first + 2]) / 2 or max(abs(start), 1.0)
    left, right, least = start - step, start + step, risk(start)
    for _ in range(200):
        before, after = risk(left), risk(right)
        if right - left < 1 and np.allclose([before, after], least, 1e-10, 0):  # too short to feel
            left, right = start - 100 * (start - left), start + 100 * (right - start)
        elif before < least:
            left, start, right, least = left - 2 * (start - left), left, start, before
        elif after < least:
            left, start, right, least = start, right, right + 2 * (right - start), after
        else:
            break
    else:
        raise ValueError(
            "loss must have a best action, but the risk falls without end. Check its sign, or "
            "list the actions."
        )
    found = optimize.minimize_scalar(
        lambda t: float(risk(start + t * (right - left))),
        bounds=((left - start) / (right - left), (right - start) / (right - left)),
        method="bounded",
        options={"xatol": 1e-6 if smooth else 1e-10},
    )
    return float(
        start + found.x * (right - left) if found.fun < least - 1e-13 * abs(least) else start
    )
