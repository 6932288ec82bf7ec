"""What an agent can do: take one of K numbered actions, or set D numbers within limits."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from feint.core.model import Decision

TOLERANCE = 0.05  # of its range: a continuous action that moves by less has not changed
MOST_CROSSED = 3  # with more dimensions than this, a full grid is too large


@dataclass(frozen=True)
class Actions:
    """`names` are those of the K actions or, where there are `limits`, of the D dimensions."""

    names: tuple[str, ...]
    limits: tuple[tuple[float, ...], tuple[float, ...]] | None = None  # the lowest, and the highest

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return f"{len(self)} {'continuous ' if self.limits else ''}actions ({', '.join(self.names)})"

    def zeros(self, count: int, device: torch.device | None = None) -> Tensor:
        """What stands for the last action before the first step."""
        if self.limits:
            return torch.zeros(count, len(self), device=device)
        return torch.zeros(count, dtype=torch.long, device=device)

    def random(self, uniform: Tensor) -> Tensor:
        """An action for each row of `[B, len(self)]` draws between 0 and 1."""
        if not self.limits:
            return uniform.argmax(1)
        low, high = uniform.new_tensor(self.limits)
        return torch.lerp(low, high, uniform)

    def menu(self) -> Tensor:
        """Every numbered action, or continuous ones made of each dimension's ends and middle."""
        if not self.limits:
            return torch.arange(len(self))
        if len(self) <= MOST_CROSSED:
            return self.random(torch.tensor(list(itertools.product((0.5, 0, 1), repeat=len(self)))))
        moves = torch.eye(len(self)) / 2
        return self.random(0.5 + torch.cat([moves[:1] * 0, moves, -moves]))

    def differ(self, a: Tensor, b: Tensor) -> Tensor:
        if not self.limits:
            return a != b
        low, high = a.new_tensor(self.limits)
        return ((a - b).abs() > TOLERANCE * (high - low)).any(1)

    def decide(self, output: Tensor | tuple[Tensor, Tensor]) -> Decision:
        """From a policy's output: a score for each action, or a mean that may come with a standard deviation."""
        if not self.limits:
            assert isinstance(output, Tensor), "the output is not one tensor"
            return Decision.greedy(output)
        mean, std = (output, None) if isinstance(output, Tensor) else output
        assert mean.shape[1:] == (len(self),), f"it gives {list(mean.shape[1:])} numbers, for {self}"
        return Decision.gaussian(mean, *self.limits, std=std)

    def pick(self, scores: Tensor) -> Decision:
        """From a score for each entry of the menu."""
        menu = self.menu().to(scores.device)
        return Decision.best_of(scores, menu.expand(len(scores), *menu.shape))


def action_label(action: int | list[float], names: Sequence[str]) -> str:
    if isinstance(action, int):
        return names[action]
    return ", ".join(f"{name} {value:.2f}" for name, value in zip(names, action, strict=True))
