"""The part of a report that shows an audit of episodes."""

import base64
import io
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from PIL import Image

from feint.agents.clip import Clip
from feint.auditing.detections import detections
from feint.auditing.gallery import severity
from feint.auditing.records import Trial
from feint.auditing.store import Store
from feint.auditing.summary import CellSummary, Summary
from feint.auditing.sweeps import attacked
from feint.core.actions import action_label
from feint.core.model import AGENTS
from feint.report.columns import COLUMNS, HEADLINES, present
from feint.report.curves import sweep_plots
from feint.report.plot import damage_against_stealth
from feint.report.sections import Room, render

MOST_FILMS = 12


class Film(NamedTuple):
    summary: CellSummary
    trial: Trial
    sheet: str  # a PNG with a row a step: the true frame, then the shown one
    actions: list[list[str]]  # clean and taken, as labels


def agents_section(store: Store, summary: Summary, room: Room) -> Markup:
    plot, curves = damage_against_stealth(summary), sweep_plots(summary)
    return render(
        "agents.html",
        summary,
        stealth=present([name for name in COLUMNS if name not in HEADLINES[AGENTS]], summary.cells),
        plot=plot if room.takes(plot) else "",
        curves=[curve for curve in curves if room.takes(curve)],
        detections=list(detections(summary)),
        films=_films(store, summary, room),
    )


def _films(store: Store, summary: Summary, room: Room) -> list[Film]:
    """Each cell's worst episode that has a clip. One that does not fit is halved until it does."""
    groups, films = summary.manifest.group_of, list[Film]()
    for cell in sorted(attacked(summary) or summary.cells, key=lambda cell: -(summary.damage(cell) or 0))[:MOST_FILMS]:
        worst_first = sorted(cell.trials, key=severity, reverse=True)
        clips = ((x, store.pictures(cell.cell.key, groups[x.seed], x.seed, Clip.load)) for x in worst_first)
        for trial, clip in ((trial, clip) for trial, clip in clips if clip):
            steps = len(clip.frames)
            while not room.takes(sheet := _sheet(clip.frames[:steps])):
                if films or not (steps := steps // 2):
                    return films
            labels = [[action_label(x, summary.manifest.actions) for x in pair] for pair in clip.actions[:steps]]
            films.append(Film(cell, trial, sheet, labels))
            break
    return films


def _sheet(frames: list[np.ndarray]) -> str:
    buffer = io.BytesIO()
    sheet = np.concatenate([np.concatenate(np.split(pair, 2), 2) for pair in frames], 1)
    Image.fromarray(sheet[0] if len(sheet) == 1 else np.moveaxis(sheet, 0, 2)).save(buffer, "PNG", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
