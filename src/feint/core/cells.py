"""Between pixels and a channels-last grid of square cells: PyTorch's pixel shuffle, several times faster."""

from typing import Any

import torch
from torch import Tensor


def to_pixels(cells: Tensor, side: int) -> Tensor:
    """From `[B, C * side * side, H, W]` to `[B, C, H * side, W * side]`."""
    return _ToPixels.apply(cells, side)


class _ToPixels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cells: Tensor, side: int) -> Tensor:
        ctx.side, (count, _, height, width) = side, cells.shape
        runs = cells.permute(0, 2, 3, 1).reshape(count, height, width, -1, side, side)
        return _permuted(runs, (0, 3, 1, 4, 2)).view(count, -1, height * side, width * side)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        runs = slopes[0].unflatten(3, (-1, ctx.side)).unflatten(2, (-1, ctx.side))
        return _permuted(runs, (0, 2, 4, 1, 3)).flatten(3).permute(0, 3, 1, 2), None


def _permuted(runs: Tensor, order: tuple[int, ...]) -> Tensor:
    """The last axis stays last, so each of its short runs can be copied as one wide number."""
    size = runs.shape[-1] * runs.element_size()
    wide = next((kind for kind in (torch.complex128, torch.int64) if size % kind.itemsize == 0), runs.dtype)
    words = runs.contiguous().view(wide).permute(*order, -1)
    return words.new_empty(words.shape).copy_(words).view(runs.dtype)
