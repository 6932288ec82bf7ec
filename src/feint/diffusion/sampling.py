"""The pieces of a reverse diffusion."""

import torch
from torch import Tensor

from feint.diffusion.world_model import Context, WorldModel

RHO = 7


def noise_levels(largest: float, smallest: float, count: int) -> list[float]:
    """Karras et al. (2022), equation 5."""
    return (torch.linspace(largest ** (1 / RHO), smallest ** (1 / RHO), count, dtype=torch.float64) ** RHO).tolist()


def euler_step(noisy: Tensor, denoised: Tensor, sigma: float, next_sigma: float) -> Tensor:
    """One step of the probability-flow ODE (Karras et al., 2022, Algorithm 1)."""
    return torch.lerp(denoised, noisy, next_sigma / sigma)


def roll_out(world: WorldModel, x: Tensor, sigmas: list[float], context: Context) -> Tensor:
    """An unguided sample, as in the inner loop of SHIFT's Algorithm 2."""
    for sigma in sigmas:
        x = world.denoise(x, sigma, context)
    return x


def classifier_free(unconditional: Tensor, conditional: Tensor, weight: float) -> Tensor:
    """History guidance (SHIFT, equation 2)."""
    return torch.lerp(unconditional, conditional, weight)
