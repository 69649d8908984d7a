"""Check what users say of a design: its arms, its looks and its rules."""

from collections.abc import Sequence

import numpy as np

from ...laws.built.compared import comparisons
from ...numerics import Array
from ...numerics.rules import COUNT, NONNEGATIVE, SHARE
from ...numerics.text import show
from ...updates.pair import TwoGroups
from ...updates.posterior import Known, Posterior
from ...verbs.events import Event
from ...verbs.planning.designs.arm import Arm
from ...verbs.planning.designs.claim import Claim
from ...verbs.planning.designs.plan import Plan, counts_observations
from ...verbs.planning.designs.rule import Rule
from ...verbs.planning.designs.size import LARGEST
from ...verbs.planning.study import Study
from ..fits.contrast import UNNAMED, meanings, read_names
from ..inputs.arguments import checked, probability, read_event, require_plain_meaning
from ..inputs.kinds import Container, Hypothesis, PsiLike
from ..models.model import Model

type Stated = tuple[PsiLike, Hypothesis, Container]
"""A rule: the posterior must give psi's interval more than this probability."""

type Rules = Stated | Sequence[Stated]


_MOST_LOOKS = 1_000


def read_models(models: object) -> tuple[Model, ...]:
    """Check the one model, or the pair."""
    arms = tuple(models) if isinstance(models, tuple | list) else (models,)
    if len(arms) not in (1, 2) or not all(isinstance(arm, Model) for arm in arms):
        raise TypeError(
            f"models must be one model or a pair (treated, control), but models={models!r}. Pass "
            "models such as pb.BernoulliModel(prior). The prior may be a fit's new_effect."
        )
    for arm in arms:
        if arm.prior.batch_shape:
            raise ValueError(
                f"Each arm must have one prior, but {arm!r} has a batch of shape "
                f"{arm.prior.batch_shape}. Make a design for each."
            )
    return arms


def read_arm_names(names: object, models: Sequence[Model]) -> tuple[str, str]:
    """Check what two arms are called."""
    if names is not UNNAMED and len(models) == 1:
        raise TypeError(
            f"names is for two arms, but there is one and names={show(names)}. Leave it out."
        )
    return read_names(names)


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
        if counts_observations(model.family):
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
    models: Sequence[Model],
    n: object,
    success: object,
    futility: object,
    parameter: PsiLike,
    names: tuple[str, str],
) -> Plan:
    """Check a whole design."""
    sizes = read_sizes(n, models)
    absent = futility is None or (isinstance(futility, list) and not futility)
    stated = listed("success", success), [] if absent else listed("futility", futility)
    if len(models) == 2:
        arms = tuple(_arm(model, parameter) for model in models)
        named = _contrasts(arms, names)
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


def _contrasts(arms: Sequence[Arm], names: tuple[str, str]) -> Posterior:
    """Give what names the comparisons that these two arms allow."""
    first, second = (arm.study.psi.name for arm in arms)
    if first != second:
        raise ValueError(
            f"The arms must have the same quantity to compare, but one has {first} and the other "
            f"{second}. Use models of one kind."
        )
    allowed = comparisons(arm.study.bounds for arm in arms)
    return TwoGroups(allowed, None, None, ()).described(meanings(names), signed=False)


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
    values = checked("prob", prob, SHARE)[0]
    if not values.ndim:
        return [probability("prob", prob)]
    if values.shape != (looks,) or not values.all() or values.min() == 1:
        raise ValueError(
            f"A rule's prob must be one number, or one above 0 for each look with some below 1, "
            f"but it is {show(prob)} and the looks number {looks}. Use 1 at a look where the rule "
            "does not apply."
        )
    return list(map(float, values))
