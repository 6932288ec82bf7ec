"""What happens ahead of the ego. Each event adds its actors, and returns where on the route the ego starts."""

import math

import numpy as np

from feint.driving.conventions import AXLE_TO_CENTRE, HALF_LENGTH
from feint.driving.town.cast import Cast
from feint.driving.town.layout import APPROACH, Layout, side
from feint.driving.town.traffic import Start

BUMPER = AXLE_TO_CENTRE + HALF_LENGTH
HALF_A_CAR = 2.5


def _near_the_feature(random: np.random.Generator) -> float:
    return APPROACH + random.uniform(-10, 8)


def _stopping_gap(speed: float, random: np.random.Generator) -> float:
    """Room to stop in comfort, and seldom room to carry on."""
    return speed**2 / 6 + 4 + max(speed, 5) * random.uniform(0, 1.8)


def clear(cast: Cast, layout: Layout, speed: float) -> float:
    return _near_the_feature(cast.random)


def stopped(cast: Cast, layout: Layout, speed: float) -> float:
    random = cast.random
    start = _near_the_feature(random)
    along = start + BUMPER + _stopping_gap(speed, random) + HALF_A_CAR
    for place in range(random.integers(1, 3)):
        cast.standing_vehicle(layout.route.pose(along + place * random.uniform(7, 9), random.uniform(-0.4, 0.4)))
    return start


def braking(cast: Cast, layout: Layout, speed: float) -> float:
    random = cast.random
    start, lead = _near_the_feature(random), max(speed, 4) * random.uniform(0.45, 0.75)
    along = start + BUMPER + 4 + speed * random.uniform(1.1, 2.2) + HALF_A_CAR
    cast.queue(layout.route, [Start(along, lead, lead, braking=lead / random.uniform(6, 11))])
    return start


def cut_in(cast: Cast, layout: Layout, speed: float) -> float:
    random, join = cast.random, layout.join
    assert join is not None
    own = layout.speed_limit * random.uniform(0.25, 0.4)
    if join.changes_from:
        yaw = -math.copysign(random.uniform(0.15, 0.3), join.changes_from)
        start = Start(join.along_way, own, own, join.changes_from * random.uniform(0.55, 0.85), yaw)
    else:
        start = Start(join.along_way + own * random.uniform(-0.7, 0.5), own, own)
    cast.queue(join.way, [start])
    return join.along_route - HALF_A_CAR - _stopping_gap(max(speed - own / 2, 2), random) - BUMPER


def pedestrian(cast: Cast, layout: Layout, speed: float) -> float:
    random = cast.random
    gap, heading = _stopping_gap(speed, random), side(random)
    for _ in range(random.integers(1, 4)):
        pace = random.uniform(1.0, 1.5)
        aside = -heading * pace * (min(gap / max(speed, 3), 3.5) + random.uniform(-0.5, 0.5))
        pose = layout.route.pose(layout.crossing + random.uniform(-1.2, 1.2), aside)
        cast.person(np.add(pose, (0, 0, heading * math.pi / 2)), pace)
    return layout.crossing - 1.5 - gap - BUMPER
