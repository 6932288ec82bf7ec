"""Exploration that holds a random action for a while (Dabney et al., 2021, "Temporally-extended ε-greedy")."""

import numpy as np
import torch
from torch import Tensor

from feint.core.actions import Actions

LONGEST_HOLD = 100


class Explorer:
    def __init__(self, games: int, actions: Actions, rng: np.random.Generator) -> None:
        self._actions = actions
        self._rng = rng
        self._held = actions.zeros(games)
        self._steps_left = np.zeros(games, np.int64)

    def act(self, greedy: Tensor, epsilon: float | np.ndarray) -> Tensor:
        """With probability `epsilon`, a game starts to hold a random action for a Zipf-distributed time."""
        games = len(greedy)
        begins = (self._steps_left == 0) & (self._rng.random(games) < epsilon)
        drawn = self._actions.random(torch.from_numpy(self._rng.random((games, len(self._actions)), np.float32)))
        self._held[torch.from_numpy(begins)] = drawn[torch.from_numpy(begins)]
        self._steps_left[begins] = self._rng.zipf(2, games).clip(max=LONGEST_HOLD)[begins]
        exploring = torch.from_numpy(self._steps_left > 0)
        self._steps_left = (self._steps_left - 1).clip(min=0)
        actions = greedy.to(self._held, copy=True)
        actions[exploring] = self._held[exploring]
        return actions
