"""The three cameras of a drawn scene, and where any camera sees a point."""

import functools
import math

import numpy as np

from feint.core.errors import FeintError
from feint.driving.conventions import Floats
from feint.driving.scene import Camera

PLANNER_SIZE = 224, 80
YAWS = {"left": math.radians(55), "front": 0.0, "right": math.radians(-55)}
FOCAL_LENGTH = 1545 / 1920  # in image widths; like the yaws and the mount, it is nuPlan's
NEAREST_GROUND = 5.0  # metres; a low picture gives up sky to see this near
MOUNT = 1.65, 0.0, 1.8
LARGEST_SIDE = 4096


@functools.cache
def rig(width: int, height: int) -> dict[str, Camera]:
    if not (0 < width <= LARGEST_SIDE and 0 < height <= LARGEST_SIDE):
        raise FeintError(f"Cannot draw {width} by {height} pixels. Each side is from 1 to {LARGEST_SIDE}.")
    focal = FOCAL_LENGTH * width
    horizon = round(min(max(height - focal * MOUNT[2] / NEAREST_GROUND, height / 5), height / 2))
    intrinsics = np.array([[focal, 0, (width - 1) / 2], [0, focal, horizon - 0.5], [0, 0, 1]])
    return {name: Camera(width, height, intrinsics, _level(yaw), np.array(MOUNT)) for name, yaw in YAWS.items()}


def _level(yaw: float) -> Floats:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[sin, 0, cos], [-cos, 0, sin], [0, -1, 0]])


def to_pixels(camera: Camera, points: Floats) -> Floats:
    """Column and row of points given in the ego's frame, with z above the ground. NaN where the lens cannot see."""
    seen = (points - camera.translation) @ camera.rotation
    depth = np.where(seen[..., 2] > 0.1, seen[..., 2], np.nan)
    x, y = seen[..., 0] / depth, seen[..., 1] / depth
    if camera.distortion is not None:
        k1, k2, _, _, k3 = camera.distortion
        # Far outside the picture the polynomial folds back into it.
        folds = [root.real for root in np.roots([7 * k3, 5 * k2, 3 * k1, 1]) if not root.imag and root.real > 0]
        x, y = _distorted(np.where(x * x + y * y < min(folds, default=np.inf), x, np.nan), y, camera.distortion)
    return np.stack([x, y, np.ones_like(x)], -1) @ camera.intrinsics[:2].T


def _distorted(x: Floats, y: Floats, distortion: Floats) -> tuple[Floats, Floats]:
    k1, k2, p1, p2, k3 = distortion
    r2 = x * x + y * y
    scale = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    return x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * scale + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y


def rays(camera: Camera, rows: slice, columns: slice) -> Floats:
    """The direction of each pixel in the ego's frame, scaled to a depth of 1."""
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    x, y = np.meshgrid((np.arange(camera.width)[columns] - cx) / fx, (np.arange(camera.height)[rows] - cy) / fy)
    seen_x, seen_y = x, y
    for _ in range(0 if camera.distortion is None else 12):
        bent_x, bent_y = _distorted(x, y, camera.distortion)  # type: ignore[arg-type]
        x, y = x + seen_x - bent_x, y + seen_y - bent_y
    return np.stack([x, y, np.ones_like(x)], -1) @ camera.rotation.T
