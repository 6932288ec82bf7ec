"""The figures of a driving report."""

import base64
import io
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from feint.auditing.driving.analysis import smallest_budgets
from feint.auditing.spec import NONE
from feint.auditing.summary import Summary
from feint.auditing.sweeps import Ladder
from feint.driving.pdm.scoring import simulate
from feint.driving.plots import birds_eye
from feint.planners.snapshot import Snapshot
from feint.report.curves import LINES, places
from feint.report.plot import COLOURS, STYLE, add_legend, inline_svg

PLAN_COLOURS = "#00c060", "#ff3b30"


def margins(summary: Summary) -> str:
    clean = [cell for cell in summary.cells if cell.cell.attack == NONE and "margin" in cell.metrics]
    if not clean:
        return ""
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        axes, legend = figure.subplots(), []
        for cell, colour in zip(clean, cycle(COLOURS), strict=False):
            line = axes.ecdf([t.metrics["margin"] for t in cell.trials if "margin" in t.metrics], color=colour)
            legend.append((line, cell.cell.model + f", {cell.cell.defence}" * bool(cell.cell.settings["defence"])))
        axes.axvline(0, color="grey", linestyle=":")
        axes.set_xscale("symlog", linthresh=0.1)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="Best safe score minus best unsafe score", ylabel="Share of scenes with less")
        add_legend(figure, legend)
        return inline_svg(figure)


def budgets(ladders: list[Ladder]) -> str:
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        axes, legend = figure.subplots(), []
        for ladder, style in zip(ladders, cycle(LINES), strict=False):
            if least := list(smallest_budgets(ladder).values()):
                flipped = [np.mean(np.less_equal(least, eps)) for eps in ladder.rungs]
                legend.append((axes.plot(places("eps", ladder), flipped, **style)[0], ladder.title))  # type: ignore[arg-type]
        axes.set(xlabel="eps, in grey levels", ylabel="Scenes flipped by then", ylim=(0, 1.02))
        add_legend(figure, legend)
        return inline_svg(figure)


def from_above(snapshot: Snapshot) -> str:
    """As a base64 PNG. The paths are those that the ego really drives when it tracks each plan."""
    figure, buffer = Figure(figsize=(3.2, 3.2)), io.BytesIO()
    driven = simulate(snapshot.scene, snapshot.plans)[:, 1:, :3]
    birds_eye(snapshot.scene, driven, figure.add_axes((0, 0, 1, 1)), PLAN_COLOURS).set(xticks=[], yticks=[])
    figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()
