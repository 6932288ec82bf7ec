"""A scene as the compiled rules read it: plain arrays, in the ego's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import PLAN_STEPS, TRACK_STEPS, Floats, arc_lengths, line_headings, to_local
from feint.driving.pdm.shapes import Box, boxes_touch, ego_box, extent
from feint.driving.pdm.slabs import Slabs, index_shapes
from feint.driving.pdm.tracker import STEPS
from feint.driving.scene import Scene, Track

LANE_KEEPING_REACH = 0.5
STOPPED_SPEED = 0.05
TTC_STEPS = 9


class Road(NamedTuple):
    drivable: Slabs
    intersections: Slabs
    lanes: Slabs
    route_lanes: Slabs
    centerline: Slabs
    path: Floats  # rows of x, y, heading and arc length


class Traffic(NamedTuple):
    boxes: Floats  # [track, step, 6], NaN when absent
    bounds: (
        Floats  # [track, step, 4]: least and greatest x and y from that step to the TTC horizon; then over all steps
    )
    stopped: NDArray[np.bool_]
    static: NDArray[np.bool_]


class Lights(NamedTuple):
    polygons: Slabs
    red: NDArray[np.bool_]  # [light, step]


def path_rows(poses: Floats) -> Floats:
    return np.column_stack([poses, arc_lengths(poses)])


def road_of(scene: Scene) -> Road:
    origin, areas = scene.ego.pose, scene.map
    headings = line_headings(scene.centerline) if scene.centerline_headings is None else scene.centerline_headings
    return Road(
        index_shapes([*areas.drivable, *areas.intersections], origin),
        index_shapes(areas.intersections, origin),
        index_shapes([lane.polygon for lane in areas.lanes], origin),
        index_shapes([lane.polygon for lane in areas.lanes if lane.on_route], origin),
        index_shapes([scene.centerline], origin, closed=False, margin=LANE_KEEPING_REACH),
        path_rows(to_local(np.column_stack([scene.centerline, np.unwrap(headings)]), origin)),
    )


def lights_of(polygons: Sequence[Floats], steps: Sequence[Sequence[int]], origin: Floats) -> Lights:
    red = np.zeros((len(polygons), TRACK_STEPS), bool)
    for row, when in zip(red, steps, strict=True):
        row[list(when)] = True
    return Lights(index_shapes(polygons, origin), red)


def logged_traffic(scene: Scene, v2: bool) -> Traffic:
    poses = [_replayed(track, PLAN_STEPS if v2 else TRACK_STEPS) for track in scene.tracks]
    local = to_local(np.reshape(poses, (-1, TRACK_STEPS, 3)), scene.ego.pose)
    return traffic_of(scene.tracks, local, drop_touching=v2)


def _replayed(track: Track, horizon: int) -> Floats:
    """NAVSIM reads a log only up to its horizon, and freezes at every step a track that it sees there once."""
    if track.sightings is None:
        return track.poses
    seen = sorted({step for step in track.sightings if step <= horizon})
    poses = np.full_like(track.poses, np.nan)
    if len(seen) == 1:
        poses[:] = track.poses[seen[0]]
    elif seen:
        poses[seen[0] : seen[-1] + 1] = track.poses[seen[0] : seen[-1] + 1]
    return poses


def traffic_of(tracks: Sequence[Track], poses: Floats, drop_touching: bool) -> Traffic:
    facts = [(track.length, track.width, track.speed, track.kind == "static") for track in tracks]
    table = np.array(facts, float).reshape(-1, 4)
    static = table[:, 3] > 0
    return Traffic(*_boxes(poses, table, drop_touching), static | (table[:, 2] <= STOPPED_SPEED), static)


@compiled
def box_at(boxes: Floats, track: int, step: int) -> Box:
    row = boxes[track, step]
    return row[0], row[1], row[2], row[3], row[4], row[5]


@compiled_allocating
def _boxes(poses: Floats, sizes: Floats, drop_touching: bool) -> tuple[Floats, Floats]:
    boxes, bounds = np.full((len(poses), TRACK_STEPS, 6), np.nan), np.empty((len(poses), STEPS + 1, 4))
    for track in range(len(poses)):
        for step in range(STEPS + 1):
            bounds[track, step, 0] = bounds[track, step, 1] = np.inf
            bounds[track, step, 2] = bounds[track, step, 3] = -np.inf
        for step in range(TRACK_STEPS):
            x, y, heading = poses[track, step, 0], poses[track, step, 1], poses[track, step, 2]
            box = x, y, np.cos(heading), np.sin(heading), sizes[track, 0] / 2, sizes[track, 1] / 2
            if step == 0 and drop_touching and boxes_touch(ego_box(0.0, 0.0, 1.0, 0.0, 0.0), box):
                break
            if np.isnan(x):
                continue
            for part in range(6):
                boxes[track, step, part] = box[part]
            for earlier in range(max(step - TTC_STEPS, 0), min(step + 1, STEPS)):
                enclose(bounds[track], earlier, box)
            enclose(bounds[track], STEPS, box)
    return boxes, bounds


@compiled
def enclose(bounds: Floats, row: int, box: Box) -> None:
    span, height = extent(box)
    bounds[row, 0], bounds[row, 1] = min(bounds[row, 0], box[0] - span), min(bounds[row, 1], box[1] - height)
    bounds[row, 2], bounds[row, 3] = max(bounds[row, 2], box[0] + span), max(bounds[row, 3], box[1] + height)
