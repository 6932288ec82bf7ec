"""Frames are uint8 at every boundary, and float [0, 1], NCHW, inside."""

import torch
from torch import Tensor

GREY_LEVEL = 1 / 255


def to_float(frames: Tensor) -> Tensor:
    return frames.to(torch.float32).div_(255)


def to_uint8(frames: Tensor) -> Tensor:
    return frames.detach().mul(255).round_().clamp_(0, 255).to(torch.uint8)


def push(window: Tensor, newest: Tensor) -> Tensor:
    """Slide `newest` into a window that runs oldest first along dimension 1."""
    return torch.cat([window[:, newest.shape[1] :], newest], 1)


def minus(stack: Tensor, frame: Tensor) -> Tensor:
    """Takes one `[C, H, W]` frame from each frame of a `[..., n * C, H, W]` stack."""
    return stack - frame.repeat(stack.shape[-3] // len(frame), 1, 1) if len(frame) > 1 else stack - frame


def per_frame(values: Tensor) -> Tensor:
    """One value a trial, shaped to broadcast over its frame."""
    return values.view(-1, 1, 1, 1)


def l2_norm(frames: Tensor) -> Tensor:
    return frames.flatten(1).norm(dim=1)


def with_gradient_of(surrogate: Tensor, values: Tensor) -> Tensor:
    """BPDA (Athalye et al., 2018): rounding has no gradient, and must not pass for robustness."""
    return values + (surrogate - surrogate.detach())
