"""The comfort terms. Each smoothed signal is linear in a raw one, so every filter is a matrix."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.driving.compiled import compiled_allocating
from feint.driving.conventions import AXLE_TO_CENTRE, DT, Floats, interpolated, to_local
from feint.driving.pdm.tracker import ACCELERATION, HEADING, STEPS, YAW_RATE
from feint.driving.scene import Ego, Scene

FORWARD, LATERAL, MAGNITUDE, YAW = range(4)
# Forward and lateral acceleration, jerk, forward jerk, yaw rate and yaw acceleration.
SOURCES = (FORWARD, LATERAL, MAGNITUDE, FORWARD, YAW, YAW)
LOWS = (-4.05, -4.89, -8.37, -4.13, -0.95, -1.93)
HIGHS = (2.40, 4.89, 8.37, 4.13, 0.95, 1.93)
ROUNDING = 5e-9  # NAVSIM rounds to 8 decimals before its strict comparisons


class Comfort(NamedTuple):
    filters: Floats
    lead_in: Floats  # the raw signals up to and including t = 0
    lever: float  # where acceleration is taken, ahead of the rear axle


def savitzky_golay(length: int, window: int, order: int, derivative: int = 0) -> Floats:
    """M such that `x @ M` is SciPy's `savgol_filter(x)`, whose import would double the start-up time."""
    steps = np.arange(length)
    firsts = np.clip(steps - (window - 1) // 2, 0, length - window)
    at_an_end = (steps < window // 2) | (steps >= length - window // 2)
    places = np.where(at_an_end, steps - firsts, (window - 1) / 2) / window
    fit = np.linalg.pinv(np.vander(np.arange(window) / window, order + 1, increasing=True))
    weights = np.polynomial.polynomial.polyval(places, np.polynomial.polynomial.polyder(fit, derivative))
    matrix = np.zeros((length, length))
    matrix[firsts + np.arange(window)[:, None], steps] = weights / (window * DT) ** derivative
    return matrix


@functools.cache
def _filters(length: int, v2: bool) -> Floats:
    smooth = functools.partial(savitzky_golay, length)
    acceleration = smooth(8 if v2 else length, 2)
    jerk = smooth(8, 2) @ smooth(15 if v2 else length, 2, 1)
    return np.stack([acceleration, acceleration, jerk, jerk, smooth(5, 2, 1), smooth(5, 3, 2)])


def comfort_test(scene: Scene, v2: bool) -> Comfort:
    ego = scene.ego
    past = _sampled_history(scene) if v2 and scene.history else np.empty((0, 5))
    _, _, yaw, forward, lateral = np.vstack([past, (0, 0, 0, ego.acceleration, ego.lateral_acceleration)]).T
    lead_in = np.stack([forward, lateral, np.hypot(forward, lateral), yaw])
    return Comfort(_filters(len(past) + STEPS, v2), lead_in, AXLE_TO_CENTRE * v2)


def _sampled_history(scene: Scene) -> Floats:
    """At 10 Hz from the oldest moment. NAVSIM drops the last sample, so the join to t = 0 skips a step."""
    egos = [*(moment.ego for moment in scene.history), scene.ego]
    microseconds = [*(round(moment.time * 1e6) for moment in scene.history), 0]
    poses = to_local([ego.pose for ego in egos], scene.ego.pose)
    rows = np.column_stack([poses, [(ego.acceleration, ego.lateral_acceleration) for ego in egos]])
    samples = interpolated(np.arange(microseconds[0], 0, 100_000)[:-1], microseconds, rows)
    samples[:, 2] -= np.unwrap(poses[:, 2])[-1]
    return samples


@compiled_allocating
def comfortable(rollouts: Floats, test: Comfort) -> NDArray[np.bool_]:
    now, length = test.lead_in.shape[1] - 1, test.filters.shape[1]
    signals, smoothed, passed = np.zeros((4, length)), np.empty(length), np.ones(len(rollouts), np.bool_)
    for source in range(4):
        for step in range(now + 1):
            signals[source, step] = test.lead_in[source, step]
    for index in range(len(rollouts)):
        for step in range(1, STEPS):
            yaw_rate, acceleration = rollouts[index, YAW_RATE, step], rollouts[index, ACCELERATION, step]
            yaw_acceleration = (yaw_rate - rollouts[index, YAW_RATE, step - 1]) / DT
            signals[FORWARD, now + step] = acceleration + test.lever * (yaw_rate**2 + yaw_acceleration)
            signals[MAGNITUDE, now + step], signals[YAW, now + step] = abs(acceleration), rollouts[index, HEADING, step]
        for check in range(len(SOURCES)):
            for other in range(length):
                smoothed[other] = 0.0
            for step in range(length):
                value = signals[SOURCES[check], step]
                if value:
                    for other in range(length):
                        smoothed[other] += value * test.filters[check, step, other]
            low, high, within = LOWS[check] + ROUNDING, HIGHS[check] - ROUNDING, True
            for other in range(length):
                within &= (low < smoothed[other]) & (smoothed[other] < high)
            if not within:
                passed[index] = False
                break
    return passed


def extended_comfort(rollouts: Floats, ego: Ego, earlier: Floats, steps_apart: int) -> NDArray[np.bool_]:
    """Whether each rollout moves like the one planned `steps_apart` steps before, over the time that they share."""
    shared = STEPS - steps_apart
    magnitudes = np.abs(rollouts[:, ACCELERATION, :shared])
    magnitudes[:, 0] = math.hypot(ego.acceleration, ego.lateral_acceleration)
    magnitude = magnitudes - np.abs(earlier[:, ACCELERATION, steps_apart:])
    yaw = rollouts[:, HEADING, :shared] - earlier[:, HEADING, steps_apart:]
    differences = np.stack([magnitude, magnitude, yaw, yaw]) @ _extended_filters(shared)
    return (np.sqrt(np.square(differences).mean(-1)).T <= (0.7, 0.5, 0.1, 0.1)).all(1)


@functools.cache
def _extended_filters(length: int) -> Floats:
    acceleration, _, jerk, _, yaw_rate, _ = _filters(length, True)
    return np.stack([acceleration, jerk, yaw_rate, savitzky_golay(length, 5, 2, 2)])
