"""DMBP as published (Yang and Xu, 2024): denoise the current frame, given the purified history."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field
from torch import Tensor

from feint.core.model import AGENTS, Decision, Model, Observation, Query, Wrapper
from feint.defences.base import DEFENCES, Defence
from feint.diffusion.sampling import classifier_free, noise_levels
from feint.diffusion.world_model import SIGMA_RANGE, Context, History, WorldModel


@DEFENCES.register("dmbp", "Denoises each frame, given the purified frames before it")
@dataclass(frozen=True, kw_only=True)
class Dmbp(Defence):
    sigma: Annotated[float, Field(ge=SIGMA_RANGE[0], le=SIGMA_RANGE[1])] = 0.1
    steps: Annotated[int, Field(ge=1, le=100)] = 1
    # At 1, the world model's own errors come back through the history, and grow.
    history: Annotated[float, Field(ge=0, le=1)] = 0.5

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)
    needs_world: ClassVar[bool] = True

    def protect(self, model: Model, world: WorldModel | None) -> Model:
        assert world is not None
        return PurifyingModel(model, world, noise_levels(self.sigma, SIGMA_RANGE[0], self.steps + 1)[:-1], self.history)


class PurifierState(NamedTuple):
    purified: History
    inner: Any


class PurifyingModel(Wrapper):
    def __init__(self, inner: Model, world: WorldModel, sigmas: list[float], weight: float) -> None:
        super().__init__(inner)
        self.world, self.sigmas, self.weight = world, sigmas, weight

    def _purified(self, observation: Observation, context: Context) -> Observation:
        x, denoise = observation.frame, self.world.denoise
        for sigma in self.sigmas:
            x = classifier_free(denoise(x, sigma), denoise(x, sigma, context), self.weight)
        return observation.with_frame(x.clamp(0, 1))

    def init(self, first: Observation) -> PurifierState:
        return PurifierState(self.world.start(first.frame), self.inner.init(first))

    def step(self, state: PurifierState, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        purified = self._purified(observation, self.world.encode(state.purified, last_action))
        decision, inner = self.inner.step(state.inner, purified, last_action)
        return decision, PurifierState(state.purified.then(last_action, purified.frame), inner)

    def query(self, state: PurifierState, last_action: Tensor) -> Query:
        context, ask = self.world.encode(state.purified, last_action), self.inner.query(state.inner, last_action)
        return lambda observation: ask(self._purified(observation, context))
