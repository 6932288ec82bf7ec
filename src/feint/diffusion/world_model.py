"""A history-conditioned EDM denoiser (Karras et al., 2022; SHIFT, appendix C.5).

The history is encoded once a frame, so that each of a sampler's calls runs only the small denoiser.
Both work on the foreground: the frame minus the game's median frame. Where the scene moves, the prediction
starts from the last frame, moved along a learned flow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from feint.core.device import fast_dtype
from feint.core.frames import l2_norm, minus, per_frame, push
from feint.core.images import flowed
from feint.diffusion.alignment import Aligner, Warps
from feint.diffusion.autoencoder import Autoencoder
from feint.diffusion.layers import Conv, ToCells, ToMaps, blocks, cell_side, masked

SIGMA_DATA = 0.1
SIGMA_RANGE = (0.01, 5.0)  # what it is trained on
CONDITION = 64


class History(NamedTuple):
    """The last k frames `[B, k * C, H, W]`, and the action `[B, k, ...]` taken before each of them."""

    frames: Tensor
    actions: Tensor

    def then(self, action: Tensor, frame: Tensor) -> History:
        return History(push(self.frames, frame), push(self.actions, action[:, None]))


class Context(NamedTuple):
    """An encoded history, and the next frame that it leads one to expect."""

    features: Tensor
    prediction: Tensor

    def surprise(self, frames: Tensor) -> Tensor:
        return l2_norm(frames - self.prediction.clamp(0, 1))


@dataclass(frozen=True)
class WorldModelConfig:
    actions: int
    size: int = 84
    history: int = 4
    channels: int = 64
    history_blocks: int = 5
    denoiser_blocks: int = 3
    warps: dict[str, Any] | None = None  # the `Warps` that it undoes
    width: int | None = None  # if not `size`, the height
    colours: int = 1
    limits: Sequence[Sequence[float]] | None = None  # of continuous actions
    flow: bool = False

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.colours, self.size, self.width or self.size


class WorldModel(nn.Module):
    background: Tensor

    def __init__(self, config: WorldModelConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("background", torch.zeros(config.frame_shape))
        self.encoder = _HistoryEncoder(config)
        self.denoiser = Denoiser(config.channels, config.denoiser_blocks, config.frame_shape)
        self.autoencoder = Autoencoder(config.frame_shape)
        self.warps = Warps(**config.warps) if config.warps else None

    def for_inference(self, device: torch.device) -> Self:
        self.to(device).eval().requires_grad_(False)
        # The conditions' layers are so small that they are faster in float32.
        for layer in (layer for layer in self.modules() if isinstance(layer, Conv | ToCells)):
            layer.to(fast_dtype(device))
        return self

    def start(self, first: Tensor) -> History:
        """The history of a game that has stood still at `first`."""
        steps, dimensions = (len(first), self.config.history), self.config.actions
        idle = first.new_zeros(*steps, dimensions) if self.config.limits else first.new_zeros(steps, dtype=torch.long)
        return History(first.repeat(1, self.config.history, 1, 1), idle)

    def unknown_action(self, like: Tensor) -> Tensor:
        return torch.full_like(like, torch.nan if self.config.limits else self.config.actions)

    def encode(self, history: History, action: Tensor) -> Context:
        actions = push(history.actions, action[:, None])
        features, foreground = self.encoder(self._foreground(history.frames), actions, self.background)
        return Context(features, foreground + self.background)

    def denoise(self, noisy: Tensor, sigma: float | Tensor, context: Context | None = None) -> Tensor:
        """The clean frame that `noisy` most likely came from. Without a context, any frame of the game."""
        sigmas = torch.as_tensor(sigma, device=noisy.device).clamp(*SIGMA_RANGE).expand(len(noisy))
        if context is not None:
            context = Context(context.features, context.prediction - self.background)
        return self.denoiser(self._foreground(noisy), sigmas, context) + self.background

    def foreground_share(self, frames: Tensor, true: Tensor) -> Tensor:
        """How much of `frames` stands out from the background, over how much of `true` does."""
        return l2_norm(frames - self.background) / l2_norm(true - self.background).clamp(min=1e-6)

    def reconstruct(self, frames: Tensor) -> Tensor:
        return self.autoencoder(frames - self.background) + self.background

    def reconstruction_error(self, frames: Tensor) -> Tensor:
        return l2_norm(frames - self.reconstruct(frames))

    def _foreground(self, frames: Tensor) -> Tensor:
        return self._aligner.foreground(frames) if self._aligner else minus(frames, self.background)

    @cached_property
    def _aligner(self) -> Aligner | None:
        """Made on first use, when the background has been loaded and is on its device."""
        return Aligner(self.background, self.warps) if self.warps else None


class _HistoryEncoder(nn.Module):
    def __init__(self, config: WorldModelConfig) -> None:
        super().__init__()
        self.cells = ToCells(config.history, config.channels, config.frame_shape)
        width = CONDITION // config.history
        self.actions = _Controls(config.limits, width) if config.limits else nn.Embedding(config.actions + 1, width)
        self.condition = nn.Sequential(nn.Linear(CONDITION, CONDITION), nn.SiLU())
        self.blocks = blocks(config.history_blocks, config.channels, CONDITION)
        self.maps = ToMaps(config.channels, 1, config.frame_shape)
        self.features = Conv(config.channels, config.channels, 1, gain=0.2)
        self.flow = Conv(config.channels, 2, 1, gain=0.02) if config.flow else None

    def forward(self, foreground: Tensor, actions: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
        x = self.cells(4 * foreground)
        condition = self.condition(self.actions(actions).flatten(1))
        for block in self.blocks:
            x = block(x, condition)
        value, mask = self.maps(x)
        if self.flow is None:
            return self.features(x), masked(value / 4, mask)
        last = foreground[:, -len(background) :] + background
        flow = F.interpolate(self.flow(x).float().contiguous(), last.shape[2:], mode="bilinear")
        moved = flowed(last, flow * cell_side(last.shape)) - background
        return self.features(x), moved + masked(value / 4 - moved, mask - 0.5)


class _Controls(nn.Module):
    """Embeds continuous actions. NaN stands for an unknown one."""

    def __init__(self, limits: Sequence[Sequence[float]], width: int) -> None:
        super().__init__()
        self._limits = limits
        self.linear = nn.Linear(len(limits[0]) + 1, width)

    def forward(self, actions: Tensor) -> Tensor:
        low, high = actions.new_tensor(self._limits)
        scaled = 4 * (actions - low) / (high - low) - 2
        return self.linear(torch.cat([scaled.nan_to_num(), 2 * scaled[..., :1].isnan()], -1))


class Denoiser(nn.Module):
    def __init__(self, channels: int, depth: int, shape: Sequence[int]) -> None:
        super().__init__()
        self.cells = ToCells(1, channels, shape)
        self.condition = nn.Sequential(nn.Linear(10, CONDITION), nn.SiLU(), nn.Linear(CONDITION, CONDITION), nn.SiLU())
        self.blocks = blocks(depth, channels, CONDITION)
        self.maps = ToMaps(channels, 2, shape)

    def forward(self, noisy: Tensor, sigma: Tensor, context: Context | None) -> Tensor:
        """EDM's preconditioning (SHIFT, equations 8 to 11) around the prediction, with a per-pixel skip weight."""
        log_ratio = torch.log(sigma / SIGMA_DATA)[:, None]
        c_in = per_frame((sigma**2 + SIGMA_DATA**2).rsqrt())
        c_out = per_frame(sigma) * SIGMA_DATA * c_in
        phases = log_ratio * torch.arange(1, 5, device=sigma.device) / 2
        conditioned = torch.full_like(log_ratio, context is not None)
        embedding = torch.cat([log_ratio / 2, phases.sin(), phases.cos(), conditioned], 1)

        centre = 0 if context is None else context.prediction
        surprise = noisy - centre
        x = self.cells(c_in * surprise)
        if context is not None:
            x = x + context.features
        condition = self.condition(embedding)
        for block in self.blocks:
            x = block(x, condition)
        value, skip, mask = self.maps(x)
        c_skip = torch.sigmoid(4 * skip - 2 * per_frame(log_ratio))
        return masked(centre + c_skip * surprise + c_out * value, mask + 0.5)
