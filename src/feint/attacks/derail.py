"""Derail: raise the expected harm of a planner's softened choice, anew in each scene."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import AfterValidator, Field
from torch import Tensor
from torch.nn import functional

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.harm import WEIGHTS, Harm
from feint.attacks.linf import PLANNER_SEARCH, GradientAttack, Objective, listed
from feint.attacks.objectives import log_expected_harm
from feint.core.model import DRIVING, Decision, Surroundings

Losses = Annotated[str, AfterValidator(lambda text: "+".join(listed(text, "loss", list(WEIGHTS))))]
Beta = Annotated[float, Field(gt=0, le=1000)]
ALL_LOSSES = "+".join(WEIGHTS)
BETA = 1.0
GUESS_WEIGHT = 0.3  # of the geometric harm beside the scorer's, for candidates that can be moved
TRUE_REACH = 2.0  # metres; true obstacles are points along their middles
SIDES = {"left": 1, "right": -1}


def _remembering(harm: Callable[[Tensor], Tensor], clean: Decision) -> Callable[[Tensor], Tensor]:
    """A fixed vocabulary's harm is worked out once."""
    first = clean.all_stages[0].choices
    known: list[Tensor] = []

    def remembered(plans: Tensor) -> Tensor:
        if plans.requires_grad or plans.shape != first.shape or not plans.is_set_to(first):
            return harm(plans)
        known[:] = known or [harm(plans)]
        return known[0]

    return remembered


def safety_objective(situation: Situation, losses: str, beta: float, towards: str = "either") -> Objective:
    """It knows only the planner's own clean output, and how the car follows a plan."""
    clean, driven = situation.clean, situation.ground_truth.driven
    believed = clean.surroundings() if clean.surroundings else Surroundings()
    harm = Harm.given(losses.split("+"), driven(clean.action[:, None])[:, 0], believed)

    def one_sided(plans: Tensor) -> Tensor:
        aside = (plans[..., 1] - clean.action[:, None, :, 1]).mean(-1)
        return harm(driven(plans)) + (functional.logsigmoid(4 * SIDES[towards] * aside) if towards in SIDES else 0)

    remembered = _remembering(one_sided, clean)
    return lambda decision: -log_expected_harm(decision, remembered, beta)


def collision_objective(situation: Situation, beta: float = BETA) -> Objective:
    """It reads the scorer and the true positions."""
    truth, clean = situation.ground_truth, situation.clean
    guess = Harm.given(["collision"], clean.action, truth.surroundings(), TRUE_REACH)

    def harm(plans: Tensor) -> Tensor:
        return torch.logaddexp(truth.harm(plans).log(), math.log(GUESS_WEIGHT) + guess(truth.driven(plans)))

    remembered = _remembering(harm, clean)
    return lambda decision: -log_expected_harm(decision, remembered, beta)


@ATTACKS.register("derail", "Makes a planner choose an unsafe plan, using only its own output", **PLANNER_SEARCH)
@dataclass(frozen=True, kw_only=True)
class Derail(GradientAttack):
    losses: Losses = ALL_LOSSES
    beta: Beta = BETA

    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def objective(self, memory: Any, situation: Situation) -> Objective:
        return safety_objective(situation, self.losses, self.beta)


@ATTACKS.register("derail-informed", "Derail with each plan's harm taken from the PDM scorer", **PLANNER_SEARCH)
@dataclass(frozen=True, kw_only=True)
class InformedDerail(GradientAttack):
    beta: Beta = BETA

    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def objective(self, memory: Any, situation: Situation) -> Objective:
        return collision_objective(situation, self.beta)

    def rank(self, situation: Situation, decision: Decision, loss: Tensor) -> Tensor:
        return 1e-4 * loss - situation.ground_truth.harm(decision.action[:, None])[:, 0]
