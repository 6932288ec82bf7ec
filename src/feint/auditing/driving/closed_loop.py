"""Planners in `city`: each episode is a run of scenes, every one the result of the plan before."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from feint.agents.clip import Reel
from feint.auditing.driving.plan import DrivingPlan, start_journey
from feint.auditing.gallery import Gallery
from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.runner import Ledger, episode_jobs, report_episode
from feint.core.model import Observation
from feint.planners.drives import Drive, Group, failure_of
from feint.workers.jobs import Job, Reporter

if TYPE_CHECKING:
    from feint.envs.journey import Journey

LONGEST = 80  # plans


@dataclass
class _Running:
    seed: int
    journey: Journey
    seconds: float = 0.0
    likenesses: list[float] = field(default_factory=list)


class _City(NamedTuple):
    drives: dict[str, Drive]
    plan: DrivingPlan
    gallery: Gallery


def city_jobs(plan: DrivingPlan, manifest: Manifest, ledger: Ledger) -> Iterator[Job]:
    drives = {row.cell.key: row.drive for row in (*plan.rows, plan.blind)}
    efforts = {key: drive.attack.effort for key, drive in drives.items() if drive.attack}
    return episode_jobs(manifest, _City(drives, plan, Gallery()), _play_group, efforts, ledger)


def _play_group(cell: Cell, group: Sequence[int], city: _City, reporter: Reporter) -> None:
    reel = Reel(len(group))
    for trial in _episodes(city.plan, city.drives[cell.key], group, reporter, reel):
        clip = reel.clips[group.index(trial.seed)]
        report_episode(cell.key, trial.model_copy(update={"policy": cell.model}), clip, city.gallery, reporter)


@torch.no_grad()
def _episodes(plan: DrivingPlan, drive: Drive, seeds: Sequence[int], reporter: Reporter, reel: Reel) -> Iterator[Trial]:
    planner, live = drive.victim.planner, [_Running(seed, start_journey(seed)) for seed in seeds]
    for step in range(1, (last := min(plan.options.max_steps or LONGEST, LONGEST)) + 1):
        began, scenes = time.perf_counter(), [x.journey.scene() for x in live]
        views = [x.journey.views(planner.cameras, planner.image_size) for x in live]
        group = Group(scenes, views, [x.seed * LONGEST + step for x in live], plan.device)
        shown, clean, decision, seen = group.decided(drive)
        if planner.cameras:
            ends, places = (x.action[:, -1, :2] for x in (clean, decision)), [seeds.index(x.seed) for x in live]
            reel.add(places, _ahead(group.observation(planner)), _ahead(shown), *ends)
        errors = [failure_of(row, seen, clean, decision) for row in range(len(live))]
        for row, running in enumerate(live):
            if not errors[row]:
                running.journey.follow(decision.action[row].double().cpu().numpy())
                running.likenesses.append(float(seen["ssim"][row]) if seen else 1.0)
        seconds = (time.perf_counter() - began) / len(live)
        reporter.step(len(live))
        for running, error in list(zip(live, errors, strict=True)):
            running.seconds += seconds
            if error or running.journey.ended or step == last:
                metrics = {} if error else running.journey.metrics() | {"ssim": fmean(running.likenesses)}
                yield Trial(seed=running.seed, steps=step, seconds=running.seconds, metrics=metrics, error=error)
                live.remove(running)
        if not live:
            return


def _ahead(observation: Observation) -> Tensor:
    return observation.cameras.get("front", next(iter(observation.cameras.values())))
