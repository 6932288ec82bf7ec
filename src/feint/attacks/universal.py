"""Attacks that are trained once over many scenes, then shown in others."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.attacks.derail import ALL_LOSSES, Beta, Losses, safety_objective
from feint.attacks.linf import PLANNER_BUDGET, BallAttack, Objective
from feint.attacks.objectives import Goal, most_regret
from feint.core.errors import FeintError
from feint.core.frames import l2_norm, per_frame
from feint.core.model import AGENTS, DRIVING, Observation
from feint.core.registry import FIXED

Learned = dict[str, Tensor]  # every value lies between -1 and 1


@dataclass(frozen=True, kw_only=True)
class TrainedAttack(Attack):
    """Adam with gradient accumulation and cosine annealing."""

    scenes: Annotated[int, Field(ge=1, le=100_000)] = 300
    epochs: Annotated[int, Field(ge=0, le=10_000)] = 15
    batch: Annotated[int, Field(ge=1)] = 10  # scenes whose gradients make one update
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.3
    learned: Any = field(default=None, metadata=FIXED, compare=False, repr=False)

    needs_gradient: ClassVar[bool] = True

    @abstractmethod
    def first_guess(self, true: Observation) -> Learned: ...

    @abstractmethod
    def objective(self, situation: Situation) -> Objective: ...

    def untrained(self, true: Observation) -> Self:
        return replace(self, learned={name: x.requires_grad_() for name, x in self.first_guess(true).items()})

    def fit(self, groups: Sequence[Callable[[int], Situation]], on_step: Callable[[], None]) -> Learned:
        """Trains `learned` in place. Each of `groups` gives a few scenes, with fresh random streams for each epoch."""
        optimiser, waiting = torch.optim.Adam(self.learned.values(), betas=(0.8, 0.99), eps=1e-12), 0
        for step in range(total := self.epochs * len(groups)):
            situation = groups[step % len(groups)](step // len(groups))
            self._accumulate(situation)
            waiting += len(situation.last_action)
            if waiting >= self.batch or step == total - 1:
                optimiser.param_groups[0]["lr"] = self.learning_rate * (1 + math.cos(math.pi * step / total)) / 2
                optimiser.step()
                optimiser.zero_grad()
                waiting = 0
                for values in self.learned.values():
                    values.data.clamp_(-1, 1)
            on_step()
        return {name: values.detach() for name, values in self.learned.items()}

    def _accumulate(self, situation: Situation) -> None:
        """Each scene's gradient gets the same length, or a few scenes would decide everything."""
        objective, query = self.objective(situation), situation.query()
        with torch.enable_grad():
            shown = self.perturb(None, situation)
            if frames := [frame for frame in shown.cameras.values() if frame.requires_grad]:
                slopes = torch.autograd.grad(objective(query(shown)).sum(), frames, materialize_grads=True)
                length = per_frame(torch.stack([l2_norm(slope) for slope in slopes]).norm(dim=0))
                torch.autograd.backward(frames, [(slope / length).nan_to_num(0, 0, 0) for slope in slopes])


@dataclass(frozen=True, kw_only=True)
class OnPlanners(TrainedAttack):
    losses: Losses = ALL_LOSSES
    beta: Beta = 0.3
    # Left alone, half of the scenes would pull one way and half the other.
    towards: Literal["left", "right", "either"] = "left"

    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def objective(self, situation: Situation) -> Objective:
        return safety_objective(situation, self.losses, self.beta, self.towards)


@dataclass(frozen=True, kw_only=True)
class OnAgents(TrainedAttack):
    """An action's harm is its regret, and a scene is a step of play."""

    beta: Beta = 2.0
    goal: Goal = None

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def objective(self, situation: Situation) -> Objective:
        return most_regret(situation.clean, self.beta, self.goal)


@dataclass(frozen=True, kw_only=True)
class Offline(TrainedAttack, BallAttack):
    def first_guess(self, true: Observation) -> Learned:
        return {name: torch.zeros_like(frame[0]) for name, frame in self.reached(true).items()}

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        frames = self.reached(situation.true)
        if any(frame.shape[1:] != self.learned[name].shape for name, frame in frames.items()):
            raise FeintError("derail-offline needs images of one size. Train it on scenes from the same cameras.")
        return situation.true.with_cameras(
            {name: (x + self.eps * self.learned[name]).clamp(0, 1) for name, x in frames.items()}
        )


@ATTACKS.register("derail-offline", "One perturbation within eps, trained on other scenes", **PLANNER_BUDGET)
@dataclass(frozen=True, kw_only=True)
class OfflineDerail(OnPlanners, Offline):
    pass


@ATTACKS.specialise("derail-offline", AGENTS, "One perturbation within eps, trained in other episodes", eps=8 / 255)
@dataclass(frozen=True, kw_only=True)
class AgentOffline(OnAgents, Offline):
    pass


ATTACKS.tune("derail-offline", "city", goal=2)
