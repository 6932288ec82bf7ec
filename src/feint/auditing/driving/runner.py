"""A job for each group of scenes that a run folder still lacks. A group is read once, for all its cells."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch

from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.gallery import WORST_SCENES, Gallery
from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.runner import Ledger
from feint.core.user_code import blamed_on
from feint.driving.parcels import portable
from feint.driving.readers.entries import Entry
from feint.planners.drives import Drive
from feint.workers.jobs import Bar, Job, Reporter, Work


class _Drives(NamedTuple):
    cells: dict[str, tuple[Cell, Drive]]
    seed: int
    device: torch.device
    gallery: Gallery


def scene_jobs(plan: DrivingPlan, manifest: Manifest, ledger: Ledger) -> Iterator[Job]:
    # Cells of one attack are neighbours, so that they can share its frames.
    rows = sorted((*plan.rows, plan.blind), key=lambda row: repr(row.drive.attack))
    cells = {cell.key: (cell, row.drive) for row in rows for cell in [row.cell]}
    drives, n = _Drives(cells, plan.options.seed, plan.device, Gallery(WORST_SCENES)), manifest.options["n"]
    bar, stream = Bar(ledger.bars, f"{len(cells)} cells of {n} scenes", len(cells) * n), plan.source.entries(n)

    def store(group: Sequence[int], key: str, trials: list[tuple[Trial, bytes | None]]) -> None:
        for trial, pictures in trials:
            ledger.store.add(key, group, trial, pictures)

    def for_sending(keys: list[str], entries: dict[int, Entry], own_disk: bool) -> Work:
        if plan.source.kind != "town":  # whose scenes are made from their numbers
            entries = {index: portable(entry, own_disk) for index, entry in entries.items()}
        return partial(_play_group, keys, entries)

    for group in manifest.groups:
        entries, keys = dict(zip(group, stream, strict=False)), [key for key in cells if ledger.claim(key, group)]
        bar.step(0, advance=len(group) * (len(cells) - len(keys)))
        if keys:
            work, title = partial(_play_group, keys, entries), f"Scenes {group[0]} to {group[-1]}"
            yield Job(title, drives, work, bar, partial(store, group), partial(for_sending, keys, entries))


def _play_group(keys: list[str], entries: dict[int, Entry], drives: _Drives, reporter: Reporter) -> None:
    reading = Reading(entries, drives.seed, drives.device)
    for _, neighbours in itertools.groupby(keys, lambda key: drives.cells[key][1].attack):
        for key in neighbours:
            reporter.result(key, list(_trials(*drives.cells[key], entries, reading, drives.gallery)))
            reporter.step(len(entries), advance=len(entries))
        reading.forget_attacks()


def _trials(
    cell: Cell, drive: Drive, entries: dict[int, Entry], reading: Reading, gallery: Gallery
) -> Iterator[tuple[Trial, bytes | None]]:
    unread = set(entries)
    for batch in reading.batches(drive.victim.planner):
        with blamed_on(f"The cell {cell.title}", "Finished scenes are kept."):
            outcomes = batch.group.play(drive)
        for index, outcome in zip(batch.indices, outcomes, strict=True):
            scene, seconds = reading.scenes[index], outcome.seconds + batch.seconds
            trial = Trial(
                seed=index,
                steps=1,
                seconds=seconds,
                metrics=outcome.metrics,
                error=outcome.error,
                scene=scene.id,
                log=scene.log,
            )
            shows = outcome.metrics.get("drop", 0) > 0 and gallery.admits(cell.key, trial)
            yield trial, outcome.snapshot().to_bytes() if shows else None
            unread.remove(index)
    for index in unread:
        error, scene_id = reading.errors[index], entries[index].id
        yield Trial(seed=index, steps=1, seconds=0, metrics={}, error=error, scene=scene_id), None
