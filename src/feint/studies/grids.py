"""From a study to the arguments of its audits."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from feint.auditing.records import Manifest, Part
from feint.core.errors import FeintError, unknown_name
from feint.studies.files import Section, Study

MOST_AUDITS, MOST_CELLS, MOST_TRIALS = 200, 5000, 10_000_000
FILES = "world_model", "director", "calibration"


class Expanded(NamedTuple):
    part: Part  # without its audits' ids
    audits: list[dict[str, Any]]


def expand(study: Study, quick: bool, only: Sequence[str]) -> list[Expanded]:
    sections = _chosen(study.parts or [study], only)
    grids = [_grid(study, section, quick) for section in sections]
    _require_within_limits(grids)
    return [_expanded(study, *pair, quick) for pair in zip(sections, grids, strict=True)]


def require_distinct_episodes(manifests: Sequence[Manifest]) -> None:
    """Of one part. A `town` seed makes other scenes, but a game's is only the first of `n`."""
    for first, second in itertools.combinations(manifests, 2):
        seeds = [range(x.groups[0][0], x.groups[-1][-1] + 1) for x in (first, second)]
        if first.cells[0].key == second.cells[0].key and (seeds[0][0] in seeds[1] or seeds[1][0] in seeds[0]):
            raise FeintError(
                f"The seeds {first.options['seed']} and {second.options['seed']} would play the same episodes of "
                f"{first.task}: each plays n={len(seeds[0])}, counting up from itself. "
                f"Space them, as in seeds = [0, {len(seeds[0])}], or give one seed and raise n."
            )


def _chosen(sections: list[Section], only: Sequence[str]) -> list[Section]:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]+", "-", name.strip().lower())

    known = {plain(section.name) for section in sections}
    for name in {plain(name) for name in only} - known:
        raise unknown_name("part", name, known)
    return [x for x in sections if (plain(x.name) in map(plain, only) if only else not x.optional)]


def _grid(study: Study, section: Section, quick: bool) -> dict[str, Any]:
    grid = {"seeds": [0]} | study.typed() | section.typed()
    grid |= study.quick.typed() | section.quick.typed() if quick else {}
    for key in ("tasks", "seeds", "models"):
        if key in grid or key == "tasks":
            if not grid.get(key):
                raise FeintError(f"'{section.name or study.name}' has no {key}. List at least one, as {key} = [...].")
            grid[key] = list(dict.fromkeys(grid[key]))
    return grid


def _require_within_limits(grids: Sequence[dict[str, Any]]) -> None:
    audits = cells = trials = 0
    for grid in grids:
        own = len(grid["tasks"]) * len(grid["seeds"])
        sizes = [len(grid.get(key) or [None]) for key in ("models", "attacks", "defences")]
        own_cells = own * math.prod([*sizes, *(sweep.count(",") + 1 for sweep in grid.get("sweeps", ()))])
        audits, cells, trials = audits + own, cells + own_cells, trials + own_cells * grid.get("n", 1)
    counts = {"audits (tasks times seeds)": audits, "cells": cells, "trials": trials}
    for (name, count), most in zip(counts.items(), (MOST_AUDITS, MOST_CELLS, MOST_TRIALS), strict=True):
        if count > most:
            raise FeintError(f"The study has {count:,} {name}, and the limit is {most:,}. Split it, or use --only.")


def _expanded(study: Study, section: Section, grid: dict[str, Any], quick: bool) -> Expanded:
    audits, left_out = [], []

    def is_there(file: str, task: str) -> bool:
        """One that no command is given for is left to the audit, which refuses it if it is missing."""
        command = study.made_by.get(file.removesuffix(":bare"))
        if command and not Path(_for(task, file.removesuffix(":bare"))).exists():
            left_out.append(f"{_for(task, file)} is left out until `{_for(task, command)}` has made it.")
            return False
        return True

    for task in grid["tasks"]:
        arguments = {key: value for key, value in grid.items() if key not in ("tasks", "seeds", "models")}
        arguments |= {key: _for(task, grid[key]) for key in FILES if key in grid}
        models = [_for(task, model) for model in grid.get("models", ()) if is_there(model, task)]
        if all(is_there(grid[key], task) for key in FILES if key in grid) and (models or "models" not in grid):
            if quick and not (study.quick.typed() or section.quick.typed()):
                arguments |= {"quick": True, "n": None, "max_steps": None}
            audits += [arguments | {"task": task, "model": models or None, "seed": seed} for seed in grid["seeds"]]
    about = section.about if section is not study else ""
    published = list(_published(section, grid))
    part = Part(name=section.name, about=about, metrics=section.metrics, published=published, left_out=left_out)
    return Expanded(part, audits)


def _for(task: str, text: str) -> str:
    return text.replace("{task}", task.partition(":")[0].strip().lower())


def _published(section: Section, grid: dict[str, Any]) -> Iterator[dict[str, str]]:
    attacks = grid.get("attacks", [])
    for metric, rows in section.published.items():
        for row, values in rows.items():
            if len(names := row.split(" / ")) != 3 or len(values) != len(attacks):
                raise FeintError(
                    f"The published row '{row}' must be named 'TASK / MODEL / DEFENCE', "
                    f"and have a value for each of the {len(attacks)} attacks."
                )
            task, model, defence = (name.strip() for name in names)
            for attack, value in zip(attacks, map(str, values), strict=True):
                labels = {"task": task, "model": _for(task, model), "attack": attack, "defence": defence}
                yield from [labels | {"metric": metric, "value": value}] * bool(value)
