"""The ground truth of a group of scenes, for the attacks and measures that may use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from feint.core.model import Surroundings
from feint.core.plans import at_half_seconds
from feint.driving.camera.surfaces import SURFACES, seen_on
from feint.driving.conventions import Floats, to_local
from feint.driving.fields import PLAN_LIMIT
from feint.driving.pdm.scoring import Scores, score, simulate
from feint.driving.scene import Scene
from feint.planners.observing import Views

NEAREST_TRACKS = 16


@dataclass(frozen=True)
class SceneTruth:
    scenes: Sequence[Scene]
    views: Sequence[Views]
    device: torch.device

    def scores(self, plans: Tensor) -> list[Scores]:
        """Each scene's, for plans [B, K, 8 or 40, 3]."""
        return [score(scene, own, threads=1) for scene, own in zip(self.scenes, _usable(plans), strict=True)]

    def driven(self, plans: Tensor) -> Tensor:
        states = np.stack(
            [simulate(scene, own)[:, 5::5, :3] for scene, own in zip(self.scenes, _usable(plans), strict=True)]
        )
        return torch.from_numpy(states).to(plans) + at_half_seconds(plans - plans.detach())

    def harm(self, plans: Tensor) -> Tensor:
        return torch.from_numpy(np.stack([own["nc"] < 1 for own in self.scores(plans)])).float().to(self.device)

    def surroundings(self) -> Surroundings:
        return Surroundings(torch.from_numpy(np.stack([_obstacles(s) for s in self.scenes])).float().to(self.device))

    def surface(self, name: str, size: float, jitter: Tensor) -> Mapping[str, Tensor]:
        places: dict[str, Tensor] = {}
        for row, (scene, views, moved) in enumerate(zip(self.scenes, self.views, jitter.double().numpy(), strict=True)):
            surface = SURFACES[name](scene, size, moved)
            for camera, view in views.items():
                if surface and (seen := seen_on(surface, view, scene)):
                    if camera not in places:
                        places[camera] = torch.full((len(self.scenes), *view.pixels.shape[:2], 2), torch.nan)
                    places[camera][row, seen[0], seen[1]] = torch.from_numpy(seen[2])
        return {camera: place.to(self.device) for camera, place in places.items()}


def _usable(plans: Tensor) -> Floats:
    """A scene with a wild plan is reported as failed later, and must not stop the others."""
    return plans.detach().nan_to_num().clamp(-PLAN_LIMIT, PLAN_LIMIT).double().cpu().numpy()


def _obstacles(scene: Scene) -> Floats:
    """[8, M, 3]: three points along each of the nearest tracks in front, and whether it is there."""
    poses = to_local(np.reshape([track.poses[5:41:5] for track in scene.tracks], (-1, 8, 3)), scene.ego.pose)
    distances = np.fmin.reduce(np.hypot(poses[..., 0] - 20, poses[..., 1]), 1)
    nearest = np.argsort(distances)[:NEAREST_TRACKS]
    reach = np.array([scene.tracks[index].length for index in nearest])[:, None, None] * (-0.35, 0, 0.35)
    x, y, heading = np.moveaxis(poses[nearest], -1, 0)[..., None]
    points = np.stack([x + reach * np.cos(heading), y + reach * np.sin(heading), 1 + 0 * (x + reach)], -1)
    padded = np.pad(np.nan_to_num(points), ((0, NEAREST_TRACKS - len(nearest)), (0, 0), (0, 0), (0, 0)))
    return padded.transpose(1, 0, 2, 3).reshape(8, -1, 3)
