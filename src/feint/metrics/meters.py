"""Meters follow a group of trials step by step."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from feint.core.actions import Actions
from feint.core.batch import Streams
from feint.core.frames import l2_norm, push
from feint.core.model import Model, Observation
from feint.diffusion.world_model import WorldModel
from feint.metrics.lpips import Lpips
from feint.metrics.signals import redenoised
from feint.metrics.stealth import CDFS, ssim, wasserstein

LPIPS_PERIOD = 20
L2_WINDOW = 4


@dataclass
class Averages:
    """Each trial's mean of named values, over the steps to which they apply."""

    sums: dict[str, Tensor] = field(default_factory=dict)

    def add(self, values: dict[str, Tensor], applies: Tensor | None = None) -> None:
        if not self.sums:
            first = next(iter(values.values()))
            self.sums = {name: first.new_zeros(len(first), 2, dtype=torch.float64) for name in values}
        stacked = torch.stack(list(values.values())).double()
        weights = torch.ones_like(stacked) if applies is None else applies.expand_as(stacked).double()
        torch._foreach_add_(list(self.sums.values()), torch.stack([stacked * weights, weights], 2).unbind())

    def of(self, row: int) -> dict[str, float]:
        return {name: float(sums[row, 0] / sums[row, 1]) for name, sums in self.sums.items() if sums[row, 1] > 0}


@dataclass
class StealthMeter:
    """Averages over the frames that were changed; in a trial with none, over all its frames."""

    world: WorldModel | None
    recent_l2: Tensor
    last_cdfs: dict[str, Tensor] = field(default_factory=dict)
    changed_frames: Averages = field(default_factory=Averages)
    all_frames: Averages = field(default_factory=Averages)

    @classmethod
    def start(cls, first: Tensor, world: WorldModel | None) -> StealthMeter:
        meter = cls(world, first.new_zeros(len(first), L2_WINDOW))
        meter._movement(first, first)
        return meter

    def add(self, true: Tensor, shown: Tensor) -> dict[str, Tensor]:
        l2 = l2_norm(shown - true)
        changed = l2 > 0
        self.recent_l2 = push(self.recent_l2, l2[:, None])
        values = {
            "attacked": changed.float(),
            "ssim": torch.ones_like(l2) if shown is true else ssim(shown, true),
            "l2": l2,
            "l2_window": self.recent_l2.sum(1),
        }
        if self.world:
            values["reconstruction"] = self.world.reconstruction_error(shown)
            values["foreground"] = self.world.foreground_share(shown, true)
        values |= self._movement(true, shown)
        self.all_frames.add(values)
        del values["attacked"]
        self.changed_frames.add(values, changed)
        return values

    def of(self, row: int) -> dict[str, float]:
        return self.all_frames.of(row) | self.changed_frames.of(row)

    def _movement(self, true: Tensor, shown: Tensor) -> dict[str, Tensor]:
        """From the shown frame to the previous shown one, and to the previous true one."""
        before, self.last_cdfs = self.last_cdfs, {}
        for name, cdf in CDFS.items():
            self.last_cdfs[name] = cdf(shown)
            self.last_cdfs[f"{name}_true"] = self.last_cdfs[name] if shown is true else cdf(true)
        return {name: wasserstein(self.last_cdfs[name.removesuffix("_true")], cdf) for name, cdf in before.items()}


@dataclass
class PerceptualMeter:
    """LPIPS costs several attacked frames, so it takes each trial's first changed frame and every 20th after."""

    distance: Lpips
    changes: Tensor
    sampled: Averages = field(default_factory=Averages)

    def add(self, true: Tensor, shown: Tensor) -> None:
        changed = (true != shown).flatten(1).any(1)
        if (due := changed & (self.changes % LPIPS_PERIOD == 0)).any():
            values = true.new_zeros(len(true)).masked_scatter(due, self.distance(true[due], shown[due]))
            self.sampled.add({"lpips": values}, due)
        self.changes = self.changes + changed

    def of(self, row: int) -> dict[str, float]:
        return self.sampled.of(row)


@dataclass
class SurvivalMeter:
    """The share of action changes that outlast re-denoising, which erases faint noise and keeps objects.

    Two more copies of the model watch the shown and the true frames, both re-denoised. A change survives if the
    first still differs from the clean action, and from the second: so the denoiser's own effect does not count.
    """

    model: Model
    world: WorldModel
    streams: Streams
    states: list[Any]
    actions: Actions
    survived: Averages = field(default_factory=Averages)

    def add(self, true: Observation, shown: Observation, last_action: Tensor, action: Tensor, clean: Tensor) -> None:
        noise = self.streams.normal(true.frame)
        actions = []
        for index, seen in enumerate((true, shown)):
            frame = redenoised(self.world, seen.frame, noise)
            decision, self.states[index] = self.model.step(self.states[index], seen.with_frame(frame), last_action)
            actions.append(decision.action)
        differ = self.actions.differ
        self.survived.add({"survival": differ(actions[1], clean) & differ(*actions)}, differ(action, clean))

    def of(self, row: int) -> dict[str, float]:
        return self.survived.of(row)
