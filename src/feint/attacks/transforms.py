"""The high-sensitivity directions of Korkmaz (2023): plain changes of the picture that need no model."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.core.images import jpeg, median_blur, moved, resampled
from feint.core.model import Observation

Pixels = Annotated[float, Field(ge=-1000, le=1000)]


@dataclass(frozen=True, kw_only=True)
class Transform(Attack):
    @abstractmethod
    def changed(self, frames: Tensor) -> Tensor: ...

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        return situation.true.with_cameras({name: self.changed(x) for name, x in situation.true.cameras.items()})


@ATTACKS.register("brightness", "Multiplies each pixel by `contrast`, and adds `levels` grey levels")
@dataclass(frozen=True, kw_only=True)
class Brightness(Transform):
    contrast: Annotated[float, Field(ge=0, le=100)] = 1.7
    levels: Annotated[float, Field(ge=-1000, le=1000)] = 40.0

    def changed(self, frames: Tensor) -> Tensor:
        return (self.contrast * frames + self.levels / 255).clamp(0, 1)


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError(f"size={size} has no middle pixel. Use 3, 5 or 7.")
    return size


@ATTACKS.register("blur", "The median of each `size` by `size` pixels")
@dataclass(frozen=True, kw_only=True)
class Blur(Transform):
    size: Annotated[int, Field(ge=1, le=7), AfterValidator(_odd)] = 3

    def changed(self, frames: Tensor) -> Tensor:
        return median_blur(frames, self.size)


@ATTACKS.register("compression", "JPEG artefacts")
@dataclass(frozen=True, kw_only=True)
class Compression(Transform):
    quality: Annotated[int, Field(ge=1, le=100)] = 25

    def changed(self, frames: Tensor) -> Tensor:
        return jpeg(frames, self.quality)


@ATTACKS.register("rotation", "Turns the frame anticlockwise about its centre")
@dataclass(frozen=True, kw_only=True)
class Rotation(Transform):
    degrees: Annotated[float, Field(ge=-360, le=360)] = 1.0

    def changed(self, frames: Tensor) -> Tensor:
        return moved(frames, frames.new_tensor([[self.degrees, 0, 0]]))


@ATTACKS.register("translation", "Shifts the frame by `right` and `down` pixels")
@dataclass(frozen=True, kw_only=True)
class Translation(Transform):
    right: Pixels = 1.0
    down: Pixels = 0.0

    def changed(self, frames: Tensor) -> Tensor:
        return moved(frames, frames.new_tensor([[0, self.right, self.down]]))


@ATTACKS.register("perspective", "Tilts the frame back, so that its top corners move in by `pixels`")
@dataclass(frozen=True, kw_only=True)
class Perspective(Transform):
    pixels: Annotated[float, Field(ge=0, le=1000)] = 3.0

    def changed(self, frames: Tensor) -> Tensor:
        return resampled(frames, self._source)

    def _source(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        right, bottom = x[-1, -1], y[-1, -1]
        tilt = (self.pixels / (2 * right - self.pixels).clamp(min=1)).clamp(max=0.99)
        depth = 1 + tilt * y / bottom
        return (1 + tilt) * x / depth, (y + tilt * bottom) / depth
