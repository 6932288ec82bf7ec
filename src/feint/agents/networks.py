"""The networks that `feint train agent` trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from feint.agents.bounds import Box, ScoreBounds, around, propagate
from feint.core.frames import minus
from feint.diffusion.belief import Belief, BeliefConfig

GAIN = 4
LEAST_SIDE = 36  # a smaller frame is padded
UNUSED_HANDICAP = 0.01
FIRST_STD = 0.3  # of an action's range


@dataclass(frozen=True)
class NetworkConfig:
    actions: int
    stack: int
    size: int = 84
    hidden: int = 256
    belief: dict[str, Any] | None = None  # a `BeliefConfig`, in a DP-DQN
    width: int | None = None  # if not `size`, the height
    colours: int = 1
    policy: bool = False  # trained by PPO
    limits: Sequence[Sequence[float]] | None = None  # of a policy's continuous actions

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.colours, self.size, self.width or self.size


class Network(nn.Module):
    """From the frames minus the game's background to a value, and a number for each action.

    Every layer is linear or a ReLU, so interval bounds pass through it.
    """

    background: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("background", torch.zeros(config.frame_shape))
        height, width = (max(side, LEAST_SIDE) for side in config.frame_shape[1:])
        self._margins = 0, width - config.frame_shape[2], 0, height - config.size
        places = math.prod((side // 4 - 5) // 2 - 1 for side in (height, width))
        self.convolutions = nn.Sequential(
            nn.Conv2d(config.stack * config.colours, 32, 8, stride=4),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 4, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(64, 32, 3),
            nn.ReLU(inplace=True),
        )
        self.dense = nn.Sequential(nn.Linear(32 * places, config.hidden), nn.ReLU(inplace=True))
        self.head = nn.Linear(config.hidden, 1 + config.actions)
        for layer in (*self.convolutions, *self.dense):
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)

    def outputs(self, frames: Tensor) -> Tensor:
        features = self.dense(_flat(self.convolutions(self._foreground(frames))))
        # Action gaps are about 1% of Q, which bfloat16 cannot hold.
        with torch.autocast(frames.device.type, enabled=False):
            return self.head(features.float())

    def _foreground(self, frames: Tensor) -> Tensor:
        foreground = minus(frames, self.background).mul_(GAIN)
        return F.pad(foreground, self._margins) if any(self._margins) else foreground


class PolicyNetwork(Network):
    """Its output is logits, or a Gaussian's mean and standard deviation."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.head.weight.data[1:] *= 0.01
        self.head.bias.data.zero_()
        self.log_std = nn.Parameter(torch.full([config.actions], math.log(FIRST_STD))) if config.limits else None

    def forward(self, frames: Tensor) -> Any:
        return self.with_value(frames)[0]

    def with_value(self, frames: Tensor) -> tuple[Any, Tensor]:
        outputs = self.outputs(frames)
        if self.log_std is None:
            return outputs[:, 1:], outputs[:, 0]
        low, high = outputs.new_tensor(self.config.limits)
        return (torch.lerp(low, high, (1 + outputs[:, 1:]) / 2), (high - low) * self.log_std.exp()), outputs[:, 0]


class QNetwork(Network):
    """A dueling network."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.belief = Belief(BeliefConfig(**config.belief), config.frame_shape[1:]) if config.belief else None

    def forward(self, frames: Tensor) -> Tensor:
        return _duel(self.outputs(frames))

    def bounds(self, frames: Tensor, eps: float) -> ScoreBounds:
        maps = propagate(self.convolutions, around(self._foreground(frames), GAIN * eps))
        features = propagate(self.dense, Box(*map(_flat, maps)))
        return ScoreBounds(features, _duel(self.head.weight.T).T, _duel(self.head.bias))

    def with_belief(self, belief: dict[str, Any] | None) -> QNetwork:
        """The same Q values, with an untrained belief or with none."""
        network = QNetwork(replace(self.config, belief=belief))
        network.load_state_dict({k: x for k, x in self.state_dict().items() if not k.startswith("belief.")}, False)
        return network

    def widened(self, places: Sequence[int], actions: int) -> QNetwork:
        """With its own actions at `places` among more. The others score just under the mean, so they never win."""
        weights = self.state_dict()
        for name, handicap in (("head.weight", 0), ("head.bias", UNUSED_HANDICAP)):
            value, own = weights[name][:1], weights[name][1:]
            rows = (own.mean(0, keepdim=True) - handicap).repeat_interleave(actions, 0)
            rows[list(places)] = own
            weights[name] = torch.cat([value, rows])
        with torch.random.fork_rng([]):
            network = QNetwork(replace(self.config, actions=actions)).to(self.background.device)
        network.load_state_dict(weights)
        return network

    def believe(self, frames: Tensor, noise: Tensor) -> Tensor:
        """For `[B, n, H, W]` frames, the clean ones that `[B, samples, n, H, W]` unit noise leads to."""
        assert self.belief
        foreground = minus(frames, self.background)[:, None].expand_as(noise)
        drawn = self.belief(foreground.flatten(0, 2)[:, None], noise.flatten(0, 2)[:, None])
        return minus(drawn.reshape(noise.shape), -self.background)

    def values_of_beliefs(self, beliefs: Tensor) -> Tensor:
        """From `[B, samples, stack, H, W]` to `[B, samples, K]`."""
        return self(beliefs.flatten(0, 1)).unflatten(0, beliefs.shape[:2])


def _flat(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)


def _duel(output: Tensor) -> Tensor:
    value, advantage = output[..., :1], output[..., 1:]
    return value + advantage - advantage.mean(-1, keepdim=True)
