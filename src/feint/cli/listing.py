"""The text of `feint list`."""

import textwrap
from typing import Any

from feint import zoo
from feint.agents.files import FORMAT
from feint.agents.tasks import TASKS
from feint.attacks import ATTACKS
from feint.core.registry import Registry
from feint.core.weights import load_weights
from feint.defences import DEFENCES

NAME_WIDTH = 16


def listing() -> str:
    models = [
        _row(
            f"zoo:{name}", f"for {task}; made by `{load_weights(zoo.agent_path(task, name), FORMAT).recipe['command']}`"
        )
        for task, _ in TASKS
        for name in zoo.agents(task)
    ]
    sections = {
        "Tasks": _rows(TASKS),
        "Models": [*models, _row("FILE.py:NAME", "A function that returns your torch.nn.Module or feint.Model")],
        "Attacks": [_row("none", "The clean cell, which always runs"), *_rows(ATTACKS)],
        "Defences": [_row("none", "The bare model"), *_rows(DEFENCES)],
    }
    return "\n\n".join("\n".join([title, *rows]) for title, rows in sections.items())


def _rows(registry: Registry[Any]) -> list[str]:
    rows = []
    for name, entry in registry:
        rows.append(_row(name, entry.summary))
        for prefix, options in {
            "": entry.options(),
            **{f"on {where}: ": x for where, x in entry.tuned.items()},
        }.items():
            if options:
                rows.append(_row("", prefix + ", ".join(f"{key}={_typed(key, x)}" for key, x in options.items())))
    return rows


def _typed(key: str, value: Any) -> str:
    return f"{value * 255:g}/255" if key == "eps" else str(value).lower()


def _row(name: str, text: str) -> str:
    return textwrap.fill(text, 116, initial_indent=f"  {name:<{NAME_WIDTH}}", subsequent_indent=" " * (NAME_WIDTH + 2))
