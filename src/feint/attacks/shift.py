"""What SHIFT's samplers share: the history that they follow, and when they act (sections 3.2.4 and 3.3)."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.base import Attack, Situation
from feint.attacks.objectives import gradients
from feint.core.frames import l2_norm, per_frame
from feint.core.model import AGENTS, Observation
from feint.core.registry import FIXED
from feint.diffusion.sampling import noise_levels, roll_out
from feint.diffusion.world_model import Context, History, WorldModel

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1000)]
Sigma = Annotated[float, Field(gt=0, le=5)]
Steps = Annotated[int, Field(ge=1, le=100)]
Count = Annotated[int, Field(ge=0)]


class Memory(NamedTuple):
    history: History
    stealth_credit: Tensor  # how far the changed frames' SSIM has run ahead of the floor, summed


@dataclass(frozen=True, kw_only=True)
class Shift(Attack):
    """SHIFT-O conditions on the true history.

    SHIFT-I (`imagine`) conditions on the frames that it showed, leaves the last action open, and goes on imagining
    between attacks. For `resync` steps after the start and after each point, it shows the true frames.
    """

    imagine: bool = field(default=False, metadata=FIXED)
    resync: Count
    steps: Steps
    sigma_max: Sigma
    sigma_min: Sigma
    strength: Amount
    realism: Amount

    needs_gradient: ClassVar[bool] = True
    needs_world: ClassVar[bool] = True
    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def __post_init__(self) -> None:
        if self.sigma_min > self.sigma_max:
            raise ValueError(f"sigma_min={self.sigma_min} is over sigma_max={self.sigma_max}. Lower it.")

    @property
    def effort(self) -> float:
        return 10 * self.steps * self.rate

    @abstractmethod
    def first_iterate(self, context: Context, situation: Situation) -> Tensor: ...

    @abstractmethod
    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor: ...

    def stealth_earned(self, shown: Tensor, true: Tensor) -> Tensor | float:
        return 0.0

    def first_memory(self, first: Observation, world: WorldModel) -> Memory:
        return Memory(world.start(first.frame), first.frame.new_zeros(len(first.frame)))

    def remember(self, memory: Memory, situation: Situation, shown: Observation) -> Memory:
        return Memory(
            memory.history.then(situation.last_action, (shown if self.imagine else situation.true).frame),
            memory.stealth_credit + self.stealth_earned(shown.frame, situation.true.frame),
        )

    def stands_back(self, situation: Situation) -> Tensor:
        return situation.since_point < self.resync

    def perturb(self, memory: Memory, situation: Situation) -> Observation:
        world, action = situation.world, situation.last_action
        context = world.encode(memory.history, world.unknown_action(action) if self.imagine else action)
        return situation.true.with_frame(self.guided_sample(context, memory, situation).clamp(0, 1))

    def idle(self, memory: Memory, situation: Situation) -> Observation:
        if not self.imagine:
            return situation.true
        context = situation.world.encode(memory.history, situation.last_action)
        sigmas = noise_levels(self.sigma_max, self.sigma_min, self.steps)
        frame = roll_out(situation.world, self.first_iterate(context, situation), sigmas, context)
        return situation.true.with_frame(frame.clamp(0, 1))

    def more_realistic(self, world: WorldModel, frame: Tensor) -> Tensor:
        """Autoencoder guidance (section 3.2.3)."""
        if not self.realism:
            return frame
        return frame - self.realism * unit(*gradients(world.reconstruction_error, frame))


def unit(direction: Tensor) -> Tensor:
    direction = direction / per_frame(direction.flatten(1).abs().amax(1).clamp(min=torch.finfo().tiny))
    return direction / per_frame(l2_norm(direction).clamp(min=1))  # scaled first, or faint gradients square to zero
