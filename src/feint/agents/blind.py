"""Policies that never look: the floor under any score."""

import threading
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from feint.agents.episodes import Match, play
from feint.agents.tasks import AtariTask
from feint.core.batch import Streams
from feint.core.model import Decision, Model, Observation

CPU = torch.device("cpu")
SCREENING_SEED = 2**32
_screening = threading.Lock()


class ConstantPolicy(Model):
    """Trial i always takes `actions[i]`."""

    def __init__(self, actions: Tensor, count: int) -> None:
        self._scores = F.one_hot(actions, count).float()

    def init(self, first: Observation) -> Tensor:
        return self._scores

    def step(self, state: Tensor, observation: Observation, last_action: Tensor) -> tuple[Decision, Tensor]:
        return Decision.greedy(state), state


class RandomPolicy(Model):
    def __init__(self, streams: Streams, count: int) -> None:
        self._streams = streams
        self._count = count

    def init(self, first: Observation) -> Streams:
        return self._streams

    def step(self, state: Streams, observation: Observation, last_action: Tensor) -> tuple[Decision, Streams]:
        return Decision.greedy(state.uniform(torch.empty(len(last_action), self._count))), state


def blind_match(policy: str, like: Match, seeds: Sequence[int]) -> tuple[str, Match]:
    """The `random` or the best `constant` policy on the game of `like`, and what to call it."""
    names = like.task.actions
    model: Model
    if policy == "random":
        label, model = "random actions", RandomPolicy(Streams.seeded(seeds, "blind"), len(names))
    else:
        with _screening:
            best = best_constant_action(like.task, like.max_steps)
        label, model = f"always {names[best]}", ConstantPolicy(torch.full((len(seeds),), best), len(names))
    return label, Match(like.task, model, CPU, max_steps=like.max_steps)


@cache
def best_constant_action(task: AtariTask, max_steps: int | None) -> int:
    """Chosen on seeds that no audit can use, so that the choice does not flatter the score."""
    count = len(task.actions)
    match = Match(task, ConstantPolicy(torch.arange(count), count), CPU, max_steps=max_steps)
    episodes = play(match, range(SCREENING_SEED, SCREENING_SEED + count))
    return max(episodes, key=lambda episode: episode.metrics["return"]).seed - SCREENING_SEED
