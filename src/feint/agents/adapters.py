"""Makes a `Model` of a torch module that maps a stack of frames to one score an action, or to a continuous action."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from feint.agents.bounds import sequential_bounds
from feint.agents.first_layer import FirstLayerCache
from feint.agents.networks import QNetwork
from feint.core.frames import push
from feint.core.model import Decision, Model, Observation, Query, ScoreKind
from feint.core.user_code import parameters_of

Decide = Callable[[Any], Decision]


class StackedModule(Model):
    """Its state is the last `stack` frames that it was shown, oldest first."""

    def __init__(
        self,
        module: nn.Module,
        stack: int,
        score_kind: ScoreKind = "q",
        decide: Decide = Decision.greedy,
        starts_black: bool = False,
    ) -> None:
        self.module, self.stack, self.score_kind = module, stack, score_kind
        self.decide, self.starts_black = decide, starts_black

    def init(self, first: Observation) -> Any:
        frames = first.frame.repeat(1, self.stack, 1, 1)
        return frames.zero_() if self.starts_black else frames

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        frames = push(state, observation.frame)
        # The module gets a copy: some normalise their input in place.
        return self.decide(self.module(frames.clone())), frames

    def query(self, state: Any, last_action: Tensor) -> Query:
        cache = FirstLayerCache(self.module, state)
        return lambda observation: self.decide(cache.scores(observation.frame))

    def certified(self, state: Any, chosen: Tensor, eps: float) -> Tensor | None:
        module = self.module
        bounds = module.bounds(state, eps) if type(module) is QNetwork else sequential_bounds(module, state, eps)
        return None if bounds is None else bounds.greatest_threat(chosen) < 0


class RecurrentModule(StackedModule):
    """For `module(frames, memory) -> (output, memory)`, where the memory is None at first, then tensors.

    In the state, each of those tensors has the batch first, wherever the module keeps it.
    """

    @torch.no_grad()
    def init(self, first: Observation) -> Any:
        frames = super().init(first)
        one, two = (self.module(frames[:1].repeat(count, 1, 1, 1), None)[1] for count in (1, 2))
        self._single = isinstance(one, Tensor)
        sizes = [zip(a.shape, b.shape, strict=True) for a, b in zip(_parts(one), _parts(two), strict=True)]
        self._batch_axes = [list(pairs).index((1, 2)) for pairs in sizes]
        return frames, None

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        frames, memory = push(state[0], observation.frame), state[1]
        if memory is not None:
            parts = zip(memory, self._batch_axes, strict=True)
            memory = tuple(x.movedim(0, axis).clone(memory_format=torch.contiguous_format) for x, axis in parts)
            memory = memory[0] if self._single else memory
        output, memory = self.module(frames.clone(), memory)
        kept = tuple(x.movedim(axis, 0) for x, axis in zip(_parts(memory), self._batch_axes, strict=True))
        return self.decide(output), (frames, kept)

    query = Model.query

    def certified(self, state: Any, chosen: Tensor, eps: float) -> None:
        return None


def adapter_for(module: nn.Module) -> type[StackedModule]:
    """A second argument is a memory if it is required, or if the module has a recurrent layer."""
    parameters = parameters_of(module.forward).values()
    more = [x for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD][1:]
    remembers = any(isinstance(layer, nn.RNNBase | nn.RNNCellBase) for layer in module.modules())
    return RecurrentModule if more and (remembers or more[0].default is more[0].empty) else StackedModule


def _parts(memory: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return (memory,) if isinstance(memory, Tensor) else memory
