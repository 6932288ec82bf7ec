"""Rebuilds layers from saved tensors."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import torch
from torch import Tensor, nn

from feint.core.errors import FeintError

NATURE_STRIDES = {8: 4, 4: 2, 3: 1}  # by kernel size (Mnih et al., 2015)
SAVED_AS = "saved_as"


class Tensors:
    """Each is taken once, so that what is left over shows a network of another kind."""

    def __init__(self, saved: dict[str, Tensor]) -> None:
        self.left = dict(saved)

    def has(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.left)

    def take(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): self.left.pop(name) for name in list(self.left) if name.startswith(prefix)}

    def layer(self, prefix: str) -> nn.Module:
        weight = (own := self.take(f"{prefix}."))["weight"]
        if weight.dim() == 2:
            return _filled(nn.Linear(weight.shape[1], len(weight), device="meta"), own, prefix)
        outputs, inputs, kernel, _ = weight.shape
        return _filled(nn.Conv2d(inputs, outputs, kernel, NATURE_STRIDES[kernel], device="meta"), own, prefix)

    def chain(self, prefix: str, activation: Callable[[], nn.Module] = nn.ReLU) -> list[nn.Module]:
        """The numbered layers of a `Sequential`, each with an activation after it."""
        found = (re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", name) for name in list(self.left))
        layers = [self.layer(f"{prefix}.{index}") for index in sorted(int(match[1]) for match in found if match)]
        last_map = max((index for index, layer in enumerate(layers) if isinstance(layer, nn.Conv2d)), default=None)
        parts = ([layer, activation(), *[nn.Flatten()] * (index == last_map)] for index, layer in enumerate(layers))
        return [layer for part in parts for layer in part]

    def lstm(self, prefix: str) -> nn.Module:
        own = self.take(f"{prefix}.")
        sizes = own["weight_ih_l0"].shape[1], own["weight_hh_l0"].shape[1], len(own) // 4
        return _filled(nn.LSTM(*sizes, device="meta"), own, prefix)

    def require_used(self) -> None:
        if self.left:
            raise KeyError(next(iter(self.left)))


class Remembering(nn.Module):
    def __init__(self, eyes: nn.Module, lstm: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.eyes, self.lstm, self.head = eyes, lstm, head

    def forward(self, frames: Tensor, memory: Any) -> tuple[Any, Any]:
        features, memory = self.lstm(self.eyes(frames)[None], memory)
        return self.head(features[0]), memory


def write_back(module: nn.Module, saved: dict[str, Tensor]) -> None:
    """In place, so that names that share a tensor, as an actor's and a critic's may, go on sharing it."""
    for layer in (layer for layer in module.modules() if SAVED_AS in vars(layer)):
        for name, tensor in layer.state_dict().items():
            saved[f"{vars(layer)[SAVED_AS]}.{name}"].copy_(tensor)


def tensor_bytes(saved: Any) -> bytes:
    torch.save(saved, buffer := io.BytesIO())
    return buffer.getvalue()


def load_tensors(file: IO[bytes]) -> Any:
    return torch.load(file, map_location="cpu", weights_only=True)


@contextmanager
def rebuilding(label: str, known: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, RuntimeError) as error:
        raise FeintError(
            f"{label} is not {known} (it differs at {str(error)[:80]}). "
            "Build the network yourself, and give it as FILE.py:NAME."
        ) from error


def _filled(layer: nn.Module, tensors: dict[str, Tensor], prefix: str) -> nn.Module:
    vars(layer)[SAVED_AS] = prefix
    layer.load_state_dict(tensors, assign=True)
    return layer.float()
