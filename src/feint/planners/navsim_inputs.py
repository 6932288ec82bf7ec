"""A scene in the shape of NAVSIM's `AgentInput`, so that an agent's own feature builders can read it."""

import functools
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from feint.core.errors import FeintError
from feint.driving.camera.images import NAVSIM_COLUMNS, NAVSIM_ROWS, NAVSIM_SIZE, recorded_image
from feint.driving.conventions import AXLE_HEIGHT, to_local
from feint.driving.readers.lidar import load_point_cloud
from feint.driving.readers.openscene import CAMERAS
from feint.driving.scene import Camera, Ego, Scene
from feint.planners.base import status_vector
from feint.planners.observing import Views

Lidar = Callable[[Scene], NDArray[np.float32]]
FRAMES = 4


def stitch(cameras: Mapping[str, Tensor], size: tuple[int, ...]) -> Tensor:
    """NAVSIM's crop, join and OpenCV bilinear resize, with a gradient."""
    joined = torch.cat([cameras[name][..., NAVSIM_ROWS, columns] for name, columns in NAVSIM_COLUMNS.items()], -1)
    return functional.interpolate(joined, size, mode="bilinear")


def recorded_lidar(scene: Scene) -> NDArray[np.float32]:
    if scene.lidar is None:
        raise FeintError(
            f"The agent reads lidar, and scene {scene.id} has none. Use a source that has it, "
            "or supply it: feint.NavsimPlanner(agent, lidar=lambda scene: points [6, N])."
        )
    return load_point_cloud(scene.lidar)


class _Lazy:
    """Sensors are read only if a builder asks for them."""

    def __init__(self, **makers: Callable[[], Any]) -> None:
        self._makers = {name: functools.cache(make) for name, make in makers.items()}

    def __getattr__(self, name: str) -> Any:
        if name not in self._makers:
            raise AttributeError(name)
        return self._makers[name]()


def agent_input(scene: Scene, views: Views, lidar: Lidar, filler: int) -> SimpleNamespace:
    """An image that the scene lacks is filled with the grey `filler`: some builders read cameras that go unused."""

    def status(ego: Ego) -> SimpleNamespace:
        vector = status_vector(ego, scene.command).numpy()
        pose = to_local(ego.pose, scene.ego.pose).astype(np.float32)
        return SimpleNamespace(
            ego_pose=pose, driving_command=vector[:4], ego_velocity=vector[4:6], ego_acceleration=vector[6:]
        )

    def camera(known: Camera | None, pixels: NDArray[np.uint8] | None) -> _Lazy:
        def image() -> NDArray[np.uint8]:
            if pixels is not None:
                return pixels.copy()
            return (
                recorded_image(known) if known and known.image else np.full((*NAVSIM_SIZE[::-1], 3), filler, np.uint8)
            )

        if known is None:
            return _Lazy(image=image)
        return _Lazy(
            image=image,
            intrinsics=known.intrinsics.copy,
            distortion=lambda: np.zeros(5) if known.distortion is None else known.distortion.copy(),
            sensor2lidar_rotation=known.rotation.copy,
            sensor2lidar_translation=lambda: known.translation - (0, 0, AXLE_HEIGHT),
        )

    def rig(cameras: Mapping[str, Camera], seen: Views) -> SimpleNamespace:
        each = {
            key.lower(): camera(*seen[name][:2]) if name in seen else camera(cameras.get(name), None)
            for key, name in CAMERAS.items()
        }
        return SimpleNamespace(**each)

    past = [(moment.ego, moment.cameras) for moment in scene.history[1 - FRAMES :]]
    past = [(past[0][0] if past else scene.ego, {})] * (FRAMES - 1 - len(past)) + past
    return SimpleNamespace(
        ego_statuses=[*(status(ego) for ego, _ in past), status(scene.ego)],
        cameras=[*(rig(cameras, {}) for _, cameras in past), rig(scene.cameras, views)],
        lidars=[*(SimpleNamespace(lidar_pc=None) for _ in past), _Lazy(lidar_pc=lambda: lidar(scene))],
    )
