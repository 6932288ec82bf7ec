"""A car that keeps its lane along one of `town`'s avenues, and must stop for the people at its crossings."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from feint.driving.camera.rig import rig
from feint.envs.game import Preprocessing
from feint.envs.layout import Pixels
from feint.envs.street import START, STEP_SECONDS, TOP_SPEED, Street, reward_for

SIZE = 84
STEPS = 160
ACCELERATIONS = {"BRAKE": -7.0, "HOLD": 0.0, "ACCELERATE": 3.0}


class City(gymnasium.Env[Pixels, int]):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 1), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(ACCELERATIONS))  # type: ignore[assignment]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self._street, self._along, self._speed, self._steps = Street(self.np_random), START, TOP_SPEED, 0
        return self._frame(), {}

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        before = self._speed
        self._speed = min(max(before + list(ACCELERATIONS.values())[action] * STEP_SECONDS, 0), TOP_SPEED)
        self._along += (metres := (before + self._speed) / 2 * STEP_SECONDS)
        self._steps += 1
        self._street.advance(self._along)
        crashed = metres > 0 and self._street.touches(self._along)
        reward, arrived = reward_for(metres, crashed), self._street.is_past(self._along)
        return self._frame(), reward, crashed or arrived, self._steps >= STEPS, {"crashed": crashed}

    def render(self) -> Any:
        return self._view(4 * SIZE) if self.render_mode else None

    def _view(self, size: int) -> Pixels:
        stage = self._street.stage(self._street.route.pose(self._along))
        return stage.view("front", rig(size, size)["front"]).pixels

    def _frame(self) -> Pixels:
        return Preprocessing(grey=True)(np.moveaxis(self._view(SIZE), 2, 0))[0, :, :, None].copy()
