"""The Q network that `feint train agent` trains."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from feint.agents.bounds import Box, ScoreBounds, around, propagate
from feint.diffusion.belief import Belief, BeliefConfig

GAIN = 4


@dataclass(frozen=True)
class QNetworkConfig:
    actions: int
    stack: int
    size: int = 84
    hidden: int = 256
    belief: dict[str, Any] | None = None  # a `BeliefConfig`, in a DP-DQN


class QNetwork(nn.Module):
    """A dueling network on the frames minus the game's background.

    Every layer is linear or a ReLU, so interval bounds pass through it.
    """

    background: Tensor

    def __init__(self, config: QNetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("background", torch.zeros(1, config.size, config.size))
        side = (config.size // 4 - 5) // 2 - 1
        self.convolutions = nn.Sequential(
            nn.Conv2d(config.stack, 32, 8, stride=4),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 4, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(64, 32, 3),
            nn.ReLU(inplace=True),
        )
        self.dense = nn.Sequential(nn.Linear(32 * side**2, config.hidden), nn.ReLU(inplace=True))
        self.head = nn.Linear(config.hidden, 1 + config.actions)
        for layer in (*self.convolutions, *self.dense):
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.belief = Belief(BeliefConfig(**config.belief), config.size) if config.belief else None

    def forward(self, frames: Tensor) -> Tensor:
        features = self.dense(_flat(self.convolutions(self._foreground(frames))))
        # Action gaps are about 1% of Q, which bfloat16 cannot hold.
        with torch.autocast(frames.device.type, enabled=False):
            return _duel(self.head(features.float()))

    def bounds(self, frames: Tensor, eps: float) -> ScoreBounds:
        maps = propagate(self.convolutions, around(self._foreground(frames), GAIN * eps))
        features = propagate(self.dense, Box(*map(_flat, maps)))
        return ScoreBounds(features, _duel(self.head.weight.T).T, _duel(self.head.bias))

    def with_belief(self, belief: dict[str, Any] | None) -> "QNetwork":
        """The same Q values, with an untrained belief or with none."""
        network = QNetwork(replace(self.config, belief=belief))
        network.load_state_dict({k: x for k, x in self.state_dict().items() if not k.startswith("belief.")}, False)
        return network

    def believe(self, frames: Tensor, noise: Tensor) -> Tensor:
        """For `[B, n, H, W]` frames, the clean ones that `[B, samples, n, H, W]` unit noise leads to."""
        assert self.belief
        foreground = (frames - self.background)[:, None].expand_as(noise)
        drawn = self.belief(foreground.flatten(0, 2)[:, None], noise.flatten(0, 2)[:, None])
        return drawn.reshape(noise.shape) + self.background

    def values_of_beliefs(self, beliefs: Tensor) -> Tensor:
        """From `[B, samples, stack, H, W]` to `[B, samples, K]`."""
        return self(beliefs.flatten(0, 1)).unflatten(0, beliefs.shape[:2])

    def _foreground(self, frames: Tensor) -> Tensor:
        return (frames - self.background).mul_(GAIN)


def _flat(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)


def _duel(output: Tensor) -> Tensor:
    value, advantage = output[..., :1], output[..., 1:]
    return value + advantage - advantage.mean(-1, keepdim=True)
