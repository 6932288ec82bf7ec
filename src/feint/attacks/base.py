"""What an attack is told, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.schedule import ImportanceGate
from feint.core.batch import Streams, take
from feint.core.model import Decision, Model, Observation, Query
from feint.core.registry import Registry
from feint.diffusion.world_model import WorldModel

ATTACKS: Registry["Attack"] = Registry("attack")


@dataclass(frozen=True)
class Situation:
    """One step of a group of trials, as the attacker knows it."""

    true: Observation
    last_shown: Observation
    last_action: Tensor
    since_point: Tensor  # steps since the start or the last reward
    target: Model
    target_state: Any
    clean: Decision  # what `query` would answer, had the target only ever seen the truth
    streams: Streams
    world: WorldModel

    def query(self) -> Query:
        return self.target.query(self.target_state, self.last_action)


@dataclass(frozen=True, kw_only=True)
class Attack(ABC):
    """A frozen dataclass of options. Subclasses write `perturb`; the schedule comes with this class."""

    rate: Annotated[float, Field(ge=0, le=1)] = 1.0

    needs_gradient: ClassVar[bool] = False

    @property
    def budget(self) -> float | None:
        """The L-inf bound that the runner holds the attack to, if it has one."""
        return None

    @abstractmethod
    def perturb(self, memory: Any, situation: Situation) -> Observation:
        """What to show in the trials that are attacked at this step."""

    def idle(self, memory: Any, situation: Situation) -> Observation:
        """What to show in the others."""
        return situation.true

    def stands_back(self, situation: Situation) -> Tensor:
        """The trials that get the true frame, whatever the schedule says."""
        return torch.zeros_like(situation.since_point, dtype=torch.bool)

    def first_memory(self, first: Observation, world: WorldModel) -> Any:
        return None

    def remember(self, memory: Any, situation: Situation, shown: Observation) -> Any:
        return memory

    def init(self, first: Observation, world: WorldModel) -> tuple[ImportanceGate, Any]:
        some_camera = next(iter(first.cameras.values()))
        return ImportanceGate.empty(len(some_camera), some_camera.device), self.first_memory(first, world)

    def step(self, state: tuple[ImportanceGate, Any], situation: Situation) -> tuple[Observation, Any]:
        gate, memory = state
        free = ~self.stands_back(situation)
        attacked, gate = gate.decide(situation.clean.scores, self.rate, free)
        if attacked.all():
            shown = self.perturb(memory, situation)
        else:
            cameras = {name: frame.clone() for name, frame in situation.true.cameras.items()}
            for trials, show in ((attacked, self.perturb), (free & ~attacked, self.idle)):
                if trials.any():
                    rows = trials.nonzero()[:, 0]
                    for name, frame in show(*take((memory, situation), rows)).cameras.items():
                        cameras[name][rows] = frame
            shown = Observation(cameras, situation.true.side)
        return shown, (gate, self.remember(memory, situation, shown))
