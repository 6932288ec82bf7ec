"""From stored trials to means, intervals and flags."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, ClassVar

from feint.agents.atari import STARTS
from feint.auditing.records import Cell, Check, Manifest, Trial
from feint.auditing.spec import NONE
from feint.auditing.store import Store
from feint.detectors.base import ALARM
from feint.metrics.intervals import Estimate, bootstrap, bootstrap_each, wilson


@dataclass(frozen=True)
class CellSummary:
    cell: Cell
    trials: list[Trial]  # those that gave a score
    errors: list[str]
    metrics: dict[str, Estimate]

    @property
    def steps(self) -> int:
        return sum(trial.steps for trial in self.trials)

    @property
    def seconds(self) -> float:
        return sum(trial.seconds for trial in self.trials)

    @property
    def ignores_defence(self) -> bool:
        return bool(self.cell.settings["ignore_defence"])

    def as_json(self) -> dict[str, Any]:
        return {
            **self.cell.model_dump(include={"model", "attack", "defence"}),
            "n": len(self.trials),
            "errors": len(self.errors),
            "ignore_defence": self.ignores_defence,
            "steps": self.steps,
            "seconds": self.seconds,
            "metrics": {name: estimate._asdict() for name, estimate in self.metrics.items()},
        }


@dataclass(frozen=True)
class Blind:
    policy: str
    score: Estimate


@dataclass(frozen=True)
class Summary:
    manifest: Manifest
    cells: list[CellSummary]
    blind: Blind | None
    blind_error: str | None = field(default=None, kw_only=True)

    score: ClassVar[str] = "return"
    unit: ClassVar[str] = "episodes"

    def clean(self, of: CellSummary, defended: bool = True) -> CellSummary | None:
        """The unattacked cell of the same model, with the same defence or with none."""
        wanted = (of.cell.model, NONE, of.cell.settings["defence"] if defended else None)
        same = (x for x in self.cells if (x.cell.model, x.cell.attack, x.cell.settings["defence"]) == wanted)
        return next((x for x in same if x.trials), None)

    def damage(self, of: CellSummary) -> float | None:
        """The share of the gap between the clean and the blind score that is lost. Over 1 is worse than blind."""
        if not (of.trials and self.blind and (clean := self.clean(of))):
            return None
        top = clean.metrics[self.score].mean
        return (top - of.metrics[self.score].mean) / gap if (gap := top - self.blind.score.mean) > 0 else None

    @property
    def flagged(self) -> list[Check]:
        return [check for check in self.manifest.checks if not check.rates]

    def flags(self, of: Cell) -> list[str]:
        return [x.text for x in self.flagged if (x.model, x.defence) == (of.model, of.defence)]

    def general_notes(self) -> list[str]:
        return [f"Flag on {x.model} / {x.defence}: {x.text}" for x in self.flagged] + self.manifest.skipped

    def notes(self) -> list[str]:
        """What a reader must know before trusting the table."""
        notes, settings = self.general_notes(), self.manifest.cells[0].settings
        if limit := self.manifest.options["max_steps"]:
            notes.append(f"Episodes were cut at {limit} steps, so returns are not those of whole games.")
        if self.manifest.options["n"] == 1:
            notes.append("One episode gives no interval. Raise -n.")
        if self.manifest.options["n"] > STARTS and settings["task"].get("sticky") == 0:
            notes.append(
                f"The game has only {STARTS} starts, so episodes repeat and intervals are too narrow. "
                "Add :sticky=0.25 to the task."
            )
        if settings.get("world", "") is None:
            notes.append("This task has no world model, so SHIFT was not tried. `feint train world-model` makes one.")
        if self.blind_error:
            notes.append(f"There is no blind baseline, since one of its trials failed. {self.blind_error}")
        for summary in self.cells:
            cell = summary.cell
            name = cell.title
            if missing := self.manifest.options["n"] - len(summary.trials) - len(summary.errors):
                notes.append(
                    f"{name}: {missing} trials have not run, and the rest favour short episodes. Resume the audit."
                )
            if summary.errors:
                first = Counter(summary.errors).most_common(1)[0][0]
                notes.append(f"{name}: {len(summary.errors)} trials failed and are not in the means. {first}")
            if cell.attack == NONE and summary.trials:
                notes += [f"{name}: {note}" for note in self._clean_notes(summary)]
        return notes

    def _clean_notes(self, summary: CellSummary) -> list[str]:
        notes, score = [], summary.metrics["return"]
        if self.blind and score.low <= self.blind.score.high + 0.05 * abs(self.blind.score.mean):
            notes.append(
                "the clean score is near or under the blind one, so attacks have little to take. "
                "Check that episodes are long enough, and that the model does not divide frames by 255 again."
            )
        return notes + self.defence_cost(summary, "return by {:+.1f}", "frame")

    def defence_cost(self, clean: CellSummary, wording: str, unit: str) -> list[str]:
        if not (clean.cell.settings["defence"] and (bare := self.clean(clean, defended=False))):
            return []
        # Medians, since the first group also pays for warming up.
        before, after = (median(trial.seconds / trial.steps for trial in cell.trials) for cell in (bare, clean))
        change = clean.metrics[self.score].mean - bare.metrics[self.score].mean
        added = f"{1000 * (after - before):.1f} ms a {unit}" if after > before else "too little time to measure"
        return [f"the defence changes the clean {wording.format(change)}, and adds {added}."]


def summarise(store: Store, manifest: Manifest) -> Summary:
    def trials_of(cell: Cell) -> list[Trial]:
        return store.trials(cell.key, manifest.groups)

    stored = [trials_of(cell) for cell in manifest.blind]
    error = next((trial.error for trials in stored for trial in trials if trial.error), None)
    played = [trials for trials in stored if len(trials) == manifest.options["n"] and not error]
    blinds = [Blind(str(trials[0].policy), bootstrap([t.metrics["return"] for t in trials])) for trials in played]
    blind = max(blinds, key=lambda b: b.score.mean) if len(blinds) == len(manifest.blind) else None
    cells = [_summarise_cell(cell, trials_of(cell), blind) for cell in manifest.cells]
    return Summary(manifest, cells, blind, blind_error=error)


def _summarise_cell(cell: Cell, stored: list[Trial], blind: Blind | None) -> CellSummary:
    trials = [trial for trial in stored if trial.error is None]
    metrics = estimates(trials, lambda name: name.startswith(ALARM) or name in ("collision", "off_road"))
    if trials and blind:
        metrics["failure"] = wilson(sum(t.metrics["return"] <= blind.score.mean for t in trials), len(trials))
    return CellSummary(cell, trials, [trial.error for trial in stored if trial.error], metrics)


def estimate(trials: Sequence[Trial], values: Sequence[float]) -> Estimate:
    return bootstrap(values, _logs(trials))


def estimates(trials: Sequence[Trial], is_rate: Callable[[str], bool]) -> dict[str, Estimate]:
    """Of each metric, over the trials that have it."""
    having: dict[str, list[int]] = defaultdict(list)
    for index, trial in enumerate(trials):
        for name in trial.metrics:
            having[name].append(index)
    together, found = defaultdict(list), {}
    for name, indices in having.items():
        together[tuple(indices)].append(name)
    for own, names in (([trials[index] for index in indices], names) for indices, names in together.items()):
        samples, logs = [[trial.metrics[name] for trial in own] for name in names], _logs(own)
        for name, values, resampled in zip(names, samples, bootstrap_each(samples, logs), strict=True):
            is_counted = is_rate(name) and (logs is None or len(set(values)) == 1)
            found[name] = wilson(round(sum(values)), len(values)) if is_counted else resampled
    return {name: found[name] for name in having}


def _logs(trials: Sequence[Trial]) -> list[str] | None:
    """A log's scenes overlap, so logs are resampled whole. None where that changes nothing, or there is only one."""
    logs = [trial.log or f"scene {trial.seed}" for trial in trials]
    return logs if 1 < len(set(logs)) < len(logs) else None
