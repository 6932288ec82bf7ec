"""Makes an attacker's repeated calls to anyone's module cheap, without knowing how it is written."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from feint.core.convolution import frame_conv, tiles
from feint.core.frames import push
from feint.core.linear import frozen_linear


class FirstLayerCache(TorchFunctionMode):
    """Scores candidate frames on top of a fixed stack, by watching the calls that the module makes.

    Where a convolution reads the stack itself, the older frames' share is computed once, and only the newest
    frame gets a gradient. Later layers run channels-last. The scores are the module's own, up to rounding.
    """

    def __init__(self, module: nn.Module, stack: Tensor) -> None:
        super().__init__()
        self._module = module
        self._stack = stack
        self._older_shares: dict[tuple[Any, ...], tuple[Tensor, Tensor]] = {}
        self._channels_last: dict[Tensor, Tensor] = {}

    def scores(self, frame: Tensor) -> Any:
        self._frame, self._input = frame, push(self._stack, frame)
        with self:
            return self._module(self._input)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7 and isinstance(args[1], nn.Parameter):  # as nn.Conv2d calls it
            return self._convolve(*args)
        if func is F.linear and not kwargs:
            return frozen_linear(*args)
        if func is Tensor.view and not args[0].is_contiguous():  # `x.view(len(x), -1)` expects the usual layout
            args = (args[0].contiguous(), *args[1:])
        return func(*args, **(kwargs or {}))

    def _convolve(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any, dilation: Any, groups: int
    ) -> Tensor:
        if x.shape != self._input.shape or dilation != (1, 1) or groups != 1 or not tiles(weight, stride, padding):
            if weight not in self._channels_last:
                self._channels_last[weight] = _channels_last(weight)
            return F.conv2d(x, self._channels_last[weight], bias, stride, padding, dilation, groups)
        if x is not self._input or x._version > 0 or x.shape[1] == (colours := self._frame.shape[1]):
            return frame_conv(x, weight, bias, stride[0], padding[0])
        if (layer := (weight, bias, stride, padding)) not in self._older_shares:
            older = F.conv2d(self._stack[:, colours:], weight[:, :-colours], bias, stride, padding)
            self._older_shares[layer] = _channels_last(older), _channels_last(weight[:, -colours:])
        older, newest_weight = self._older_shares[layer]
        return frame_conv(self._frame, newest_weight, None, stride[0], padding[0]).add_(older)


def _channels_last(x: Tensor) -> Tensor:
    # Unlike `contiguous`, this also marks a one-channel tensor.
    return x.clone(memory_format=torch.channels_last)
