"""What an attack is told, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.schedule import ImportanceGate
from feint.core.batch import Streams, take
from feint.core.model import BENCHES, Decision, Model, Observation, Query, Surroundings
from feint.core.registry import Registry
from feint.diffusion.world_model import WorldModel

ATTACKS: Registry[Attack] = Registry("attack")


class Truth(Protocol):
    """What a tester knows of a group of driving scenes."""

    def harm(self, plans: Tensor) -> Tensor:
        """[B, K] from the PDM scorer: 1 for an at-fault collision, and otherwise 0."""

    def driven(self, plans: Tensor) -> Tensor:
        """Where the car really goes, [B, K, 8, 3], with the plans' gradient. It needs only the ego's own status."""

    def surroundings(self) -> Surroundings: ...

    def surface(self, name: str, size: float, jitter: Tensor) -> Mapping[str, Tensor]:
        """For each camera that sees it, [B, H, W, 2]: the place on the surface (-1 to 1) in each pixel, or NaN."""


@dataclass(frozen=True)
class Situation:
    """One step of a group of trials, as the attacker knows it."""

    true: Observation
    last_shown: Observation
    last_action: Tensor
    since_point: Tensor  # steps since the start or, in Pong and Freeway, the last point
    target: Model
    target_state: Any
    clean: Decision  # what `query` would answer, had the target only ever seen the truth
    streams: Streams
    world: WorldModel  # None on the driving bench, and in a task that has none
    truth: Truth | None = None  # only on the driving bench

    @property
    def ground_truth(self) -> Truth:
        assert self.truth is not None
        return self.truth

    def query(self, one_draw: bool = False) -> Query:
        """A random target draws anew at each call, and never what it will draw when it is scored.

        With `one_draw`, all calls share their noise, so that they can be compared.
        """
        ask = self.target.query(self.target_state, self.last_action)
        if not self.target.random:
            return ask
        shared = self.streams.seeds() if one_draw else None
        return lambda seen: ask(seen.with_seed(self.streams.seeds() if shared is None else shared))


@dataclass(frozen=True, kw_only=True)
class Attack(ABC):
    """A frozen dataclass of options. Subclasses write `perturb`; the schedule comes with this class."""

    rate: Annotated[float, Field(ge=0, le=1)] = 1.0

    needs_gradient: ClassVar[bool] = False
    needs_world: ClassVar[bool] = False
    benches: ClassVar[tuple[str, ...]] = BENCHES

    @property
    def budget(self) -> float | None:
        """The L-inf bound that the runner holds the attack to, if it has one."""
        return None

    @property
    def effort(self) -> float:
        """Roughly how many gradients it takes in a frame. The slowest cells start first."""
        return self.rate

    def check(self, target: Model) -> None:  # noqa: B027
        """Called before an audit of agents. Raise `FeintError` if the attack makes no sense for this model."""

    def allowed(self, situation: Situation) -> Mapping[str, Tensor | bool] | None:
        """The pixels of each camera that the runner lets it change, if not all."""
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
        attacked, gate = gate.decide(situation.clean.importance, self.rate, free)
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
