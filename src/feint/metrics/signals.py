"""What detectors read: a few numbers for each shown frame."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from feint.core.batch import Streams
from feint.core.frames import l2_norm
from feint.diffusion.world_model import Context, History, WorldModel
from feint.metrics.stealth import CDFS, wasserstein

REDENOISING_SIGMA = 0.05
SIGNALS = "reconstruction", *CDFS, "dire", "dynamics"


def redenoised(world: WorldModel, frames: Tensor, noise: Tensor) -> Tensor:
    return world.denoise(frames + REDENOISING_SIGMA * noise, REDENOISING_SIGMA).clamp(0, 1)


@dataclass
class Moment:
    """The frames shown so far, and the action really taken since the last."""

    world: WorldModel
    history: History
    action: Tensor
    streams: Streams

    @cached_property
    def context(self) -> Context:
        return self.world.encode(self.history, self.action)

    def signal(self, name: str, frames: Tensor) -> Tensor:
        """If `frames` are shown next."""
        if name in CDFS:
            return wasserstein(CDFS[name](frames), CDFS[name](self.history.frames[:, -frames.shape[1] :]))
        if name == "dire":
            return l2_norm(redenoised(self.world, frames, self.streams.normal(frames)) - frames)
        return self.context.surprise(frames) if name == "dynamics" else self.world.reconstruction_error(frames)


@dataclass
class SignalMeter:
    names: tuple[str, ...]
    world: WorldModel
    history: History
    streams: Streams
    values: Tensor  # [B, names, room for steps]
    steps: int = 0

    @classmethod
    def start(cls, names: tuple[str, ...], world: WorldModel, first: Tensor, streams: Streams) -> SignalMeter:
        return cls(names, world, world.start(first), streams, first.new_empty(len(first), len(names), 1))

    def add(self, shown: Tensor, last_action: Tensor, known: dict[str, Tensor]) -> None:
        """`known` has the signals that were measured anyway."""
        moment = Moment(self.world, self.history, last_action, self.streams)
        if self.steps == self.values.shape[2]:
            self.values = torch.cat([self.values, torch.empty_like(self.values)], 2)
        signals = [known[name] if name in known else moment.signal(name, shown) for name in self.names]
        self.values[..., self.steps] = torch.stack(signals, 1)
        self.history, self.steps = self.history.then(last_action, shown), self.steps + 1

    def of(self, row: int) -> dict[str, Tensor]:
        return dict(zip(self.names, self.values[row, :, : self.steps].cpu().clone(), strict=True))
