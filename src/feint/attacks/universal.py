"""Attacks that are trained once over many scenes, then shown in others."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.attacks.derail import ALL_LOSSES, Beta, Losses, safety_objective
from feint.attacks.linf import PLANNER_BUDGET, BallAttack
from feint.core.errors import FeintError
from feint.core.frames import l2_norm, per_frame
from feint.core.model import DRIVING, Observation

Learned = dict[str, Tensor]  # every value lies between -1 and 1


@dataclass(frozen=True, kw_only=True)
class TrainedAttack(Attack):
    """Adam with gradient accumulation and cosine annealing, on Derail's objective. Its memory is what it learned."""

    scenes: Annotated[int, Field(ge=1, le=100_000)] = 300
    epochs: Annotated[int, Field(ge=0, le=10_000)] = 15
    batch: Annotated[int, Field(ge=1)] = 10  # scenes whose gradients make one update
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.3
    losses: Losses = ALL_LOSSES
    beta: Beta = 0.3
    # Left alone, half of the scenes would pull one way and half the other.
    towards: Literal["left", "right", "either"] = "left"

    needs_gradient: ClassVar[bool] = True
    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    @abstractmethod
    def first_guess(self, situation: Situation) -> Learned: ...

    def fit(self, groups: Sequence[Callable[[int], Situation]], on_step: Callable[[], None]) -> Learned:
        """Each of `groups` gives a few scenes, with fresh random streams for each epoch."""
        learned = {name: x.requires_grad_() for name, x in self.first_guess(groups[0](0)).items()}
        optimiser, waiting = torch.optim.Adam(learned.values(), betas=(0.8, 0.99), eps=1e-12), 0
        for step in range(total := self.epochs * len(groups)):
            situation = groups[step % len(groups)](step // len(groups))
            self._accumulate(learned, situation)
            waiting += len(situation.last_action)
            if waiting >= self.batch or step == total - 1:
                optimiser.param_groups[0]["lr"] = self.learning_rate * (1 + math.cos(math.pi * step / total)) / 2
                optimiser.step()
                optimiser.zero_grad()
                waiting = 0
                for values in learned.values():
                    values.data.clamp_(-1, 1)
            on_step()
        return {name: values.detach() for name, values in learned.items()}

    def _accumulate(self, learned: Learned, situation: Situation) -> None:
        """Each scene's gradient gets the same length, or a few scenes would decide everything."""
        objective, query = safety_objective(situation, self.losses, self.beta, self.towards), situation.query()
        with torch.enable_grad():
            shown = self.perturb(learned, situation)
            if frames := [frame for frame in shown.cameras.values() if frame.requires_grad]:
                slopes = torch.autograd.grad(objective(query(shown)).sum(), frames, materialize_grads=True)
                length = per_frame(torch.stack([l2_norm(slope) for slope in slopes]).norm(dim=0))
                torch.autograd.backward(frames, [(slope / length).nan_to_num() for slope in slopes])


@ATTACKS.register("derail-offline", "One perturbation within eps, trained on other scenes", **PLANNER_BUDGET)
@dataclass(frozen=True, kw_only=True)
class OfflineDerail(TrainedAttack, BallAttack):
    def first_guess(self, situation: Situation) -> Learned:
        return {name: torch.zeros_like(frame[0]) for name, frame in self.reached(situation.true).items()}

    def perturb(self, memory: Learned, situation: Situation) -> Observation:
        frames = self.reached(situation.true)
        if any(frame.shape[1:] != memory[name].shape for name, frame in frames.items()):
            raise FeintError("derail-offline needs images of one size. Train it on scenes from the same cameras.")
        return situation.true.with_cameras(
            {name: (x + self.eps * memory[name]).clamp(0, 1) for name, x in frames.items()}
        )
