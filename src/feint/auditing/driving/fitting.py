"""Trains the offline and patch attacks of an audit, on scenes that it does not score."""

import copy
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from rich.progress import Progress

from feint.attacks import Situation
from feint.attacks.universal import Learned, TrainedAttack
from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan, Job
from feint.auditing.store import Store
from feint.auditing.workers import Counter, run_all
from feint.core.errors import FeintError
from feint.core.files import require_writable
from feint.core.progress import progress_bars
from feint.core.user_code import blamed_on, digest
from feint.core.weights import Weights, fingerprint, load_weights, save_weights
from feint.driving.readers.entries import Entry
from feint.driving.sources import Source
from feint.planners.drives import Pipeline

FORMAT = "feint-perturbation/1"
FITTING_TOWN = 2**32  # past the seeds of audits and of the planners' training
KEPT_PIXELS = 100_000_000  # more than this are read again in each epoch


def fit_attacks(plan: DrivingPlan, store: Store, show_progress: bool) -> DrivingPlan:
    """Each result is kept in the run folder, and its hash goes into its cells' settings."""
    jobs = [
        job for job in plan.jobs if isinstance(job.drive.attack, TrainedAttack) and job.drive.victim.planner.cameras
    ]
    if not jobs:
        return plan
    require_writable(folder := store.folder / "perturbations")
    about, entries = _training_scenes(plan)
    paths = {id(job): folder / f"{digest(_fit_settings(job, plan) | about)}.safetensors" for job in jobs}
    stop = threading.Event()

    def fit(job: Job, bars: Progress) -> None:
        with blamed_on(f"Training {job.attack} on {job.model}"):
            learned = _fit(job, plan, entries(), bars, stop)
        save_weights(paths[id(job)], FORMAT, Weights(plan.source.kind, {}, {"attack": job.attack, **about}, learned))

    with progress_bars(show_progress) as bars:
        missing = {paths[id(job)]: job for job in jobs if not paths[id(job)].exists()}
        run_all((partial(fit, job, bars) for job in missing.values()), plan.options.workers, stop)

    def fitted(job: Job) -> Job:
        if id(job) not in paths:
            return job
        tensors = load_weights(paths[id(job)], FORMAT).tensors
        learned = {name: values.float().to(plan.device) for name, values in tensors.items()}
        settings = job.settings | {"learned": {"file": paths[id(job)].name, "sha256": fingerprint(tensors)}}
        return job._replace(settings=settings, drive=replace(job.drive, learned=learned))

    return replace(plan, jobs=[fitted(job) for job in plan.jobs])


def _fit_settings(job: Job, plan: DrivingPlan) -> dict[str, object]:
    aimed_at = None if job.settings["ignore_defence"] else job.settings["defence"]
    unaffected = dict.fromkeys(("ignore_defence", "float_frames", "alignment"))
    return job.settings | unaffected | {"defence": aimed_at, "group_size": plan.options.group_size}


def _training_scenes(plan: DrivingPlan) -> tuple[dict[str, object], Callable[[], Iterator[Entry]]]:
    source = plan.source if plan.options.fit_on is None else Source.parse(plan.options.fit_on)
    if source.kind == "town":
        return {"trained_on": "town"}, replace(source, seed=FITTING_TOWN + plan.options.seed).entries
    scored = list(plan.source.entries(plan.options.n))
    ids = {entry.id for entry in scored}
    # Scenes of one log are half a second apart, so those of a scored log are not unseen.
    logs = {entry.log for entry in scored} - {None}

    def entries() -> Iterator[Entry]:
        return (entry for entry in source.entries() if entry.id not in ids and entry.log not in logs)

    if next(entries(), None) is None:
        raise FeintError(
            "An offline or patch attack is trained on scenes from logs that are not scored, and there are none. "
            "Lower -n, or name another source with --fit-on."
        )
    return {"trained_on": source.fingerprint(), "without": digest(sorted(ids))}, entries


def _fit(job: Job, plan: DrivingPlan, entries: Iterator[Entry], bars: Progress, stop: threading.Event) -> Learned:
    attack, size = job.drive.attack, plan.options.group_size or 1
    assert isinstance(attack, TrainedAttack)
    target: Pipeline = copy.deepcopy(job.drive.target or job.drive.victim)
    numbered, size = list(enumerate(itertools.islice(entries, attack.scenes))), min(size, attack.batch)
    groups: list[Callable[[int], Situation]] = []
    kept = 0

    def read(part: dict[int, Entry]) -> Reading:
        reading = Reading(part, FITTING_TOWN + plan.options.seed, plan.device)
        if not reading.batches(target.planner) or reading.errors:
            raise FeintError(f"A scene for training {job.attack} cannot be read. {next(iter(reading.errors.values()))}")
        return reading

    def reread(part: dict[int, Entry], which: int, epoch: int) -> Situation:
        return read(part).batches(target.planner)[which].group.situation(target, epoch)

    counter = Counter(partial(bars.update, bars.add_task(f"Training {job.attack} on {job.model}", note="")), stop)
    for first in range(0, len(numbered), size):
        counter.step(0)
        for which, batch in enumerate(read(part := dict(numbered[first : first + size])).batches(target.planner)):
            kept += sum(view.pixels[..., 0].size for views in batch.group.truth.views for view in views.values())
            groups.append(
                partial(batch.group.situation, target) if kept < KEPT_PIXELS else partial(reread, part, which)
            )
    counter.expect(attack.epochs * len(groups))
    with torch.no_grad():
        return attack.fit(groups, partial(counter.step, size, advance=1))
