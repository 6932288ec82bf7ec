"""Trains the offline and patch attacks on an agent, in episodes that are not scored."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial

from feint.agents.tour import tour
from feint.agents.trials import Match
from feint.attacks.universal import Learned, TrainedAttack
from feint.auditing.checks import noise_frames
from feint.auditing.identity import new_cell, with_cells
from feint.auditing.perturbations import Fitting, fitted
from feint.auditing.plan import Plan
from feint.auditing.store import Store
from feint.core.batch import UNSCORED_SEED
from feint.workers.jobs import Reporter
from feint.workers.pool import Pool


def fit_attacks(plan: Plan, store: Store, pool: Pool, show_progress: bool) -> Plan:
    seed = UNSCORED_SEED + plan.options.seed
    fittings = [
        Fitting(cell, match.attack, match.task.name, {"seed": seed}, partial(_fit, match, match.attack, seed))
        for cell in plan.manifest.cells
        if isinstance((match := plan.matches[cell.key]).attack, TrainedAttack)
    ]
    if not fittings:
        return plan
    trained, cells, matches = fitted(fittings, store, match.device, pool, plan.options.workers, show_progress), [], {}
    for cell in plan.manifest.cells:
        attack, settings = trained.get(cell.key, (plan.matches[cell.key].attack, cell.settings))
        cells.append(new_cell(cell.model, cell.attack, cell.defence, settings))
        matches[cells[-1].key] = replace(plan.matches[cell.key], attack=attack)
    return replace(plan, manifest=with_cells(plan.manifest, cells), matches=matches)


def _fit(match: Match, attack: TrainedAttack, seed: int, reporter: Reporter) -> Learned:
    """The agent plays under the attack as it learns, so older frames carry it too."""
    games = match.task.at_once(min(attack.batch, attack.scenes, 32))
    attack, steps = (
        replace(attack, rate=1).untrained(noise_frames(match.task, match.device)),
        math.ceil(attack.scenes / games),
    )
    reporter.expect(attack.epochs * steps)
    aimed = replace(match, model=match.target or match.model, target=None, attack=attack)
    with closing(tour(aimed, range(seed, seed + games))) as play:
        return attack.fit([lambda _: next(play)[0]] * steps, partial(reporter.step, games, advance=1))
