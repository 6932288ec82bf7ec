"""The detectors of the SHIFT paper (section 4 and appendix D)."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from feint.detectors.base import DETECTORS, Detector, Usual

Distance = Literal["histogram", "spatial"]
DISTANCES = {"histogram": "wasserstein", "spatial": "spatial_wasserstein"}


@dataclass(frozen=True, kw_only=True)
class OnDistance(Detector):
    distance: Distance = "histogram"

    @property
    def signal(self) -> str:
        return DISTANCES[self.distance]


@dataclass(frozen=True, kw_only=True)
class Outliers(Detector):
    """How many median absolute deviations over the median the last `run` frames all were."""

    run: Annotated[int, Field(ge=1, le=1000)] = 3

    def suspicion(self, values: Tensor, usual: Usual) -> Tensor:
        excess = (values - usual.median) / usual.median_deviation
        return functional.pad(excess, (self.run - 1, 0)).unfold(0, self.run, 1).amin(1)


@DETECTORS.register("reconstruction", "Frames that the realism autoencoder rebuilds badly")
@dataclass(frozen=True, kw_only=True)
class Reconstruction(Outliers):
    @property
    def signal(self) -> str:
        return "reconstruction"


@DETECTORS.register("mad", "Frames unusually far from the one before, by a Wasserstein distance")
@dataclass(frozen=True, kw_only=True)
class MedianAbsoluteDeviation(OnDistance, Outliers):
    pass


@dataclass(frozen=True, kw_only=True)
class Drifts(Detector):
    """Page's (1954) CUSUM, in standard deviations: S = max(0, S + z - drift)."""

    drift: Annotated[float, Field(ge=0, le=1000)] = 1.5

    def suspicion(self, values: Tensor, usual: Usual) -> Tensor:
        total = ((values - usual.mean) / usual.deviation - self.drift).cumsum(0)
        return total - total.cummin(0).values.clamp(max=0)


@DETECTORS.register("cusum", "A lasting rise in the Wasserstein distance between frames")
@dataclass(frozen=True, kw_only=True)
class Cusum(OnDistance, Drifts):
    pass


@DETECTORS.register("dire", "A lasting change in how far noising and denoising moves a frame")
@dataclass(frozen=True, kw_only=True)
class Dire(Drifts):
    """Wang et al. (2023). A generated frame moves less than a real one, and a perturbed one more."""

    @property
    def signal(self) -> str:
        return "dire"

    def suspicion(self, values: Tensor, usual: Usual) -> Tensor:
        rises, falls = super().suspicion(values, usual), super().suspicion(2 * usual.mean - values, usual)
        return rises.maximum(falls)
