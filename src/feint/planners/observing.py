"""From scenes to what a planner is given."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.frames import to_float
from feint.core.model import Observation
from feint.driving.camera.images import has_images, recorded_view
from feint.driving.camera.render import View, render
from feint.driving.camera.rig import YAWS
from feint.driving.scene import Scene
from feint.planners.base import Planner, status_vector

Views = Mapping[str, View]


def views_for(planner: Planner, scene: Scene) -> Views:
    recorded = has_images(scene)
    available = [name for name, camera in scene.cameras.items() if camera.image] if recorded else list(YAWS)
    if missing := [name for name in planner.cameras if name not in available]:
        raise FeintError(
            f"The planner needs the camera '{missing[0]}', but scene {scene.id} has only {', '.join(available)}. "
            "Use a source that records it, or set the planner's `cameras` to those that it really reads."
        )
    if recorded or not planner.cameras:
        return {name: recorded_view(scene, name) for name in planner.cameras}
    drawn = render(scene, planner.image_size)
    return {name: drawn[name] for name in planner.cameras}


def frames_of(views: Sequence[Views], device: torch.device) -> dict[str, Tensor]:
    stacked = {name: torch.from_numpy(np.stack([seen[name].pixels for seen in views])) for name in views[0]}
    return {name: to_float(pixels.to(device).permute(0, 3, 1, 2).contiguous()) for name, pixels in stacked.items()}


def observe(
    planner: Planner, scenes: Sequence[Scene], views: Sequence[Views], seeds: Sequence[int], device: torch.device
) -> Observation:
    sides = [
        {
            "status": status_vector(scene.ego, scene.command),
            **planner.side_inputs(scene, seen),
        }
        for scene, seen in zip(scenes, views, strict=True)
    ]
    side = {name: torch.stack([own[name] for own in sides]).to(device) for name in sides[0]}
    return Observation(frames_of(views, device), side | {"seed": torch.tensor(seeds)})
