"""The scenes on which a planner's validity checks run."""

from collections.abc import Iterator
from functools import partial
from itertools import batched

from torch import Tensor

from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.loading import load_planner
from feint.auditing.validity import State, Subject
from feint.core.model import DRIVING
from feint.planners.drives import Pipeline

SCENES = 10
LEAST_SCENES = 100  # the checks would take longer than a smaller audit
OTHERS = "zoo:vocabulary", "zoo:proposal"
CHANGED = 2.0  # metres between the ends of two plans


def subjects(plan: DrivingPlan) -> Iterator[Subject]:
    for row in plan.rows if plan.options.wants_checks((plan.options.n or 0) >= LEAST_SCENES) else ():
        attack, victim = row.drive.attack, row.drive.victim
        if attack and attack.needs_gradient and attack.budget and row.drive.target == victim and victim.planner.cameras:
            bank = partial(_bank, plan, row.settings["model"]["weights"], victim)
            yield Subject(row.model, row.defence, bank, _differ, attack.budget, DRIVING)


def _bank(plan: DrivingPlan, weights: str, pipeline: Pipeline) -> list[State]:
    loaded = (load_planner(name, plan.device) for name in OTHERS)
    other = next(planner for planner, own in loaded if own != weights)
    alike = (other.cameras, other.image_size) == (pipeline.planner.cameras, pipeline.planner.image_size)
    bank = []
    for part in batched(enumerate(plan.source.entries(SCENES)), plan.options.group_size or 1, strict=False):
        for batch in Reading(dict(part), 0, plan.device).batches(pipeline.planner):
            bank.append(
                State(batch.group.situation(pipeline), batch.group.situation(Pipeline(other, other)) if alike else None)
            )
    return bank


def _differ(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, -1, :2] - b[:, -1, :2]).norm(dim=1) > CHANGED
