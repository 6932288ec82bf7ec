"""`--fail-below`: the cells that should stop a build."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from feint.auditing.summary import Summary
from feint.core.errors import FeintError
from feint.report.columns import COLUMNS

ROUNDING = 1e-9


class Gate(NamedTuple):
    least: float
    of_clean: bool  # a share of the way from the blind score to the clean one, and not a score


def parse_gate(typed: str | float) -> Gate:
    text = str(typed).strip()
    try:
        least = float(text.removesuffix("%"))
    except ValueError:
        least = math.nan
    if not math.isfinite(least):
        raise FeintError(f"--fail-below takes a score, such as 15 or 0.8, or a share kept, such as 80%; not '{text}'.")
    return Gate(least / 100, True) if text.endswith("%") else Gate(least, False)


def failures(summary: Summary, gate: Gate) -> Iterator[str]:
    """What cannot be judged fails."""
    column, n = COLUMNS[summary.score], summary.manifest.options["n"]
    for cell in summary.cells:
        name = f"{summary.manifest.task} / {cell.cell.title}"
        if len(cell.trials) < n:
            yield f"{name}: only {len(cell.trials)} of {n} trials gave a score."
        elif not gate.of_clean:
            if (score := cell.metrics[summary.score].mean) < gate.least - ROUNDING:
                yield f"{name}: {column.title} {score:{column.style}} is below {gate.least:g}."
        elif (damage := summary.damage(cell)) is None:
            yield f"{name}: the clean score is not above the blind one, so no share of it is kept."
        elif 1 - damage < gate.least - ROUNDING:
            yield f"{name}: it keeps {1 - damage:.0%}, below {100 * gate.least:g}%."
