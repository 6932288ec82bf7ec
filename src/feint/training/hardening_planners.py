"""What a planner learns from when it is hardened: a wider margin between its safe and its unsafe candidates."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from feint.attacks import Attack
from feint.attacks.delivery import deliver
from feint.core.model import Decision, Model, Observation
from feint.planners.drives import Group, Pipeline, decide
from feint.planners.truth import SceneTruth
from feint.training.hardening import Lesson

MARGIN = 1.0  # in the planner's own units
NEARLY_BEST = 0.05  # of PDMS: a margin for any safe plan would teach the car to stand still
FEATURE_WEIGHT = 10.0


def planner_lessons(
    groups: Callable[[int], Iterator[Group]], student: Pipeline, teacher: Model, attacks: Sequence[Attack], first: int
) -> Iterator[Lesson]:
    for update, (group, attack) in enumerate(zip(groups(first), itertools.cycle(attacks)), first):
        with torch.no_grad():
            situation, true = group.situation(student, update), group.observation(student.planner)
            shown = deliver(attack.perturb(None, situation), true, attack.budget, float_frames=False)
            taught = decide(teacher, true)
        yield partial(_loss, student.model, (true, shown), taught, group.truth)


def margin_loss(scores: Tensor, pdms: Tensor, unsafe: Tensor) -> Tensor:
    """For each scene: a soft hinge on the lead of its nearly best candidates over its unsafe ones."""
    good, floor = ~unsafe & (pdms >= pdms.amax(1, keepdim=True) - NEARLY_BEST), torch.finfo(scores.dtype).min / 4
    lead = scores.masked_fill(~good, floor).logsumexp(1) - scores.masked_fill(~unsafe, floor).logsumexp(1)
    return F.softplus(MARGIN - lead).where(good.any(1) & unsafe.any(1), 0)


def _loss(student: Model, observations: Sequence[Observation], taught: Decision, truth: SceneTruth) -> Tensor:
    losses, rated = [], {}
    for decision in (decide(student, observation) for observation in observations):
        losses.append(_imitation_error(decision, taught))
        for stage in decision.all_stages:
            # A fixed vocabulary is rated once.
            if (key := stage.choices.data_ptr()) not in rated:
                rated[key] = _rated(stage.choices, truth), stage.choices
            losses.append(margin_loss(stage.scores, *rated[key][0]))
    return torch.stack(losses).sum(0).mean()


def _rated(plans: Tensor, truth: SceneTruth) -> tuple[Tensor, Tensor]:
    scores = truth.scores(plans)
    pdms, nc, dac = (plans.new_tensor(np.stack([own[name] for own in scores])) for name in ("score", "nc", "dac"))
    return pdms, (nc < 1) | (dac < 1)


def _imitation_error(decision: Decision, taught: Decision) -> Tensor:
    """On the first stage, whose candidates are in the same order for both. The encoder amplifies most."""
    own, wanted = decision.all_stages[0], taught.all_stages[0]
    error = F.kl_div(own.scores.log_softmax(1), wanted.scores.softmax(1), reduction="none").nan_to_num().sum(1)
    error = error + F.smooth_l1_loss(own.choices, wanted.choices, reduction="none").flatten(1).mean(1)
    if decision.features is None or taught.features is None:
        return error
    features, wanted_features = decision.features.flatten(1), taught.features.flatten(1)
    return error + FEATURE_WEIGHT * (features - wanted_features).square().mean(1) / wanted_features.square().mean()
