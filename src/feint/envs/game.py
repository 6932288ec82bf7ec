"""One copy of an environment, as its own process plays it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from PIL import Image

from feint.core.errors import FeintError
from feint.core.user_code import code_of, digest
from feint.envs.layout import Layout, Pixels, layout_of

Factory = Callable[[], gymnasium.Env[Any, Any]]


@dataclass(frozen=True)
class Preprocessing:
    grey: bool = False
    size: tuple[int, int] | None = None  # width and height

    def __call__(self, frame: Pixels) -> Pixels:
        if not (self.grey or self.size):
            return frame
        image = Image.fromarray(frame[0] if len(frame) == 1 else np.moveaxis(frame, 0, 2))
        image = image.convert("L") if self.grey else image
        image = image.resize(self.size, Image.Resampling.BOX) if self.size else image
        return np.moveaxis(np.atleast_3d(np.asarray(image)), 2, 0)


class Description(NamedTuple):
    layout: Layout
    frame_shape: tuple[int, ...]
    action_space: gymnasium.Space[Any]
    code: str  # a hash of the files that define the environment and its wrappers


class Step(NamedTuple):
    frame: Pixels
    reward: float
    ended: bool
    crashed: bool | None  # if the environment says


class Game:
    def __init__(self, factory: Factory, preprocessing: Preprocessing) -> None:
        self._env, self._preprocessing = factory(), preprocessing
        if not isinstance(self._env, gymnasium.Env):
            raise FeintError(f"The factory gave a {type(self._env).__name__}. It must give one gymnasium.Env.")

    def describe(self) -> Description:
        layout, code, env = layout_of(self._env), [], self._env
        while isinstance(env, gymnasium.Env):
            code.append(code_of(type(env)))
            env = getattr(env, "env", None)  # type: ignore[assignment]
        blank = np.zeros(layout.frame_shape, np.uint8)
        return Description(layout, self._preprocessing(blank).shape, self._env.action_space, digest(code))

    def start(self, layout: Layout, seed: int) -> Step:
        self._layout = layout
        return Step(self._frame(self._env.reset(seed=seed)[0]), 0.0, False, None)

    def step(self, action: int | list[float], restart: bool) -> Step:
        space: Any = self._env.action_space
        taken = action + int(space.start) if isinstance(action, int) else np.array(action, space.dtype)
        if not isinstance(taken, int):
            taken = taken.clip(space.low.ravel(), space.high.ravel()).reshape(space.shape)
        observation, reward, terminated, truncated, info = self._env.step(taken)
        if not math.isfinite(reward := float(reward)):
            raise FeintError(f"The simulator gave a reward of {reward}.")
        if (ended := bool(terminated or truncated)) and restart:
            observation, _ = self._env.reset()
        return Step(self._frame(observation), reward, ended, bool(info["crashed"]) if "crashed" in info else None)

    def close(self) -> None:
        self._env.close()

    def _frame(self, observation: Any) -> Pixels:
        return self._preprocessing(self._layout.newest(observation))
