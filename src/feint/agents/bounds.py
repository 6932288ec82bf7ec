"""Interval bound propagation (Gowal et al., 2018): what a network can output while each pixel moves by eps."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

KNOWN = nn.Sequential, nn.Conv2d, nn.Linear, nn.ReLU, nn.Flatten, nn.Identity


class Box(NamedTuple):
    """Every value lies within `radius` of `centre`. A radius that the whole batch shares has one row."""

    centre: Tensor
    radius: Tensor

    @property
    def low(self) -> Tensor:
        return self.centre - self.radius

    @property
    def high(self) -> Tensor:
        return self.centre + self.radius


def around(frames: Tensor, eps: float) -> Box:
    return Box(frames, torch.full_like(frames[:1], eps))


def propagate(layers: Iterable[nn.Module], box: Box) -> Box:
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            box = Box(layer(box.centre), layer._conv_forward(box.radius, layer.weight.abs(), None))
        elif isinstance(layer, nn.Linear):
            box = Box(layer(box.centre), F.linear(box.radius, layer.weight.abs()))
        elif isinstance(layer, nn.ReLU):
            # Not half of high minus low: rounding would lose a small radius beside a large centre.
            high = box.high.relu_()
            radius = torch.minimum(box.radius, high / 2)
            box = Box(high - radius, radius)
        else:
            box = Box(layer(box.centre), layer(box.radius))
    return box


class ScoreBounds(NamedTuple):
    """Bounds on the scores `weight @ features + bias`. Differences are bounded as one layer, which is tighter."""

    features: Box
    weight: Tensor
    bias: Tensor

    @property
    def scores(self) -> Box:
        centre, radius = self.features
        return Box(F.linear(centre, self.weight, self.bias), F.linear(radius, self.weight.abs()))

    def greatest_leads(self) -> Tensor:
        """`[B, K, K]`: the most that each row's action can score above each column's."""
        count = len(self.weight)
        pairs = ((x[:, None] - x).flatten(0, 1) for x in (self.weight, self.bias))
        return ScoreBounds(self.features, *pairs).scores.high.unflatten(1, (count, count))

    def greatest_threat(self, chosen: Tensor) -> Tensor:
        """The most that any other action can score above `chosen`. Below zero, the choice is certified."""
        return best_other(self.greatest_leads()[torch.arange(len(chosen)), :, chosen], chosen)

    def reachable(self) -> Tensor:
        """`[B, K]`: the actions that no other is sure to beat."""
        return (self.greatest_leads() >= 0).all(2)


def sequential_bounds(module: nn.Module, frames: Tensor, eps: float) -> ScoreBounds | None:
    """None unless the module is surely a chain of linear layers and ReLUs: a subclass or a hook may be anything."""
    if any(type(part) not in KNOWN or part._forward_hooks or part._forward_pre_hooks for part in module.modules()):
        return None
    *layers, last = _chain(module)
    if not isinstance(last, nn.Linear):
        return None
    bias = last.weight.new_zeros(last.out_features) if last.bias is None else last.bias
    return ScoreBounds(propagate(layers, around(frames, eps)), last.weight, bias)


def _chain(module: nn.Module) -> list[nn.Module]:
    return [layer for part in module for layer in _chain(part)] if isinstance(module, nn.Sequential) else [module]


def best_other(scores: Tensor, chosen: Tensor) -> Tensor:
    return scores.scatter(1, chosen[:, None], -torch.inf).amax(1)
