"""The detectors of an audit: which watch, and what they found."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from feint import zoo
from feint.auditing.aids import Aids
from feint.auditing.spec import as_texts, is_none
from feint.auditing.summary import CellSummary, Summary
from feint.detectors import DETECTORS
from feint.detectors.base import ALARM, DELAY, PEAK, Watch
from feint.metrics.intervals import Estimate, roc_area

# Their signals are measured anyway.
DEFAULT_DETECTORS = "reconstruction", "mad", "cusum"


def watches(typed: str | Sequence[str] | None, aids: Aids, more_defaults: Sequence[str]) -> list[Watch]:
    """A default is left out if no calibration suits it."""
    if typed is not None:
        return [aids.watch(text, f"--detector {text}") for text in as_texts(typed) if not is_none(text)]
    calibration = aids.calibration
    if not (calibration and (calibration.world == aids.world_hash or aids.is_named(zoo.DETECTOR))):
        return []
    names = dict.fromkeys((*DEFAULT_DETECTORS, *more_defaults))
    known = (name for name in names if DETECTORS.parse(name).signal in calibration.episodes[0])
    return [aids.watch(name, "--calibration") for name in known]


class Detection(NamedTuple):
    cell: CellSummary
    detector: str
    alarms: Estimate
    delay: float | None
    roc_area: float | None


def alarm_rates(cell: CellSummary) -> dict[str, Estimate]:
    return {name.removeprefix(ALARM): rate for name, rate in cell.metrics.items() if name.startswith(ALARM)}


def detections(summary: Summary) -> Iterator[Detection]:
    for cell in summary.cells:
        clean = summary.clean(cell) if cell.cell.settings["attack"] else None
        for label, rate in alarm_rates(cell).items():
            peaks = ([trial.metrics[PEAK + label] for trial in x.trials] if x else [] for x in (clean, cell))
            delay = cell.metrics.get(DELAY + label)
            yield Detection(cell, label, rate, delay.mean if delay else None, roc_area(*peaks))
