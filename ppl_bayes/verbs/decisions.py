"""Choose the action with the least posterior risk."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..distributions.draws import Draws
from ..distributions.univariate import Univariate
from ..formatting import measured
from ..inputs.containers import show
from ..inputs.labels import Estimate, mcse_of
from ..inputs.rules import one_of
from ..numerics import Array, Function
from ..results import Result, objects
from ..shown import Rows
from .functions import Elementwise


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Decision(Result):
    """The best action, and its posterior risk.

    ``mcse`` is the error of the action, or of the risk when the actions are listed.
    """

    psi: str
    loss: str
    action: Any
    risk: Any

    _columns = ("action", "risk")

    def _sentence(self) -> str:
        action = measured(self.action, mcse_of(self.action), 1e-2 * np.sqrt(abs(self.risk)))
        return f"The best action for {self.psi} under {self.loss} loss is {action}"

    def _details(self) -> Rows:
        return [("posterior risk", measured(self.risk, mcse_of(self.risk)))]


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
    actions: Array

    @classmethod
    def read(cls, loss: Any, actions: Any = None) -> "Loss":
        """Check the user's ``loss`` and ``actions``."""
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
            actions = objects(actions)
        if callable(loss):
            return cls("your", Elementwise(loss), actions)
        named = {"quadratic": quadratic, "absolute": absolute}
        one_of("loss", loss, named)
        return cls(loss, Elementwise(named[loss]), actions)

    @property
    def closed(self) -> bool:
        """Whether the best action is the mean or the median."""
        return self.name != "your" and self.actions is None

    def of(self, action: Any) -> Function:
        """Give the loss of one action, as a function of the value."""
        each = Elementwise(lambda value: self.function.f(value, action))
        return lambda values: each(values).astype(float)

    def best(self, law: Univariate, precise: bool = True) -> tuple[Any, Array]:
        """Give the best action and its risk; with less care and more speed unless ``precise``."""
        if self.closed and self.name == "quadratic":
            std = law._std()
            return law._mean(), Estimate(std**2, 2 * std * std.mcse) if mcse_of(std) else std**2
        if self.closed:
            return law._ppf(np.float64(0.5)), law._deviation()
        values, weights = law._nodes(400)
        continuous, simulated = bool(law._parts()[2]), bool(np.any(law.mcse))
        rough = not (simulated or (precise and continuous))

        def risk(action: Any) -> Array:
            return weights @ self.of(action)(values) if rough else law._expect(self.of(action))

        if self.actions is not None or values.dtype == object:
            options = self.actions if self.actions is not None else values
            risks = [risk(action) for action in options]
            index = self._least(risks, options)
            return options[index], risks[index]
        starts = np.unique(law._nodes(60)[0] if len(values) > 400 else values)
        starts = starts[:: 1 + len(starts) // 200].astype(float)
        first = self._least(self.function(values[:, None], starts).T @ weights, starts)
        action = _descend(risk, starts, first, smooth=precise and continuous and not simulated)
        if isinstance(law, Draws):  # its error shows in the answers from parts of the draws
            parts = np.array_split(np.ravel(law.values), 8)
            each = [_descend(partial(self._average, x), starts, first, False) for x in parts]
            action = Estimate(action, np.std(each, ddof=1) / np.sqrt(len(each)))
        return action, risk(action)

    def _average(self, values: Array, action: Array) -> Array:
        return self.of(action)(values).mean()

    def _least(self, risks: Any, options: Array) -> int:
        if np.isnan(risks).any():
            raise ValueError(
                "loss must give a number for every value and action, but its average is nan for "
                f"the action {show(options[int(np.argmax(np.isnan(risks)))])}. Check its formula."
            )
        return int(np.argmin(risks))


def _descend(risk: Function, starts: Array, first: int, smooth: bool) -> float:
    """Walk downhill from the best of some actions, beyond them if need be."""
    from scipy import optimize

    start = starts[first]
    step = np.ptp(starts[max(first - 1, 0) : first + 2]) / 2 or max(abs(start), 1.0)
    left, right, least = start - step, start + step, risk(start)
    for _ in range(200):
        if (value := risk(left)) < least:
            left, start, right, least = left - 2 * (start - left), left, start, value
        elif (value := risk(right)) < least:
            left, start, right, least = start, right, right + 2 * (right - start), value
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


def decide(name: str, law: Univariate, loss: Loss) -> Decision:
    """Decide for one law, or for a batch."""

    def one(law: Univariate) -> Decision:
        action, risk = loss.best(law)
        method = (
            "quadrature"
            if law.method == "exact" and not loss.closed and law._parts()[2]
            else law.method
        )
        mcse = mcse_of(action) or mcse_of(risk)
        return Decision(
            psi=name, loss=loss.name, action=action, risk=risk, method=method, mcse=mcse
        )

    return one(law) if loss.closed and not np.any(law.mcse) else law._each(one)
