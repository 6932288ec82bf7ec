"""The Q network that `feint train agent` trains."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class QNetworkConfig:
    actions: int
    stack: int
    size: int = 84
    hidden: int = 256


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

    def forward(self, frames: Tensor) -> Tensor:
        foreground = (frames - self.background).mul_(4)
        features = self.dense(self.convolutions(foreground).permute(0, 2, 3, 1).flatten(1))
        # Action gaps are about 1% of Q, which bfloat16 cannot hold.
        with torch.autocast(frames.device.type, enabled=False):
            output = self.head(features.float())
        value, advantage = output[:, :1], output[:, 1:]
        return value + advantage - advantage.mean(1, keepdim=True)
