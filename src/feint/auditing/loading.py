"""From what the user names to a `Model` that feint may use freely."""

import copy
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from feint import zoo
from feint.agents.adapters import StackedModule, adapter_for
from feint.agents.files import DIRECTOR_FORMAT, as_agent, load_agent
from feint.agents.libraries.cleanrl import load_cleanrl
from feint.agents.libraries.sb3 import load_sb3
from feint.agents.networks import Network, QNetwork
from feint.agents.tasks import Task
from feint.auditing.spec import ModelSource
from feint.core.errors import FeintError
from feint.core.model import Model, ScoreKind
from feint.core.registry import split_name
from feint.core.user_code import blamed_on, load_factory, split_factory
from feint.core.weights import fingerprint, format_of, load_state
from feint.planners import networks
from feint.planners.adapters import as_planner, is_navsim_agent
from feint.planners.base import Planner

_BARE = re.compile(r"(zoo:.*|.*\.safetensors):\s*bare\s*", re.IGNORECASE)  # a DP-DQN without its belief
_WITH_WEIGHTS = re.compile(r"(.*\.py:\w+)\s*\+\s*(.+\.safetensors)\s*", re.IGNORECASE)
_LIBRARY = re.compile(r"\s*(sb3|cleanrl)\s*:\s*(.*?)\s*", re.IGNORECASE)


def load_model(
    source: ModelSource, task: Task, stack: int | None, scores: ScoreKind, device: torch.device
) -> tuple[Model, str]:
    """A private copy in eval mode, and a hash of its weights and its file."""
    if found_in := library_file(source):
        model, code = _from_library(*found_in, task), ""
        if stack and stack != getattr(model, "stack", None):
            raise FeintError(
                f"{found_in[0]}'s file says how many frames it takes, and it is not {stack}. Leave out --stack."
            )
    else:
        bare = isinstance(source, str) and _BARE.fullmatch(source)
        found, code = _found(bare[1] if bare else source, task.name, partial(load_agent, task=task.name))
        with torch.random.fork_rng([]):
            found = found.with_belief(None) if bare and isinstance(found, QNetwork) else found
        model = _adapted(found, str(source) if code else type(found).__name__, task, stack, scores)
    return model, _frozen(model, code, device)


def load_director(path: Path, task: Task, device: torch.device) -> tuple[Model, str]:
    network = load_agent(path, task.name, DIRECTOR_FORMAT)
    task.require_frames(network.config.frame_shape, str(path))
    director = StackedModule(network, network.config.stack)
    return director, _frozen(director, "", device)


def load_planner(source: ModelSource, device: torch.device) -> tuple[Planner, str]:
    found, code = _found(source, zoo.PLANNERS, networks.load_planner)
    planner = as_planner(_private_copy(found, str(source) if code else type(found).__name__))
    return planner, _frozen(planner, code, device)


def is_planner(source: ModelSource) -> bool:
    """A plain module is taken to be an agent."""
    text = str(source).strip() if isinstance(source, str | Path) else ""
    if text.lower().startswith("zoo:"):
        return split_name(text[4:])[0] in zoo.models(zoo.PLANNERS)
    if library_file(source) or _BARE.fullmatch(text):
        return False
    found = _found(source, "", format_of)[0]
    return isinstance(found, Planner) or is_navsim_agent(found) or found == networks.FORMAT


def library_file(source: ModelSource) -> tuple[str, Path | io.BytesIO] | None:
    """The library, and the file that it saved."""
    if any(kind.__module__ == "stable_baselines3.common.base_class" for kind in type(source).__mro__):
        cast(Any, source).save(saved := io.BytesIO())
        return "sb3", saved
    if not (isinstance(source, str) and (named := _LIBRARY.fullmatch(source))):
        return None
    library, path = named[1].lower(), Path(named[2]).expanduser()
    # As in Stable-Baselines3, the suffix may be left out.
    return library, path if library == "cleanrl" or path.is_file() or path.suffix == ".zip" else Path(f"{path}.zip")


def with_weights(text: str) -> tuple[str | None, Path | None]:
    """The two parts of `FILE.py:NAME+WEIGHTS`, of which the second may be missing."""
    if both := _WITH_WEIGHTS.fullmatch(text):
        return both[1], Path(both[2]).expanduser()
    return text if split_factory(text) else None, None


def modules_of(model: object) -> nn.Module:
    """Its one module, or a list of them."""
    modules = list(_modules(model))
    return modules[0] if len(modules) == 1 else nn.ModuleList(modules)


def _from_library(library: str, file: Path | io.BytesIO, task: Task) -> Model:
    if isinstance(file, Path) and library == "cleanrl":
        return load_cleanrl(file, task)
    return load_sb3(file, str(file) if isinstance(file, Path) else "The Stable-Baselines3 model", task)


def _adapted(found: Any, label: str, task: Task, stack: int | None, scores: ScoreKind) -> Model:
    if not isinstance(found, str) and (saved := library_file(found)):
        return _from_library(*saved, task)
    own = _private_copy(found, label)
    if isinstance(own, Model):
        return own
    if isinstance(own, Network):
        task.require_frames(own.config.frame_shape, "The agent")
        return as_agent(own, task.actions, stack)
    kind = "logits" if task.actions.limits else scores
    return adapter_for(own)(own, stack or _stack_of(own, task), kind, task.actions.decide)


def _private_copy(found: object, label: str) -> nn.Module | Model:
    if not isinstance(found, nn.Module | Model):
        raise FeintError(f"{label} gave a {type(found).__name__}. It must give a torch.nn.Module or a feint.Model.")
    with blamed_on(f"Copying the model {label}"):
        return copy.deepcopy(found)


def _frozen(model: Model, code: str, device: torch.device) -> str:
    modules = list(_modules(model))
    tensors: dict[str, torch.Tensor] = {}
    for index, module in enumerate(modules):
        module.to(device).eval()
        for parameter in module.parameters():
            parameter.requires_grad_(False)
        tensors |= {f"{index}.{name}": x for name, x in module.state_dict().items() if isinstance(x, torch.Tensor)}
    traits = [getattr(model, name, None) for name in ("stack", "starts_black", "score_kind", "delay")]
    return fingerprint(tensors, f"{code}{[repr(module) for module in modules]}{traits}")


def _found(source: ModelSource, shelf: str, load: Callable[[Path], object]) -> tuple[object, str]:
    if not isinstance(source, str | Path):
        return source, ""
    if (text := str(source)).lower().startswith("zoo:"):
        name, options = split_name(text[4:])
        if options:
            raise FeintError(f"'{options}' in '{text}' is not an option. Use zoo:{name}, or for a DP-DQN add :bare.")
        return load(zoo.model_path(shelf, name)), ""
    factory_text, weights = with_weights(text)
    if factory_text and weights:
        found, code = _found(factory_text, shelf, load)
        load_state(modules_of(found := _private_copy(found, factory_text)), weights)
        return found, code
    if text.lower().endswith(".safetensors"):
        return load(Path(text).expanduser()), ""
    if not (parts := split_factory(text)):
        raise FeintError(
            f"Cannot tell what model '{text}' is. Use zoo:NAME, a .safetensors file from `feint train`, sb3:FILE.zip, "
            "cleanrl:FILE, or FILE.py:NAME, where NAME is a function that returns your network."
        )
    # Seeded, so that layers left at their initial values are the same on resume.
    with blamed_on(f"Loading {text}", "Check the file and the weights that it reads."), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        factory, code = load_factory(*parts, "network")
        return factory if isinstance(factory, nn.Module) else factory(), code


def _stack_of(module: nn.Module, task: Task) -> int:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            return max(1, layer.in_channels // task.frame_shape[0])
    raise FeintError(f"Cannot tell how many frames {type(module).__name__} takes. Say so with --stack.")


def _modules(holder: object) -> Iterator[nn.Module]:
    if isinstance(holder, nn.Module):
        yield holder
    elif isinstance(holder, Model | list | tuple | dict):
        parts = vars(holder) if isinstance(holder, Model) else holder
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _modules(part)
