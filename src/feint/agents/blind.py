"""Policies that never look: the floor under any score."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from feint.agents.episodes import play
from feint.agents.trials import Match
from feint.core.actions import Actions, action_label
from feint.core.batch import UNSCORED_SEED, Streams
from feint.core.model import Decision, Model, Observation

CPU = torch.device("cpu")


class ConstantPolicy(Model):
    """Trial i always takes `actions[i]`."""

    def __init__(self, actions: Tensor) -> None:
        self._actions = actions

    def init(self, first: Observation) -> Tensor:
        return self._actions

    def step(self, state: Tensor, observation: Observation, last_action: Tensor) -> tuple[Decision, Tensor]:
        return Decision.only(state), state


class RandomPolicy(Model):
    def __init__(self, seeds: Sequence[int], actions: Actions) -> None:
        self._seeds, self._actions = seeds, actions

    def init(self, first: Observation) -> Streams:
        return Streams.seeded(self._seeds, "blind")

    def step(self, state: Streams, observation: Observation, last_action: Tensor) -> tuple[Decision, Streams]:
        return Decision.only(
            self._actions.random(state.uniform(torch.empty(len(last_action), len(self._actions))))
        ), state


class BlindPolicies:
    """The blind policies on the game of one match."""

    def __init__(self, like: Match, group_size: int) -> None:
        self._task, self._max_steps, self._group_size = like.task, like.max_steps, group_size

    def match(self, policy: str, seeds: Sequence[int]) -> tuple[str, Match]:
        """The `random` or the best `constant` policy, and what to call it."""
        if policy == "random":
            return "random actions", self._playing(RandomPolicy(seeds, self._task.actions))
        best = self.best_constant_action
        return f"always {action_label(best.tolist(), self._task.actions.names)}", self._playing(
            ConstantPolicy(torch.stack([best] * len(seeds)))
        )

    @cached_property
    def best_constant_action(self) -> Tensor:
        """Chosen on seeds that no audit can use, so that the choice does not flatter the score."""
        menu = self._task.actions.menu()
        seeds = range(UNSCORED_SEED, UNSCORED_SEED + max(1, self._task.screening_games // len(menu)))
        returns = torch.zeros(len(menu))
        for games in itertools.batched(itertools.product(range(len(menu)), seeds), self._group_size, strict=False):
            entries, group = zip(*games, strict=True)
            for episode in play(self._playing(ConstantPolicy(menu[list(entries)])), group):
                returns[entries[episode.place]] += episode.metrics.get("return", -torch.inf)
        return menu[returns.argmax()]

    def _playing(self, model: Model) -> Match:
        return Match(self._task, model, CPU, max_steps=self._max_steps, stealth=False)
