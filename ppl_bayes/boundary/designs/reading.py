"""Check what users say of a design: its arms, looks, rules, truths and interim data."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...families.capabilities import OneStatistic
from ...laws.built.compared import comparisons
from ...laws.foreign.external import as_prior
from ...laws.law import Law
from ...numerics import Array, Shape
from ...numerics.batches import numbered
from ...numerics.rules import COUNT, FINITE, NONNEGATIVE, SHARE, SIZE
from ...numerics.text import show
from ...updates.pair import TwoGroups
from ...updates.posterior import Known, Posterior
from ...verbs.events import Event
from ...verbs.planning.designs.arm import Arm
from ...verbs.planning.designs.claim import Claim, Rule
from ...verbs.planning.designs.plan import Plan
from ...verbs.planning.designs.scenario import Scenario, Truth
from ...verbs.planning.designs.size import LARGEST
from ...verbs.planning.study import Study
from ..distributions.distribution import Distribution
from ..fits.of_model import ModelFit
from ..inputs.arguments import checked, probability, read_event, require_plain_meaning
from ..inputs.kinds import Container, Foreign, Hypothesis, PsiLike
from ..inputs.labels import Labels, join
from ..models.model import Model

type Stated = tuple[PsiLike, Hypothesis, Container]
"""A rule: the posterior must give psi's interval more than this probability."""

type Rules = Stated | Sequence[Stated]

type ArmTruth = Container | str | Foreign | Mapping[Hashable, Container] | None
"""Values of an arm's quantity, a distribution, values for each parameter, or None for the prior."""

type At = ArmTruth | tuple[ArmTruth, ArmTruth]

_MOST_LOOKS = 1_000


def read_models(models: object) -> tuple[Model, ...]:
    """Check the one model, or the pair."""
    arms = tuple(models) if isinstance(models, tuple | list) else (models,)
    if len(arms) not in (1, 2) or not all(isinstance(arm, Model) for arm in arms):
        raise TypeError(
            f"models must be one model or a pair (treated, control), but models={models!r}. Pass "
            "models such as pb.BernoulliModel(prior), and not their fits or priors."
        )
    for arm in arms:
        if arm.prior.batch_shape:
            raise ValueError(
                f"Each arm must have one prior, but {arm!r} has a batch of shape "
                f"{arm.prior.batch_shape}. Make a design for each."
            )
    return arms


def read_sizes(n: object, models: Sequence[Model]) -> Array:
    """Check the sizes so far, and give a row of them for each look."""
    sizes, arms = checked("n", n, NONNEGATIVE)[0], len(models)
    if sizes.ndim > arms or not sizes.size or (arms == 2 and sizes.shape[-1:] != (2,)):
        each = "a size" if arms == 1 else "a pair of sizes"
        example = "[20, 40]" if arms == 1 else "[(20, 10), (40, 20)]"
        raise ValueError(
            f"n must be {each}, or a list with {each} for each look, but n={show(n)}. Write "
            f"n={example}, for example."
        )
    sizes = np.reshape(sizes, (-1, arms))
    for model, own in zip(models, sizes.T, strict=True):
        if not isinstance(model.family, OneStatistic) or model.family.size_rule is SIZE:
            if own.max() > LARGEST:
                raise ValueError(
                    f"n must be at most {LARGEST:,} in an arm, but it reaches {own.max():,.0f}. "
                    "For one arm and one look, model.power takes any size."
                )
            checked("n", own, COUNT._replace(remedy="Pass whole numbers of observations."))
    added = np.diff(sizes, axis=0, prepend=0)
    if (wrong := (added < 0).any(axis=1) | ~added.any(axis=1)).any():
        raise ValueError(
            f"n must grow from 0 and from look to look, and shrink in no arm, but n={show(n)} does "
            f"not at look {wrong.argmax() + 1}. Give the sizes so far, not those of each stage."
        )
    if len(sizes) > _MOST_LOOKS:
        raise ValueError(
            f"n must have at most {_MOST_LOOKS:,} looks, but it has {len(sizes):,}. Use fewer."
        )
    return sizes


def listed(name: str, rules: object) -> list[Stated]:
    """Give one rule, or several, as a list."""

    def is_rule(rule: object) -> bool:
        return isinstance(rule, tuple | list) and len(rule) == 3 and not is_rule(rule[0])

    found = [rules] if is_rule(rules) else rules
    if not (isinstance(found, tuple | list) and found and all(map(is_rule, found))):
        raise TypeError(
            f"{name} must be a rule (psi, (lower, upper), prob) or a list of them, but "
            f"{name}={show(rules)}. Write ('difference', (0, np.inf), 0.975), for example."
        )
    return [(psi, interval, prob) for psi, interval, prob in found]


def read_plan(
    models: Sequence[Model], n: object, success: object, futility: object, parameter: PsiLike
) -> Plan:
    """Check a whole design."""
    sizes = read_sizes(n, models)
    stated = listed("success", success), [] if futility is None else listed("futility", futility)
    if len(models) == 2:
        arms = tuple(_arm(model, parameter) for model in models)
        named = _contrasts(arms)
    elif parameter is None:
        first_psi = stated[0][0][0]
        arms = (_arm(models[0], first_psi),)
        named = arms[0].study.before
    else:
        raise TypeError(
            "parameter names what two arms are compared by, but there is one arm and "
            f"parameter={show(parameter)}. Name it in each rule."
        )

    def rule(psi: PsiLike, interval: Hypothesis, prob: Container) -> Rule:
        claim = Claim.about(arms, named.read(psi), _event(interval, arms[0].study))
        *earlier, last = _probabilities(prob, len(sizes))
        return Rule(claim, last, tuple(earlier))

    return Plan(arms, sizes, *(tuple(rule(*each) for each in own) for own in stated))


def _arm(model: Model, psi: PsiLike) -> Arm:
    known = Known(model.family.space, model.prior.law)
    if psi is None and len(known.headline) > 1:
        raise ValueError(
            f"parameter must name what is compared, as {type(model).__name__} has several: "
            f"{', '.join(map(str, known.headline))}. Pass parameter={known.headline[0]!r}, say."
        )
    return Arm(Study(model.family, model.prior.law, known.read(psi)))


def _contrasts(arms: Sequence[Arm]) -> Posterior:
    """Give what names the comparisons that these two arms allow."""
    first, second = (arm.study.psi.name for arm in arms)
    if first != second:
        raise ValueError(
            f"The arms must have the same quantity to compare, but one has {first} and the other "
            f"{second}. Use models of one kind."
        )
    return TwoGroups(comparisons(arm.bounds for arm in arms), None, None, ())


def _event(interval: Hypothesis, study: Study) -> Event:
    event, shape, _ = read_event(interval)
    if shape:
        raise ValueError(
            f"A rule must have one interval, but its shape is {shape}. Make a design for each."
        )
    if isinstance(interval, list) and (law := study.before.proper(study.psi)):
        require_plain_meaning(interval, law)
    return event


def _probabilities(prob: Container, looks: int) -> list[float]:
    """Check a rule's one probability, or that of each look."""
    name = "A rule's prob"
    values = checked(name, prob, SHARE)[0]
    if not values.ndim:
        return [probability(name, prob)]
    if values.shape != (looks,) or not values.all() or values.min() == 1:
        raise ValueError(
            f"{name} must be one number, or one above 0 for each of the {looks} looks with some "
            f"below 1, but it is {show(prob)}. Use 1 at a look where the rule does not apply."
        )
    return list(map(float, values))


class Cases(NamedTuple):
    """Each arm's truths in a flat row of cases, with the shape and labels that they had."""

    truths: list[Scenario]
    shape: Shape
    labels: Labels | None


class _Given(NamedTuple):
    """One argument within ``at``: an arm's whole truth, or under a key one parameter's."""

    arm: int
    key: Hashable
    value: Array | Law
    batch: tuple[str, Shape, Labels | None]


def read_truths(at: object, plan: Plan) -> Cases:
    """Check each arm's truth, and match the members of those that are arrays."""
    each = (at,) * len(plan.arms) if at is None or len(plan.arms) == 1 else at
    if not (isinstance(each, tuple | list) and len(each) == len(plan.arms)):
        raise TypeError(
            f"at must be a pair with each arm's truth, but at={show(at)}. Write at=(0.45, 0.25), "
            "for example; each may be a value, an array, a distribution or None for the prior."
        )
    given = [
        _given(
            arm, key, value, "at" + f"[{arm}]" * (len(each) == 2) + f"[{key!r}]" * (key is not None)
        )
        for arm, own in enumerate(each)
        for key, value in (own.items() if isinstance(own, Mapping) else [(None, own)])
        if own is not None
    ]
    # The last batch to be joined has its dimensions first.
    shape, labels, places = join(*(g.batch for g in reversed(given)), ("the design", (), None))
    if 0 in shape:
        raise ValueError(f"at must have a truth, but its shape is {shape}. Pass a value or more.")
    found: list[dict[Hashable, Array | Law]] = [{} for _ in each]
    for (arm, key, value, (_, own, _)), place in zip(reversed(given), places, strict=False):
        flat = np.broadcast_to(numbered(own) if place is None else place, shape).ravel()
        flat = flat if len(flat) > 1 else flat[0]
        taken = (
            value
            if not own
            else value.take(own, flat)
            if isinstance(value, Law)
            else value.flat[flat]
        )
        found[arm] = {key: taken, **found[arm]}
    truths = [
        Scenario(arm.study, _truth(own, isinstance(stated, Mapping)), int(np.prod(shape)))
        for arm, own, stated in zip(plan.arms, found, each, strict=True)
    ]
    return Cases(truths, shape, labels)


def _truth(found: Mapping[Hashable, Array | Law], by_name: bool) -> Truth:
    if by_name:
        return {key: value for key, value in found.items() if not isinstance(value, Law)}
    return found.get(None)


def _given(arm: int, key: Hashable, value: object, name: str) -> _Given:
    if key is None and hasattr(value, "cdf"):
        law = as_prior(name, value)
        labels = value.labels if isinstance(value, Distribution) else None
        return _Given(arm, key, law, (name, law.batch_shape, labels))
    if isinstance(value, str):
        return _Given(arm, key, np.array(value, object), (name, (), None))
    values, labels = checked(name, value, FINITE)
    return _Given(arm, key, values, (name, values.shape, labels))


def read_fits(fits: Sequence[object], models: Sequence[Model]) -> list[ModelFit]:
    """Check that there is one fit to each arm's data so far, under that arm's own model."""
    if len(fits) != len(models):
        raise TypeError(
            f"given takes a fit for each of the design's {len(models)} arm{'s' * (len(models) - 1)}"
            f", but it was given {len(fits)}. For an arm with no data yet, pass model.fit()."
        )
    found = []
    for fit, model in zip(fits, models, strict=True):
        if not isinstance(fit, ModelFit) or fit.batch_shape:
            raise TypeError(
                f"given takes the fit of one data set for each arm, but one is a "
                f"{type(fit).__name__}{' of a batch' * isinstance(fit, ModelFit)}. Pass "
                "model.fit(data)."
            )
        if _identity(fit.model) != _identity(model):
            raise ValueError(
                f"Each fit must be of its own arm's model, {model!r}, but it is of {fit.model!r}. "
                "Check their order. To take another posterior as the truth, pass it as at."
            )
        found.append(fit)
    return found


def _identity(model: Model) -> tuple[object, ...]:
    return type(model.family), model.family.description, repr(model.prior.law)
