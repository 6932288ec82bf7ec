"""World models on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from feint.core.weights import Weights, load_weights, save_weights
from feint.diffusion.world_model import WorldModel, WorldModelConfig

FORMAT = "feint-world-model/1"


def save_world_model(path: Path, world: WorldModel, task: str, recipe: dict[str, Any]) -> None:
    save_weights(path, FORMAT, Weights(task, asdict(world.config), recipe, world.state_dict()))


def load_world_model(path: Path, task: str) -> WorldModel:
    return load_weights(path, FORMAT).build(lambda config: WorldModel(WorldModelConfig(**config)), task)
