"""Is each frame a plausible result of the frames before it, and of the actions really taken?"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from feint.detectors.base import DETECTORS, Detector, Usual

LEAST_SURPRISE = 0.01  # rounding to 8 bits alone gives more


@DETECTORS.register("dynamics", "Frames that keep surprising the world model, given the actions really taken")
@dataclass(frozen=True, kw_only=True)
class Dynamics(Detector):
    """The mean, over `window` frames, of the logarithm of each one's surprise over the usual.

    A serve or a collision is a great surprise, but a short one, which the logarithm keeps from counting for much.
    """

    window: Annotated[int, Field(ge=1, le=1000)] = 24

    @property
    def signal(self) -> str:
        return "dynamics"

    def suspicion(self, values: Tensor, usual: Usual) -> Tensor:
        excess = ((values + LEAST_SURPRISE) / (usual.median + LEAST_SURPRISE)).log()
        return functional.pad(excess, (self.window - 1, 0)).unfold(0, self.window, 1).mean(1)
