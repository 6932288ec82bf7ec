"""A diffusion model of single camera views, for scenes that have no history."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from feint.diffusion.world_model import SIGMA_RANGE, Denoiser


@dataclass(frozen=True)
class ViewModelConfig:
    height: int
    width: int
    channels: int = 64
    blocks: int = 3


class ViewModel(nn.Module):
    background: Tensor

    def __init__(self, config: ViewModelConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("background", torch.zeros(3, config.height, config.width))
        self.denoiser = Denoiser(config.channels, config.blocks, self.background.shape)

    def denoise(self, noisy: Tensor, sigma: float | Tensor) -> Tensor:
        sigmas = torch.as_tensor(sigma, device=noisy.device).clamp(*SIGMA_RANGE).expand(len(noisy))
        return self.denoiser(noisy - self.background, sigmas, None) + self.background
