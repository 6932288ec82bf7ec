"""A strided first layer with a fast gradient to the pixels.

On CPUs, PyTorch takes ten times longer to send a gradient back through such a layer than to run it,
because the result has too few channels to vectorise. Attacks need that gradient at every step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from feint.core.cells import to_pixels


def tiles(weight: Tensor, stride: Any, padding: Any) -> bool:
    """Whether `frame_conv` can do this layer: the same both ways, and a kernel of a whole number of strides."""
    square = all(isinstance(pair, tuple) and len(pair) == 2 and pair[0] == pair[1] for pair in (stride, padding))
    return square and stride[0] > 1 and weight.shape[2] % stride[0] == 0 and weight.shape[3] % stride[0] == 0


def frame_conv(frames: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int = 0) -> Tensor:
    if frames.requires_grad and not weight.requires_grad:
        return _FrameConv.apply(frames, weight, bias, stride, padding)
    return F.conv2d(frames, weight, bias, stride, padding)


class _FrameConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, frames: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
        ctx.layer = weight, stride, padding, frames.shape[2:]
        return F.conv2d(frames, weight, bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Treat each stride x stride cell of pixels as channels: the layer then has stride 1."""
        weight, stride, padding, (height, width) = ctx.layer
        cell_weight = F.pixel_unshuffle(weight, stride).to(output_gradients[0].dtype)
        padded = to_pixels(F.conv_transpose2d(output_gradients[0], cell_weight), stride)
        if padded.shape[2:] != (height, width) or padding:
            margins = (-padding, padding + width - padded.shape[3], -padding, padding + height - padded.shape[2])
            padded = F.pad(padded, margins)
        return padded, None, None, None, None
