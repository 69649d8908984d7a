"""A trial as it is planned: its arms, its looks, and its rules for stopping."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Self

import numpy as np

from ...numerics import Array, quiet
from ...numerics.functions import Portable
from ...numerics.rules import NUMBER
from ...verbs.planning.designs.plan import Plan
from ...verbs.planning.designs.size import sample_size
from ...verbs.planning.designs.threshold import threshold
from ..fits.contrast import UNNAMED
from ..fits.fit import Fit
from ..fits.of_model import ModelFit
from ..inputs.arguments import checked, probability
from ..inputs.kinds import Container, PsiLike
from ..models.model import Model
from ..results.shown import Card, Shown, Unchanging
from .interim import read_fits, rest_of
from .reading import Rules, listed, read_arm_names, read_models, read_plan
from .results import DesignPower, DesignSize, Promise
from .standing import Standing
from .table import boundary_table
from .truths import At, Cases, read_truths
from .words import data_rows, rows_of

if TYPE_CHECKING:
    import pandas as pd
    from arviz_plots import PlotCollection

    from ..display.design_report import DesignReport

type Sizes = float | tuple[float, ...] | list[float] | list[tuple[float, ...]]


class Design(Shown, Unchanging, Portable):
    """A trial with one arm or two, and any number of looks.

    At each look the trial stops for success if those rules hold, or else for futility if those do.
    Its chances are exact where each arm's data come to one count, mean or total time, and are
    otherwise simulated.

    Parameters
    ----------
    models
        One model, or a pair: the treated arm, a, and then the control, b.
    n
        The size, or with two arms a pair of sizes. For several looks, a list of the sizes so far.
        An arm may have up to 100,000 observations. A Poisson arm's size is its exposure, and an
        exponential arm's is its number of events.
    success, futility
        A rule ``(psi, (lower, upper), prob)``, which holds when the posterior gives the interval
        more than ``prob``; or a list of rules, which holds when all do. With two arms ``psi`` is
        ``"difference"`` (a - b), ``"ratio"``, ``"odds_ratio"`` or a function of them. ``prob``
        may be a list with one for each look, in which 1 means that the rule does not apply there.
    parameter
        What two arms are compared by, where their models have several parameters.
    names
        What to call two arms in print, reports and plots, such as ``("drug", "placebo")``.

    Attributes
    ----------
    models, success, futility, parameter, names
        As they were given; ``threshold`` changes the first rule's probability.
    fits
        The fits to the interim data, after ``given``.

    Examples
    --------
    >>> import ppl_bayes as pb
    >>> arm = pb.BernoulliModel(pb.Beta(1, 1))
    >>> trial = pb.Design(
    ...     (arm, arm),
    ...     n=[(30, 30), (60, 60)],
    ...     success=("difference", (0, 1), 0.985),
    ...     futility=("difference", (-1, 0.1), 0.8),
    ... )
    >>> trial.power(at=(0.5, 0.25))
    The chance of success is 0.773 when theta = 0.5 in a and theta = 0.25 in b
      look  n      success  futility
      1     30:30  0.413    0.0201
      2     60:60  0.36     0.00233
      Expected size: 94.
    """

    models: tuple[Model, ...]
    success: Rules
    futility: Rules | None
    parameter: PsiLike
    names: tuple[str, str]
    fits: tuple[ModelFit, ...]  # to any interim data
    plan: Plan  # of the data that are still to come
    whole: Plan  # from the start
    promise: Promise | None = None  # of threshold
    _several: bool  # whether n was a list of looks

    @quiet
    def __init__(
        self,
        models: Model | Sequence[Model],
        n: Container,
        success: Rules,
        futility: Rules | None = None,
        *,
        parameter: PsiLike = None,
        names: Sequence[Hashable] = UNNAMED,
    ) -> None:
        arms = read_models(models)
        called = read_arm_names(names, arms)
        plan = read_plan(arms, n, success, futility, parameter, called)
        several = np.ndim(checked("n", n, NUMBER)[0]) == len(arms)
        vars(self).update(models=arms, success=copy(success), futility=copy(futility), fits=())
        vars(self).update(parameter=parameter, names=called)
        vars(self).update(plan=plan, whole=plan, _several=several)

    def _with(self, **attributes: object) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

    @property
    def sizes(self) -> Array:
        """A row for each look that is still to come, with each arm's size by then."""
        return self.whole.sizes[-len(self.plan.sizes) :]

    @property
    def n(self) -> Sizes:
        """The same in the form in which they were given."""
        rows = (self.sizes.astype(int) if np.all(self.sizes % 1 == 0) else self.sizes).tolist()
        each: list[float] | list[tuple[float, ...]]
        each = [row[0] for row in rows] if len(self.models) == 1 else list(map(tuple, rows))
        return each if self._several else each[0]

    @property
    def looks(self) -> list[int]:
        """The numbers of those looks, from 1."""
        return list(range(1, len(self.whole.sizes) + 1))[-len(self.plan.sizes) :]

    @property
    def prob(self) -> float:
        """The probability in the first rule of success, at the last look: see ``threshold``."""
        return self.plan.success[0].prob

    @property
    @quiet
    def decision(self) -> str:
        """After ``given``: "success", "futility", "continue" or, at the last look, "neither"."""
        return Standing.of(self).decision if self.plan.due else "continue"

    @quiet
    def power(self, at: At = None) -> DesignPower:
        """Give the chance of success, that of each way to stop at each look, and the expected size.

        Parameters
        ----------
        at
            The truth; with two arms, a pair. Each is a value, an array for a whole curve or
            surface, a distribution for the assurance, or a mapping with one of these for every
            parameter. A value is of ``parameter``, or with one arm of the first rule's ``psi``.
            What is left out follows the prior, or after ``given`` the posterior.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> trial = pb.Design(pb.BernoulliModel(pb.Beta(1, 1)), 40, ("theta", (0.3, 1), 0.95))
        >>> round(trial.power(at=0.5).value, 3)
        0.866
        """
        return DesignPower.of(self, read_truths(at, self.plan))

    @quiet
    def given(self, *fits: Fit) -> Self:
        """Give the trial as it stands, after a fit to each arm's data so far.

        It prints its ``decision``, and its ``report()`` is the interim or final analysis. Its
        ``power()`` is the predictive probability of success, and ``power(at=)`` the conditional
        power. The data need not fall on a look; one that either arm has passed is over.

        Parameters
        ----------
        *fits
            One fit for each arm.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> arm = pb.BernoulliModel(pb.Beta(1, 1))
        >>> trial = pb.Design(arm, n=40, success=("theta", (0.3, 1), 0.95))
        >>> trial.given(arm.fit(n=20, successes=9)).power()
        Given the data so far, the predictive probability of success is 0.692
        >>> trial.given(arm.fit(n=40, successes=19)).decision
        'success'
        """
        so_far = read_fits(fits, self.models)
        return self._with(plan=rest_of(self.whole, so_far), fits=tuple(so_far), promise=None)

    @quiet
    def boundary(self, at: At = None) -> "pd.DataFrame":
        """Give the table of the data that decide each look.

        The trial stops if the first arm's statistic is from ``success_from`` to ``success_to``, or
        likewise for futility, both ends included. The statistic is of all the data so far: their
        total, or for normal data their mean. With two arms there is a row for each value ``b`` of
        the second arm's. Where those have no end, the table covers the values that are likely
        under ``at``, or by default near the prior's centre. A region in pieces takes more rows.

        >>> import ppl_bayes as pb
        >>> arm = pb.BernoulliModel(pb.Beta(1, 1))
        >>> pb.Design(arm, n=[20, 40], success=("theta", (0.3, 1), 0.975)).boundary()
           look   n  success_from  success_to
        0     1  20            11          20
        1     2  40            18          40
        """
        return boundary_table(self, read_truths(at, self.plan).truths)

    @quiet
    def sample_size(self, power: float = 0.8, at: At = None) -> DesignSize:
        """Give the least size, in the proportions of ``n``, that has this power at every truth.

        For counts the power is saw-toothed in the size, so the next 20 steps must have it too.
        After ``given``, it is the data still to come that keep their proportions. After
        ``threshold``, the result prints the type I error, which a new size changes.

        >>> import numpy as np, ppl_bayes as pb
        >>> arm = pb.NormalMeanModel("reference", sigma=88)
        >>> trial = pb.Design((arm, arm), n=(1, 1), success=("difference", (0, np.inf), 0.975))
        >>> trial.sample_size(power=0.9, at=(60, 0)).n
        (46, 46)
        """
        target, cases = probability("power", power), read_truths(at, self.plan)
        if not self.plan.sizes.any():
            raise ValueError(
                "A design must have data still to come to be sized, but these data have reached "
                "its last look. Give them to a larger design."
            )
        plan = sample_size(self.plan, cases.truths, target)
        sizes = np.array(self.whole.sizes)
        sizes[-len(plan.sizes) :] += plan.sizes - self.plan.sizes
        return DesignSize.of(self._with(plan=plan, whole=self.whole.resized(sizes)), cases, target)

    @quiet
    def threshold(self, alpha: float, at: At) -> Self:
        """Give the design whose first rule of success holds the type I error to ``alpha``.

        Its ``prob`` is the least that keeps the chance of success within ``alpha`` at every truth
        in ``at``, with the trial stopping for futility as planned. If it has one for each look,
        their normal scores keep their proportions.

        >>> import numpy as np, ppl_bayes as pb
        >>> arm = pb.NormalMeanModel("reference")
        >>> trial = pb.Design(arm, n=[10, 20, 30, 40, 50], success=("mu", (0, np.inf), 0.975))
        >>> round(trial.threshold(0.025, at=0).prob, 4)  # Pocock's boundary
        0.9921
        """
        promise = Promise(probability("alpha", alpha), read_truths(at, self.plan).truths)
        plan = threshold(self.plan, promise.truths, promise.alpha)
        (psi, interval, _), *others = listed("success", self.success)
        whole = self.whole.demanding(plan.success[0].prob)
        _, prob, earlier = whole.success[0]
        first = psi, interval, [*earlier, prob] if earlier else prob
        alone = not isinstance(self.success[0], tuple | list)
        success = first if alone else [first, *others]
        return self._with(
            plan=plan, whole=whole, success=success, promise=None if self.fits else promise
        )

    @quiet
    def plot(self, kind: str | None = None, at: At = None, **options: object) -> "PlotCollection":
        """Draw the design, and give ArviZ's ``PlotCollection``.

        Parameters
        ----------
        kind
            ``"power"`` for the power curve, ``"error"`` for the type I error against the control's
            true value, ``"boundary"``, or ``"looks"`` for the outcomes at each. By default, all.
        at
            One truth, as for ``power``. The curves pass through it.
        **options
            These go to the figure, as in ``Fit.plot``.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> trial = pb.Design(pb.BernoulliModel(pb.Beta(1, 1)), 40, ("theta", (0.3, 1), 0.95))
        >>> curve = trial.plot("power")
        """
        from ..display.designs import plot_design

        return plot_design(self, kind, self._one_case(at), options)

    @quiet
    def report(self, at: At = None, title: str | None = None) -> "DesignReport":
        """State the design in words, with its chances under one truth, its plots and boundary.

        After ``given`` it is the interim or final analysis.

        Parameters
        ----------
        at
            One truth, as for ``power``.
        title
            The heading.

        Examples
        --------
        >>> import ppl_bayes as pb
        >>> trial = pb.Design(pb.BernoulliModel(pb.Beta(1, 1)), 40, ("theta", (0.3, 1), 0.95))
        >>> "Pilot" in str(trial.report(at=0.5, title="Pilot"))
        True
        """
        from ..display.analysis_report import AnalysisReport
        from ..display.design_report import DesignReport

        return (AnalysisReport if self.fits else DesignReport)(self, self._one_case(at), title)

    def _one_case(self, at: At) -> Cases:
        if (cases := read_truths(at, self.plan)).shape:
            raise ValueError(
                f"at must be one truth here, but its shape is {cases.shape}. For a curve or a "
                "surface of your own, use power(at).plot()."
            )
        return cases

    @quiet
    def card(self) -> Card:
        if self.fits:
            rules = Standing.of(self).card()
            return Card(rules.title, data_rows(self), rules.notes, table=rules._replace(notes=()))
        arms, looks = "one arm" if len(self.models) == 1 else "two arms", len(self.looks)
        return Card(f"A design with {arms} and {looks} look{'s' * (looks > 1)}", rows_of(self))
