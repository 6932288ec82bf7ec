"""Acts on the world model's own belief for as long as the frames are implausible."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from feint.core.batch import replaced
from feint.core.frames import per_frame, with_gradient_of
from feint.core.model import AGENTS, Decision, Model, Observation, Query, Wrapper
from feint.core.registry import FIXED
from feint.defences.base import DEFENCES, Defence
from feint.diffusion.world_model import Context, History, WorldModel


@DEFENCES.register("guard", "Acts on the world model's belief while frames are implausible, and re-anchors after")
@dataclass(frozen=True, kw_only=True)
class Guard(Defence):
    trust: Annotated[float, Field(gt=0, le=1)] = 0.95  # the share of clean frames that are plausible
    calm: Annotated[int, Field(ge=1, le=1000)] = 3  # frames that follow from each other, and end an alarm
    longest: Annotated[int, Field(ge=1, le=100_000)] = 60  # steps on belief alone
    tolerance: float = field(default=0.0, metadata=FIXED)  # the surprise at `trust`, which the audit supplies

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)
    needs_world: ClassVar[bool] = True

    def protect(self, model: Model, world: WorldModel | None) -> Model:
        assert world is not None
        return GuardedModel(model, world, self)


class GuardState(NamedTuple):
    believed: History
    received: History
    calm: Tensor  # received frames in a row that followed from those before
    alarmed: Tensor  # steps in a row on belief
    inner: Any


class _Ruling(NamedTuple):
    frame: Tensor  # to act on
    calm: Tensor
    trusted: Tensor
    anchored: Tensor


class GuardedModel(Wrapper):
    def __init__(self, inner: Model, world: WorldModel, guard: Guard) -> None:
        super().__init__(inner)
        self.world, self.guard = world, guard

    def init(self, first: Observation) -> GuardState:
        history, zeros = self.world.start(first.frame), first.frame.new_zeros(len(first.frame), dtype=torch.long)
        return GuardState(history, history, zeros, zeros, self.inner.init(first))

    def step(self, state: GuardState, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        ruling = self._ruling(state, self._expected(state, last_action), observation.frame)
        decision, inner = self.inner.step(state.inner, observation.with_frame(ruling.frame), last_action)
        received = state.received.then(last_action, observation.frame)
        believed = replaced(state.believed.then(last_action, ruling.frame), received, ruling.anchored)
        return decision, GuardState(believed, received, ruling.calm, (state.alarmed + 1) * ~ruling.trusted, inner)

    def query(self, state: GuardState, last_action: Tensor) -> Query:
        expected, ask = self._expected(state, last_action), self.inner.query(state.inner, last_action)
        return lambda seen: ask(seen.with_frame(self._ruling(state, expected, seen.frame).frame))

    def _expected(self, state: GuardState, action: Tensor) -> tuple[Context, Context]:
        believed = self.world.encode(state.believed, action)
        agree = torch.equal(state.believed.frames, state.received.frames)
        return believed, believed if agree else self.world.encode(state.received, action)

    def _ruling(self, state: GuardState, expected: tuple[Context, Context], frame: Tensor) -> _Ruling:
        as_believed, as_received = (context.surprise(frame.detach()) <= self.guard.tolerance for context in expected)
        calm = (state.calm + 1) * as_received
        anchored = ~as_believed & ((calm >= self.guard.calm) | (state.alarmed >= self.guard.longest))
        trusted = as_believed | anchored
        acted_on = torch.where(per_frame(trusted), frame, expected[0].prediction.clamp(0, 1)).detach()
        # An attacker gets the gradient that a trusted frame would have.
        return _Ruling(with_gradient_of(frame, acted_on), calm, trusted, anchored)


# Pong's world model misses the ball in many clean frames, so 0.95 of them would admit a moved one.
DEFENCES.tune("guard", "pong", trust=0.7)
