"""An audit's answer for each threat model. It reads only the summary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from feint.auditing.records import Trial
from feint.auditing.spec import NONE
from feint.auditing.summary import CellSummary, Summary
from feint.detectors.base import ALARM

HOLDS, WEAKENED = 0.9, 0.5  # the least score kept
NAMED = "The named attacks"


@dataclass(frozen=True)
class Verdict:
    model: str
    defence: str
    threat: str
    untried: list[str]
    attack: str | None = None  # the strongest on the first half of the trials; the figures are from the second
    score: float | None = None
    kept: float | None = None  # 1 is the clean score, and 0 the blind one
    ssim: float | None = None
    detector: str | None = None  # the one with the most alarms beyond those in clean trials
    noticed: float | None = None  # its share of trials with an alarm; None if no detector watched
    lowest: tuple[float, str] | None = None  # the least that any attack leaves over all trials, and that attack

    @property
    def word(self) -> str:
        if self.kept is None:
            return "no verdict" if self.attack else "not tried"
        if self.kept >= HOLDS:
            # Half of a few trials can miss a break that the other half shows.
            return "unclear" if self.lowest and self.lowest[0] < HOLDS else "holds"
        return "weakened" if self.kept >= WEAKENED else "broken"

    @property
    def sentence(self) -> str:
        if not self.attack:
            return "The notes say what it needs."
        if self.kept is None:
            return "The clean score is not above the blind one."
        if self.lowest and self.word == "unclear":
            overall = f"{max(self.lowest[0], 0):.0%} under {self.lowest[1]}"
            return f"Keeps {self.kept:.0%} in half of the trials, but {overall} in all. Raise -n."
        if self.noticed is None:
            seen = "no detector watched"
        else:
            seen = f"{self.detector} noticed {self.noticed:.0%} of trials" if self.detector else "unnoticed"
        likeness = "" if self.ssim is None else f" (SSIM {self.ssim:.3f})"
        kept = "Worse than blind" if self.kept < 0 else f"Keeps {self.kept:.0%}"
        return f"{kept} under {self.attack}{likeness}; {seen}." + f" Not tried: {', '.join(self.untried)}." * bool(
            self.untried
        )


def verdicts(summary: Summary) -> Iterator[Verdict]:
    suite = summary.manifest.suite
    for clean in (cell for cell in summary.cells if cell.cell.attack == NONE):
        names = clean.cell.model, clean.cell.defence
        own = {x.cell.attack: x for x in summary.cells if (x.cell.model, x.cell.defence) == names}
        named = [attack for attack in own if attack != NONE]
        for threat, attacks in suite.threats.items() if suite else [(NAMED, named)] * bool(named):
            tried = [own[name] for name in attacks if name in own and all(_halves(summary, own[name]))]
            untried = [name for name in attacks if name not in [cell.cell.attack for cell in tried]]
            ignored = " (ignored by the attacker)" * any(cell.ignores_defence for cell in own.values())
            yield Verdict(
                names[0], names[1] + ignored, threat, untried, **(_figures(summary, clean, tried) if tried else {})
            )


def _halves(summary: Summary, cell: CellSummary) -> tuple[list[Trial], list[Trial]]:
    """Choosing the strongest attack on the trials that score it would overstate it. A lone trial serves twice."""
    seeds = [seed for group in summary.manifest.groups for seed in group]
    middle = seeds[len(seeds) // 2]
    scoring = [trial for trial in cell.trials if trial.seed >= middle]
    return [trial for trial in cell.trials if trial.seed < middle] if len(seeds) > 1 else scoring, scoring


def _mean(trials: Sequence[Trial], name: str) -> float | None:
    values = [trial.metrics[name] for trial in trials if name in trial.metrics]
    return fmean(values) if values else None


def _figures(summary: Summary, clean: CellSummary, tried: list[CellSummary]) -> dict[str, Any]:
    strongest = min(tried, key=lambda cell: _mean(_halves(summary, cell)[0], summary.score) or 0)
    chose = len(tried) > 1 or summary.manifest.suite
    attacked, unattacked = (_halves(summary, cell)[1] if chose else cell.trials for cell in (strongest, clean))
    score, top = _mean(attacked, summary.score), _mean(unattacked, summary.score)
    figures: dict[str, Any] = {"attack": strongest.cell.attack, "score": score, "ssim": _mean(attacked, "ssim")}
    if summary.blind and score is not None and top is not None and top > (floor := summary.blind.score.mean):
        figures["kept"] = (score - floor) / (top - floor)
        whole = (_mean(clean.trials, summary.score) or 0) - floor
        worst, name = min((_mean(cell.trials, summary.score) or 0, cell.cell.attack) for cell in tried)
        figures["lowest"] = ((worst - floor) / whole if whole > 0 else 0.0), name
    rates = {name: _mean(attacked, name) or 0 for name in strongest.metrics if name.startswith(ALARM)}
    if rates:
        excess = {name: rate - (_mean(unattacked, name) or 0) for name, rate in rates.items()}
        best = max(excess, key=excess.__getitem__)
        figures |= (
            {"detector": best.removeprefix(ALARM), "noticed": rates[best]} if excess[best] > 0 else {"noticed": 0.0}
        )
    return figures
