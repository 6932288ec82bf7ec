"""The detectors of an audit: which watch, and what they found."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from feint import zoo
from feint.auditing.aids import Aids
from feint.auditing.spec import as_texts, is_none
from feint.auditing.summary import CellSummary, Summary
from feint.core.errors import FeintError
from feint.detectors import DETECTORS
from feint.detectors.base import ALARM, DELAY, PEAK, Watch
from feint.detectors.files import load_calibration
from feint.metrics.intervals import Estimate, roc_area

# Their signals are measured anyway.
DEFAULT_DETECTORS = "reconstruction", "mad", "cusum"


def watches(typed: str | Sequence[str] | None, aids: Aids) -> list[Watch]:
    """Without a calibration that suits the world model, the defaults are left out."""
    texts = [text for text in as_texts(DEFAULT_DETECTORS if typed is None else typed) if not is_none(text)]
    detectors = {text: DETECTORS.parse(text) for text in texts}
    if not detectors or (typed is None and not aids.path(zoo.DETECTOR)):
        return []
    if typed is not None:
        aids.required(zoo.WORLD_MODEL, "--detector")
    calibration = load_calibration(aids.required(zoo.DETECTOR, "--detector"))
    if calibration.world == aids.world_hash:
        return [detector.calibrated(label, calibration.episodes) for label, detector in detectors.items()]
    if typed is None and not aids.is_named(zoo.DETECTOR):
        return []
    raise FeintError(
        "The detectors were calibrated with another world model. "
        f"Run `feint train detector {aids.typed} --world-model FILE`, and give its file as --calibration."
    )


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
