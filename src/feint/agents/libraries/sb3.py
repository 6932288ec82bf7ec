"""`sb3:FILE.zip`: DQN, PPO, A2C and RecurrentPPO from Stable-Baselines3.

The zip describes each of its pickles in plain JSON as well, and only those descriptions are read.
"""

import io
import json
import math
import pickle
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from torch import Tensor, nn

from feint.agents.adapters import adapter_for
from feint.agents.libraries.layers import Remembering, Tensors, load_tensors, rebuilding, tensor_bytes, write_back
from feint.agents.tasks import Task
from feint.core.errors import FeintError
from feint.core.files import write_atomically
from feint.core.model import Model

ACTIVATIONS = {kind.__name__: kind for kind in (nn.ReLU, nn.Tanh, nn.ELU, nn.GELU, nn.SiLU, nn.LeakyReLU)}
KNOWN = "a DQN, PPO, A2C or RecurrentPPO with the library's own CnnPolicy or MlpPolicy"
CRITICS = "q_net_target.", "value_net.", "mlp_extractor.value_net.", "vf_features_extractor.", "lstm_critic.", "critic."


class _Scaled(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return frames * 255


class _WithSpread(nn.Module):
    std: Tensor

    def __init__(self, log_std: Tensor) -> None:
        super().__init__()
        self.register_buffer("std", log_std.exp())

    def forward(self, mean: Tensor) -> tuple[Tensor, Tensor]:
        return mean, self.std


def load_sb3(file: Path | IO[bytes], label: str, task: Task) -> Model:
    data, saved = _read(file, label)
    with rebuilding(label, KNOWN):
        options, space = data["policy_kwargs"], data["observation_space"]
        stack = _stack(space, task, label)
        _require_actions(data["action_space"], task, label)
        # The library divides only uint8 images by 255, and only unless it is told not to.
        divides = space["dtype"] == "uint8" and options.get("normalize_images", True)
        scaling = [_Scaled()] if _numbers(space["high"]).max() == 255 and not divides else []
        tensors = Tensors(saved)
        is_dqn = tensors.has("q_net.")
        module = (_q_network if is_dqn else _policy)(tensors, options, scaling)
        for prefix in CRITICS:
            tensors.take(prefix)
        tensors.require_used()
    # VecFrameStack starts each episode's stack with zeros.
    return adapter_for(module)(module, stack, "q" if is_dqn else "logits", task.actions.decide, starts_black=True)


def save_sb3(original: Path | IO[bytes], module: nn.Module, path: Path) -> None:
    """A copy of the zip, with the module's weights."""
    write_back(module, saved := _read(original, str(original))[1])
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, tensor_bytes(saved) if name == "policy.pth" else old.read(name))
    write_atomically(path, buffer.getvalue())


def _q_network(tensors: Tensors, options: dict[str, Any], scaling: list[_Scaled]) -> nn.Module:
    eyes = _extractor(tensors, "q_net.features_extractor", options)
    return nn.Sequential(*scaling, *eyes, *tensors.chain("q_net.q_net", _activation(options, "ReLU"))[:-1])


def _policy(tensors: Tensors, options: dict[str, Any], scaling: list[_Scaled]) -> nn.Module:
    if options.get("squash_output"):
        raise KeyError("squash_output")
    prefix = "pi_features_extractor" if tensors.has("pi_features_extractor.") else "features_extractor"
    eyes, activation = [*scaling, *_extractor(tensors, prefix, options)], _activation(options, "Tanh")
    tensors.take("features_extractor.")
    head = [x for part in ("shared_net", "policy_net") for x in tensors.chain(f"mlp_extractor.{part}", activation)]
    head.append(tensors.layer("action_net"))
    if (log_std := tensors.left.pop("log_std", None)) is not None and log_std.dim() == 1:  # gSDE's is a matrix
        head.append(_WithSpread(log_std))
    if tensors.has("lstm_actor."):
        return Remembering(nn.Sequential(*eyes), tensors.lstm("lstm_actor"), nn.Sequential(*head))
    return nn.Sequential(*eyes, *head)


def _extractor(tensors: Tensors, prefix: str, options: dict[str, Any]) -> list[nn.Module]:
    if (kind := options.get("features_extractor_class")) and "stable_baselines3.common.torch_layers." not in kind:
        raise KeyError(f"its features extractor, {_class_name(kind)}")
    return [*tensors.chain(f"{prefix}.cnn"), *tensors.chain(f"{prefix}.linear")] or [nn.Flatten()]


def _activation(options: dict[str, Any], default: str) -> type[nn.Module]:
    return ACTIVATIONS[_class_name(options.get("activation_fn", default))]


def _class_name(text: str) -> str:
    return re.findall(r"\w+", text)[-1]


def _stack(space: dict[str, Any], task: Task, label: str) -> int:
    shape = _shape(space)
    if len(shape) != 3 or _numbers(space["low"]).min() != 0 or _numbers(space["high"]).max() not in (1, 255):
        raise FeintError(
            f"{label} was not trained on one image with pixels from 0 to 1 or 255. "
            "If it used VecNormalize or several inputs, give it with those steps as FILE.py:NAME."
        )
    channels, *size = shape
    colours = task.frame_shape[0] if channels % task.frame_shape[0] == 0 else 1
    task.require_frames((colours, *size), label)
    return int(channels // colours)


def _require_actions(space: dict[str, Any], task: Task, label: str) -> None:
    kind, actions = _class_name(space[":type:"]), task.actions
    if kind == "Discrete":
        theirs, same = f"{space['n']} actions", not actions.limits and int(space["n"]) == len(actions)
    elif kind == "Box":
        limits = [np.broadcast_to(_numbers(space[f"{x}"]), math.prod(_shape(space))) for x in ("low", "high")]
        theirs = f"continuous actions from {limits[0]} to {limits[1]}"
        same = np.shape(limits) == np.shape(actions.limits or ()) and np.allclose(limits, actions.limits or ())
    else:
        theirs, same = f"{kind} actions", False
    if not same:
        raise FeintError(
            f"{label} was trained with {theirs}, but {task.name} has {actions}. "
            "Audit the environment that it was trained on, with the same action set."
        )


def _shape(space: dict[str, Any]) -> tuple[int, ...]:
    return tuple(space.get("_shape") or ())


def _numbers(text: str) -> np.ndarray:
    """From the way that NumPy prints an array. Of a large one, that is only the corners."""
    return np.array(re.findall(r"-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)", text), float)


def _read(file: Path | IO[bytes], label: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with zipfile.ZipFile(file) as archive:
            return json.loads(archive.read("data")), load_tensors(io.BytesIO(archive.read("policy.pth")))
    except OSError as error:
        raise FeintError(f"Cannot read {label}: {error.strerror}. Check the path in sb3:FILE.zip.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise FeintError(f"{label} is damaged, or was not written by Stable-Baselines3's `save`.") from error
