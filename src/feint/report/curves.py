"""Scores against an attack's option, as inline SVG."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from feint.auditing.summary import Summary
from feint.auditing.sweeps import Ladder, attacked, curves
from feint.report.columns import COLUMNS, present
from feint.report.plot import COLOURS, STYLE, add_legend, inline_svg

BESIDE_THE_SCORE = "ssim", "deviation", "reconstruction"
IN_GREY_LEVELS = "eps", "change"
LINES = [{"color": colour, "linestyle": dashes, "marker": "o"} for dashes in ("-", "--", "-.") for colour in COLOURS]


def places(option: str, ladder: Ladder) -> list[float]:
    return [float(value) * (255 if option in IN_GREY_LEVELS else 1) for value in ladder.rungs]


def _draw(axes: Axes, option: str, ladders: Sequence[Ladder], metric: str) -> list[tuple[Artist, str]]:
    legend: list[tuple[Artist, str]] = []
    for ladder, style in zip(ladders, cycle(LINES), strict=False):
        if all(metric in cell.metrics for cell in ladder.rungs.values()):
            mean, low, high = np.array([cell.metrics[metric] for cell in ladder.rungs.values()]).T
            legend.append((axes.plot(places(option, ladder), mean, **style)[0], ladder.title))  # type: ignore[arg-type]
            axes.fill_between(places(option, ladder), low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.set(xlabel=option + ", in grey levels" * (option in IN_GREY_LEVELS), ylabel=COLUMNS[metric].title)
    return legend


def sweep_plots(summary: Summary) -> list[str]:
    plots = []
    for option, ladders in curves(summary).items():
        with rc_context(STYLE):  # type: ignore[arg-type]
            beside = list(present(BESIDE_THE_SCORE, attacked(summary)))
            rows = len(beside) // 2 + 1
            figure = Figure(figsize=(8, 0.6 + 2.6 * rows), layout="constrained")
            damage, *others = (figure.add_subplot(rows, 2, place + 1) for place in range(len(beside) + 1))
            legend = _draw(damage, option, ladders, summary.score)
            for axes, metric in zip(others, beside, strict=True):
                _draw(axes, option, ladders, metric)
            if summary.blind:
                legend.append((damage.axhline(summary.blind.score.mean, color="grey", linestyle=":"), "blind baseline"))
            add_legend(figure, legend)
            plots.append(inline_svg(figure))
    return plots
