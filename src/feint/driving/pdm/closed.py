"""PDM-Closed (Dauner et al., 2023) as NAVSIM runs it: 15 proposals, scored against a constant-velocity forecast."""

import numpy as np
import shapely
import shapely.ops

from feint.driving.conventions import (
    AXLE_TO_CENTRE,
    DT,
    HALF_WIDTH,
    MAP_RADIUS,
    TRACK_STEPS,
    Floats,
    ego_corners,
    to_local,
)
from feint.driving.pdm.comfort import comfort_test
from feint.driving.pdm.idm import Obstacles, follow
from feint.driving.pdm.shapes import project
from feint.driving.pdm.slabs import index_shapes
from feint.driving.pdm.totals import Judge, Metric, ego_progress, safe_progress, total
from feint.driving.pdm.tracker import roll_out
from feint.driving.pdm.world import Road, lights_of, path_rows, traffic_of
from feint.driving.scene import Scene, Track

OFFSETS = (0.0, -1.0, 1.0)
SPEED_SHARES = np.array([0.2, 0.4, 0.6, 0.8, 1.0])
DEFAULT_SPEED_LIMIT = 15.0
CORRIDOR_SECONDS = 5
NEAREST = {"vehicle": 50, "pedestrian": 25, "bicycle": 10, "static": 50}
# Equal proposals differ by rounding, which must not decide: the choice would change when the world is moved.
TIE = 1e-9
ORIGIN = np.zeros(3)


def propose(scene: Scene, road: Road, metric: Metric) -> tuple[Floats, Floats]:
    """The proposals (41 poses each, starting on their path) and their scores."""
    tracks = _noticed(scene)
    traffic = traffic_of(tracks, _forecast(tracks, scene.ego.pose), drop_touching=True)
    speeds = np.array([track.speed * (track.kind != "static") for track in tracks], float)
    rings = [to_local(light.polygon, scene.ego.pose) for light in scene.red_lights if light.obeyed and 0 in light.steps]
    lights = lights_of(rings, [range(TRACK_STEPS)] * len(rings), ORIGIN)
    red_areas = [shapely.Polygon(ring) for ring in rings]
    limit = scene.speed_limit or DEFAULT_SPEED_LIMIT

    proposals = []
    for offset in OFFSETS:
        path = _shifted(road.path, offset)
        start = project(path, 0.0, 0.0)
        corridor = _corridor(path, start, start + CORRIDOR_SECONDS * limit)
        lights_along = np.array([_light_along(area, corridor, path) for area in red_areas], float)
        obstacles = Obstacles(traffic.boxes, speeds, lights.polygons, lights_along)
        # One ring through the outline and any holes: the joins are walked both ways, and cancel.
        outlines = [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(corridor))]
        edges = index_shapes([np.concatenate([*outlines, *(ring[:1] for ring in outlines[::-1])])], ORIGIN)
        proposals.append(follow(path, start, scene.ego.speed, limit * SPEED_SHARES, edges, obstacles))

    plans = np.concatenate(proposals)
    judge = Judge(metric, scene.ego, road, traffic, lights, None if metric.v2 else comfort_test(scene, v2=False))
    columns = judge(roll_out(plans, scene.ego.speed, scene.ego.acceleration))
    columns["ep"] = ego_progress(columns, metric, safe_progress(columns, metric).max())
    return plans, total(columns, metric)


def best_proposal(scene: Scene, road: Road, metric: Metric) -> Floats:
    plans, scores = propose(scene, road, metric)
    return plans[np.argmax(scores >= scores.max() - TIE)]


def _noticed(scene: Scene) -> list[Track]:
    places = to_local(np.reshape([track.poses[0, :2] for track in scene.tracks], (-1, 2)), scene.ego.pose)
    distances = np.hypot(places[:, 0] - AXLE_TO_CENTRE, places[:, 1])
    near = [scene.tracks[index] for index in np.argsort(distances) if distances[index] <= MAP_RADIUS]
    return [track for kind, most in NEAREST.items() for track in [t for t in near if t.kind == kind][:most]]


def _forecast(tracks: list[Track], origin: Floats) -> Floats:
    """Each track slides along its heading, and is sampled at 5 Hz."""
    first = to_local(np.reshape([track.poses[:2] for track in tracks], (-1, 2, 3)), origin)
    forward = np.stack([np.cos(first[:, 0, 2]), np.sin(first[:, 0, 2]), np.zeros(len(tracks))], -1)
    seen_reversing = ((first[:, 1] - first[:, 0]) * forward).sum(1) < 0
    speeds = [
        track.speed * (track.kind != "static") * (-1 if (seen if track.reversing is None else track.reversing) else 1)
        for track, seen in zip(tracks, seen_reversing, strict=True)
    ]
    times = np.arange(TRACK_STEPS) // 2 * 2 * DT
    return first[:, :1] + np.outer(speeds, times)[..., None] * forward[:, None]


def _shifted(path: Floats, offset: float) -> Floats:
    x, y, heading, _ = path.T
    return path_rows(np.column_stack([x - offset * np.sin(heading), y + offset * np.cos(heading), heading]))


def _corridor(path: Floats, start: float, end: float) -> shapely.Geometry:
    ahead = path[(start <= path[:, 3]) & (path[:, 3] <= end), :2]
    line = (
        shapely.LineString(ahead)
        if len(ahead) > 1
        else shapely.ops.substring(shapely.LineString(path[:, :2]), start, end)
    )
    return line.buffer(HALF_WIDTH, cap_style="square")


def _light_along(area: shapely.Polygon, corridor: shapely.Geometry, path: Floats) -> float:
    if not corridor.intersects(area) or area.contains(shapely.Polygon(ego_corners(ORIGIN))):
        return -np.inf
    return project(path, area.centroid.x, area.centroid.y)
