"""From camera images to a grid on the ground, through each camera's calibration. It has no weights."""

import functools
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from feint.driving.camera.render import View
from feint.driving.camera.rig import PLANNER_SIZE, YAWS, to_pixels
from feint.driving.scene import Camera

CAMERAS = tuple(YAWS)
EXTENT = 0.0, 64.0, -24.0, 24.0  # metres ahead, then to the left
CELLS = 96, 128
HEIGHTS = 0.0, 0.6, 1.2  # a thing that stands up shows at all three, and paint only at the first
WIDTH = PLANNER_SIZE[0]


def cell_centres(rows: int, columns: int) -> Tensor:
    back, front, right, left = EXTENT
    x, y = (torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns
    return torch.cartesian_prod(back + x * (front - back), right + y * (left - right)).view(rows, columns, 2)


def _scaled_height(width: int, height: int) -> int:
    return max(round(height * WIDTH / width), 1)


def lifting_grid(views: Mapping[str, View]) -> Tensor:
    """Where each cell, at each height, lies on the three images side by side. Each takes its most central view."""
    return _grid(*(views[name].camera for name in CAMERAS))


@functools.lru_cache(4)
def _grid(*cameras: Camera) -> Tensor:
    ground = cell_centres(*CELLS).numpy()
    points = np.concatenate([np.concatenate([ground, np.full((*CELLS, 1), height)], -1) for height in HEIGHTS])
    tallest = max(_scaled_height(camera.width, camera.height) for camera in cameras)
    grid, least = np.full((*points.shape[:2], 2), -2.0), np.full(points.shape[:2], 0.5)
    for index, camera in enumerate(cameras):
        across, down = np.moveaxis((to_pixels(camera, points) + 0.5) / (camera.width, camera.height), -1, 0)
        better = (np.abs(across - 0.5) < least) & (down > 0) & (down < 1)
        least[better] = np.abs(across - 0.5)[better]
        place = (index + across) / len(cameras), down * _scaled_height(camera.width, camera.height) / tallest
        grid[better] = 2 * np.stack(place, -1)[better] - 1
    return torch.from_numpy(grid).float()


def lift(cameras: Mapping[str, Tensor], grid: Tensor) -> Tensor:
    """[B, 9, X, Y]: the colour seen at each height over each cell; black where no camera looks."""
    frames = [cameras[name] for name in CAMERAS]
    sizes = [(_scaled_height(frame.shape[3], frame.shape[2]), WIDTH) for frame in frames]
    frames = [
        x if x.shape[2:] == size else functional.adaptive_avg_pool2d(x, size)
        for x, size in zip(frames, sizes, strict=True)
    ]
    tallest = max(height for height, _ in sizes)
    frames = [x if x.shape[2] == tallest else functional.pad(x, (0, 0, 0, tallest - x.shape[2])) for x in frames]
    return functional.grid_sample(torch.cat(frames, 3), grid, align_corners=False).view(len(grid), -1, *CELLS)
