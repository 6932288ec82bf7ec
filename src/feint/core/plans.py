"""Plans as tensors [..., 8 or 40, 3]: the rear axle's x, y and heading in the ego's frame, up to four seconds ahead."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

Extent = tuple[float, float, float, float]  # least and greatest x, then y


def at_half_seconds(plans: Tensor) -> Tensor:
    stride = plans.shape[-2] // 8
    return plans[..., stride - 1 :: stride, :]


def step_lengths(plans: Tensor) -> Tensor:
    steps = torch.diff(plans[..., :2], dim=-2, prepend=torch.zeros_like(plans[..., :1, :2]))
    return (steps.square().sum(-1) + 1e-6).sqrt()


def plan_lengths(plans: Tensor) -> Tensor:
    return step_lengths(plans).sum(-1)


def body_points(plans: Tensor, offsets: Sequence[tuple[float, float]]) -> Tensor:
    """[..., poses, points, 2]: where points fixed to the car, so far ahead and to the left, are at each pose."""
    ahead, left = plans.new_tensor(offsets).T
    x, y, cos, sin = plans[..., :1], plans[..., 1:2], plans[..., 2:].cos(), plans[..., 2:].sin()
    return torch.stack([x + ahead * cos - left * sin, y + ahead * sin + left * cos], -1)


def sample_ground(maps: Tensor, points: Tensor, extent: Extent) -> Tensor:
    """[B, C, X, Y] at points [B, K, T, 2] in metres, as [B, C, K, T]. Past the edge, the edge's value."""
    back, front, right, left = extent
    x, y = (points[..., 0] - back) / (front - back), (points[..., 1] - right) / (left - right)
    grid = (2 * torch.stack([y, x], -1) - 1).expand(len(maps), -1, -1, -1)
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
