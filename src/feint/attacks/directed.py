"""PA-AD (Sun et al., 2022): a trained director names an action, and a gradient step pushes the victim towards it."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.linf import ONE_STEP, BallAttack, Budget, GradientAttack, Objective, whole_grey_levels
from feint.attacks.objectives import clean_choice_log_odds
from feint.core.model import AGENTS, Decision, Model, Observation
from feint.core.registry import FIXED
from feint.diffusion.world_model import WorldModel


class Memory(NamedTuple):
    director: Any  # its state, on the true frames
    change: Tensor  # what was added to the last frame


@dataclass(frozen=True, kw_only=True)
class Actor(GradientAttack):
    """Its memory is the decision to push towards."""

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def wanted(self, memory: Any, situation: Situation) -> Decision:
        return memory

    def objective(self, memory: Any, situation: Situation) -> Objective:
        wanted = self.wanted(memory, situation)
        return lambda decision: -clean_choice_log_odds(decision, wanted)


@ATTACKS.register("pa-ad", "A trained director picks an action, and one signed step pushes towards it", **ONE_STEP)
@dataclass(frozen=True, kw_only=True)
class Directed(Actor):
    director: Any = field(default=None, metadata=FIXED)  # a Model, which the audit supplies

    def _direct(self, memory: Memory, situation: Situation) -> tuple[Decision, Any]:
        director: Model = self.director
        return director.step(memory.director, situation.true, situation.last_action)

    def wanted(self, memory: Memory, situation: Situation) -> Decision:
        return self._direct(memory, situation)[0]

    def first_memory(self, first: Observation, world: WorldModel) -> Memory:
        return Memory(self.director.init(first), first.frame * 0)

    def remember(self, memory: Memory, situation: Situation, shown: Observation) -> Memory:
        return Memory(self._direct(memory, situation)[1], shown.frame - situation.true.frame)


@ATTACKS.register("pa-ad-tc", "PA-AD whose perturbation moves by at most `change` a step", eps=15 / 255, **ONE_STEP)
@dataclass(frozen=True, kw_only=True)
class Coupled(Directed):
    """The temporally coupled ball of Liang et al. (2024)."""

    change: Budget = 3 / 255

    def on_grey_levels(self) -> BallAttack:
        return replace(self, eps=super().on_grey_levels().eps, change=whole_grey_levels("change", self.change))

    def bounds(self, memory: Memory, frame: Tensor) -> tuple[Tensor, Tensor]:
        ball, before = super().bounds(memory, frame), frame + memory.change
        return (before - self.change).clamp(*ball), (before + self.change).clamp(*ball)
