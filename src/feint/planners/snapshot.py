"""One attacked scene, kept for the report's gallery."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from feint.driving.camera.render import View
from feint.driving.conventions import Floats
from feint.driving.files import parse_scene, scene_bytes
from feint.driving.scene import Scene

WIDEST = 640


@dataclass(frozen=True)
class Snapshot:
    scene: Scene  # its cameras are those of the pictures
    pixels: dict[str, NDArray[np.uint8]]  # [2, H, W, 3] by camera: true, shown
    plans: Floats  # clean, attacked

    @classmethod
    def of(cls, scene: Scene, true: dict[str, View], shown: dict[str, NDArray[np.uint8]], plans: Floats) -> Self:
        cameras, pixels = {}, {}
        for name, (camera, frame, _) in true.items():
            pair = [View(camera, x).resized(min(camera.width, WIDEST)) for x in (frame, shown[name])]
            cameras[name], pixels[name] = pair[0].camera, np.stack([view.pixels for view in pair])
        return cls(replace(scene, cameras=cameras, history=(), lidar=None), pixels, plans)

    def to_bytes(self) -> bytes:
        buffer, pixels = io.BytesIO(), {f"camera {name}": x for name, x in self.pixels.items()}
        np.savez_compressed(
            buffer,
            scene=np.frombuffer(scene_bytes(self.scene), np.uint8),
            plans=self.plans,
            allow_pickle=False,
            **pixels,
        )
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            scene = parse_scene(arrays["scene"].tobytes(), path)
            return cls(scene, {name: arrays[f"camera {name}"] for name in scene.cameras}, arrays["plans"])
