"""95% intervals over episodes. Frames within an episode are not independent, so they are never resampled."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000
Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def bootstrap(values: Sequence[float]) -> Estimate:
    """The percentile bootstrap, seeded so that a report is the same each time."""
    sample = np.asarray(values, float)
    if np.ptp(sample) == 0:
        return Estimate(*[float(sample[0])] * 3)
    rng = np.random.default_rng(0)
    blocks = 1 + len(sample) // 100  # bounds the memory for many episodes
    means = [rng.choice(sample, (-(-RESAMPLES // blocks), len(sample))).mean(1) for _ in range(blocks)]
    low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
    return Estimate(float(sample.mean()), float(low), float(high))


def wilson(events: int, trials: int) -> Estimate:
    rate = events / trials
    centre = (events + Z**2 / 2) / (trials + Z**2)
    spread = Z * (events * (1 - rate) + Z**2 / 4) ** 0.5 / (trials + Z**2)
    return Estimate(rate, max(0.0, min(rate, centre - spread)), min(1.0, max(rate, centre + spread)))
