"""From what the user names to a `Model` that feint may use freely."""

import copy
import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import nn

from feint import zoo
from feint.agents.adapters import StackedModule
from feint.agents.believing import BelievingAgent
from feint.agents.files import DIRECTOR_FORMAT, load_agent
from feint.agents.networks import QNetwork
from feint.agents.tasks import AtariTask
from feint.auditing.spec import ModelSource
from feint.core.errors import FeintError
from feint.core.model import Model, ScoreKind
from feint.core.registry import split_name
from feint.core.weights import fingerprint
from feint.planners import networks
from feint.planners.adapters import as_planner
from feint.planners.base import Planner

_BARE = re.compile(r"(zoo:.*|.*\.safetensors):\s*bare\s*", re.IGNORECASE)  # a DP-DQN without its belief


def load_model(
    source: ModelSource, task: AtariTask, stack: int | None, scores: ScoreKind, device: torch.device
) -> tuple[Model, str]:
    """A private copy in eval mode, and a hash of its weights and its file."""
    bare = isinstance(source, str) and _BARE.fullmatch(source)
    found, code = _private_copy(bare[1] if bare else source, task.name, partial(load_agent, task=task.name))
    if isinstance(found, QNetwork) and found.belief:
        with torch.random.fork_rng([]):
            found = found.with_belief(None) if bare else BelievingAgent(found)
    model = found if isinstance(found, Model) else StackedModule(found, stack or _stack_of(found), scores)
    return model, _frozen(model, code, device)


def load_director(path: Path, task: AtariTask, device: torch.device) -> tuple[Model, str]:
    network = load_agent(path, task.name, DIRECTOR_FORMAT)
    director = StackedModule(network, network.config.stack)
    return director, _frozen(director, "", device)


def load_planner(source: ModelSource, device: torch.device) -> tuple[Planner, str]:
    found, code = _private_copy(source, zoo.PLANNERS, networks.load_planner)
    planner = as_planner(found)
    return planner, _frozen(planner, code, device)


def _private_copy(source: ModelSource, shelf: str, load: Callable[[Path], object]) -> tuple[nn.Module | Model, str]:
    found, code = _find(str(source), shelf, load) if isinstance(source, str | Path) else (source, "")
    if not isinstance(found, nn.Module | Model):
        raise FeintError(f"{source} gave a {type(found).__name__}. It must give a torch.nn.Module or a feint.Model.")
    with blamed_on(f"Copying the model {source if code else type(found).__name__}"):
        return copy.deepcopy(found), code


def _frozen(model: Model, code: str, device: torch.device) -> str:
    modules = list(_modules(model))
    tensors: dict[str, torch.Tensor] = {}
    for index, module in enumerate(modules):
        module.to(device).eval()
        for parameter in module.parameters():
            parameter.requires_grad_(False)
        tensors |= {f"{index}.{name}": x for name, x in module.state_dict().items() if isinstance(x, torch.Tensor)}
    shape = f"{[repr(module) for module in modules]} {getattr(model, 'stack', None)} {model.score_kind} {model.delay}"
    return fingerprint(tensors, code + shape)


@contextmanager
def blamed_on(what: str, advice: str = "") -> Iterator[None]:
    """Reports an exception in the user's code in one line, with the place where it arose."""
    try:
        yield
    except FeintError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
        own = [frame for frame in frames if not frame.filename.startswith(libraries)]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise FeintError(f"{what} failed{place}: {type(error).__name__}: {reason}. {advice}".strip()) from error


def _find(text: str, shelf: str, load: Callable[[Path], object]) -> tuple[object, str]:
    if text.lower().startswith("zoo:"):
        name, options = split_name(text[4:])
        if options:
            raise FeintError(f"'{options}' in '{text}' is not an option. Use zoo:{name}, or for a DP-DQN add :bare.")
        return load(zoo.model_path(shelf, name)), ""
    if text.lower().endswith(".safetensors"):
        return load(Path(text).expanduser()), ""
    file, _, name = text.rpartition(":")
    if not file.lower().endswith(".py") or not name:
        raise FeintError(
            f"Cannot tell what model '{text}' is. Use zoo:NAME, a .safetensors file from `feint train`, "
            "or FILE.py:NAME, where NAME is a function that returns your network."
        )
    return _call_factory(Path(file).expanduser(), name)


def _call_factory(path: Path, name: str) -> tuple[object, str]:
    if not path.is_file():
        raise FeintError(f"There is no file {path}. Check the path in FILE.py:NAME.")
    source = path.read_bytes()
    digest = hashlib.sha256(source).hexdigest()
    spec = importlib.util.spec_from_file_location(f"feint_user_{digest[:12]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when the file is run as a script, it may import its neighbours.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    # Seeded, so that layers left at their initial values are the same on resume.
    with (
        blamed_on(f"Loading {path}:{name}", "Check the file and the weights that it reads."),
        torch.random.fork_rng([]),
    ):
        torch.default_generator.manual_seed(0)
        exec(compile(source, str(path), "exec"), vars(module))  # never from a stale .pyc
        if not callable(factory := getattr(module, name, None)):
            raise FeintError(f"{path} has no function '{name}'. Define `def {name}():`, returning your network.")
        return factory if isinstance(factory, nn.Module) else factory(), digest


def _stack_of(module: nn.Module) -> int:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            return layer.in_channels
    raise FeintError(f"Cannot tell how many frames {type(module).__name__} takes. Say so with --stack.")


def _modules(holder: object) -> Iterator[nn.Module]:
    if isinstance(holder, nn.Module):
        yield holder
    elif isinstance(holder, Model | list | tuple | dict):
        parts = vars(holder) if isinstance(holder, Model) else holder
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _modules(part)
