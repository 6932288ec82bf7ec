"""Planners in `city`: each episode is a run of scenes, every one the result of the plan before."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from feint.agents.clip import Clip
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.runner import run_groups
from feint.auditing.store import Store
from feint.auditing.workers import Counter
from feint.core.model import Observation
from feint.core.user_code import blamed_on
from feint.envs.journey import LONGEST, Journey
from feint.planners.drives import Drive, Group, failure_of


@dataclass
class _Running:
    seed: int
    journey: Journey
    seconds: float = 0.0
    likenesses: list[float] = field(default_factory=list)


def run_in_city(plan: DrivingPlan, manifest: Manifest, store: Store, show_progress: bool) -> None:
    drives = {job.cell.key: job.drive for job in (*plan.jobs, plan.blind)}

    def play(cell: Cell, group: Sequence[int], counter: Counter) -> None:
        clip = Clip() if group is manifest.groups[0] else None
        with blamed_on(f"The cell {cell.model} / {cell.attack} / {cell.defence}", "Finished trials are kept."):
            for trial in _episodes(plan, copy.deepcopy(drives[cell.key]), group, counter, clip):
                filmed = clip if clip and clip.frames and trial.seed == group[0] else None
                store.add(cell.key, group, trial.model_copy(update={"policy": cell.model}), filmed)
                counter.step(0, advance=1)

    run_groups(manifest, store, play, plan.options.workers, show_progress)


@torch.no_grad()
def _episodes(
    plan: DrivingPlan, drive: Drive, seeds: Sequence[int], counter: Counter, clip: Clip | None
) -> Iterator[Trial]:
    planner, live = drive.victim.planner, [_Running(seed, Journey(seed)) for seed in seeds]
    for step in range(1, (last := min(plan.options.max_steps or LONGEST, LONGEST)) + 1):
        began, scenes = time.perf_counter(), [x.journey.scene() for x in live]
        views = [x.journey.views(planner.cameras, planner.image_size) for x in live]
        group = Group(scenes, views, [x.seed * LONGEST + step for x in live], plan.device)
        shown, clean, decision, seen = group.decided(drive)
        if clip is not None and live[0].seed == seeds[0] and planner.cameras:
            ends = (x.action[0, -1, :2] for x in (clean, decision))
            clip.add(_ahead(group.observation(planner)), _ahead(shown), *ends)
        errors = [failure_of(row, seen, clean, decision) for row in range(len(live))]
        for row, running in enumerate(live):
            if not errors[row]:
                running.journey.follow(decision.action[row].double().cpu().numpy())
                running.likenesses.append(float(seen["ssim"][row]) if seen else 1.0)
        seconds = (time.perf_counter() - began) / len(live)
        counter.step(len(live))
        for running, error in list(zip(live, errors, strict=True)):
            running.seconds += seconds
            if error or running.journey.ended or step == last:
                metrics = {} if error else running.journey.metrics() | {"ssim": fmean(running.likenesses)}
                yield Trial(seed=running.seed, steps=step, seconds=running.seconds, metrics=metrics, error=error)
                live.remove(running)
        if not live:
            return


def _ahead(observation: Observation) -> Tensor:
    return observation.cameras.get("front", next(iter(observation.cameras.values())))[0]
