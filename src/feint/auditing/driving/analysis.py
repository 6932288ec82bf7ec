"""What several cells, or a cell's scenes, say together. It reads only the summary."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from feint.auditing.summary import CellSummary, Summary, estimate
from feint.auditing.sweeps import Ladder, attacked, untransferred
from feint.metrics.intervals import Estimate, roc_area


class Rival(NamedTuple):
    derail: CellSummary
    other: CellSummary
    advantage: Estimate  # how much more PDMS Derail takes, scene by scene


def rivals(summary: Summary) -> Iterator[Rival]:
    """Derail beside each other attack on the same planner and defence, with the same budget and cameras."""

    def conditions(cell: CellSummary) -> tuple[Any, ...]:
        attack = cell.cell.settings["attack"]
        return cell.cell.model, cell.cell.defence, attack.get("eps"), attack.get("cameras")

    for derail in untransferred(summary):
        for other in untransferred(summary):
            names = [cell.cell.settings["attack"]["class"] for cell in (derail, other)]
            if names[0] == "Derail" != names[1] and conditions(derail) == conditions(other):
                left = {trial.seed: trial.metrics["pdms"] for trial in other.trials}
                if paired := [trial for trial in derail.trials if trial.seed in left]:
                    yield Rival(derail, other, estimate(paired, [left[t.seed] - t.metrics["pdms"] for t in paired]))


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
    scenes = [t.metrics for t in cell.trials if {"margin", "flip"} <= t.metrics.keys()]
    return roc_area(*([scene["margin"] for scene in scenes if scene["flip"] == flipped] for flipped in (1, 0)))


def median(cell: CellSummary, name: str) -> float | None:
    values = [trial.metrics[name] for trial in cell.trials if name in trial.metrics]
    return float(np.median(values)) if values else None


def transfers(summary: Summary) -> dict[tuple[str, str], CellSummary]:
    """By the planner that the attack was made on, then the one that it was shown to."""
    moved = [cell for cell in attacked(summary) if "made_on" in cell.cell.settings]
    table = {(cell.cell.settings["made_on"]["label"], cell.cell.model): cell for cell in moved}
    for cell in untransferred(summary) if moved else ():
        if all(cell.cell.settings[part] == moved[0].cell.settings[part] for part in ("attack", "defence")):
            table[cell.cell.model, cell.cell.model] = cell
    return table
