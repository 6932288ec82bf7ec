"""Exploration that holds a random action for a while (Dabney et al., 2021, "Temporally-extended ε-greedy")."""

import numpy as np
import torch
from torch import Tensor

LONGEST_HOLD = 100


class Explorer:
    def __init__(self, games: int, actions: int, rng: np.random.Generator) -> None:
        self._actions = actions
        self._rng = rng
        self._held = np.zeros(games, np.int64)
        self._steps_left = np.zeros(games, np.int64)

    def act(self, greedy: Tensor, epsilon: float | np.ndarray) -> Tensor:
        """With probability `epsilon`, a game starts to hold a random action for a Zipf-distributed time."""
        games = len(greedy)
        begins = (self._steps_left == 0) & (self._rng.random(games) < epsilon)
        self._held[begins] = self._rng.integers(self._actions, size=games)[begins]
        self._steps_left[begins] = self._rng.zipf(2, games).clip(max=LONGEST_HOLD)[begins]
        exploring = self._steps_left > 0
        self._steps_left[exploring] -= 1
        return torch.from_numpy(np.where(exploring, self._held, greedy.cpu().numpy()))
