"""From what the user names to a task: one of feint's, a Gymnasium id, or a function that makes an environment."""

import importlib
import importlib.util
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Annotated, Any

import gymnasium
import yaml
from pydantic import BeforeValidator, Field

from feint.agents import atari, built_in  # noqa: F401
from feint.agents.hosted import HostedTask
from feint.agents.tasks import TASKS, Task
from feint.core.errors import FeintError, did_you_mean, unknown_name
from feint.core.registry import FIXED, checked, parse_options, split_name
from feint.core.user_code import blamed_on, code_of, digest, source_of, split_factory
from feint.envs import factories
from feint.envs.game import Factory, Preprocessing
from feint.envs.layout import SIDES

TaskSource = str | Factory
# Importing these registers their ids.
REGISTRARS = "highway_env", "vizdoom.gymnasium_wrapper"

Side = Annotated[int, Field(ge=SIDES[0], le=SIDES[1])]


def _sides(typed: str) -> list[str]:
    return (typed.lower().split("x") * 2)[:2] if typed.lower().count("x") < 2 else [typed]


@dataclass(frozen=True, kw_only=True)
class OwnTask(HostedTask):
    source: Any = field(metadata=FIXED)  # an `EnvSpec`, a file with a name in it and its source, or a function
    arguments: dict[str, Any] = field(metadata=FIXED)
    grey: bool = False
    size: Annotated[tuple[Side, Side], BeforeValidator(_sides)] | None = None
    render: bool = False
    copies: Annotated[int, Field(ge=1)] | None = None  # the most that may run at once

    def loader(self) -> Callable[[], Factory]:
        source, arguments = self.source, self.arguments
        if isinstance(source, gymnasium.envs.registration.EnvSpec):
            return partial(factories.registered, source, self.render, arguments)
        if self.render:
            raise FeintError("render=true is for an id. In a factory, use gymnasium.wrappers.AddRenderObservation.")
        return (lambda: source) if callable(source) else partial(factories.from_file, source, arguments)

    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.grey, self.size)

    def at_once(self, wanted: int) -> int:
        return min(wanted, self.copies or wanted)

    def settings(self) -> dict[str, Any]:
        source, code = self.source, self.description.code
        if isinstance(source, tuple):
            made_by = source[2]
        else:
            made_by = code_of(source) if callable(source) else (source.kwargs, source.max_episode_steps)
        options = {key: getattr(self, key) for key in ("name", "grey", "render")}
        return options | {"source": digest([made_by, self.arguments, self.size]), "code": code}


def open_task(source: TaskSource, also_known: tuple[str, ...] = ()) -> Task:
    """Use it in a `with`. `also_known` are other names to suggest for a misspelt one."""
    if isinstance(source, gymnasium.Env) or not (isinstance(source, str) or callable(source)):
        raise FeintError(
            f"The task is a {type(source).__name__}. Give a name, a Gymnasium id, or a function that makes the "
            "environment: each episode needs a copy of its own."
        )
    if not isinstance(source, str):
        function = getattr(source, "func", source)
        name = f"{function.__module__.rpartition('.')[2]}-{getattr(function, '__name__', type(function).__name__)}"
        return OwnTask(name=_slug(name), source=source, arguments={})
    if split_name(source)[0] in dict(TASKS):
        return TASKS.parse(source)
    head, _, tail = source.strip().rpartition(":")
    head, typed = (head.strip(), parse_options(head, tail)) if "=" in tail and head else (source.strip(), {})
    found = (*place, source_of(place[0])) if (place := split_factory(head)) else _spec(head, also_known)
    name = f"{found[0].stem}-{found[1]}" if isinstance(found, tuple) else found.id
    own = {field.name for field in fields(OwnTask) if field.metadata != FIXED}
    options = {key.lower(): value for key, value in typed.items() if key.lower() in own}
    with blamed_on(f"Reading the options of '{source}'"):
        arguments = {key: yaml.safe_load(value) for key, value in typed.items() if key.lower() not in own}
    return checked(
        OwnTask, options | {"name": _slug(name), "source": found, "arguments": arguments}, f"task '{source}'"
    )


def name_of(source: str | gymnasium.Env[Any, Any]) -> str:
    """The name that an environment's trained files go by."""
    if isinstance(source, str):
        with open_task(source) as task:
            return task.name
    if not (spec := source.unwrapped.spec):
        return _slug(type(source.unwrapped).__name__) + "-env"
    if spec.namespace == "feint":
        return spec.name.lower()
    return spec.kwargs["game"].replace("_", "") if "ale_py" in str(spec.entry_point) else _slug(spec.id)


def _spec(text: str, also_known: tuple[str, ...]) -> gymnasium.envs.registration.EnvSpec:
    module, _, wanted = text.rpartition(":")
    installed = (name for name in REGISTRARS if importlib.util.find_spec(name.partition(".")[0]))
    for registrar in [module] if module else ["gymnasium", *installed]:
        with blamed_on(f"Importing {registrar}", "The task is a name, MODULE:ID or FILE.py:NAME."):
            importlib.import_module(registrar)
        for known, spec in gymnasium.registry.items():
            if known.lower() == wanted.strip().lower():
                return spec
    if re.search(r"-v\d+$", text, re.IGNORECASE):
        hint = did_you_mean(wanted, gymnasium.registry)
        raise FeintError(f"Gymnasium knows no '{wanted}'.{hint} If a package registers it, write PACKAGE:{wanted}.")
    raise unknown_name("task", text.lower(), [*dict(TASKS), *also_known, "a Gymnasium id", "FILE.py:NAME"])


def _slug(name: str) -> str:
    """Fit for a file's name."""
    return re.sub(r"[^\w-]+", "-", name.lower()).strip("-")
