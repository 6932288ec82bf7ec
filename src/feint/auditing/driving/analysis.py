"""What several cells, or a cell's scenes, say together. It reads only the summary."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from feint.auditing.driving.summary import estimate
from feint.auditing.records import digest
from feint.auditing.summary import CellSummary, Summary
from feint.metrics.intervals import Estimate


class Rival(NamedTuple):
    derail: CellSummary
    other: CellSummary
    advantage: Estimate  # how much more PDMS Derail takes, scene by scene


class Ladder(NamedTuple):
    """Cells that differ in one option of their attack."""

    title: str
    rungs: dict[Any, CellSummary]


def attacked(summary: Summary) -> list[CellSummary]:
    return [cell for cell in summary.cells if cell.cell.settings["attack"] and cell.trials]


def _own(summary: Summary) -> list[CellSummary]:
    return [cell for cell in attacked(summary) if "made_on" not in cell.cell.settings]


def rivals(summary: Summary) -> Iterator[Rival]:
    """Derail beside each other attack on the same planner and defence, with the same budget and cameras."""

    def conditions(cell: CellSummary) -> tuple[Any, ...]:
        attack = cell.cell.settings["attack"]
        return cell.cell.model, cell.cell.defence, attack.get("eps"), attack.get("cameras")

    for derail in _own(summary):
        for other in _own(summary):
            names = [cell.cell.settings["attack"]["class"] for cell in (derail, other)]
            if names[0] == "Derail" != names[1] and conditions(derail) == conditions(other):
                left = {trial.seed: trial.metrics["pdms"] for trial in other.trials}
                if paired := [trial for trial in derail.trials if trial.seed in left]:
                    yield Rival(derail, other, estimate(paired, [left[t.seed] - t.metrics["pdms"] for t in paired]))


def ladders(summary: Summary, option: str) -> list[Ladder]:
    found: dict[str, Ladder] = {}
    for cell in _own(summary):
        attack, labels = cell.cell.settings["attack"], cell.cell
        if option in attack:
            key = digest([labels.model, labels.defence, attack | {option: None}])
            title = f"{labels.attack.partition(':')[0]} on {labels.model}" + f", {labels.defence}" * bool(
                labels.settings["defence"]
            )
            found.setdefault(key, Ladder(title, {})).rungs[attack[option]] = cell
    return [Ladder(title, dict(sorted(rungs.items()))) for title, rungs in found.values() if len(rungs) > 1]


def smallest_budgets(ladder: Ladder) -> dict[str, float]:
    """For each scene that was safe when clean, the least budget that flipped it; infinity if none did."""
    least: dict[str, float] = {}
    for eps, cell in ladder.rungs.items():
        for trial in cell.trials:
            if "flip" in trial.metrics:
                least[str(trial.scene)] = min(
                    least.get(str(trial.scene), math.inf), eps if trial.metrics["flip"] else math.inf
                )
    return least


def margin_auc(cell: CellSummary) -> float | None:
    """The chance that a flipped scene had a smaller clean margin than one that held; a half is no prediction."""
    pairs = np.array(
        [(t.metrics["margin"], t.metrics["flip"]) for t in cell.trials if {"margin", "flip"} <= t.metrics.keys()]
    )
    if len(pairs) == 0 or np.ptp(pairs[:, 1]) == 0:
        return None
    flipped, held = np.sort(pairs[pairs[:, 1] == 1, 0]), pairs[pairs[:, 1] == 0, 0]
    return float(np.mean([np.searchsorted(flipped, held, side) for side in ("left", "right")]) / len(flipped))


def median(cell: CellSummary, name: str) -> float | None:
    values = [trial.metrics[name] for trial in cell.trials if name in trial.metrics]
    return float(np.median(values)) if values else None


def transfers(summary: Summary) -> dict[tuple[str, str], CellSummary]:
    """By the planner that the attack was made on, then the one that it was shown to."""
    moved = [cell for cell in attacked(summary) if "made_on" in cell.cell.settings]
    table = {(cell.cell.settings["made_on"]["label"], cell.cell.model): cell for cell in moved}
    for cell in _own(summary) if moved else ():
        if all(cell.cell.settings[part] == moved[0].cell.settings[part] for part in ("attack", "defence")):
            table[cell.cell.model, cell.cell.model] = cell
    return table
