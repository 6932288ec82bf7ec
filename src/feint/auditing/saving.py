"""Saves a model's new weights in the form that it came in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from feint.agents.files import save_agent
from feint.agents.libraries.cleanrl import save_cleanrl
from feint.agents.libraries.sb3 import save_sb3
from feint.agents.networks import Network
from feint.auditing.loading import library_file, modules_of, with_weights
from feint.auditing.spec import ModelSource
from feint.core.model import Model
from feint.core.weights import save_state
from feint.planners.networks import PlannerNetwork, save_planner


class Saver(NamedTuple):
    suffix: str
    save: Callable[[Path, dict[str, Any]], None]  # with a recipe
    name: Callable[[Path], str | None]  # as `--model` takes it; None for a model that came as an object


def saver_for(source: ModelSource, model: Model, task: str) -> Saver:
    weights = modules_of(model)
    if found := library_file(source):
        library, original = found
        save = partial(save_sb3 if library == "sb3" else save_cleanrl, original, weights)  # type: ignore[arg-type]
        return Saver(
            ".zip" if library == "sb3" else ".pt", lambda path, _: save(path), lambda path: f"{library}:{path}"
        )
    factory = with_weights(str(source))[0] if isinstance(source, str | Path) else None
    if isinstance(weights, Network) and not factory:
        return Saver(".safetensors", lambda path, recipe: save_agent(path, weights, task, recipe), str)
    if isinstance(weights, PlannerNetwork) and not factory:
        return Saver(".safetensors", lambda path, recipe: save_planner(path, weights, recipe), str)
    return Saver(".safetensors", partial(save_state, weights), lambda path: factory and f"{factory}+{path}")
