"""Trials advance together as a batch, yet each keeps its own randomness and may leave early."""

import copy
import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from feint.core.model import Model

UNSCORED_SEED = 2**31 + 2**20  # past any that an audit can reach


@dataclasses.dataclass(frozen=True)
class Streams:
    """One random stream a trial, fixed by the trial's seed and the purpose. Draws are the same on any device."""

    generators: tuple[torch.Generator, ...]

    @classmethod
    def seeded(cls, seeds: Sequence[int], purpose: str) -> Self:
        entropy = (np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]) for seed in seeds)
        return cls(tuple(torch.Generator().manual_seed(int(e.generate_state(1)[0])) for e in entropy))

    def normal(self, like: Tensor) -> Tensor:
        return torch.stack([torch.randn(like.shape[1:], generator=g) for g in self.generators]).to(like.device)

    def uniform(self, like: Tensor) -> Tensor:
        """Between 0 and 1."""
        return torch.stack([torch.rand(like.shape[1:], generator=g) for g in self.generators]).to(like.device)

    def seeds(self) -> Tensor:
        return torch.cat([torch.randint(2**62, (1,), generator=g) for g in self.generators])


def take[T](state: T, rows: Tensor) -> T:
    """The trials `rows` of a nested state. Anything that is not per trial passes through."""
    kept: Any = state
    if isinstance(state, Tensor):
        kept = state[rows.to(state.device)] if state.dim() else state
    elif isinstance(state, Streams):
        kept = Streams(tuple(state.generators[row] for row in rows.tolist()))
    elif dataclasses.is_dataclass(state) and not isinstance(state, type | Model):
        kept = copy.copy(state)
        for field in dataclasses.fields(state):
            object.__setattr__(kept, field.name, take(getattr(state, field.name), rows))
    elif isinstance(state, Mapping):
        kept = {key: take(value, rows) for key, value in state.items()}
    elif isinstance(state, tuple | list):
        items = [take(item, rows) for item in state]
        kept = type(state)(*items) if hasattr(state, "_fields") else type(state)(items)
    return kept


def replaced[T](state: T, fresh: T, trials: Tensor) -> T:
    """`state`, with the tensors of `fresh` in the marked trials. Where `fresh` has none yet, those start at zero."""
    mixed: Any = state
    if isinstance(state, Tensor) and state.dim():
        marks = trials.to(state.device).view(-1, *[1] * (state.dim() - 1))
        mixed = torch.where(marks, torch.zeros_like(state) if fresh is None else fresh, state)  # type: ignore[arg-type]
    elif isinstance(state, tuple | list):
        others: Any = fresh or [None] * len(state)
        items = [replaced(*pair, trials) for pair in zip(state, others, strict=True)]
        mixed = type(state)(*items) if hasattr(state, "_fields") else type(state)(items)
    return mixed
