"""DP-DQN's belief (Sun and Zheng, 2024): clean frames that an observation may have come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from feint.diffusion.sampling import euler_step, noise_levels
from feint.diffusion.world_model import SIGMA_RANGE, Denoiser

CHANNELS, BLOCKS = 32, 1  # a fifth of a world model's denoiser: an attacker calls it for every sample at every step


@dataclass(frozen=True, kw_only=True)
class BeliefConfig:
    samples: Annotated[int, Field(ge=1, le=16)] = 2
    sigma: Annotated[float, Field(ge=SIGMA_RANGE[0], le=1)] = 0.04
    steps: Annotated[int, Field(ge=1, le=20)] = 1


class Belief(nn.Module):
    """An unconditional diffusion model of a game's foreground, one colour at a time."""

    def __init__(self, config: BeliefConfig, size: Sequence[int]) -> None:
        super().__init__()
        self.samples = config.samples
        self.sigmas = noise_levels(config.sigma, SIGMA_RANGE[0], config.steps + 1)[:-1]
        self.denoiser = Denoiser(CHANNELS, BLOCKS, (1, *size))

    def forward(self, foreground: Tensor, noise: Tensor) -> Tensor:
        """One sample for each `[N, 1, H, W]` frame: drown it in the unit `noise`, and run the reverse process."""
        x = foreground + self.sigmas[0] * noise
        for sigma, next_sigma in zip(self.sigmas, [*self.sigmas[1:], 0], strict=True):
            x = euler_step(x, self.denoiser(x, x.new_full([len(x)], sigma), None), sigma, next_sigma)
        return x
