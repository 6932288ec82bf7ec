"""`cleanrl:FILE`: the state dict of one of CleanRL's Atari networks."""

import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from feint.agents.adapters import adapter_for
from feint.agents.libraries.layers import Remembering, Tensors, load_tensors, rebuilding, tensor_bytes, write_back
from feint.agents.tasks import Task
from feint.core.errors import FeintError
from feint.core.files import write_atomically
from feint.core.model import Model

FRAME_SHAPE = 1, 84, 84


class _Expectation(nn.Module):
    """C51's Q values: the mean of each action's distribution."""

    atoms: Tensor

    def __init__(self, atoms: Tensor) -> None:
        super().__init__()
        self.register_buffer("atoms", atoms)

    def forward(self, logits: Tensor) -> Tensor:
        return (torch.softmax(logits.unflatten(1, (-1, len(self.atoms))), 2) * self.atoms).sum(2)


def load_cleanrl(path: Path, task: Task) -> Model:
    tensors = Tensors(_read(path))
    with rebuilding(str(path), "the network of dqn_atari, c51_atari, ppo_atari or ppo_atari_lstm"):
        # These divide by 255 first, which gives the frames that feint passes.
        layers, policy = tensors.chain("network"), tensors.has("actor.")
        if not (layers and isinstance(first := layers[0], nn.Conv2d)):
            raise KeyError("network.0.weight")
        module: nn.Module = nn.Sequential(*layers[:-1])
        if tensors.has("lstm."):
            module = Remembering(nn.Sequential(*layers), tensors.lstm("lstm"), tensors.layer("actor"))
        elif policy:
            module = nn.Sequential(*layers, tensors.layer("actor"))
        elif tensors.has("atoms"):
            module = nn.Sequential(*layers[:-1], _Expectation(tensors.left.pop("atoms")))
        tensors.take("critic.")
        tensors.require_used()
    task.require_frames(FRAME_SHAPE, str(path))
    return adapter_for(module)(module, first.in_channels, "logits" if policy else "q", task.actions.decide)


def save_cleanrl(original: Path, module: nn.Module, path: Path) -> None:
    with original.open("rb") as file:
        saved = load_tensors(file)
    write_back(module, saved.get("model_weights", saved))
    write_atomically(path, tensor_bytes(saved))


def _read(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:
            saved = load_tensors(file)
        return dict(saved.get("model_weights", saved))
    except OSError as error:
        raise FeintError(f"Cannot read {path}: {error.strerror}. Check the path in cleanrl:FILE.") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, KeyError, IndexError) as error:
        raise FeintError(
            f"{path} is damaged, or holds more than tensors. Save it with torch.save(agent.state_dict(), FILE)."
        ) from error
