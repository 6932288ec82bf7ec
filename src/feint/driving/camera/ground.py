"""The flat faces of a scene: pavements, road, markings and crossings."""

from collections.abc import Sequence

import numpy as np
import shapely

from feint.driving.camera.meshes import stripes
from feint.driving.conventions import Floats, to_local, wrapped
from feint.driving.scene import Map

DASH, DASH_PERIOD = 3.0, 7.0
UNBROKEN = 1e9
LINE_WIDTH = 0.16


def stripes_along(
    lines: Sequence[Floats] | Floats, origin: Floats, width: float, dash: float = UNBROKEN, period: float = UNBROKEN
) -> Floats:
    points = to_local(np.concatenate([*lines, np.empty((0, 2))]), origin)
    return stripes(points, np.cumsum([0, *map(len, lines)]), width / 2, dash, period)


def painted_lines(areas: Map, origin: Floats, yellow: bool) -> Floats:
    if areas.markings is None:
        return stripes_along([] if yellow else _lane_sides(areas), origin, LINE_WIDTH)
    solid, dashed = (
        [m.line for m in areas.markings if (m.yellow, m.dashed) == (yellow, gaps)] for gaps in (False, True)
    )
    return np.concatenate(
        [stripes_along(solid, origin, LINE_WIDTH), stripes_along(dashed, origin, LINE_WIDTH, DASH, DASH_PERIOD)]
    )


def _lane_sides(areas: Map) -> Floats:
    """For a map with no markings: the lanes' edges outside junctions, less the short ones between two corners."""
    if not areas.lanes:
        return np.empty((0, 2, 2))
    points = np.concatenate([lane.polygon for lane in areas.lanes])
    ends = np.cumsum([0, *(len(lane.polygon) for lane in areas.lanes)])
    after = np.arange(len(points)) + 1
    after[ends[1:] - 1] = ends[:-1]
    steps = points[after] - points
    headings = np.arctan2(steps[:, 1], steps[:, 0])
    corner_after = np.abs(wrapped(headings[after] - headings)) > 0.7
    across = corner_after & corner_after[after.argsort()] & (np.hypot(*steps.T) < 7)
    junctions = shapely.union_all([shapely.polygons(ring) for ring in areas.intersections]).buffer(0.3, quad_segs=1)
    shapely.prepare(junctions)
    return np.stack([points, points[after]], 1)[~across & ~shapely.contains_xy(junctions, points + steps / 2)]


def zebra_stripes(areas: Map, origin: Floats) -> Floats:
    quads = [np.empty((0, 4, 3))]
    for ring in areas.crossings:
        corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.polygons(ring)))
        sides = np.hypot(*np.diff(corners[:3], axis=0).T)
        a, b, c, d = np.roll(corners[:4], sides.argmin(), axis=0)
        quads.append(stripes_along([np.array([a + b, c + d]) / 2], origin, sides.min(), 0.5, 1.1))
    return np.concatenate(quads)
