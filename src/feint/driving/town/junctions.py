"""Layouts where roads meet: crossroads, T-junctions and roundabouts. Each arm has one lane in and one out."""

import math
from collections.abc import Callable

import numpy as np
import shapely

from feint.driving.conventions import to_world
from feint.driving.readers.polygons import covering_rings
from feint.driving.town.layout import APPROACH, Join, Layout, paint
from feint.driving.town.ways import Way, arc

# An arm is named by its angle anticlockwise from the ego's, and the ego arrives along +x.
RIGHT, AHEAD, LEFT = math.pi / 2, math.pi, 3 * math.pi / 2


def junction(random: np.random.Generator, joined: bool) -> Layout:
    width, skew = random.uniform(3.5, 4.1), random.uniform(-0.25, 0.25)
    right_radius, left_radius = random.uniform(9.5, 12), random.uniform(12, 15)
    arms = [0.0, RIGHT + skew, AHEAD, LEFT + skew]
    if random.random() < 0.4:
        del arms[random.integers(1, 4)]

    def connect(source: float, target: float) -> Way:
        turn = (target - source) % (2 * math.pi) - math.pi
        if abs(turn) < 1e-6:
            return Way(to_world((-APPROACH - 12, -width / 2, 0), (0, 0, source)), ((2 * APPROACH + 24, 0.0),))
        radius = left_radius if turn > 0 else right_radius
        before_centre = (radius - math.copysign(width / 2, turn)) * math.tan(abs(turn) / 2)
        mouth = to_world((-before_centre, -width / 2, 0), (0, 0, source))
        return Way.through(mouth, [(APPROACH, 0.0)], [arc(radius, turn), (APPROACH, 0.0)])

    return _meeting(random, arms, connect, width, 9.0, reach=14.0)


def roundabout(random: np.random.Generator, joined: bool) -> Layout:
    width, ring, entry = random.uniform(3.8, 4.4), random.uniform(16, 22), random.uniform(12, 16)
    arms = [0.0, *(arm + random.uniform(-0.15, 0.15) for arm in (RIGHT, AHEAD, LEFT))]
    tangent = math.asin((width / 2 + entry) / (ring + entry))
    before_centre = (ring + entry) * math.cos(tangent)

    def connect(source: float, target: float) -> Way:
        slip = arc(entry, tangent - math.pi / 2)
        around = arc(ring, (target - source) % (2 * math.pi) - 2 * tangent)
        mouth = to_world((-before_centre, -width / 2, 0), (0, 0, source))
        return Way.through(mouth, [(APPROACH, 0.0)], [slip, around, slip, (APPROACH, 0.0)])

    return _meeting(random, arms, connect, width, 8.0, reach=before_centre)


def _meeting(
    random: np.random.Generator,
    arms: list[float],
    connect: Callable[[float, float], Way],
    width: float,
    speed_limit: float,
    reach: float,
) -> Layout:
    ways = {(source, target): connect(source, target) for source in arms for target in arms if source != target}
    goal, verge = arms[random.integers(1, len(arms))], random.uniform(0.6, 1.1)
    route = ways.pop((0.0, goal))
    kerbs = -width / 2 - verge, 3 * width / 2 + verge
    leaving = route.length - (np.hypot(*route.end[:2]) - reach)
    crossing = APPROACH - 5 if random.random() < 0.5 or leaving > APPROACH + 30 else leaving + 3
    layout = Layout(route, width, speed_limit, crossing, kerbs)

    lanes = [shapely.Polygon(way.strip(-width / 2, width / 2)) for way in (route, *ways.values())]
    tarmac = shapely.union_all(lanes, grid_size=1e-3)
    middle = shapely.Point(0, 0).buffer(reach, quad_segs=6)
    layout.drivable = [way.strip(-width / 2 - verge, width / 2 + verge) for way in (route, *ways.values())]
    layout.intersections = [ring for lane in lanes for ring in covering_rings(lane & middle)]
    layout.others = list(ways.values())
    # Slivers between lanes are not islands.
    outlines = shapely.get_rings(
        shapely.get_parts(tarmac.buffer(1.2, quad_segs=2).buffer(-1.2, quad_segs=2).simplify(0.03))
    )
    layout.markings = [
        mark for ring in outlines if shapely.Polygon(ring).area > 30 for mark in paint(shapely.get_coordinates(ring))
    ]
    for arm in arms:
        layout.markings += paint(to_world([(-APPROACH - reach, 0), (-reach, 0)], (0, 0, arm)), yellow=True)

    corridor = shapely.LineString(route.line()).buffer(width - 0.4)
    layout.flows = [way for way in ways.values() if not corridor.intersects(shapely.LineString(way.line()))]
    random.shuffle(layout.flows)
    del layout.flows[1:]
    rivals = [way for (source, target), way in ways.items() if source != 0 and target == goal]
    layout.join = _join(rivals[random.integers(len(rivals))], route, width)
    return layout


def _join(way: Way, route: Way, width: float) -> Join:
    line, own = shapely.LineString(way.line()), shapely.LineString(route.line())
    blocking = shapely.points(shapely.get_coordinates(line & own.buffer(width * 0.7)))
    first = blocking[line.project(blocking).argmin()]
    return Join(way, line.project(first), own.project(first))
