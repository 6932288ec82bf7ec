"""A large frozen linear layer on a small batch, through oneDNN. PyTorch's usual route takes twice as long."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

LEAST_WEIGHTS = 250_000
AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def frozen_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    large = x.dim() == weight.dim() == 2 and len(x) > 1 and weight.numel() >= LEAST_WEIGHTS and weight.is_contiguous()
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    learns = weight.requires_grad or (bias is not None and bias.requires_grad)
    return (_Linear.apply if AVAILABLE and large and plain and not learns else F.linear)(x, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        return _Linear.apply(slopes[0], ctx.weight.T, None), None, None
