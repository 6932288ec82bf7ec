"""The report: one HTML file that needs no network."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from feint.agents.clip import Clip
from feint.auditing.detections import detections
from feint.auditing.spec import NONE
from feint.auditing.store import Store
from feint.auditing.summary import CellSummary, Summary
from feint.auditing.verdicts import verdicts
from feint.core.actions import action_label
from feint.core.model import AGENTS
from feint.report.columns import COLUMNS, HEADLINES, defence_label, present

MOST_FILMS = 12
TEMPLATES = Environment(
    loader=PackageLoader("feint.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Film:
    summary: CellSummary
    sheet: str  # a PNG with a row a step: the true frame, then the shown one
    actions: list[list[str]]  # clean and taken, as labels


def render_table(summary: Summary) -> str:
    return render("summary.html", summary)


def render_page(store: Store, summary: Summary) -> str:
    # Matplotlib takes half a second to import.
    from feint.report.curves import sweep_plots
    from feint.report.plot import damage_against_stealth

    attacked = [cell for cell in summary.cells if cell.cell.attack != NONE and cell.trials] or summary.cells
    worst_first = sorted(attacked, key=lambda cell: -(summary.damage(cell) or 0))[:MOST_FILMS]
    group = summary.manifest.groups[0]
    clips = [(cell, store.pictures(cell.cell.key, group, group[0], Clip.load)) for cell in worst_first]
    return render(
        "report.html",
        summary,
        stealth=present([name for name in COLUMNS if name not in HEADLINES[AGENTS]], summary.cells),
        plot=damage_against_stealth(summary),
        curves=sweep_plots(summary),
        detections=list(detections(summary)),
        films=[Film(cell, _sheet(clip), _labels(clip, summary.manifest.actions)) for cell, clip in clips if clip],
    )


def render(template: str, summary: Summary, **extra: object) -> str:
    return TEMPLATES.get_template(template).render(
        summary=summary,
        manifest=summary.manifest,
        headline=present(HEADLINES[summary.manifest.bench], summary.cells),
        columns=COLUMNS,
        verdicts=list(verdicts(summary)),
        defence_label=defence_label,
        **extra,
    )


def _labels(clip: Clip, names: list[str]) -> list[list[str]]:
    return [[action_label(action, names) for action in pair] for pair in clip.actions]


def _sheet(clip: Clip) -> str:
    buffer = io.BytesIO()
    sheet = np.concatenate([np.concatenate(np.split(pair, 2), 2) for pair in clip.frames], 1)
    Image.fromarray(sheet[0] if len(sheet) == 1 else np.moveaxis(sheet, 0, 2)).save(buffer, "PNG", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
