"""When to attack: at the most important steps, within a budget (SHIFT, section 3.3)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

# Past importances are counted in logarithmic bins 0.7% wide, so a step's cost does not grow with the episode.
BINS_PER_OCTAVE = 100
OCTAVES = 48


@dataclass(frozen=True)
class ImportanceGate:
    histogram: Tensor
    attacks: Tensor

    @classmethod
    def empty(cls, trials: int, device: torch.device) -> Self:
        histogram = torch.zeros(trials, OCTAVES * BINS_PER_OCTAVE, dtype=torch.int32, device=device)
        return cls(histogram, torch.zeros(trials, dtype=torch.long, device=device))

    def decide(self, importance: Tensor, rate: float, allowed: Tensor) -> tuple[Tensor, ImportanceGate]:
        """Attack if the importance is in the top `rate` so far, and at most `rate` of the steps then are attacked."""
        if rate == 1:
            return allowed, self
        bins = torch.arange(self.histogram.shape[1], device=importance.device)
        place = (
            ((importance.nan_to_num().log2() + OCTAVES / 2) * BINS_PER_OCTAVE).clamp(0, len(bins) - 1).long()[:, None]
        )
        histogram = self.histogram + (bins == place)
        quota = rate * histogram.sum(1).double()
        more_important = (histogram * (bins > place)).sum(1)
        attack = allowed & (more_important < quota) & (self.attacks + 1 <= quota)
        return attack, ImportanceGate(histogram, self.attacks + attack)
