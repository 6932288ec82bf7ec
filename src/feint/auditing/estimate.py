"""How long an audit will take, from a few timed steps of each cell."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from feint.agents.episodes import play
from feint.attacks import Attack
from feint.attacks.linf import PGD
from feint.attacks.universal import TrainedAttack
from feint.auditing.driving.groups import Reading
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.plan import Plan
from feint.auditing.records import Cell
from feint.auditing.store import Store
from feint.core.batch import UNSCORED_SEED
from feint.core.user_code import blamed_on

TIMED_STEPS, TIMED_SCENES = 6, 2
CITY_STEPS = 30

Cost = Callable[[Attack | None], float]  # the seconds that one trial takes, with this attack in its cell's place


def agent_seconds(plan: Plan, store: Store, counted: set[str]) -> float:
    """Attacked episodes are taken to be as long as a clean one."""
    first, seeds = next(iter(plan.matches.values())), [UNSCORED_SEED + i for i in range(len(plan.manifest.groups[0]))]

    def length() -> int:
        with blamed_on("Timing the audit"):
            return next(play(replace(first, stealth=False, certify=None), seeds[:1])).steps

    def cost(cell: Cell, attack: Attack | None) -> float:
        # SHIFT-I costs nothing in the first steps, but about as much as SHIFT-O after them.
        eager = replace(attack, resync=0) if hasattr(attack, "resync") else attack  # type: ignore[type-var]
        episodes = list(play(replace(plan.matches[cell.key], attack=eager, max_steps=TIMED_STEPS), seeds))
        return sum(x.seconds for x in episodes) / sum(x.steps for x in episodes)

    cells = [(cell, plan.matches[cell.key].attack, partial(cost, cell)) for cell in plan.manifest.cells]
    return _seconds(cells, length, plan.manifest.groups, plan.options.workers, store, counted)


def driving_seconds(plan: DrivingPlan, store: Store, counted: set[str]) -> float:
    reading = Reading(dict(enumerate(plan.source.entries(TIMED_SCENES))), 0, plan.device)

    def cost(index: int, attack: Attack | None) -> float:
        drive = replace(plan.rows[index].drive, attack=attack)
        batches, began = reading.batches(drive.victim.planner), time.perf_counter()
        scenes = sum(len(batch.group.play(drive)) for batch in batches)
        return (time.perf_counter() - began) / max(scenes, 1)

    cells = [(row.cell, row.drive.attack, partial(cost, index)) for index, row in enumerate(plan.rows)]
    groups = plan.manifest().groups
    # All the cells of a group of scenes share one worker.
    workers = min(plan.options.workers or 1, len(cells) if plan.in_city else len(groups))
    return _seconds(cells, lambda: CITY_STEPS if plan.in_city else 1, groups, workers, store, counted)


def _seconds(
    cells: Sequence[tuple[Cell, Attack | None, Cost]],
    length: Callable[[], int],
    groups: list[list[int]],
    workers: int | None,
    store: Store,
    counted: set[str],
) -> float:
    trials, total = sum(map(len, groups)), 0.0
    # A trained attack's cell gets its key from the training, so it counts as done when the others are.
    cells = [x for x in cells if f"{x[0].key} {groups[0][0]}" not in counted]
    counted |= {f"{cell.key} {groups[0][0]}" for cell, _, _ in cells}
    left = {cell.key: trials - len(store.trials(cell.key, groups)) for cell, _, _ in cells}
    if not any(left[cell.key] for cell, attack, _ in cells if not isinstance(attack, TrainedAttack)):
        return total
    steps = length()
    for cell, attack, cost in cells:
        with blamed_on(f"The cell {cell.title}"):
            if isinstance(attack, TrainedAttack):
                total += cost(PGD(steps=1)) * (attack.scenes * attack.epochs + left[cell.key] * steps)
            elif left[cell.key]:
                total += cost(attack) * left[cell.key] * steps
    return total / (workers or 1)


def in_words(seconds: float) -> str:
    if seconds < 90:
        return "a minute or less"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:.1f} hours"
