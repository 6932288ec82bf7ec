"""feint's weights files: half-precision safetensors that carry a format version, a checksum and their recipe."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from feint.core.errors import FeintError
from feint.core.files import write_atomically
from feint.core.user_code import blamed_on

STATE_FORMAT = "feint-state/1"


@dataclass(frozen=True)
class Weights:
    task: str
    config: dict[str, Any]
    recipe: dict[str, Any]
    tensors: dict[str, Tensor]

    def build[M: nn.Module](self, make: Callable[[dict[str, Any]], M], task: str) -> M:
        if task != self.task:
            raise FeintError(f"These weights were trained on {self.task}, not {task}. Use weights for {task}.")
        with torch.random.fork_rng([]):
            network = make(self.config)
        network.load_state_dict(self.tensors)
        return network.eval().requires_grad_(False)


def fingerprint(tensors: Mapping[str, Tensor], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def save_weights(path: Path, file_format: str, weights: Weights) -> None:
    tensors = {name: tensor.detach().cpu().half().contiguous() for name, tensor in weights.tensors.items()}
    metadata = {
        "format": file_format,
        "task": weights.task,
        "config": json.dumps(weights.config),
        "recipe": json.dumps(weights.recipe),
        "sha256": fingerprint(tensors, json.dumps(weights.config)),
    }
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def save_state(module: nn.Module, path: Path, recipe: dict[str, Any]) -> None:
    """A plain state dict in its own precision, which needs no feint to load."""
    tensors = {
        name: x.detach().cpu().clone(memory_format=torch.contiguous_format) for name, x in module.state_dict().items()
    }
    write_atomically(path, safetensors.torch.save(tensors, {"format": STATE_FORMAT, "recipe": json.dumps(recipe)}))


def load_state(module: nn.Module, path: Path) -> None:
    with blamed_on(f"Loading the weights {path}", "They must be a state dict of the same network."):
        module.load_state_dict(safetensors.torch.load_file(path))


def format_of(path: Path) -> str | None:
    with suppress(safetensors.SafetensorError, OSError), safetensors.safe_open(path, "pt") as file:
        return (file.metadata() or {}).get("format")
    return None


def load_weights(path: Path, file_format: str) -> Weights:
    if not path.is_file():
        raise FeintError(f"There is no weights file at {path}. Check the path, or make one with `feint train`.")
    damaged = f"The weights file {path} is damaged or is not safetensors. Copy it again, or train it again."
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if "format" not in metadata or not metadata["format"].startswith("feint-"):
            raise FeintError(f"{path} was not saved by `feint train`. Load your own network with FILE.py:NAME.")
        if metadata["format"] != file_format:
            raise FeintError(
                f"{path} holds {metadata['format']}, where {file_format} is needed. "
                "Check the path; if the file is from a newer feint, upgrade."
            )
        if metadata["sha256"] != fingerprint(tensors, metadata["config"]):
            raise FeintError(damaged)
        return Weights(metadata["task"], json.loads(metadata["config"]), json.loads(metadata["recipe"]), tensors)
    except (safetensors.SafetensorError, OSError, KeyError, json.JSONDecodeError) as error:
        raise FeintError(damaged) from error
