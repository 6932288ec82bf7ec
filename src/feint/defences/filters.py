"""Input defences: each frame is filtered before the model sees it. They serve both benches."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from feint.core.batch import Streams
from feint.core.frames import with_gradient_of
from feint.core.images import gaussian_blur, jpeg, median_blur
from feint.core.model import Decision, Model, Observation, Query, Wrapper
from feint.defences.base import DEFENCES, Defence
from feint.diffusion.world_model import WorldModel


@dataclass(frozen=True, kw_only=True)
class Filter(Defence):
    random: ClassVar[bool] = False

    @abstractmethod
    def filtered(self, frames: Tensor, streams: Streams) -> Tensor: ...

    def protect(self, model: Model, world: WorldModel | None) -> Model:
        return FilteredModel(model, self)


class FilteredModel(Wrapper):
    def __init__(self, inner: Model, defence: Filter) -> None:
        super().__init__(inner)
        self.defence, self.random = defence, inner.random or defence.random

    def _filtered(self, observation: Observation) -> Observation:
        streams = Streams.seeded(observation.side["seed"].tolist() if self.defence.random else [], "filter")
        return observation.with_cameras(
            {name: self.defence.filtered(x, streams) for name, x in observation.cameras.items()}
        )

    def init(self, first: Observation) -> Any:
        return self.inner.init(self._filtered(first))

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        return self.inner.step(state, self._filtered(observation), last_action)

    def query(self, state: Any, last_action: Tensor) -> Query:
        ask = self.inner.query(state, last_action)
        return lambda observation: ask(self._filtered(observation))


@DEFENCES.register("jpeg", "Compresses each frame as a JPEG")
@dataclass(frozen=True, kw_only=True)
class Jpeg(Filter):
    quality: Annotated[int, Field(ge=1, le=100)] = 75

    def filtered(self, frames: Tensor, streams: Streams) -> Tensor:
        result = jpeg(frames, self.quality)
        # JPEG keeps coarse changes and drops fine ones, as a blur does.
        return with_gradient_of(gaussian_blur(frames, 0.7), result) if frames.requires_grad else result


@DEFENCES.register("bit-depth", "Rounds each pixel to fewer bits")
@dataclass(frozen=True, kw_only=True)
class BitDepth(Filter):
    bits: Annotated[int, Field(ge=1, le=8)] = 4

    def filtered(self, frames: Tensor, streams: Streams) -> Tensor:
        levels = 2**self.bits - 1
        return with_gradient_of(frames, (frames.detach() * levels).round() / levels)


@DEFENCES.register("blur", "A Gaussian blur")
@dataclass(frozen=True, kw_only=True)
class Blur(Filter):
    sigma: Annotated[float, Field(ge=0.1, le=16)] = 0.8

    def filtered(self, frames: Tensor, streams: Streams) -> Tensor:
        return gaussian_blur(frames, self.sigma)


@DEFENCES.register("median", "The median of each 3 by 3 pixels")
@dataclass(frozen=True, kw_only=True)
class Median(Filter):
    def filtered(self, frames: Tensor, streams: Streams) -> Tensor:
        result = median_blur(frames, 3)
        # The true gradient reaches one pixel of the nine, and moving that one alone changes little.
        return with_gradient_of(gaussian_blur(frames, 0.7), result) if frames.requires_grad else result


@DEFENCES.register("resize", "Shrinks each frame by a random factor, and enlarges it again")
@dataclass(frozen=True, kw_only=True)
class RandomResize(Filter):
    least: Annotated[float, Field(ge=0.1, le=1)] = 0.6

    random: ClassVar[bool] = True

    def filtered(self, frames: Tensor, streams: Streams) -> Tensor:
        scales = self.least + (1 - self.least) * streams.uniform(torch.empty(len(frames), 2))
        sizes = (scales * torch.tensor(frames.shape[2:])).ceil().long().tolist()
        small = (
            functional.interpolate(x, size, mode="bilinear") for x, size in zip(frames.split(1), sizes, strict=True)
        )
        return torch.cat([functional.interpolate(x, frames.shape[2:], mode="bilinear") for x in small])
