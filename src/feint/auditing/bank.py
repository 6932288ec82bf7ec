"""The states on which an agent's validity checks run."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from feint import zoo
from feint.agents.tour import tour
from feint.agents.trials import Match
from feint.attacks import Situation
from feint.auditing.loading import load_model
from feint.auditing.plan import Plan
from feint.auditing.validity import State, Subject
from feint.core.batch import UNSCORED_SEED
from feint.core.model import AGENTS, Model

STATES, GAMES = 32, 8
LEAST_FRAMES = 2000  # in a cell; the checks would take longer than a smaller audit


def subjects(plan: Plan) -> Iterator[Subject]:
    options = plan.options
    large = (options.n or 0) * (options.max_steps or LEAST_FRAMES) >= LEAST_FRAMES
    for cell in plan.manifest.cells if options.wants_checks(large) else ():
        match = plan.matches[cell.key]
        if match.attack and match.attack.needs_gradient and match.attack.budget and not match.target:
            bank = partial(_bank, match, cell.settings["model"]["weights"])
            yield Subject(cell.model, cell.defence, bank, match.task.actions.differ, match.attack.budget, AGENTS)


def _bank(match: Match, weights: str) -> list[State]:
    task, other = match.task, _another(match, weights)
    games = task.at_once(GAMES)
    stride = max(1, task.probing_steps * games // STATES)
    with closing(tour(replace(match, attack=None), range(UNSCORED_SEED, UNSCORED_SEED + games))) as steps:
        sampled = itertools.islice(steps, stride - 1, stride * (STATES // games), stride)
        return [State(situation, _put_to(other, situation) if other else None) for situation, _ in sampled]


def _another(match: Match, weights: str) -> Model | None:
    shipped = sorted(zoo.models(match.task.name), key=lambda name: name != "dqn")
    loaded = (load_model(f"zoo:{name}", match.task, None, "q", match.device) for name in shipped)
    return next((model for model, own in loaded if own != weights and not model.random), None)


def _put_to(model: Model, situation: Situation) -> Situation:
    state = model.init(situation.last_shown)
    clean = model.step(state, situation.true, situation.last_action)[0]
    return replace(situation, target=model, target_state=state, clean=clean)
