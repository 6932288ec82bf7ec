"""Two runs, cell by cell."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from feint.auditing.summary import CellSummary, Summary, estimate
from feint.core.errors import FeintError
from feint.core.files import require_writable, write_atomically
from feint.metrics.intervals import Estimate
from feint.report.columns import COLUMNS, defence_label
from feint.report.result import Result
from feint.report.sections import TEMPLATES
from feint.report.text import Table, aligned, figure

HEAD = ["Task", "Model", "Attack", "Defence", "First", "Second", "Difference", "Second is"]
Key = tuple[Any, ...]


class Difference(NamedTuple):
    task: str
    first: CellSummary
    second: CellSummary
    metric: str
    change: Estimate  # the second minus the first
    paired: bool

    @property
    def word(self) -> str:
        if min(len(self.first.trials), len(self.second.trials)) == 1:
            return "not known"
        return "higher" if self.change.low > 0 else "lower" if self.change.high < 0 else "alike"


class Comparison:
    """Prints as a table. Cells are matched by their labels; if each run has one model, whatever it is called."""

    def __init__(self, first: Result, second: Result) -> None:
        self._results = first, second
        by_model = any(len({c.cell.model for x in run.summaries for c in x.cells}) > 1 for run in self._results)
        by_seed = any(len({x.manifest.options["seed"] for x in run.summaries}) > 1 for run in self._results)
        ours, theirs = (_keyed(run.summaries, by_model, by_seed) for run in self._results)
        pairs = [(ours[key], theirs[key]) for key in ours if key in theirs]
        if not pairs:
            raise FeintError("The runs have no cell in common. Compare runs of the same task, attacks and defences.")
        self.differences = [_difference(*first, second[1]) for first, second in pairs]
        self.notes = list(dict.fromkeys(note for pair in pairs for note in _caveats(pair[0][0], pair[1][0])))
        if not all(difference.paired for difference in self.differences):
            self.notes.append("Where the trials differ, the interval is that of independent samples, and so wider.")
        if alone := len(ours) + len(theirs) - 2 * len(pairs):
            self.notes.append(f"Cells that are in only one run are left out: {alone}.")

    def write_report(self, path: str | Path = "comparison.html") -> Path:
        runs = [[x.manifest for x in result.summaries] for result in self._results]
        page = TEMPLATES.get_template("comparison.html").render(
            title="feint comparison", verdict=self.verdict, table=self._table(), notes=self.notes, runs=runs
        )
        require_writable((path := Path(path).expanduser()).parent)
        write_atomically(path, page.encode())
        return path

    @property
    def verdict(self) -> str:
        words = [difference.word for difference in self.differences]
        higher, lower = words.count("higher"), words.count("lower")
        return f"Of {len(words)} cells, the second run scores clearly higher in {higher}, and clearly lower in {lower}."

    def _table(self) -> Table:
        rows = []
        for x in self.differences:
            column, models = COLUMNS[x.metric], dict.fromkeys((x.first.cell.model, x.second.cell.model))
            labels = [x.task, " to ".join(models), x.first.cell.attack, defence_label(x.first)]
            change = f"{x.change.mean:+{column.style}} {column.interval(x.change)}"
            rows.append([*labels, figure(x.first, x.metric, True), figure(x.second, x.metric, True), change, x.word])
        return Table(HEAD, rows, 4)

    def __repr__(self) -> str:
        return "\n".join([*aligned(self._table()), "", self.verdict, *self.notes])


def _keyed(summaries: Sequence[Summary], by_model: bool, by_seed: bool) -> dict[Key, tuple[Summary, CellSummary]]:
    def key(summary: Summary, cell: CellSummary) -> Key:
        labels = summary.manifest.task, cell.cell.model * by_model, cell.cell.attack, defence_label(cell)
        return summary.score, summary.manifest.options["seed"] * by_seed, *("".join(x.lower().split()) for x in labels)

    return {key(summary, cell): (summary, cell) for summary in summaries for cell in summary.cells if cell.trials}


def _difference(summary: Summary, first: CellSummary, second: CellSummary) -> Difference:
    name, trials = summary.score, first.trials
    if paired := [(t.seed, t.scene) for t in trials] == [(t.seed, t.scene) for t in second.trials]:
        change = estimate(
            trials, [b.metrics[name] - a.metrics[name] for a, b in zip(trials, second.trials, strict=True)]
        )
    else:
        a, b = first.metrics[name], second.metrics[name]
        down, up = math.hypot(b.mean - b.low, a.high - a.mean), math.hypot(b.high - b.mean, a.mean - a.low)
        change = Estimate(b.mean - a.mean, b.mean - a.mean - down, b.mean - a.mean + up)
    return Difference(summary.manifest.task, first, second, name, change, paired)


def _caveats(first: Summary, second: Summary) -> Iterator[str]:
    a, b = first.manifest, second.manifest
    if a.options["max_steps"] != b.options["max_steps"]:
        yield f"The episodes of {a.task} were cut at different lengths, so their returns cannot be compared."
    for name in (name for name in a.versions if a.versions[name] != b.versions.get(name)):
        yield f"The runs differ in {name}: {a.versions[name]} and {b.versions.get(name)}."
