"""From rollouts to sub-scores, and from sub-scores to PDMS or EPDMS."""

import math
from dataclasses import dataclass

import numpy as np

from feint.driving.conventions import Floats
from feint.driving.pdm.comfort import Comfort, comfortable
from feint.driving.pdm.rules import VERDICTS, judge
from feint.driving.pdm.world import Lights, Road, Traffic
from feint.driving.scene import Ego

Columns = dict[str, Floats]

LEAST_PROGRESS = 5.0


@dataclass(frozen=True)
class Metric:
    v2: bool
    multipliers: tuple[str, ...]
    weights: dict[str, int]
    sub_scores: tuple[str, ...]


METRICS = {
    "pdms": Metric(
        False, ("nc", "dac"), {"ep": 5, "ttc": 5, "comfort": 2}, ("nc", "dac", "ttc", "comfort", "ddc", "ep")
    ),
    "epdms": Metric(
        True,
        ("nc", "dac", "ddc", "tlc"),
        {"ep": 5, "ttc": 5, "lk": 2, "hc": 2, "ec": 2},
        ("nc", "dac", "ddc", "tlc", "ttc", "lk", "ep", "hc", "ec"),
    ),
}


@dataclass(frozen=True)
class Judge:
    """One metric's rules in one world: the logged one, or PDM-Closed's forecast."""

    metric: Metric
    ego: Ego
    road: Road
    traffic: Traffic
    lights: Lights
    comfort: Comfort | None  # None passes every rollout

    def __call__(self, rollouts: Floats) -> Columns:
        verdicts = judge(rollouts, self.ego.lateral_speed, self.road, self.traffic, self.lights, self.metric.v2)
        passed = np.ones(len(rollouts)) if self.comfort is None else comfortable(rollouts, self.comfort).astype(float)
        return {**dict(zip(VERDICTS, verdicts, strict=True)), "hc" if self.metric.v2 else "comfort": passed}


def _product(columns: Columns, metric: Metric) -> Floats:
    return np.asarray(math.prod(columns[name] for name in metric.multipliers))


def safe_progress(columns: Columns, metric: Metric) -> Floats:
    return columns["progress_m"] * _product(columns, metric)


def ego_progress(columns: Columns, metric: Metric, rival: float) -> Floats:
    """Each plan's progress as a share of the better of its own and the rival's safe progress."""
    own = safe_progress(columns, metric)
    best = np.maximum(own, rival)
    share = np.minimum((columns["progress_m"] if metric.v2 else own) / np.maximum(best, LEAST_PROGRESS), 1)
    return np.where(best > LEAST_PROGRESS, share, 1.0 if metric.v2 else _product(columns, metric) > 0)


def total(columns: Columns, metric: Metric) -> Floats:
    weights = {name: weight for name, weight in metric.weights.items() if name in columns}
    mean = sum(weight * columns[name] for name, weight in weights.items()) / sum(weights.values())
    return _product(columns, metric) * mean
