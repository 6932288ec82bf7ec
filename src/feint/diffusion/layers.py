"""Layers that work on a grid of cells, 4x4 pixels in a small frame, which is what makes the networks cheap."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from feint.core.cells import to_pixels
from feint.core.convolution import frame_conv

CELL = 4
Line = Literal["row", "column"] | None


def cell_side(shape: Sequence[int]) -> int:
    """A larger frame has larger cells, so that any has about as many as Atari's."""
    return CELL * max(1, round(math.sqrt(shape[-2] * shape[-1]) / 100))


class Conv(nn.Module):
    """A channels-last convolution whose weight is stored as a matrix, the only shape that Muon takes."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        fan_in = inputs * kernel**2
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._shape = (outputs, kernel, kernel, inputs)
        self._stride = stride
        self._padding = (kernel - stride + 1) // 2

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(self._shape).permute(0, 3, 1, 2)
        convolve = frame_conv if self._stride >= CELL else F.conv2d
        return convolve(x, weight, self.bias, self._stride, self._padding)


class ToCells(nn.Module):
    """From frames to a feature vector a cell, plus a learned map that tells each cell where it is."""

    def __init__(self, frames: int, channels: int, shape: Sequence[int]) -> None:
        super().__init__()
        (colours, height, width), cell = shape, cell_side(shape)
        self.conv = Conv(frames * colours, channels, 2 * cell, cell)
        self.position = nn.Parameter(torch.randn(1, math.ceil(height / cell), math.ceil(width / cell), channels) * 0.1)
        self._margins = 0, -width % cell, 0, -height % cell

    def forward(self, frames: Tensor) -> Tensor:
        frames = F.pad(frames, self._margins) if any(self._margins) else frames
        cells = self.conv(frames.to(self.position.dtype)).contiguous(memory_format=torch.channels_last)
        return cells.add_(self.position.permute(0, 3, 1, 2))


class ToMaps(nn.Module):
    """From cells to full-size float32 maps: one with the frame's colours, and then `masks` with one channel."""

    def __init__(self, channels: int, masks: int, shape: Sequence[int]) -> None:
        super().__init__()
        self._cell, self._size, self._splits = cell_side(shape), tuple(shape[1:]), [shape[0]] + [1] * masks
        self.conv = Conv(channels, sum(self._splits) * self._cell**2, 1, gain=0.1)

    def forward(self, cells: Tensor) -> tuple[Tensor, ...]:
        maps = to_pixels(self.conv(cells), self._cell).float()
        if maps.shape[2:] != self._size:
            maps = maps[:, :, : self._size[0], : self._size[1]]
        return maps.split(self._splits, 1)


class Block(nn.Module):
    """A residual block, scaled and shifted by a condition (FiLM).

    With `line`, each cell also gets a summary of its row or column: that is how an object that leaves at one
    edge comes back at the other.
    """

    def __init__(self, channels: int, condition: int, line: Line = None) -> None:
        super().__init__()
        self.spatial = Conv(channels, channels, 3)
        self.film = nn.Linear(condition, 2 * channels)
        self.line = line
        self.summary = Conv(channels, channels, 1, gain=0.2) if line else None
        self.out = Conv(channels, channels, 1, gain=0.2)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.film(condition).to(x.dtype)[:, :, None, None].chunk(2, 1)
        hidden = F.silu(torch.addcmul(shift, self.spatial(x), 1 + scale))
        x = self.out(hidden).add_(x)
        if self.summary is not None:
            whole_line = (1, hidden.shape[3]) if self.line == "row" else (hidden.shape[2], 1)
            x = x.add_(self.summary(F.max_pool2d(hidden, whole_line)))
        return x


def blocks(count: int, channels: int, condition: int) -> nn.ModuleList:
    """Rows and columns take turns; the last block has no successor to use a summary."""
    lines: list[Line] = ["column" if index % 2 else "row" for index in range(count - 1)]
    return nn.ModuleList(Block(channels, condition, line) for line in [*lines, None])


def masked(value: Tensor, mask_logit: Tensor) -> Tensor:
    """A learned mask lets the background come out exact; SSIM notices half a grey level of haze."""
    return value * torch.sigmoid(4 * mask_logit)
