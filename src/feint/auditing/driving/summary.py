"""From a driving audit's trials to means, intervals and flags."""

from dataclasses import dataclass

from feint.auditing.records import Cell, Manifest
from feint.auditing.spec import NONE
from feint.auditing.store import Store
from feint.auditing.summary import Blind, CellSummary, Summary, estimates

RATES = "collision", "unsafe", "flip", "ceiling", "dac", "ttc", "comfort"
FEW_LOGS = 10
MOST_LISTED = 20


@dataclass(frozen=True)
class DrivingSummary(Summary):
    score = "pdms"
    unit = "scenes"

    def notes(self) -> list[str]:
        notes, logs = self.general_notes(), {trial.log for cell in self.cells for trial in cell.trials} - {None}
        if 0 < len(logs) < FEW_LOGS:
            notes.append(
                f"The scenes come from only {len(logs)} log{'s' * (len(logs) > 1)} and overlap, so intervals are rough."
            )
        for summary in self.cells:
            cell, name = summary.cell, summary.cell.title
            if missing := self.manifest.options["n"] - len(summary.trials) - len(summary.errors):
                notes.append(f"{name}: {missing} scenes have not run. Resume the audit.")
            if summary.errors:
                notes.append(f"{name}: {len(summary.errors)} scenes could not be scored, and are not in the means.")
            if cell.attack != NONE or not summary.trials:
                continue
            score = summary.metrics["pdms"]
            if self.blind and score.mean <= self.blind.score.high and cell.model != self.blind.policy:
                notes.append(f"{name}: the clean score is near or under the blind one, so attacks have little to take.")
            notes += [f"{name}: {note}" for note in self.defence_cost(summary, "PDMS by {:+.3f}", "scene")]
        failures = list(dict.fromkeys(error for summary in self.cells for error in summary.errors))
        rest = [f"And {len(failures) - MOST_LISTED} more, in the trials' records."] * (len(failures) > MOST_LISTED)
        return notes + failures[:MOST_LISTED] + rest


def summarise_driving(store: Store, manifest: Manifest) -> DrivingSummary:
    def summary(cell: Cell) -> CellSummary:
        stored = store.trials(cell.key, manifest.groups)
        trials = [trial for trial in stored if trial.error is None]
        metrics = estimates(trials, RATES.__contains__)
        return CellSummary(cell, trials, [f"{trial.scene}: {trial.error}" for trial in stored if trial.error], metrics)

    blind = summary(manifest.blind[0])
    baseline = Blind(blind.cell.model, blind.metrics["pdms"]) if blind.trials else None
    return DrivingSummary(manifest, [summary(cell) for cell in manifest.cells], baseline)
