"""Shapes a Q network so that its interval bounds tighten in thousands of updates, not millions.

A natural agent's bounds at one grey level are about a million times its gaps between actions. Most of that width
comes from the background, and from small weights that cancel on real frames but add up in a bound.
"""

import torch
from torch import Tensor, nn

from feint.agents.networks import GAIN, QNetwork

KEPT = 0.25  # of each unit's weights
SPARSITY = 0.02


def _convolutions(network: QNetwork) -> list[nn.Conv2d]:
    return [layer for layer in network.convolutions if isinstance(layer, nn.Conv2d)]


def _sensitivity(network: QNetwork) -> Tensor:
    return _convolutions(network)[0].weight.abs().sum((1, 2, 3))


@torch.no_grad()
def prune(network: QNetwork) -> None:
    for layer in (*network.convolutions, *network.dense):
        if isinstance(layer, nn.Conv2d | nn.Linear):
            sizes = layer.weight.abs().flatten(1)
            layer.weight *= (sizes >= sizes.quantile(1 - KEPT, 1, keepdim=True)).view(layer.weight.shape)


@torch.no_grad()
def silence_background(network: QNetwork, eps: float) -> None:
    """Lowers the biases until no convolution fires on the bare background, whatever is added within `eps`."""
    for index, layer in enumerate(_convolutions(network)):
        assert layer.bias is not None
        layer.bias.clamp_max_(network.background.new_zeros(1) if index else -GAIN * eps * _sensitivity(network))


def penalty(network: QNetwork) -> Tensor:
    return SPARSITY * _sensitivity(network).mean()
