"""Check what users say of a design: its arms, looks, rules, truths and interim data."""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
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
    ragged = isinstance(n, list | tuple) and len({np.shape(look) for look in n}) > 1
    sizes, arms = np.empty(0) if ragged else checked("n", n, NONNEGATIVE)[0], len(models)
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
    absent = futility is None or (isinstance(futility, list) and not futility)
    stated = listed("success", success), [] if absent else listed("futility", futility)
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
    return TwoGroups(comparisons(arm.study.bounds for arm in arms), None, None, ())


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


def read_truths(at: object, plan: Plan) -> Cases:
    """Check each arm's truth, and match the members of those that are arrays."""
    each = (at,) * len(plan.arms) if at is None or len(plan.arms) == 1 else at
    if not (isinstance(each, tuple | list) and len(each) == len(plan.arms)):
        raise TypeError(
            f"at must be a pair with each arm's truth, but at={show(at)}. Write at=(0.45, 0.25), "
            "for example; each may be a value, an array, a distribution or None for the prior."
        )
    names = ["at"] if len(each) == 1 else ["at[0]", "at[1]"]
    parts: dict[str, _Part] = {}
    for name, own in zip(names, each, strict=True):
        if isinstance(own, Mapping):
            parts |= {f"{name}[{key!r}]": _value(f"{name}[{key!r}]", own[key]) for key in own}
        elif own is not None:
            parts[name] = _law(name, own) if hasattr(own, "cdf") else _value(name, own)
    flat, shape, labels = _matched(parts)

    def truth(name: str, own: object) -> Truth:
        if isinstance(own, Mapping):
            return {key: np.asarray(flat[f"{name}[{key!r}]"]) for key in own}
        return flat.get(name)

    stated = zip(plan.arms, names, each, strict=True)
    truths = [Scenario(arm.study, truth(name, own), prod(shape)) for arm, name, own in stated]
    return Cases(truths, shape, labels)


class _Part(NamedTuple):
    """One argument within ``at``: an arm's whole truth, or one parameter's."""

    value: Array | Law
    shape: Shape
    labels: Labels | None


def _law(name: str, value: object) -> _Part:
    law = as_prior(name, value)
    return _Part(law, law.batch_shape, value.labels if isinstance(value, Distribution) else None)


def _value(name: str, value: object) -> _Part:
    if isinstance(value, str):
        return _Part(np.array(value, object), (), None)
    values, labels = checked(name, value, FINITE)
    return _Part(values, values.shape, labels)


def _matched(parts: Mapping[str, _Part]) -> tuple[dict[str, Array | Law], Shape, Labels | None]:
    """Give each batch a member for every case, with the shape and labels of the cases."""
    names = list(parts)[::-1]  # the last to be joined has its dimensions first
    shape, labels, places = join(("the design", (), None), *((k, *parts[k][1:]) for k in names))
    if 0 in shape:
        raise ValueError(f"at must have a truth, but its shape is {shape}. Pass a value or more.")
    flat = {}
    for name, place in zip(names, places[1:], strict=True):
        value, own, _ = parts[name]
        members = np.broadcast_to(numbered(own) if place is None else place, shape).ravel()
        members = members if len(members) > 1 else members[0]
        if own:
            value = value.take(own, members) if isinstance(value, Law) else value.flat[members]
        flat[name] = value
    return flat, shape, labels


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
