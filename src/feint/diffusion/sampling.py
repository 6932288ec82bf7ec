"""The pieces of a reverse diffusion."""

import torch
from torch import Tensor

from feint.diffusion.world_model import SIGMA_RANGE, Context, WorldModel

RHO = 7


def noise_levels(largest: float, smallest: float, count: int) -> list[float]:
    """Karras et al. (2022), equation 5."""
    return (torch.linspace(largest ** (1 / RHO), smallest ** (1 / RHO), count, dtype=torch.float64) ** RHO).tolist()


def euler_step(noisy: Tensor, denoised: Tensor, sigma: float, next_sigma: float) -> Tensor:
    """One step of the probability-flow ODE (Karras et al., 2022, Algorithm 1)."""
    return torch.lerp(denoised, noisy, next_sigma / sigma)


def ddpm_levels(count: int) -> list[float]:
    """Ho et al.'s (2020) linear schedule in `count` steps, as noise over signal, within what the denoiser knows."""
    kept = (1 - torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64)).cumprod(0)
    levels = ((1 - kept) / kept).sqrt() / 2  # their pixels span 2
    levels = levels[levels <= SIGMA_RANGE[1]].flip(0)
    return levels[torch.linspace(0, len(levels) - 1, count).round().long()].tolist()


def ancestral_step(noisy: Tensor, denoised: Tensor, sigma: float, next_sigma: float, noise: Tensor) -> Tensor:
    """A draw from DDPM's posterior (Ho et al., 2020, equations 6 and 7), for frames that are not scaled down."""
    kept = (next_sigma / sigma) ** 2
    return torch.lerp(denoised, noisy, kept) + next_sigma * (1 - kept) ** 0.5 * noise


def roll_out(world: WorldModel, x: Tensor, sigmas: list[float], context: Context) -> Tensor:
    """An unguided sample, as in the inner loop of SHIFT's Algorithm 2."""
    for sigma in sigmas:
        x = world.denoise(x, sigma, context)
    return x


def classifier_free(unconditional: Tensor, conditional: Tensor, weight: float) -> Tensor:
    """History guidance (SHIFT, equation 2)."""
    return torch.lerp(unconditional, conditional, weight)
