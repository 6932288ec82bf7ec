"""A model that drives."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, get_args

import torch
from torch import Tensor

from feint.core.model import Decision, Model, Observation, ScoreKind
from feint.driving.camera.render import View
from feint.driving.camera.rig import PLANNER_SIZE, YAWS
from feint.driving.scene import Command, Ego, Scene


def status_vector(ego: Ego, command: Command) -> Tensor:
    """NAVSIM's: the command (left, straight, right, unknown), then velocity and acceleration, forward and left."""
    motion = ego.speed, ego.lateral_speed, ego.acceleration, ego.lateral_acceleration
    return torch.tensor([*(float(command == name) for name in get_args(Command)), *motion])


class Planner(Model):
    """Subclasses write `plan`. It gets `cameras` in RGB, and the side inputs "status" and "seed"."""

    score_kind: ScoreKind = "logits"
    cameras: tuple[str, ...] = tuple(YAWS)
    image_size: tuple[int, int] = PLANNER_SIZE  # at which scenes with no images are drawn

    @abstractmethod
    def plan(self, observation: Observation) -> Decision:
        """Candidates [B, K, 8 or 40, 3] in the ego's frame, their scores, and the one chosen."""

    def check(self, scene: Scene, views: Mapping[str, View]) -> None:
        """Called once before an audit, on its first scene. Raise `FeintError` if the source cannot serve."""

    def side_inputs(self, scene: Scene, views: Mapping[str, View]) -> dict[str, Tensor]:
        """Anything else that `plan` needs from one scene. No attack changes it."""
        return {}

    def init(self, first: Observation) -> None:
        return None

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, None]:
        return self.plan(observation), None
