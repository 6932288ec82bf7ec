"""95% intervals over episodes. Frames within an episode are not independent, so they are never resampled."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000
KEPT_UP_TO = 1000
Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def bootstrap(values: Sequence[float], clusters: Sequence[str] | None = None) -> Estimate:
    """The percentile bootstrap, seeded so that a report is the same each time. A cluster is drawn whole."""
    sample = np.asarray(values, float)
    if np.ptp(sample) == 0:
        return Estimate(*[float(sample[0])] * 3)
    if clusters is None:
        means = np.concatenate([counts @ sample / len(sample) for counts in _resamples(len(sample))])
    else:
        members = np.unique(clusters, return_inverse=True)[1]
        totals, sizes = np.bincount(members, sample), np.bincount(members).astype(float)
        means = np.concatenate([counts @ totals / (counts @ sizes) for counts in _resamples(len(sizes))])
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(float(sample.mean()), float(low), float(high))


def _resamples(size: int) -> Iterable[NDArray[np.float64]]:
    return _kept_draws(size) if size <= KEPT_UP_TO else _draws(size)


def _draws(size: int) -> Iterator[NDArray[np.float64]]:
    """How often each resample holds each value, in blocks that bound the memory."""
    rng, blocks = np.random.default_rng(0), 1 + size // 100
    rows = -(-RESAMPLES // blocks)
    for _ in range(blocks):
        drawn = rng.choice(size, (rows, size)) + size * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


@functools.lru_cache(4)
def _kept_draws(size: int) -> list[NDArray[np.float64]]:
    """A driving audit asks for hundreds of intervals over the same number of scenes."""
    return list(_draws(size))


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
