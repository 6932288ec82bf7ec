"""PDM-Closed's proposals along one path: the intelligent driver model behind whatever lies ahead."""

import math
from typing import NamedTuple

import numpy as np

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import DT, HALF_LENGTH, Floats
from feint.driving.pdm.shapes import Box, box_distance, ego_box, project
from feint.driving.pdm.slabs import Slabs, edge_box, inside_polygon, polygon_touches
from feint.driving.pdm.tracker import STEPS
from feint.driving.pdm.world import box_at

LEAST_GAP = 1.0
HEADWAY = 1.5
ACCELERATION = 1.5
BRAKING = 3.0


class Obstacles(NamedTuple):
    boxes: Floats
    speeds: Floats
    lights: Slabs
    lights_along: Floats  # where each light's centroid lies on the path; -inf for one that does not block it


@compiled
def _place(path: Floats, along: float, poses: Floats, step: int) -> None:
    along = min(max(along, 1e-5), path[-1, 3])
    low, high = 0, len(path) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if path[middle, 3] < along else (low, middle)
    share = (along - path[low, 3]) / (path[high, 3] - path[low, 3])
    for part in range(3):
        poses[step, part] = path[low, part] + share * (path[high, part] - path[low, part])


@compiled
def _distance_to_light(lights: Slabs, ego: Box, light: int) -> float:
    least = 0.0 if inside_polygon(lights, ego[0], ego[1], light) else math.inf
    for row in range(len(lights.edges)):
        if lights.edges[row, 4] == light:
            least = min(least, box_distance(ego, edge_box(lights, row)))
    return least


@compiled
def _nearest_ahead(
    obstacles: Obstacles, tracks_along: Floats, step: int, along: float, pose: Floats, speed: float
) -> tuple[float, float]:
    """The distance to the lead, and its speed. A red light has none, and leaves `speed` as it was."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    ego, least, lead_speed = ego_box(pose[0], pose[1], cos, sin, 0.0), math.inf, speed
    for track in range(len(tracks_along)):
        if tracks_along[track] > along:
            box = box_at(obstacles.boxes, track, step)
            distance = box_distance(ego, box)
            if distance < least:
                least, lead_speed = distance, obstacles.speeds[track] * (box[2] * cos + box[3] * sin)
    for light in range(len(obstacles.lights_along)):
        if obstacles.lights_along[light] > along:
            distance = _distance_to_light(obstacles.lights, ego, light)
            if distance < least:
                least, lead_speed = distance, speed
    return least, lead_speed


@compiled_allocating
def follow(path: Floats, start: float, speed: float, targets: Floats, corridor: Slabs, obstacles: Obstacles) -> Floats:
    """41 poses for each target speed."""
    count = len(targets)
    poses, along, speeds = np.empty((count, STEPS, 3)), np.full(count, start), np.full(count, speed)
    # NAVSIM starts with a lead at the path's origin, so the first step brakes.
    lead_rears, lead_speeds = np.zeros(count), np.zeros(count)
    tracks_along = np.empty(len(obstacles.boxes))
    for step in range(STEPS):
        looks = step > 0 and step % 2 == 0
        for track in range(len(tracks_along) if looks else 0):
            box = box_at(obstacles.boxes, track, step)
            blocks = not math.isnan(box[0]) and polygon_touches(corridor, box, 0)
            tracks_along[track] = project(path, box[0], box[1]) if blocks else -math.inf
        # NAVSIM reuses one record for all the proposals, so what it does not write carries over from the slower one.
        lead_speed = overhang = 0.0
        for index in range(count):
            if looks:
                pose = poses[index, step - 1]
                distance, lead_speed = _nearest_ahead(obstacles, tracks_along, step, along[index], pose, lead_speed)
                overhang = overhang if distance < math.inf else HALF_LENGTH
                lead = along[index] + distance if distance < math.inf else path[-1, 3]
                lead_rears[index], lead_speeds[index] = lead - overhang, lead_speed
            if step:
                v, gap = speeds[index], max(lead_rears[index] - along[index], LEAST_GAP)
                wanted = (
                    LEAST_GAP + HEADWAY * v + v * (v - lead_speeds[index]) / (2 * math.sqrt(ACCELERATION * BRAKING))
                )
                push = ACCELERATION * (1 - (v / targets[index]) ** 10 - (wanted / gap) ** 2)
                along[index] += DT * v
                speeds[index] += DT * min(max(push, -BRAKING), ACCELERATION)
            _place(path, along[index], poses[index], step)
    return poses
