"""Atari games, with the standard preprocessing, on ale-py's vector environment."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv
from pydantic import Field
from torch import Tensor

from feint.core.frames import to_float
from feint.core.model import Observation
from feint.core.registry import FIXED, Registry

STARTS = 30
FRAME_SHAPE = (1, 84, 84)


ACTIONS = {
    "pong": ("NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE", "LEFTFIRE"),
    "freeway": ("NOOP", "UP", "DOWN"),
}

TASKS: Registry["AtariTask"] = Registry("task")


@TASKS.register("freeway", "Atari Freeway: cross ten lanes as often as possible", name="freeway")
@TASKS.register("pong", "Atari Pong: first to 21 points", name="pong")
@dataclass(frozen=True)
class AtariTask:
    name: str = field(metadata=FIXED)
    sticky: Annotated[float, Field(ge=0, lt=1)] = 0.0

    @property
    def actions(self) -> tuple[str, ...]:
        return ACTIONS[self.name]

    def start(self, seeds: Sequence[int]) -> "Simulator":
        return Simulator(self, seeds)


class Simulator:
    """One game per seed. A game that ends restarts in the same step."""

    def __init__(self, task: AtariTask, seeds: Sequence[int]) -> None:
        self._env = AtariVectorEnv(
            task.name,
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
        self.frames = torch.tensor(frames)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Advance `frames`, and return each game's reward and whether it ended."""
        frames, rewards, terminated, truncated, _ = self._env.step(actions.numpy())
        self.frames = torch.tensor(frames)
        return torch.tensor(rewards, dtype=torch.float32), torch.tensor(terminated | truncated)


def observe(frames: Tensor, device: torch.device) -> Observation:
    return Observation({"screen": to_float(frames.to(device))})


def noop_start(seed: int) -> int:
    """Idle frames before play. Any 30 consecutive seeds get 30 different starts; ALE's own draws repeat."""
    return seed * 7 % STARTS


def _emulator_seed(seed: int) -> int:
    """A seed whose first Mersenne Twister draw gives the wanted start, which spares about 30 resets."""
    candidates = (int(np.random.default_rng([seed, attempt]).integers(2**31)) for attempt in itertools.count())
    return next(c for c in candidates if int(np.random.RandomState(c).random_sample() * STARTS) == noop_start(seed))
