"""World models on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from feint.core.weights import Weights, load_weights, save_weights
from feint.diffusion.views import ViewModel, ViewModelConfig
from feint.diffusion.world_model import WorldModel, WorldModelConfig

FORMAT = "feint-world-model/1"
VIEW_FORMAT, VIEW_TASK = "feint-view-model/1", "driving"


def save_world_model(path: Path, world: WorldModel, task: str, recipe: dict[str, Any]) -> None:
    save_weights(path, FORMAT, Weights(task, asdict(world.config), recipe, world.state_dict()))


def load_world_model(path: Path, task: str) -> WorldModel:
    return load_weights(path, FORMAT).build(lambda config: WorldModel(WorldModelConfig(**config)), task)


def save_view_model(path: Path, model: ViewModel, recipe: dict[str, Any]) -> None:
    save_weights(path, VIEW_FORMAT, Weights(VIEW_TASK, asdict(model.config), recipe, model.state_dict()))


def load_view_model(path: Path) -> ViewModel:
    return load_weights(path, VIEW_FORMAT).build(lambda config: ViewModel(ViewModelConfig(**config)), VIEW_TASK)
