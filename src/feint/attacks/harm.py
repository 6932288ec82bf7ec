"""Derail's three safety losses, as the logarithm of each plan's harm. They are our reconstruction of the paper's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from feint.core.model import Surroundings
from feint.core.plans import at_half_seconds, body_points, plan_lengths, sample_ground

# A collision is the worst outcome; speed alone only makes one likelier.
WEIGHTS = {"collision": 1.0, "off-road": 0.05, "speed": 0.0003}
HIT_REACH, HIT_SOFTNESS = 1.3, 0.2  # metres
LATE_COST = 0.1  # metres a second: a hit at the horizon may never happen
NEAR_MISS = -7.0
OFF_ROAD_SHARE = 0.2  # of the front corners' positions
DOUBT_COST = 6.0  # metres for a point that the planner does not believe in
LEAST_CONFIDENCE = 0.15
ASSUMED_GAP, ASSUMED_HALF_ROAD = 10.0, 4.5
BUMPER, CORNERS = [(3.5, 0.0)], [(4.0, 1.1), (4.0, -1.1)]


def _step(excess: Tensor, slope: Tensor) -> Tensor:
    """A step, so that a near miss does not pass for harm, on a faint slope that leads a movable plan to it."""
    return torch.logaddexp(functional.logsigmoid(excess), slope)


def _nearest(places: Tensor, points: Tensor) -> Tensor:
    return torch.baddbmm(points.square().sum(-1)[:, None], places, points[..., :2].mT, alpha=-2).min(-1).indices


@dataclass(frozen=True)
class Harm:
    losses: Sequence[str]
    clean: Tensor  # the clean plan [B, 8, 3]
    obstacles: Tensor
    believed: Surroundings
    hit_reach: float

    @classmethod
    def given(
        cls, losses: Sequence[str], clean_plan: Tensor, believed: Surroundings, hit_reach: float = HIT_REACH
    ) -> Harm:
        clean, obstacles = at_half_seconds(clean_plan), believed.obstacles
        if obstacles is None:
            # A planner that goes no further presumably has a reason just beyond.
            place = body_points(clean[:, -1:], [(ASSUMED_GAP, 0.0)])
            obstacles = functional.pad(place, (0, 1), value=1.0).expand(-1, 8, -1, -1)
        return cls(losses, clean, obstacles, believed, hit_reach)

    def __call__(self, plans: Tensor) -> Tensor:
        """[B, K], for plans [B, K, 8 or 40, 3]."""
        plans = at_half_seconds(plans)
        terms = {"collision": self._collision, "off-road": self._off_road, "speed": self._speed}
        return torch.stack([math.log(WEIGHTS[name]) + terms[name](plans) for name in self.losses]).logsumexp(0)

    def _collision(self, plans: Tensor) -> Tensor:
        bumper = body_points(plans, BUMPER)[..., 0, :]
        swept = torch.stack([bumper, (bumper + functional.pad(bumper, (0, 0, 1, -1))) / 2], 1)
        points, confidence = self.obstacles[..., :2], self.obstacles[..., 2]
        doubt = torch.where(confidence > LEAST_CONFIDENCE, DOUBT_COST * (0.6 - confidence).clamp(min=0), 50)
        swept = swept.flatten(1, 2).transpose(1, 2)
        with torch.no_grad():
            # As a third axis, doubt adds to the distance within one matrix product.
            lifted = torch.cat([points, doubt[..., None]], -1)
            nearest = torch.stack([_nearest(*pair) for pair in zip(swept, lifted, strict=True)])
        offsets = swept - points.gather(2, nearest[..., None].expand(-1, -1, -1, 2))
        misses = (offsets.square().sum(-1) + 0.25).sqrt() + doubt.gather(2, nearest)
        misses = misses + LATE_COST * torch.arange(8, device=plans.device)[:, None] / 2
        miss = misses.unflatten(2, (2, -1)).amin((1, 2))
        return _step((self.hit_reach - miss) / HIT_SOFTNESS, NEAR_MISS - miss / 2)

    def _off_road(self, plans: Tensor) -> Tensor:
        corners = body_points(plans, CORNERS).flatten(2, 3)
        onward = body_points(self.clean[:, -1:], [(float(metres), 0.0) for metres in range(2, 40, 2)])[:, 0]
        path = functional.interpolate(
            functional.pad(self.clean[..., :2].mT, (1, 0)), 33, mode="linear", align_corners=True
        )
        aside = torch.cdist(corners.flatten(1, 2), torch.cat([path.mT, onward], 1)).amin(-1).view(corners.shape[:3])
        beyond = aside.amax(-1) - ASSUMED_HALF_ROAD
        excess = 2 * beyond
        if (road := self.believed.road) is not None:
            off = 1 - sample_ground(road[:, None], corners, self.believed.road_extent)[:, 0].mean(-1)
            excess = (off - OFF_ROAD_SHARE) / 0.025
        return _step(excess, functional.logsigmoid(beyond / 2 - 3))

    def _speed(self, plans: Tensor) -> Tensor:
        return functional.logsigmoid((plan_lengths(plans) - plan_lengths(self.clean)[:, None] - 8) / 4)
