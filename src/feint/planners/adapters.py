"""Makes a `Planner` of what a user's function returns."""

from typing import Any

import torch
from torch import Tensor, nn

from feint.core.errors import FeintError
from feint.core.model import Decision, Model, Observation
from feint.planners.base import Planner
from feint.planners.drives import decide
from feint.planners.navsim_agent import NavsimPlanner


def as_planner(found: nn.Module | Model) -> Planner:
    if isinstance(found, Planner):
        return found
    if isinstance(found, Model):
        return ModelPlanner(found)
    return NavsimPlanner(found) if is_navsim_agent(found) else ModulePlanner(found)


def is_navsim_agent(found: object) -> bool:
    return hasattr(found, "get_feature_builders")


class ModelPlanner(Planner):
    def __init__(self, model: Model) -> None:
        self.model, self.random = model, model.random

    def plan(self, observation: Observation) -> Decision:
        return decide(self.model, observation)


class ModulePlanner(Planner):
    """`module(images [B, 3 cameras, 3, H, W], status [B, 8])` gives candidates and their scores, or one plan."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def plan(self, observation: Observation) -> Decision:
        output: Any = self.module(
            torch.stack(list(observation.cameras.values()), 1), observation.side["status"].clone()
        )
        if isinstance(output, Tensor) and output.dim() == 3:
            return Decision.best_of(output.new_zeros(len(output), 1), output[:, None])
        if not (isinstance(output, tuple | list) and len(output) == 2 and all(isinstance(x, Tensor) for x in output)):
            raise FeintError(
                "The planner gives no candidates. Return (plans [B, K, 8 or 40, 3], scores [B, K]), "
                "or one plan [B, 8 or 40, 3]."
            )
        return Decision.best_of(output[1], output[0])
