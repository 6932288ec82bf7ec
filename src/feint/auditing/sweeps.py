"""One attack at several values of an option: making such cells, and finding them again in a summary."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from feint.attacks import ATTACKS
from feint.auditing.spec import as_texts
from feint.auditing.summary import CellSummary, Summary
from feint.core.errors import FeintError, unknown_name
from feint.core.registry import split_name
from feint.core.user_code import digest

MOST_POINTS = 1000


def swept(attacks: str | Sequence[str], sweeps: str | Sequence[str], bench: str) -> list[str]:
    """Each attack at every combination of the swept options that it has."""
    texts, grid = as_texts(attacks), [_parsed(text) for text in as_texts(sweeps)]
    if math.prod(len(values) for _, values in grid) > MOST_POINTS:
        raise FeintError(f"The sweeps have more than {MOST_POINTS:,} combinations. Use fewer values.")
    names = {text: split_name(text)[0] for text in texts}
    options = {
        text: ATTACKS.entry(name, bench).options() if name in dict(ATTACKS) else {} for text, name in names.items()
    }
    for key, _ in grid:
        if not any(key in own for own in options.values()):
            known = {name for own in options.values() for name in own}
            raise unknown_name("option of these attacks", key, known)
    expanded = []
    for text, own in options.items():
        for settings in itertools.product(*([f"{key}={x}" for x in values] for key, values in grid if key in own)):
            expanded.append(text + ("," if ":" in text else ":") + ",".join(settings) if settings else text)
    return expanded


def _parsed(text: str) -> tuple[str, list[str]]:
    key, _, rest = text.partition("=")
    if not (values := [value.strip() for value in rest.split(",") if value.strip()]):
        raise FeintError(f"The sweep '{text}' has no values. Write it like eps=1/255,2/255,4/255.")
    return key.strip().lower().replace("-", "_"), values


class Ladder(NamedTuple):
    """Cells that differ in one option of their attack."""

    title: str
    rungs: dict[Any, CellSummary]


def attacked(summary: Summary) -> list[CellSummary]:
    return [cell for cell in summary.cells if cell.cell.settings["attack"] and cell.trials]


def untransferred(summary: Summary) -> list[CellSummary]:
    return [cell for cell in attacked(summary) if "made_on" not in cell.cell.settings]


def ladders(summary: Summary, option: str) -> list[Ladder]:
    found: dict[str, Ladder] = {}
    for cell in untransferred(summary):
        attack, labels = cell.cell.settings["attack"], cell.cell
        if option in attack:
            name = re.sub(rf"(?i)(?<=[:,])\s*{option}\s*=[^,]*,?", "", labels.attack).rstrip(":,")
            title = f"{name} on {labels.model}" + f", {labels.defence}" * bool(labels.settings["defence"])
            key = digest([labels.model, labels.defence, attack | {option: None}])
            found.setdefault(key, Ladder(title, {})).rungs[attack[option]] = cell
    return [Ladder(title, dict(sorted(rungs.items()))) for title, rungs in found.values() if len(rungs) > 1]


def curves(summary: Summary) -> dict[str, list[Ladder]]:
    """By option, for every numeric or on-off option in which some cells alone differ."""
    settings = (cell.cell.settings["attack"] for cell in attacked(summary))
    options = dict.fromkeys(key for attack in settings for key, x in attack.items() if isinstance(x, int | float))
    return {option: found for option in options if (found := ladders(summary, option))}
