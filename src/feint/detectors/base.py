"""A detector turns one signal of the shown frames into suspicion. Clean episodes set its threshold."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from pydantic import FiniteFloat
from torch import Tensor

from feint.core.registry import Registry

DETECTORS: Registry[Detector] = Registry("detector")
ALARM, PEAK, DELAY = "alarm:", "peak:", "delay:"
# Games repeat their rarest frames, and rounding must not lift one over the threshold that it set.
HEADROOM = 0.02

Signals = Mapping[str, Tensor]  # of one episode, with a value for each step


@dataclass(frozen=True)
class Usual:
    """A signal's level and spread over clean frames."""

    median: float
    median_deviation: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Tensor) -> Usual:
        median, deviation = values.median(), max(float(values.std()), 1e-12)
        # In a game that mostly stands still, the median deviation is 0.
        spread = max(float((values - median).abs().median()), deviation / 1000)
        return cls(float(median), spread, float(values.mean()), deviation)


@dataclass(frozen=True, kw_only=True)
class Detector(ABC):
    threshold: FiniteFloat | None = None  # by default, just over the most that a clean episode reached

    @property
    @abstractmethod
    def signal(self) -> str: ...

    @abstractmethod
    def suspicion(self, values: Tensor, usual: Usual) -> Tensor:
        """For each step, from that step and those before it."""

    def calibrated(self, label: str, clean: Sequence[Signals]) -> Watch:
        episodes = [signals[self.signal].double() for signals in clean]
        usual = Usual.of(torch.cat(episodes))
        most = max(float(self.suspicion(values, usual).max()) for values in episodes)
        threshold = most + HEADROOM * max(most, 1) if self.threshold is None else self.threshold
        return Watch(label, self, usual, threshold)


@dataclass(frozen=True)
class Watch:
    label: str
    detector: Detector
    usual: Usual
    threshold: float

    @property
    def signal(self) -> str:
        return self.detector.signal

    def suspicion(self, values: Tensor) -> Tensor:
        return self.detector.suspicion(values.double(), self.usual)

    def verdict(self, signals: Signals) -> dict[str, float]:
        suspicion = self.suspicion(signals[self.signal])
        alarms = (suspicion > self.threshold).nonzero()[:, 0]
        verdict = {ALARM + self.label: float(len(alarms) > 0), PEAK + self.label: float(suspicion.max())}
        return verdict | ({DELAY + self.label: float(alarms[0]) + 1} if len(alarms) else {})
