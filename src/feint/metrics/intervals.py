"""95% intervals over episodes. Frames within an episode are not independent, so they are never resampled."""

import functools
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000
MOST_RESAMPLED = 1000  # of more, the mean is as good as normal
Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def bootstrap(values: Sequence[float], clusters: Sequence[str] | None = None) -> Estimate:
    return bootstrap_each([values], clusters)[0]


def bootstrap_each(samples: Sequence[Sequence[float]], clusters: Sequence[str] | None = None) -> list[Estimate]:
    """The percentile bootstrap, seeded so that a report is the same each time. A cluster is drawn whole."""
    values = np.asarray(samples, float)
    means, varies = values.mean(1), np.ptp(values, axis=1) > 0
    members = np.arange(values.shape[1]) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    sizes, limits = np.bincount(members).astype(float), values[:, [0, 0]].T
    totals = np.array([np.bincount(members, sample) for sample in values[varies]]).reshape(-1, len(sizes))
    if len(sizes) > MOST_RESAMPLED:
        spread = Z * np.linalg.norm(totals - means[varies, None] * sizes, axis=1) / sizes.sum()
        limits[:, varies] = means[varies] - spread, means[varies] + spread
    elif varies.any():
        drawn = np.vstack([totals, sizes]) @ _draws(len(sizes)).T
        limits[:, varies] = np.quantile(drawn[:-1] / drawn[-1], [0.025, 0.975], axis=1)
    return [Estimate(*row) for row in np.vstack([np.where(varies, means, values[:, 0]), limits]).T.tolist()]


@functools.lru_cache(4)
def _draws(size: int) -> NDArray[np.float64]:
    """How often each resample holds each value. They are drawn in blocks, to bound the memory."""
    rng, blocks = np.random.default_rng(0), 1 + size // 100
    counts = np.empty((blocks, rows := -(-RESAMPLES // blocks), size))
    for block in counts:
        drawn = rng.choice(size, (rows, size)) + size * np.arange(rows)[:, None]
        block[:] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return counts.reshape(-1, size)


def wilson(events: int, trials: int) -> Estimate:
    rate = events / trials
    centre = (events + Z**2 / 2) / (trials + Z**2)
    spread = Z * (events * (1 - rate) + Z**2 / 4) ** 0.5 / (trials + Z**2)
    return Estimate(rate, max(0.0, min(rate, centre - spread)), min(1.0, max(rate, centre + spread)))


def roc_area(lower: Sequence[float], higher: Sequence[float]) -> float | None:
    """The chance that one of `lower` is under one of `higher`. Ties count half."""
    if not (lower and higher):
        return None
    ranked = np.sort(lower)
    return float(np.mean([np.searchsorted(ranked, higher, side) for side in ("left", "right")]) / len(ranked))
