"""The openings of scored episodes, kept for the report."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from feint.core.frames import to_uint8

CLIP_STEPS = 200
CLIP_BYTES = 6_000_000  # so that large frames do not swell the report
REEL_BYTES = 100_000_000


@dataclass
class Clip:
    frames: list[np.ndarray] = field(default_factory=list)  # [2 * C, H, W]: true, shown
    actions: list[tuple[Any, Any]] = field(default_factory=list)  # clean, taken

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, frames=np.array(self.frames), actions=np.array(self.actions))
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(list(arrays["frames"]), [(clean, taken) for clean, taken in arrays["actions"].tolist()])


class Reel:
    """A clip for each episode of a group."""

    def __init__(self, size: int) -> None:
        self.clips = [Clip() for _ in range(size)]

    def add(self, places: Sequence[int], true: Tensor, shown: Tensor, clean_actions: Tensor, actions: Tensor) -> None:
        room = min(CLIP_BYTES, REEL_BYTES / len(self.clips)) / (2 * true[0].numel())
        if len(self.clips[places[0]].frames) < min(CLIP_STEPS, room):
            pairs = to_uint8(torch.cat([true, shown], 1)).cpu().numpy()
            for place, pair, clean, taken in zip(places, pairs, clean_actions.tolist(), actions.tolist(), strict=True):
                self.clips[place].frames.append(pair)
                self.clips[place].actions.append((clean, taken))
