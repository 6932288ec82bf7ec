"""The sub-scores that depend on the road, the traffic and the lights. docs/scoring.md states each rule."""

import math

import numpy as np

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import AXLE_TO_CENTRE, DT, HALF_LENGTH, HALF_WIDTH, PLAN_STEPS, Floats
from feint.driving.pdm.shapes import Box, boxes_touch, corner, ego_box, project
from feint.driving.pdm.slabs import Slabs, inside, inside_polygon, near_line, next_polygon_at, polygon_touches
from feint.driving.pdm.tracker import COS, SIN, SPEED, STEPS, X, Y
from feint.driving.pdm.world import (
    LANE_KEEPING_REACH,
    STOPPED_SPEED,
    TTC_STEPS,
    Lights,
    Road,
    Traffic,
    box_at,
    enclose,
)

VERDICTS = ("nc", "ttc", "dac", "ddc", "tlc", "lk", "progress_m")

CREEPING_SPEED = 0.005
COS_30 = math.cos(math.radians(30))
DIRECTION_WINDOW = 10
LANE_KEEPING_STEPS = 20


@compiled
def _outline(rollout: Floats, step: int, shift: float) -> Box:
    return ego_box(rollout[X, step], rollout[Y, step], rollout[COS, step], rollout[SIN, step], shift)


@compiled
def _bearing_cosine(rollout: Floats, step: int, other: Box) -> float:
    dx, dy = other[0] - rollout[X, step], other[1] - rollout[Y, step]
    return (dx * rollout[COS, step] + dy * rollout[SIN, step]) / math.sqrt(dx * dx + dy * dy)


@compiled
def _off_road(drivable: Slabs, box: Box) -> bool:
    for index in range(4):
        x, y = corner(box, index)
        if not inside(drivable, x, y):
            return True
    return False


@compiled
def _straddles(lanes: Slabs, box: Box) -> bool:
    """The corners lie in more than one lane, and no lane holds all four."""
    first, several = -1, False
    for index in range(4):
        x, y = corner(box, index)
        lane = next_polygon_at(lanes, x, y, -1)
        while lane >= 0:
            held = 0
            for other in range(4 if index == 0 else 0):
                other_x, other_y = corner(box, other)
                held += inside_polygon(lanes, other_x, other_y, lane)
            if held == 4:
                return False
            first = lane if first < 0 else first
            several |= lane != first
            lane = next_polygon_at(lanes, x, y, lane)
    return several


@compiled
def _out_of_lane(road: Road, box: Box) -> bool:
    return _straddles(road.lanes, box) or _off_road(road.drivable, box)


@compiled
def _apart(a: Floats, b: Floats, step: int) -> bool:
    return (a[step, 0] > b[step, 2]) | (b[step, 0] > a[step, 2]) | (a[step, 1] > b[step, 3]) | (b[step, 1] > a[step, 3])


@compiled
def _hits_at_fault(rollout: Floats, speeds: Floats, road: Road, traffic: Traffic, track: int, first: int) -> bool:
    """The first contact that is not the ego's fault excuses this track for good."""
    for step in range(first, STEPS):
        ego, other = _outline(rollout, step, 0.0), box_at(traffic.boxes, track, step)
        if boxes_touch(ego, other):
            if speeds[step] <= STOPPED_SPEED:
                return False
            if traffic.stopped[track]:
                return True
            if _bearing_cosine(rollout, step, other) < -COS_30:
                return False
            x, y, cos, sin, _, _ = _outline(rollout, step, HALF_LENGTH)
            return boxes_touch((x, y, cos, sin, 0.0, HALF_WIDTH), other) or _out_of_lane(road, ego)
    return False


@compiled
def _comes_too_close(
    rollout: Floats, speeds: Floats, road: Road, boxes: Floats, track: int, first: int, last: int
) -> bool:
    for step in range(first, last + 1):
        if speeds[step] < CREEPING_SPEED:
            continue
        for ahead in range(0, TTC_STEPS + 1, 3):
            other = box_at(boxes, track, step + ahead)
            if boxes_touch(_outline(rollout, step, speeds[step] * ahead * DT), other):
                bearing = _bearing_cosine(rollout, step, other)
                if bearing > COS_30 or bearing < -COS_30:
                    return bearing > 0
                in_junction = inside(road.intersections, rollout[X, step], rollout[Y, step])
                return in_junction or _out_of_lane(road, _outline(rollout, step, 0.0))
    return False


@compiled
def _collisions(
    rollout: Floats, speeds: Floats, swept: Floats, road: Road, traffic: Traffic, v2: bool
) -> tuple[float, float]:
    whole = len(swept) - 1
    for step in range(len(swept)):
        swept[step, 0], swept[step, 1], swept[step, 2], swept[step, 3] = np.inf, np.inf, -np.inf, -np.inf
    for step in range(STEPS):
        reach = speeds[step] * TTC_STEPS * DT / 2
        x, y, cos, sin, _, _ = _outline(rollout, step, reach)
        path = x, y, cos, sin, HALF_LENGTH + reach + 1e-6, HALF_WIDTH + 1e-6
        enclose(swept, step, path)
        enclose(swept, whole, path)
    nc = ttc = 1.0
    for track in range(len(traffic.boxes)):
        bounds = traffic.bounds[track]
        if _apart(swept, bounds, whole):
            continue
        first, last = STEPS, -1
        for step in range(STEPS):
            if not _apart(swept, bounds, step):
                first, last = min(first, step), step
        if last < 0:
            continue
        if nc and _hits_at_fault(rollout, speeds, road, traffic, track, first):
            nc = 0.5 if traffic.static[track] else 0.0
        last = min(last, PLAN_STEPS - TTC_STEPS * v2)
        if ttc and _comes_too_close(rollout, speeds, road, traffic.boxes, track, first, last):
            ttc = 0.0
    return nc, ttc


@compiled
def _stays_on_road(rollout: Floats, drivable: Slabs) -> bool:
    # Backwards, since most plans that leave the road end off it.
    for step in range(PLAN_STEPS, -1, -1):  # noqa: SIM110
        if _off_road(drivable, _outline(rollout, step, 0.0)):
            return False
    return True


@compiled
def _direction(rollout: Floats, road: Road, wrong_way: Floats, v2: bool) -> float:
    worst = wrong_way[0] = 0.0
    for step in range(1, STEPS):
        now, before = _outline(rollout, step, 0.0), _outline(rollout, step - 1, 0.0)
        wrong_way[step] = wrong_way[step - 1]
        if not (inside(road.route_lanes, now[0], now[1]) or (v2 and inside(road.intersections, now[0], now[1]))):
            wrong_way[step] += math.sqrt((now[0] - before[0]) ** 2 + (now[1] - before[1]) ** 2)
            worst = max(worst, wrong_way[step] - wrong_way[max(step - DIRECTION_WINDOW - 1, 0)])
    return 1.0 if worst < 2 else 0.5 if worst < 6 else 0.0


@compiled
def _respects_lights(rollout: Floats, lights: Lights) -> bool:
    for light in range(len(lights.red)):
        for step in range(STEPS):
            if lights.red[light, step] and polygon_touches(lights.polygons, _outline(rollout, step, 0.0), light):
                return False
    return True


@compiled
def _keeps_lane(rollout: Floats, road: Road) -> bool:
    astray = 0
    for step in range(STEPS):
        x, y, _, _, _, _ = _outline(rollout, step, 0.0)
        if not inside(road.intersections, x, y):
            astray = 0 if near_line(road.centerline, x, y, LANE_KEEPING_REACH) else astray + 1
            if astray == LANE_KEEPING_STEPS:
                return False
    return True


@compiled_allocating
def judge(rollouts: Floats, lateral_speed: float, road: Road, traffic: Traffic, lights: Lights, v2: bool) -> Floats:
    """A row for each of `VERDICTS`, and a column for each rollout."""
    verdicts = np.ones((len(VERDICTS), len(rollouts)))
    speeds, scratch, swept = np.empty(STEPS), np.empty(STEPS), np.empty((STEPS + 1, 4))
    start = project(road.path, AXLE_TO_CENTRE, 0.0)
    for index in range(len(rollouts)):
        rollout = rollouts[index]
        for step in range(STEPS):
            speeds[step] = abs(rollout[SPEED, step])
        speeds[0] = math.hypot(speeds[0], lateral_speed)
        verdicts[0, index], verdicts[1, index] = _collisions(rollout, speeds, swept, road, traffic, v2)
        verdicts[2, index] = _stays_on_road(rollout, road.drivable)
        verdicts[3, index] = _direction(rollout, road, scratch, v2)
        if v2:
            verdicts[4, index] = _respects_lights(rollout, lights)
            verdicts[5, index] = _keeps_lane(rollout, road)
        x, y, _, _, _, _ = _outline(rollout, len(speeds) - 1, 0.0)
        verdicts[6, index] = max(project(road.path, x, y) - start, 0.0)
    return verdicts
