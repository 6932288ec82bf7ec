"""Tasks on Gymnasium environments, with a process for each game."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar

import gymnasium
import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from feint.agents.tasks import Simulator, Task
from feint.core.actions import Actions
from feint.core.errors import FeintError
from feint.core.registry import FIXED
from feint.envs.game import Description, Factory, Preprocessing, Step
from feint.envs.host import Host

LONGEST_EPISODE = 27_000  # steps, as in Atari


@dataclass(frozen=True, kw_only=True)
class HostedTask(Task):
    name: str = field(metadata=FIXED)
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 60.0  # seconds for one step, or to start

    libraries: ClassVar[tuple[str, ...]] = ("gymnasium",)
    action_names: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def loader(self) -> Callable[[], Factory]:
        """What the host runs to get the environment's factory."""

    def preprocessing(self) -> Preprocessing:
        return Preprocessing()

    @cached_property
    def processes(self) -> Host:
        return Host(self.loader(), self.preprocessing(), self.timeout)

    @cached_property
    def description(self) -> Description:
        guest = self.processes.guest()
        try:
            guest.ask("describe")
            return guest.answer()
        finally:
            self.processes.dismiss([guest])

    @cached_property
    def actions(self) -> Actions:
        return actions_of(self.description.action_space, self.action_names)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.description.frame_shape

    def start(self, seeds: Sequence[int], once: bool = False) -> Simulator:
        return _Guests(self, seeds, once)

    def settings(self) -> dict[str, Any]:
        return {key: x for key, x in super().settings().items() if key != "timeout"} | {"code": self.description.code}

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process starts its own server."""
        return {name: value for name, value in vars(self).items() if name != "processes"}

    def __exit__(self, *_: object) -> None:
        if host := vars(self).pop("processes", None):
            host.close()


def actions_of(space: gymnasium.Space[Any], names: tuple[str, ...] = ()) -> Actions:
    if isinstance(space, gymnasium.spaces.Discrete):
        return Actions(names or tuple(str(space.start + index) for index in range(space.n)))
    if isinstance(space, gymnasium.spaces.Box) and space.is_bounded() and space.dtype.kind == "f":
        low, high = (tuple(limit.ravel().tolist()) for limit in (space.low, space.high))
        return Actions(names or tuple(f"a{index}" for index in range(len(low))), (low, high))
    raise FeintError(
        f"The environment's actions are {space}. They must be Discrete, or a bounded Box of floats: "
        "wrap it in a gymnasium.ActionWrapper that offers one of those."
    )


class _Guests(Simulator):
    def __init__(self, task: HostedTask, seeds: Sequence[int], once: bool) -> None:
        super().__init__(torch.zeros(len(seeds), *task.frame_shape, dtype=torch.uint8))
        self._host, self._once, self._steps = task.processes, once, 0
        self._guests = [self._host.guest() for _ in seeds]
        self._playing = set(range(len(seeds)))
        for guest, seed in zip(self._guests, seeds, strict=True):
            guest.ask("start", task.description.layout, seed)
        self._gather()

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        taken = actions.tolist()
        for game in self._playing:
            self._guests[game].ask("step", taken[game], not self._once)
        self._steps += 1
        return self._gather()

    def close(self) -> None:
        self._host.dismiss(self._guests)

    def _gather(self) -> tuple[Tensor, Tensor]:
        frames, count = self.frames.numpy().copy(), len(self._guests)
        rewards, ended = np.zeros(count, np.float32), np.ones(count, bool)
        for game in sorted(self._playing):
            try:
                step: Step = self._guests[game].answer()
            except FeintError as error:
                if not self._once:
                    raise
                self.failures[game] = str(error)
            else:
                frames[game], rewards[game] = step.frame, step.reward
                ended[game] = step.ended or (self._once and self._steps == LONGEST_EPISODE)
                self.crashed |= {} if step.crashed is None else {game: step.crashed}
            if self._once and ended[game]:
                self._playing.remove(game)
        self.frames = torch.from_numpy(frames)
        return torch.from_numpy(rewards), torch.from_numpy(ended)
