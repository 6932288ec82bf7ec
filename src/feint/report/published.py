"""A study's figures beside those that someone published."""

import re
from collections.abc import Sequence

from feint.auditing.records import Part
from feint.auditing.summary import Summary
from feint.metrics.intervals import Estimate
from feint.report.columns import column_of
from feint.report.text import Table, figure

HEAD = ["Task", "Model", "Attack", "Defence", "Metric", "n", "Ours", "Published", "Ours is"]
NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e-?\d+)?"
MEAN_AND_SPREAD = re.compile(rf"\s*([-+]?{NUMBER})\s*(?:±\s*({NUMBER}))?\s*(%?)\s*")


def beside_published(part: Part, summaries: Sequence[Summary]) -> Table:
    """A published figure whose cell has not run is listed too."""
    cells = {(x.manifest.task, c.cell.model, c.cell.attack, c.cell.defence): (x, c) for x in summaries for c in x.cells}
    rows = []
    for entry in part.published:
        names, metric = (entry["task"], entry["model"], entry["attack"], entry["defence"]), entry["metric"]
        n, ours, word = "0", "not run", ""
        if names in cells and metric in (cell := cells[names][1]).metrics:
            summary = cells[names][0]
            limit = summary.manifest.options["max_steps"]
            is_cut = metric == summary.score and any(trial.steps == limit for trial in cell.trials)
            n, ours = str(len(cell.trials)), figure(cell, metric, True)
            word = "cut short" if is_cut else _standing(cell.metrics[metric], entry["value"])
        rows.append([*names, column_of(metric).title, n, ours, entry["value"], word])
    return Table(HEAD, rows, 5)


def _standing(ours: Estimate, published: str) -> str:
    """Whether our interval meets the published mean and spread."""
    if not (found := MEAN_AND_SPREAD.fullmatch(published)):
        return ""
    mean, spread = (float(x or 0) / (100 if found[3] else 1) for x in (found[1], found[2]))
    return "higher" if ours.low > mean + spread else "lower" if ours.high < mean - spread else "alike"
