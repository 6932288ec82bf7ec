"""A ring of lockstep experience, from which both trainers cut windows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Transitions(NamedTuple):
    """`[B, length]` steps: the frame seen, then the action, the reward and whether that ended the game."""

    actions: Tensor
    rewards: Tensor
    ended: Tensor


class Replay:
    def __init__(self, capacity: int, games: int, frame_shape: tuple[int, ...], action: Tensor | None = None) -> None:
        """`action` is one of the kind to be stored, if not a number."""
        rows, action = capacity // games, torch.tensor(0) if action is None else action
        self._frames = torch.empty(rows, games, *frame_shape, dtype=torch.uint8)
        steps = rows, games
        self._steps = Transitions(
            action.new_zeros(*steps, *action.shape), torch.zeros(steps), torch.zeros(steps).bool()
        )
        self._added, self.capacity = 0, rows * games

    def __len__(self) -> int:
        return min(self._added, len(self._frames)) * self._frames.shape[1]

    def add(self, frames: Tensor, actions: Tensor, rewards: Tensor, ended: Tensor) -> None:
        row = self._added % len(self._frames)
        for store, value in zip((self._frames, *self._steps), (frames, actions, rewards, ended), strict=True):
            store[row] = value
        self._added += 1

    def sample(self, count: int, length: int, rng: np.random.Generator) -> Tensor:
        """The `[count, length]` positions of runs of consecutive steps."""
        rows, games = self._frames.shape[:2]
        first = rng.integers(max(0, self._added - rows), self._added - length + 1, size=(count, 1))
        return torch.from_numpy((first + np.arange(length)) % rows * games + rng.integers(games, size=(count, 1)))

    def following(self, positions: Tensor) -> Tensor:
        """The same games one step later. After the last row comes the first."""
        return (positions + self._frames.shape[1]) % len(self)

    def frames(self, positions: Tensor) -> Tensor:
        return self._frames.flatten(0, 1).index_select(0, positions.flatten()).unflatten(0, positions.shape)

    def earlier_episode(self, positions: Tensor) -> Tensor:
        """Which steps of each run came before the start of its last step's episode."""
        ends = self.transitions(positions[:, :-1]).ended
        return torch.cat([ends.flip(1).cummax(1).values.flip(1), ends.new_zeros(len(ends), 1)], 1)

    def stacks(self, positions: Tensor) -> Tensor:
        """`[count, length * C, H, W]`. As in play, an episode's first frame also stands for the time before it."""
        first = self.earlier_episode(positions).sum(1, keepdim=True)
        return self.frames(positions.gather(1, torch.arange(positions.shape[1]).maximum(first))).flatten(1, 2)

    def transitions(self, positions: Tensor) -> Transitions:
        return Transitions(*(store.flatten(0, 1)[positions] for store in self._steps))

    def median_frame(self, rng: np.random.Generator) -> Tensor:
        return self.frames(self.sample(501, 1, rng)[:, 0]).median(0).values
