"""`town`: endless seeded scenes. Every 25 in a row hold each road with each event once."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import shapely

from feint.core.errors import FeintError
from feint.driving.command import command_along
from feint.driving.conventions import Floats, to_world, wrapped
from feint.driving.readers.entries import Entry
from feint.driving.scene import Ego, Lane, Map, Moment, Scene
from feint.driving.town import avenues, events, junctions
from feint.driving.town.cast import Cast
from feint.driving.town.layout import Layout

ROADS = {
    "straight": avenues.straight,
    "curve": avenues.curve,
    "merge": avenues.merge,
    "junction": junctions.junction,
    "roundabout": junctions.roundabout,
}
EVENTS = {
    "stopped": events.stopped,
    "pedestrian": events.pedestrian,
    "cut-in": events.cut_in,
    "clear": events.clear,
    "braking": events.braking,
}
CROSSING_WIDTH = 3.6
SLOW_SHARE = 0.08


def town_entries(place: str, seed: int) -> Iterator[Entry]:
    if place:
        raise FeintError(f"town takes no path, but got '{place}'. Choose other scenes with --seed.")
    return (Entry(_name(seed, index), functools.partial(town_scene, seed, index)) for index in itertools.count())


def _name(seed: int, index: int) -> str:
    return f"town-{seed}-{index:05}"


def town_scene(seed: int, index: int) -> Scene:
    random = np.random.default_rng([seed, index])
    road, event = list(ROADS)[index % len(ROADS)], list(EVENTS)[(index + index // len(ROADS)) % len(EVENTS)]
    layout, cast = ROADS[road](random, event == "cut-in"), Cast(random)
    speed = layout.speed_limit * (random.uniform(0, 0.7) if random.random() < SLOW_SHARE else random.uniform(0.7, 1))
    along = EVENTS[event](cast, layout, speed)
    cast.background(layout, along)

    # It is off the middle of its lane, and heading back.
    yaw, acceleration = random.uniform(-0.12, 0.12), random.uniform(-0.6, 0.6)
    aside = -4 * yaw + random.uniform(-0.15, 0.15)
    acceleration = min(acceleration, speed / 1.5)  # or it would have been reversing

    def ego_at(time: float) -> Ego:
        place, now = along + speed * time + acceleration * time**2 / 2, speed + acceleration * time
        x, y, heading = layout.route.pose(place, aside + 3 * yaw * np.tanh((place - along) / 3))
        bend = float(wrapped(layout.route.pose(place + 1)[2] - layout.route.pose(place - 1)[2])) / 2
        return Ego(
            x,
            y,
            float(wrapped(heading + yaw / np.cosh((place - along) / 3) ** 2)),
            now,
            acceleration,
            0.0,
            now**2 * bend,
        )

    ego = ego_at(0.0)
    # PDM-Closed looks for a lead only between the centreline's vertices.
    centerline = shapely.get_coordinates(shapely.segmentize(shapely.LineString(layout.route.line()), 2.0))
    return Scene(
        id=_name(seed, index),
        ego=ego,
        tracks=tuple(cast.tracks),
        map=town_map(layout, [layout.crossing] if event == "pedestrian" or random.random() < 0.4 else []),
        centerline=centerline,
        speed_limit=layout.speed_limit,
        command=command_along(centerline, ego.pose),
        history=tuple(Moment(time, ego_at(time)) for time in (-1.5, -1.0, -0.5)),
        tags=(road, event),
    )


def town_map(layout: Layout, crossings: Iterable[float]) -> Map:
    """`crossings` are places along the route."""
    half, on_route = layout.lane_width / 2, [layout.route, *layout.alongside]
    ways = enumerate([*on_route, *layout.others])
    return Map(
        drivable=tuple(layout.drivable),
        intersections=tuple(layout.intersections),
        lanes=tuple(Lane(str(index), way.strip(-half, half), index < len(on_route)) for index, way in ways),
        crossings=tuple(_crossing(layout, along) for along in crossings),
        markings=tuple(layout.markings),
    )


def _crossing(layout: Layout, along: float) -> Floats:
    (right, left), half = layout.crossing_span, CROSSING_WIDTH / 2
    return to_world([(-half, right), (half, right), (half, left), (-half, left)], layout.route.pose(along))
