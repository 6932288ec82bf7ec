"""Makes a `Model` of a torch module that maps a stack of frames to one score an action."""

from torch import Tensor, nn

from feint.agents.bounds import sequential_bounds
from feint.agents.first_layer import FirstLayerCache
from feint.agents.networks import QNetwork
from feint.core.frames import push
from feint.core.model import Decision, Model, Observation, Query, ScoreKind


class StackedModule(Model):
    """Its state is the last `stack` frames that it was shown, oldest first."""

    def __init__(self, module: nn.Module, stack: int, score_kind: ScoreKind = "q") -> None:
        self.module = module
        self.stack = stack
        self.score_kind = score_kind

    def init(self, first: Observation) -> Tensor:
        return first.frame.repeat(1, self.stack, 1, 1)

    def step(self, state: Tensor, observation: Observation, last_action: Tensor) -> tuple[Decision, Tensor]:
        frames = push(state, observation.frame)
        # The module gets a copy: some normalise their input in place.
        return Decision.greedy(self.module(frames.clone())), frames

    def query(self, state: Tensor, last_action: Tensor) -> Query:
        cache = FirstLayerCache(self.module, state)
        return lambda observation: Decision.greedy(cache.scores(observation.frame))

    def certified(self, state: Tensor, chosen: Tensor, eps: float) -> Tensor | None:
        module = self.module
        bounds = module.bounds(state, eps) if type(module) is QNetwork else sequential_bounds(module, state, eps)
        return None if bounds is None else bounds.greatest_threat(chosen) < 0
