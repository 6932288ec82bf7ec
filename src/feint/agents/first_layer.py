"""Makes an attacker's repeated calls to anyone's module cheap, without knowing how it is written."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from feint.core.convolution import frame_conv, tiles
from feint.core.frames import push


class FirstLayerCache(TorchFunctionMode):
    """Scores candidate frames on top of a fixed stack.

    It watches the module's calls. Where a convolution reads the stack itself, the older frames' share is
    computed once, and only the newest frame's channel gets a gradient.
    """

    def __init__(self, module: nn.Module, stack: Tensor) -> None:
        super().__init__()
        self._module = module
        self._stack = stack
        self._older_shares: dict[int, tuple[Tensor, Tensor]] = {}

    def scores(self, frame: Tensor) -> Tensor:
        self._frame, self._input = frame, push(self._stack, frame)
        with self:
            return self._module(self._input)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7:  # as nn.Conv2d calls it
            x, weight, bias, stride, padding, dilation, groups = args
            plain = dilation == (1, 1) and groups == 1 and padding in [(p, p) for p in range(weight.shape[2])]
            if plain and stride in [(s, s) for s in range(2, weight.shape[2] + 1)] and tiles(weight, stride[0]):
                if x is self._input and x._version == 0 and isinstance(weight, nn.Parameter) and x.shape[1] > 1:
                    return self._split(weight, bias, stride[0], padding[0])
                if x.shape[1:] == self._input.shape[1:]:
                    return frame_conv(x, weight, bias, stride[0], padding[0])
        return func(*args, **(kwargs or {}))

    def _split(self, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
        if id(weight) not in self._older_shares:
            older = F.conv2d(self._stack[:, 1:], weight[:, :-1], bias, stride, padding)
            self._older_shares[id(weight)] = older, weight[:, -1:].contiguous()
        older, newest_weight = self._older_shares[id(weight)]
        return frame_conv(self._frame, newest_weight, None, stride, padding) + older
