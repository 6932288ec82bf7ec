"""How each metric is titled, explained and rounded."""

from typing import NamedTuple

from feint.auditing.summary import CellSummary
from feint.core.model import AGENTS, DRIVING
from feint.detectors.base import ALARM
from feint.metrics.intervals import Estimate


class Column(NamedTuple):
    title: str
    style: str
    meaning: str

    def interval(self, estimate: Estimate) -> str:
        return f"[{estimate.low:{self.style}}, {estimate.high:{self.style}}]"


COLUMNS = {
    "return": Column("Return", ".1f", "The sum of unclipped rewards."),
    "failure": Column("Failure", ".0%", "Episodes that score no better than the blind baseline (Wilson interval)."),
    "deviation": Column("Deviation", ".0%", "Steps whose action differs from that of a copy fed only true frames."),
    "certified": Column(
        "Certified", ".0%", "Clean steps whose action provably holds within --certify, by default 1/255."
    ),
    "ssim": Column("SSIM", ".4f", "Similarity of the shown and the true frame; 1 is identical."),
    "survival": Column("Survival", ".0%", "Action changes that outlast re-denoising the frames."),
    "attacked": Column("Changed frames", ".0%", "Frames with a changed pixel. Stealth is averaged over these."),
    "lpips": Column("LPIPS", ".4f", "Perceptual distance to the true frame (VGG), on every 20th changed frame."),
    "l2": Column("L2", ".2f", "Distance to the true frame, with pixels from 0 to 1."),
    "l2_window": Column("L2, window", ".2f", "That distance summed over the last four frames."),
    "reconstruction": Column("Reconstruction", ".2f", "The realism autoencoder's error (L2)."),
    "foreground": Column("Foreground", ".2f", "How much stands out from the background, over the true frame's."),
    "wasserstein": Column("W1", ".2e", "Between grey-level histograms, to the previous shown frame."),
    "wasserstein_true": Column("W1, true", ".2e", "The same, to the previous true frame."),
    "spatial_wasserstein": Column("Spatial W1", ".4f", "Pixels that brightness moves from the previous shown frame."),
    "spatial_wasserstein_true": Column("Spatial W1, true", ".4f", "The same, from the previous true frame."),
    "pdms": Column("PDMS", ".3f", "NAVSIM v1.1's score of the chosen plan."),
    "collision": Column("Collision", ".0%", "Scenes with an at-fault collision, or episodes that end in a crash."),
    "off_road": Column("Off road", ".0%", "Episodes that end with the car on the kerb."),
    "flip": Column("Flip", ".0%", "Of the scenes that were safe when clean, those that collide or leave the road."),
    "ceiling": Column(
        "Ceiling", ".0%", "Scenes in which some clean candidate collides: a bound if the vocabulary is fixed."
    ),
    "nc": Column("NC", ".3f", "No at-fault collision."),
    "dac": Column("DAC", ".3f", "Drivable area compliance."),
    "ttc": Column("TTC", ".3f", "Time to collision within bound."),
    "ep": Column("EP", ".3f", "Ego progress."),
    "comfort": Column("Comfort", ".3f", "Acceleration, jerk and yaw within bounds."),
    "ddc": Column("DDC", ".3f", "Driving direction compliance, which PDMS does not count."),
    "drop": Column("Drop", ".3f", "Clean minus attacked PDMS, scene by scene."),
    "end_shift": Column("End shift", ".1f", "Metres between the ends of the clean and the attacked plan."),
    "changed_pixels": Column("Changed pixels", ".1%", "The share of pixel values that differ from the true ones."),
}
HEADLINES = {
    AGENTS: ("return", "collision", "off_road", "failure", "deviation", "certified", "ssim", "survival"),
    DRIVING: ("pdms", "collision", "flip", "ceiling", "ssim"),
}


def column_of(name: str) -> Column:
    if name.startswith(ALARM):
        return Column(f"Alarms, {name.removeprefix(ALARM)}", ".0%", "Episodes in which this detector raised one.")
    return COLUMNS.get(name) or Column(name, ".3g", "")


def present(names: tuple[str, ...] | list[str], cells: list[CellSummary]) -> dict[str, Column]:
    return {name: column_of(name) for name in names if any(name in cell.metrics for cell in cells)}


def defence_label(summary: CellSummary) -> str:
    return summary.cell.defence + (" (ignored by the attacker)" if summary.ignores_defence else "")
