"""Where trained weights go, and the record of how they were made."""

import re
import shlex
from pathlib import Path
from typing import Any

import torch

from feint.auditing.aids import MODELS, trained_path
from feint.training.session import Training


def weights_path(out: Path | None, task: str, kind: str) -> Path:
    path = (out or MODELS).expanduser()
    return path if path.suffix.lower() == ".safetensors" else trained_path(task, kind, path)


def unplaced(text: str) -> str:
    """A weights file is made to be shared, so it does not record the folders on this machine."""
    if re.fullmatch(r"[\w.:]+/[\w.-]+-v\d+(:.*)?", text):  # the slash of a Gymnasium namespace
        return text
    return re.sub(r"[^:=,]*[/\\]", "", text)


def recipe_of(
    command: list[Any], seed: int, training: Training, cores: int, device: torch.device, verb: str = "train"
) -> dict[str, Any]:
    return {
        "command": shlex.join(map(str, ["feint", verb, *command, *["--threads", cores] * (verb == "train")])),
        "seed": seed,
        "seconds": round(training.seconds),
        "device": device.type,
    }
