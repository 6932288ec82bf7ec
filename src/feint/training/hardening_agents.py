"""What an agent learns from when it is hardened."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from feint.agents.tour import tour
from feint.agents.trials import Match
from feint.attacks import Situation
from feint.attacks.objectives import divergence
from feint.core.batch import UNSCORED_SEED
from feint.core.model import Decision, Model, Observation
from feint.training.exploration import Explorer
from feint.training.hardening import Lesson

GAMES = 32
EXPLORATION = 0.03
SHARPNESS = 5.0  # a Q network's usual spread of scores becomes this many logits
SCORE_WEIGHT = 0.1


class _Teacher:
    """The model as it was. It plays on true frames, so that the student meets the states of a good game."""

    def __init__(self, model: Model, explorer: Explorer) -> None:
        self._model, self._explorer = model, explorer
        self._states: list[Any] = []
        self.spread = 0.0

    @torch.no_grad()
    def __call__(self, true: Observation, last_action: Tensor) -> Tensor:
        self.state = self._states.pop() if self._states else self._model.init(true)
        self.decision, after = self._model.step(self.state, true, last_action)
        self._states.append(after)
        spread = float(self.decision.importance.mean())
        self.spread = 0.99 * self.spread + 0.01 * spread if self.spread else spread
        return self._explorer.act(self.decision.action, EXPLORATION).to(last_action)


def agent_lessons(matches: Sequence[Match], teacher: Model, seed: int, first: int) -> Iterator[Lesson]:
    """The matches, each of the student against one attack, take turns."""
    task, rng = matches[0].task, np.random.default_rng([seed, first])
    games = max(1, task.at_once(GAMES * len(matches)) // len(matches))
    with ExitStack() as stack:
        courses = []
        for match in matches:
            own, seeds = _Teacher(teacher, Explorer(games, task.actions, rng)), rng.integers(2**30, size=games)
            courses.append((own, stack.enter_context(closing(tour(match, (UNSCORED_SEED + seeds).tolist(), own)))))
        for own, steps in itertools.cycle(courses):
            yield partial(_loss, own, *next(steps))


def imitation_error(decision: Decision, wanted: Decision, temperature: float) -> Tensor:
    """For each state. The scores themselves count a little, so that Q values stay Q values."""
    if wanted.limits is not None:
        return divergence(wanted, decision)
    own, taught = decision.scores / temperature, wanted.scores / temperature
    error = F.smooth_l1_loss(own, taught, reduction="none").mean(1).log1p()
    return F.kl_div(own.log_softmax(1), taught.softmax(1), reduction="none").sum(1) + SCORE_WEIGHT * error


def _loss(teacher: _Teacher, situation: Situation, shown: Observation) -> Tensor:
    student, last_action = situation.target, situation.last_action
    temperature = max(teacher.spread, 1e-9) / SHARPNESS if student.score_kind == "q" else 1.0
    clean = student.step(teacher.state, situation.true, last_action)[0]
    attacked = student.step(situation.target_state, shown, last_action)[0]
    return (
        imitation_error(clean, teacher.decision, temperature) + imitation_error(attacked, teacher.decision, temperature)
    ).mean()
