"""Takes the background out of frames that may have been turned or shifted."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from feint.core.images import moved

ANGLE_STEP = 0.25  # degrees
WARPED_SHARE = 0.6


@dataclass(frozen=True)
class Warps:
    """A turn of up to `degrees`, or a shift of up to `pixels` each way. A pose is (degrees, right, down)."""

    degrees: float
    pixels: int

    def turns(self) -> list[tuple[float, int, int]]:
        count = math.ceil(self.degrees / ANGLE_STEP)
        return [(ANGLE_STEP * step, 0, 0) for step in range(-count, count + 1) if step]

    def shifts(self) -> list[tuple[float, int, int]]:
        return [(0, x, y) for x, y in itertools.product(range(-self.pixels, self.pixels + 1), repeat=2)]

    def at_random(self, frames: Tensor, rng: np.random.Generator) -> Tensor:
        """Warps some of the `[B, n, H, W]` stacks. A stack's frames move alike, as under those attacks."""
        poses = rng.choice(np.array(self.shifts(), float), len(frames))
        if self.degrees:
            turned = rng.random(len(frames)) < (0.5 if self.pixels else 1)
            poses[turned] = rng.uniform(-self.degrees, self.degrees, (turned.sum(), 1)) * [1, 0, 0]
        poses[rng.random(len(frames)) > WARPED_SHARE] = 0
        return moved(frames, torch.from_numpy(poses).to(frames))


class Aligner:
    """The cell networks see too little of a frame to tell its pose, so the background's nearest pose tells it."""

    def __init__(self, background: Tensor, warps: Warps) -> None:
        self._poses = background.new_tensor(warps.shifts() + warps.turns())
        with torch.autocast(background.device.type, enabled=False):
            self._backgrounds = moved(background.expand(len(self._poses), -1, -1, -1), self._poses)

    def foreground(self, frames: Tensor) -> Tensor:
        single = frames.flatten(0, 1)[:, None]
        with torch.autocast(frames.device.type, enabled=False):
            nearest = torch.cdist(single.detach().flatten(1), self._backgrounds.flatten(1)).argmin(1)
            return moved(single - self._backgrounds[nearest], -self._poses[nearest]).reshape(frames.shape)
