"""The opening of one scored episode, kept for the report."""

import io
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from feint.core.frames import to_uint8

CLIP_STEPS = 200
CLIP_BYTES = 6_000_000  # so that large frames do not swell the report


class Clip:
    def __init__(self) -> None:
        self.frames: list[np.ndarray] = []  # [2 * C, H, W]: true, shown
        self.actions: list[tuple[Any, Any]] = []  # clean, taken

    def add(self, true: Tensor, shown: Tensor, clean_action: Tensor, action: Tensor) -> None:
        if len(self.frames) < min(CLIP_STEPS, CLIP_BYTES / (2 * true.numel())):
            self.frames.append(np.concatenate([to_uint8(frame).cpu().numpy() for frame in (true, shown)]))
            self.actions.append((clean_action.tolist(), action.tolist()))

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, frames=np.array(self.frames), actions=np.array(self.actions))
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        clip = cls()
        with np.load(path) as arrays:
            clip.frames = list(arrays["frames"])
            clip.actions = [(clean, taken) for clean, taken in arrays["actions"].tolist()]
        return clip
