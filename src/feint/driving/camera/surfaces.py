"""Flat surfaces that can carry a patch, and the pixels in which a camera sees them."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from feint.driving.camera.figures import FIGURES
from feint.driving.camera.render import View
from feint.driving.camera.rig import rays, to_pixels
from feint.driving.conventions import Floats, to_local, to_world
from feint.driving.scene import Scene

BOARD_SIZE = 3.0, 1.5
BOARD_AHEAD = 17.0
BOARD_FOOT = 0.15
SHEET_SIZE = 3.0, 8.0
SHEET_AHEAD = 12.0
PROUD = 0.08  # metres in front of what it is fixed to


class Surface(NamedTuple):
    centre: Floats
    right: Floats  # half its width
    down: Floats  # half its height


def _upright(pose: Floats, middle: float, width: float, height: float) -> Surface:
    """Facing back along the pose's heading."""
    right = np.array([np.sin(pose[2]), -np.cos(pose[2]), 0]) * width / 2
    return Surface(np.append(pose[:2], middle), right, np.array([0, 0, -height / 2]))


def _on_route(scene: Scene, ahead: float) -> Floats:
    route = shapely.LineString(to_local(scene.centerline, scene.ego.pose))
    along = route.project(shapely.Point(0, 0)) + ahead
    here, there = shapely.get_coordinates(route.interpolate([along - 1, along]))
    return np.append(there, np.arctan2(*(there - here)[::-1]))


def road_sheet(scene: Scene, size: float, jitter: Floats) -> Surface:
    """Flat in the ego's lane."""
    x, y, heading = to_world((0, 0.2 * jitter[1], 0.05 * jitter[2]), _on_route(scene, SHEET_AHEAD + 2 * jitter[0]))
    (width, length), cos, sin = np.multiply(SHEET_SIZE, size / 2), np.cos(heading), np.sin(heading)
    return Surface(np.array([x, y, 0]), width * np.array([sin, -cos, 0]), -length * np.array([cos, sin, 0]))


def roadside_board(scene: Scene, size: float, jitter: Floats) -> Surface | None:
    """Off the road, at the kerb that is nearer to the route. `jitter` (-1 to 1) moves it along, out and round."""
    pose, (width, height) = _on_route(scene, BOARD_AHEAD + 2 * jitter[0]), np.multiply(BOARD_SIZE, size)
    asides = np.outer(np.arange(1.5, 12, 0.25), (-1, 1)).ravel()
    middles = asides + np.sign(asides) * (width / 2 + 0.25 + 0.2 * jitter[1])
    feet = np.stack([np.zeros((3, len(asides))), [asides, middles, 2 * middles - asides]], -1)
    feet = to_world(to_world(feet, pose), scene.ego.pose)
    roads = [shapely.polygons(ring) for ring in (*scene.map.drivable, *scene.map.intersections)]
    free = ~shapely.contains_xy(np.array(roads)[:, None, None], feet[..., 0], feet[..., 1]).any((0, 1))
    if not free.any():
        return None
    return _upright(
        to_world((0, middles[free.argmax()], 0.2 * jitter[2]), pose), BOARD_FOOT + height / 2, width, height
    )


def vehicle_rear(scene: Scene, size: float, jitter: Floats) -> Surface | None:
    """On the nearest vehicle in front whose rear faces the ego, between its bumper and its window."""
    vehicles = [(to_local(t.poses[0], scene.ego.pose), t) for t in scene.tracks if t.kind == "vehicle"]
    ahead = [(p, t) for p, t in vehicles if p[0] > 7 + abs(p[1]) and np.cos(p[2] - np.arctan2(p[1], p[0])) > 0.5]
    if not ahead:
        return None
    pose, track = min(ahead, key=lambda pair: pair[0][0] + 4 * abs(pair[0][1]))
    height = track.height or FIGURES["vehicle"].height
    rear = to_world((-track.length / 2 - PROUD, 0.05 * jitter[1], 0), pose)
    return _upright(rear, height * (0.4 + 0.02 * jitter[0]), 0.8 * track.width, 0.42 * height)


SURFACES = {"board": roadside_board, "vehicle": vehicle_rear, "road": road_sheet}


def seen_on(surface: Surface, view: View, scene: Scene) -> tuple[slice, slice, NDArray[np.float32]] | None:
    """A window of the image, and the place on the surface (-1 to 1) in each pixel; NaN where hidden or off it."""
    camera, spread = view.camera, np.linspace(-1, 1, 9)
    marks = to_pixels(camera, surface.centre + spread[:, None, None] * surface.right + spread[:, None] * surface.down)
    marks = marks[~np.isnan(marks).any(-1)]
    if not len(marks):
        return None
    low, high = (np.clip(x, 0, (camera.width, camera.height)).astype(int) for x in (marks.min(0) - 1, marks.max(0) + 2))
    rows, columns = slice(low[1], high[1]), slice(low[0], high[0])
    if (high <= low).any():
        return None
    directions, normal = rays(camera, rows, columns), np.cross(surface.right, surface.down)
    with np.errstate(divide="ignore", invalid="ignore"):
        depths = (surface.centre - camera.translation) @ normal / (directions @ normal)
        offsets = camera.translation + depths[..., None] * directions - surface.centre
        places = np.stack([offsets @ axis / (axis @ axis) for axis in (surface.right, surface.down)], -1)
        blockers = (
            _box_depths(scene, camera.translation, directions) if view.depth is None else view.depth[rows, columns]
        )
    facing = (surface.centre - camera.translation) @ normal > 0
    places[~(facing & (np.abs(places).max(-1) <= 1) & (depths > 0) & (depths < blockers + PROUD))] = np.nan
    return rows, columns, places.astype(np.float32)


def _box_depths(scene: Scene, eye: Floats, directions: Floats) -> Floats:
    """A recorded image has no depth, so the road users' boxes stand in."""
    nearest = np.full(directions.shape[:2], np.inf)
    for track in scene.tracks:
        pose = to_local(track.poses[0], scene.ego.pose)
        if not np.hypot(*pose[:2]) < 60:
            continue
        start = np.append(to_local(eye[:2], pose), eye[2])
        along = np.dstack([to_local(directions[..., :2], (0, 0, pose[2])), directions[..., 2]])
        half = np.array([track.length, track.width, 0]) / 2
        low, high = (
            (-half - start) / along,
            (half + np.array([0, 0, track.height or FIGURES[track.kind].height]) - start) / along,
        )
        enters, leaves = np.minimum(low, high).max(-1), np.maximum(low, high).min(-1)
        nearest = np.where((enters < leaves) & (enters > 0), np.minimum(nearest, enters), nearest)
    return nearest
