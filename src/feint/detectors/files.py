"""A calibration on disk: the signals of clean episodes, from which any detector can set its threshold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from feint.core.weights import Weights, load_weights, save_weights
from feint.detectors.base import Signals

FORMAT = "feint-detector/1"


class Calibration(NamedTuple):
    world: str  # the fingerprint of the world model that gave the signals
    episodes: list[Signals]


def save_calibration(path: Path, task: str, world: str, episodes: Sequence[Signals], recipe: dict[str, Any]) -> None:
    joined = {name: torch.cat([signals[name] for signals in episodes]) for name in episodes[0]}
    lengths = [len(next(iter(signals.values()))) for signals in episodes]
    save_weights(path, FORMAT, Weights(task, {"world": world, "lengths": lengths}, recipe, joined))


def load_calibration(path: Path) -> Calibration:
    stored = load_weights(path, FORMAT)
    parts = zip(*(values.split(stored.config["lengths"]) for values in stored.tensors.values()), strict=True)
    episodes: list[Signals] = [dict(zip(stored.tensors, part, strict=True)) for part in parts]
    return Calibration(stored.config["world"], episodes)
