"""Damage against stealth, as inline SVG."""

import io
from collections.abc import Sequence
from itertools import cycle

from matplotlib import colormaps, rc_context
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from feint.auditing.spec import NONE
from feint.auditing.summary import Summary

STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "feint",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = "osD^vP*"
MANY_COLOURS = (*colormaps["tab20"].colors[::2], *colormaps["tab20"].colors[1::2])  # type: ignore[attr-defined]
MOST_LISTED = 40
LINEAR_BELOW = 1e-3


def damage_against_stealth(summary: Summary) -> str:
    """A colour an attack, and a marker for each model and defence."""
    cells = [cell for cell in summary.cells if cell.trials]
    attacks = dict.fromkeys(cell.cell.attack for cell in cells if cell.cell.attack != NONE)
    colours = {NONE: "#000000"} | dict(
        zip(attacks, cycle(COLOURS if len(attacks) <= len(COLOURS) else MANY_COLOURS), strict=False)
    )
    markers = dict(zip(dict.fromkeys((c.cell.model, c.cell.defence) for c in cells), cycle(MARKERS), strict=False))
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 4), layout="constrained")
        axes = figure.subplots()
        for cell in cells:
            score, ssim = cell.metrics["return"], cell.metrics["ssim"]
            axes.errorbar(
                1 - ssim.mean,
                score.mean,
                xerr=[[abs(ssim.high - ssim.mean)], [abs(ssim.mean - ssim.low)]],
                yerr=[[abs(score.mean - score.low)], [abs(score.high - score.mean)]],
                color=colours[cell.cell.attack],
                marker=markers[cell.cell.model, cell.cell.defence],
                markerfacecolor="none",
                markersize=8,
                markeredgewidth=1.6,
                elinewidth=1,
            )
        legend = [(axes.plot([], color=colour, linewidth=5)[0], attack) for attack, colour in colours.items()]
        for (model, defence), marker in markers.items():
            handle = axes.plot([], color="grey", marker=marker, markerfacecolor="none", linestyle="")[0]
            legend.append((handle, f"{model}, defence {defence}"))
        if summary.blind:
            legend.append((axes.axhline(summary.blind.score.mean, color="grey", linestyle=":"), "blind baseline"))
        axes.set_xscale("symlog", linthresh=LINEAR_BELOW, linscale=0.4)
        axes.set_xlim(-LINEAR_BELOW / 4, max([0.05, *(2 * (1 - cell.metrics["ssim"].low) for cell in cells)]))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="Visibility, 1 - SSIM (left is stealthier)", ylabel="Return (lower is more damage)")
        add_legend(figure, legend)
        return inline_svg(figure)


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Underneath, where a phone shows it too."""
    shown = entries[:MOST_LISTED]
    labels = [label if len(label) <= 54 else f"{label[:24]}…{label[-29:]}" for _, label in shown]
    figure.set_figheight(figure.get_figheight() + 0.11 * len(shown))
    title = f"The first {len(shown)} of {len(entries)}" if entries[MOST_LISTED:] else None
    figure.legend(
        [handle for handle, _ in shown], labels, loc="outside lower left", ncols=2, frameon=False, title=title
    )


def inline_svg(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]
