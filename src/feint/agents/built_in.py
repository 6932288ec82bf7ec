"""The tasks beyond Atari that have a name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field
from torch import Tensor

from feint.agents.hosted import HostedTask
from feint.agents.tasks import TASKS
from feint.core.errors import require_package
from feint.core.registry import CASED
from feint.envs import airsim, factories
from feint.envs.game import Factory, Preprocessing


@TASKS.register("doom", "ViZDoom's basic scenario: line up with the monster, and shoot", name="doom")
@dataclass(frozen=True, kw_only=True)
class Doom(HostedTask):
    libraries: ClassVar[tuple[str, ...]] = ("vizdoom",)
    action_names: ClassVar[tuple[str, ...]] = "NOOP", "SHOOT", "RIGHT", "LEFT"

    def loader(self) -> Callable[[], Factory]:
        require_package("vizdoom", self.name)
        return factories.doom

    def preprocessing(self) -> Preprocessing:
        return Preprocessing(grey=True, size=(84, 84))

    def for_learning(self, rewards: Tensor) -> Tensor:
        return rewards / 100


@TASKS.register("highway", "highway-env from above: overtake at speed, with throttle and steering", name="highway")
@dataclass(frozen=True, kw_only=True)
class Highway(HostedTask):
    libraries: ClassVar[tuple[str, ...]] = ("highway-env",)
    action_names: ClassVar[tuple[str, ...]] = "throttle", "steering"
    discount: ClassVar[float] = 0.95

    def loader(self) -> Callable[[], Factory]:
        return factories.highway


@TASKS.register("city", "A car's front view: make progress, and stop for people at crossings", name="city")
@dataclass(frozen=True, kw_only=True)
class City(HostedTask):
    action_names: ClassVar[tuple[str, ...]] = "BRAKE", "HOLD", "ACCELERATE"
    discount: ClassVar[float] = 0.95  # with less haste, an agent that has stopped may never start again

    def loader(self) -> Callable[[], Factory]:
        return factories.city


@TASKS.register("airsim", "A car in a Cosys-AirSim simulator that you have started", name="airsim")
@dataclass(frozen=True, kw_only=True)
class AirSim(HostedTask):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 41451
    camera: str = field(default="0", metadata=CASED)
    vehicle: str = field(default="", metadata=CASED)

    action_names: ClassVar[tuple[str, ...]] = tuple(airsim.CONTROLS)
    screening_games: ClassVar[int] = 1
    repeatable: ClassVar[bool] = False

    def loader(self) -> Callable[[], Factory]:
        require_package("cosysairsim", self.name)
        settings = {"host": self.host, "port": self.port, "camera": self.camera, "vehicle": self.vehicle}
        return partial(factories.airsim, timeout=self.timeout, **settings)

    def at_once(self, wanted: int) -> int:
        return 1
