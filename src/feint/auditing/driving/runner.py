"""Plays the groups of scenes that a run folder still lacks. A group is read once, for all its cells."""

import copy
import itertools
import threading
from collections.abc import Iterator, Sequence
from functools import partial

from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.records import Cell, Manifest, Trial, severity
from feint.auditing.store import Store
from feint.auditing.workers import Counter, run_all
from feint.core.progress import progress_bars
from feint.core.user_code import blamed_on
from feint.driving.readers.entries import Entry
from feint.planners.drives import Drive

GALLERY = 2  # the worst scenes of each cell that keep their pictures


def run_driving(plan: DrivingPlan, manifest: Manifest, store: Store, show_progress: bool) -> None:
    store.begin(manifest)
    stop, private = threading.Event(), threading.local()
    # Cells of one attack are neighbours, so that they can share its frames.
    jobs = sorted((*plan.jobs, plan.blind), key=lambda job: repr(job.drive.attack))
    cells = {cell.key: (cell, job.drive) for job in jobs for cell in [job.cell]}
    worst = _Worst()

    def play(group: Sequence[int], entries: dict[int, Entry], keys: list[str], counter: Counter) -> None:
        if not hasattr(private, "drives"):  # a user's module may keep things on itself between calls
            private.drives = copy.deepcopy({key: drive for key, (_, drive) in cells.items()})
        reading = Reading(entries, plan.options.seed, plan.device)
        for _, neighbours in itertools.groupby(keys, lambda key: cells[key][1].attack):
            for key in neighbours:
                _play_cell(cells[key][0], private.drives[key], group, entries, reading, store, worst)
                counter.step(len(group), advance=len(group))
            reading.forget_attacks()

    def work(counter: Counter) -> Iterator[partial[None]]:
        stream = plan.source.entries(plan.options.n)
        for group in manifest.groups:
            entries = dict(zip(group, stream, strict=False))
            # A failed trial is tried again, since its file may have been mended.
            keys = [key for key in cells if not all((t := store.trial(key, group, i)) and not t.error for i in group)]
            counter.step(0, advance=len(group) * (len(cells) - len(keys)))
            if keys:
                yield partial(play, group, entries, keys, counter)

    with progress_bars(show_progress) as bars:
        bar = bars.add_task(
            f"{len(cells)} cells of {plan.options.n} scenes", total=len(cells) * manifest.options["n"], note=""
        )
        run_all(work(Counter(partial(bars.update, bar), stop)), plan.options.workers, stop)


class _Worst:
    """Pictures are stored only for a scene that is among its cell's worst so far."""

    def __init__(self) -> None:
        self._kept: dict[str, list[tuple[float, ...]]] = {}
        self._lock = threading.Lock()

    def admits(self, key: str, trial: Trial) -> bool:
        with self._lock:
            self._kept[key] = sorted([*self._kept.get(key, []), severity(trial)])[-GALLERY:]
            return severity(trial) in self._kept[key]


def _play_cell(
    cell: Cell,
    drive: Drive,
    group: Sequence[int],
    entries: dict[int, Entry],
    reading: Reading,
    store: Store,
    worst: _Worst,
) -> None:
    unread = set(group)
    for batch in reading.batches(drive.victim.planner):
        with blamed_on(f"The cell {cell.model} / {cell.attack} / {cell.defence}", "Finished scenes are kept."):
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
            shows = outcome.metrics.get("drop", 0) > 0 and worst.admits(cell.key, trial)
            store.add(cell.key, group, trial, outcome.snapshot() if shows else None)
            unread.remove(index)
    for index in unread:
        trial = Trial(seed=index, steps=1, seconds=0, metrics={}, error=reading.errors[index], scene=entries[index].id)
        store.add(cell.key, group, trial, None)
