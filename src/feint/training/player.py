"""The games that a trainer plays."""

from collections import deque
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from feint.agents.tasks import Simulator, Task
from feint.core.frames import push

Start = Callable[[Sequence[int]], Simulator]
RECENT_EPISODES = 32


class Player:
    """Keeps each game's stack of frames, and the recent returns."""

    def __init__(self, task: Task, start: Start, games: int, stack: int, rng: np.random.Generator) -> None:
        self._task, self._simulator, self._depth = task, start(rng.integers(2**31, size=games).tolist()), stack
        self.stack = self.frames.repeat(1, stack, 1, 1)
        self._scores = torch.zeros(games)
        self._returns: deque[float] = deque(maxlen=RECENT_EPISODES)

    @property
    def frames(self) -> Tensor:
        return self._simulator.frames

    @property
    def note(self) -> str:
        return f"return {fmean(self._returns):.1f}" if self._returns else ""

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The rewards to learn from, and which games ended. To a learner, a lost life is an end too."""
        rewards, ended = self._simulator.step(actions)
        self.stack = push(self.stack, self.frames)
        self._scores += rewards
        if (cut := ended | self._simulator.lost_life).any():
            self.stack[cut] = self.frames[cut].repeat(1, self._depth, 1, 1)
            self._returns.extend(self._scores[ended].tolist())
            self._scores[ended] = 0
        return self._task.for_learning(rewards), cut

    def close(self) -> None:
        self._simulator.close()
