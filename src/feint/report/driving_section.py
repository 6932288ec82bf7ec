"""The part of a report that shows an audit of scenes."""

import base64
import io
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray
from PIL import Image

from feint.auditing.driving import analysis
from feint.auditing.gallery import WORST_SCENES, severity
from feint.auditing.records import Trial
from feint.auditing.store import Store
from feint.auditing.summary import CellSummary, Summary
from feint.auditing.sweeps import attacked, ladders
from feint.driving.camera.render import View
from feint.driving.plots import draw_plans
from feint.planners.snapshot import Snapshot
from feint.report import driving_plots
from feint.report.columns import present
from feint.report.curves import sweep_plots
from feint.report.sections import Room, render

MOST_EXHIBITS = 8
LEAST_WIDTH = 448  # small views are enlarged, so that a plan is a thin line on them
SUB_SCORES = "nc", "dac", "ttc", "ep", "comfort", "ddc", "drop", "end_shift", "changed_pixels"
CLEAN, ATTACKED = driving_plots.PLAN_COLOURS


class Exhibit(NamedTuple):
    cell: CellSummary
    trial: Trial
    above: str
    true: str
    shown: str
    difference: str


def driving_section(store: Store, summary: Summary, room: Room) -> Markup:
    budgets, margins = ladders(summary, "eps"), driving_plots.margins(summary)
    budget_plot = driving_plots.budgets(budgets) if budgets else ""
    return render(
        "driving.html",
        summary,
        analysis=analysis,
        sub_scores=present(SUB_SCORES, summary.cells),
        margins=margins if room.takes(margins) else "",
        curves=[curve for curve in sweep_plots(summary) if room.takes(curve)],
        attacked=attacked(summary),
        ablations=ladders(summary, "cameras"),
        budgets=budgets,
        budget_plot=budget_plot if room.takes(budget_plot) else "",
        exhibits=[x for x in _exhibits(store, summary) if room.takes(x.above, x.true, x.shown, x.difference)],
    )


def _exhibits(store: Store, summary: Summary) -> list[Exhibit]:
    """Each cell's worst scene, and then its next. No scene is shown twice."""
    groups = summary.manifest.group_of
    cells = sorted(attacked(summary), key=lambda cell: -cell.metrics["collision"].mean)
    worst = [(cell, sorted(cell.trials, key=severity, reverse=True)[:WORST_SCENES]) for cell in cells]
    exhibits: dict[str | None, Exhibit] = {}
    for cell, trial in (
        (cell, trials[rank]) for rank in range(WORST_SCENES) for cell, trials in worst if rank < len(trials)
    ):
        if len(exhibits) < MOST_EXHIBITS and trial.scene not in exhibits:
            snapshot = store.pictures(cell.cell.key, groups[trial.seed], trial.seed, Snapshot.load)
            exhibits |= {trial.scene: _exhibit(cell, trial, snapshot)} if snapshot and snapshot.pixels else {}
    return list(exhibits.values())


def _exhibit(cell: CellSummary, trial: Trial, snapshot: Snapshot) -> Exhibit:
    def row(which: int, colour: str) -> list[NDArray[np.uint8]]:
        views = [View(snapshot.scene.cameras[name], pair[which]) for name, pair in snapshot.pixels.items()]
        return [
            draw_plans(view.resized(max(LEAST_WIDTH, view.camera.width)), snapshot.plans[which], [colour])
            for view in views
        ]

    changes = [pair[1].astype(float) - pair[0] for pair in snapshot.pixels.values()]
    gain = 127 / max(1, *(np.abs(change).max() for change in changes))
    difference = [(128 + gain * change).astype(np.uint8) for change in changes]
    above = driving_plots.from_above(snapshot)
    return Exhibit(cell, trial, above, _strip(row(0, CLEAN)), _strip(row(1, ATTACKED)), _strip(difference))


def _strip(images: list[NDArray[np.uint8]]) -> str:
    tallest, buffer = max(map(len, images)), io.BytesIO()
    joined = np.hstack([np.pad(image, ((0, tallest - len(image)), (0, 0), (0, 0))) for image in images])
    Image.fromarray(joined).save(buffer, "PNG", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
