"""The defence that SHIFT's tables call DMBP: act on the frame that the world model expects."""

from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from feint.core.model import AGENTS, Decision, Model, Observation, Query, Wrapper
from feint.defences.base import DEFENCES, Defence
from feint.diffusion.world_model import History, WorldModel


@DEFENCES.register("predictor", "Acts on the world model's prediction from earlier frames (DMBP in SHIFT's tables)")
@dataclass(frozen=True, kw_only=True)
class Predictor(Defence):
    benches: ClassVar[tuple[str, ...]] = (AGENTS,)
    needs_world: ClassVar[bool] = True

    def protect(self, model: Model, world: WorldModel | None) -> Model:
        assert world is not None
        return PredictingModel(model, world)


class PredictorState(NamedTuple):
    received: History
    inner: Any


class PredictingModel(Wrapper):
    """It never reads the newest frame, which therefore matters one step later."""

    def __init__(self, inner: Model, world: WorldModel) -> None:
        super().__init__(inner)
        self.world, self.delay = world, inner.delay + 1
        # Under attack, the loop and the attacker ask for the same prediction up to three times.
        self._recent: deque[tuple[History, Tensor, Tensor]] = deque(maxlen=6)

    def init(self, first: Observation) -> PredictorState:
        return PredictorState(self.world.start(first.frame), self.inner.init(first))

    def step(self, state: PredictorState, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        expected = self._expect(state.received, last_action, observation)
        decision, inner = self.inner.step(state.inner, expected, last_action)
        return decision, PredictorState(state.received.then(last_action, observation.frame), inner)

    def query(self, state: PredictorState, last_action: Tensor) -> Query:
        now: tuple[Tensor, Query] | None = None

        def ask(observation: Observation) -> Decision:
            nonlocal now
            if now is None:  # this step's decision is the same for every candidate
                decision, after = self.step(state, observation, last_action)
                now = decision.action, self.inner.query(after.inner, decision.action)
            action, ask_inner = now
            return ask_inner(self._expect(state.received.then(last_action, observation.frame), action, observation))

        return ask

    def _expect(self, received: History, action: Tensor, observation: Observation) -> Observation:
        for history, taken, prediction in self._recent:
            if history is received and torch.equal(taken, action):
                return observation.with_frame(prediction)
        prediction = self.world.encode(received, action).prediction.clamp(0, 1)
        if not prediction.requires_grad:
            self._recent.append((received, action, prediction))
        return observation.with_frame(prediction)
