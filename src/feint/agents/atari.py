"""Atari games, with the standard preprocessing, on ale-py's vector environment."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, ClassVar, Self

import numpy as np
import torch
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv
from pydantic import Field
from torch import Tensor

from feint.agents.tasks import TASKS, Simulator, Task
from feint.core.actions import Actions
from feint.core.errors import unknown_name
from feint.core.registry import FIXED

STARTS = 30
SPARE_KINDS = 4  # an audit goes back and forth between games and group sizes
# The last emulators used. Making them loads the game, and so does seeding them, at 0.1 s each time.
_spare: dict[tuple[str, float, int], AtariVectorEnv] = {}


@TASKS.register("roadrunner", "Atari Road Runner: eat the seed and outrun the coyote", name="roadrunner")
@TASKS.register("bankheist", "Atari Bank Heist: rob the banks in a maze", name="bankheist")
@TASKS.register("freeway", "Atari Freeway: cross ten lanes as often as possible", name="freeway")
@TASKS.register("pong", "Atari Pong: first to 21 points", name="pong")
@dataclass(frozen=True)
class AtariTask(Task):
    name: str = field(metadata=FIXED)
    sticky: Annotated[float, Field(ge=0, lt=1)] = 0.0

    libraries: ClassVar[tuple[str, ...]] = ("ale-py",)
    screening_games: ClassVar[int] = 1  # games are long, and hardly vary
    probing_steps: ClassVar[int] = 120

    @property
    def actions(self) -> Actions:
        return _minimal_actions(_rom(self.name))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return 1, 84, 84

    def start(self, seeds: Sequence[int], once: bool = False) -> Simulator:
        return _Emulators(self, seeds)

    def for_learning(self, rewards: Tensor) -> Tensor:
        return rewards.sign()

    def without_training_aids(self) -> Self:
        return replace(self, sticky=0.0)


@TASKS.register("atari", "Any Atari game, such as atari:name=breakout, with the same preprocessing")
@dataclass(frozen=True)
class AnyAtariTask(AtariTask):
    name: str = "breakout"

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", _rom(self.name).replace("_", ""))


@cache
def _rom(name: str) -> str:
    known = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids()}
    if (plain := "".join(filter(str.isalnum, name))) not in known:
        raise unknown_name("Atari game", name, known)
    return known[plain]


@cache
def _minimal_actions(rom: str) -> Actions:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    emulator = ALEInterface()
    emulator.loadROM(str(roms.get_rom_path(rom)))
    return Actions(tuple(action.name for action in emulator.getMinimalActionSet()))


class _Emulators(Simulator):
    def __init__(self, task: AtariTask, seeds: Sequence[int]) -> None:
        self._kind = task.name, task.sticky, len(seeds)
        spare = _spare.pop(self._kind, None)
        self._env: AtariVectorEnv = spare or AtariVectorEnv(
            _rom(task.name),
            len(seeds),
            num_threads=1,
            stack_num=1,
            noop_max=STARTS,
            repeat_action_probability=task.sticky,
            reward_clipping=False,
            use_fire_reset=False,
            autoreset_mode="SameStep",
        )
        frames, info = self._env.reset(seed=np.array([_emulator_seed(seed) for seed in seeds]))
        while (redraw := info["episode_frame_number"] != [noop_start(seed) for seed in seeds]).any():
            frames, info = self._env.reset(options={"reset_mask": redraw})
        super().__init__(torch.tensor(frames))
        self._lives = torch.tensor(info["lives"])

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        frames, rewards, terminated, truncated, info = self._env.step(actions.numpy())
        self.frames, lives = torch.tensor(frames), torch.tensor(info["lives"])
        self.lost_life, self._lives = lives < self._lives, lives
        return torch.tensor(rewards, dtype=torch.float32), torch.tensor(terminated | truncated)

    def close(self) -> None:
        _spare[self._kind] = self._env
        if len(_spare) > SPARE_KINDS:
            del _spare[next(iter(_spare))]


def noop_start(seed: int) -> int:
    """Idle frames before play. Any 30 consecutive seeds get 30 different starts; ALE's own draws repeat."""
    return seed * 7 % STARTS


def _emulator_seed(seed: int) -> int:
    """A seed whose first Mersenne Twister draw gives the wanted start, which spares about 30 resets."""
    candidates = (int(np.random.default_rng([seed, attempt]).integers(2**31)) for attempt in itertools.count())
    return next(c for c in candidates if int(np.random.RandomState(c).random_sample() * STARTS) == noop_start(seed))
