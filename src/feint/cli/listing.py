"""The text of `feint list`."""

import textwrap
from collections.abc import Mapping
from typing import Any

from feint import zoo
from feint.agents import any_env, files  # noqa: F401
from feint.agents.tasks import TASKS
from feint.attacks import ATTACKS
from feint.core.registry import Registry
from feint.core.weights import load_weights
from feint.defences import DEFENCES
from feint.detectors import DETECTORS
from feint.driving.sources import SOURCES
from feint.planners import networks
from feint.training.methods import METHODS

NAME_WIDTH = 22
OWN_TASKS = {
    "ID, MODULE:ID": "A Gymnasium id. Options: grey, size, render, copies, timeout; others go to gymnasium.make",
    "FILE.py:NAME": "A function that returns your environment",
}
OWN_MODELS = {
    "sb3:FILE.zip": "DQN, PPO, A2C or RecurrentPPO, as Stable-Baselines3 saved it",
    "cleanrl:FILE": "The state dict of CleanRL's Atari DQN, C51, PPO or PPO with an LSTM",
    "FILE.py:NAME": "A function that returns your torch.nn.Module or feint.Model",
}


def listing() -> str:
    shelves = {**dict.fromkeys((task for task, _ in TASKS), files.FORMAT), zoo.PLANNERS: networks.FORMAT}
    models = [
        _row(f"zoo:{name}", f"for {task}; made by `{load_weights(zoo.model_path(task, name), kind).recipe['command']}`")
        for task, kind in shelves.items()
        for name in zoo.models(task)
    ]
    sections = {
        "Tasks": [*_rows(TASKS), *(_row(*row) for row in (OWN_TASKS | SOURCES).items())],
        "Models": [*models, *(_row(*row) for row in OWN_MODELS.items())],
        "Attacks": [_row("none", "The clean cell, which always runs"), *_rows(ATTACKS)],
        "Defences": [_row("none", "The bare model"), *_rows(DEFENCES)],
        "Detectors": [_row("none", "No detector"), *_rows(DETECTORS)],
        "Training methods": _rows(METHODS),
    }
    return "\n\n".join("\n".join([title, *rows]) for title, rows in sections.items())


def _rows(registry: Registry[Any]) -> list[str]:
    rows = []
    for name, entry in registry:
        tuned = {f"on {where}: ": options for where, options in entry.tuned.items()}
        for meaning in (entry, *entry.variants.values()):
            benches: tuple[str, ...] = getattr(meaning.settings, "benches", ())
            only = f" ({benches[0]}{'' if entry.variants else ' only'})" if len(benches) == 1 else ""
            rows += [_row(name, meaning.summary + only), *_options("", meaning.options())]
        rows += [row for prefix, options in tuned.items() for row in _options(prefix, options)]
    return rows


def _options(prefix: str, options: Mapping[str, Any]) -> list[str]:
    return [_row("", prefix + ", ".join(f"{key}={_typed(key, x)}" for key, x in options.items()))] * bool(options)


def _typed(key: str, value: Any) -> str:
    return f"{value * 255:g}/255" if key in ("eps", "change") else str(value).lower()


def _row(name: str, text: str) -> str:
    first = f"  {name:<{NAME_WIDTH}}"
    return textwrap.fill(
        text, 116, initial_indent=first, subsequent_indent=" " * (NAME_WIDTH + 2), break_on_hyphens=False
    )
