"""An Argoverse 2 vector map, and the route that a driver took on it. The data set logs none."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from feint.core.errors import FeintError
from feint.driving.conventions import MAP_RADIUS, Floats, arc_lengths, interpolated, line_headings, wrapped
from feint.driving.files import reading
from feint.driving.readers.polygons import covering_rings, main_ring
from feint.driving.scene import Lane, Map, Marking

ROUTE_LENGTH = 120.0
MATCHED_LENGTH = 80.0  # of the driver's path


@dataclass(eq=False)
class Segment:
    polygon: shapely.Polygon
    middle: Floats
    headings: Floats
    record: dict[str, Any]
    in_scene: dict[bool, Lane]
    markings: list[Marking]

    def heading_error(self, pose: Floats) -> float:
        nearest = np.hypot(*(self.middle - pose[:2]).T).argmin()
        return abs(float(wrapped(self.headings[nearest] - pose[2])))


def _points(records: list[dict[str, float]]) -> Floats:
    return np.array([(point["x"], point["y"]) for point in records])


def _segment(record: dict[str, Any]) -> Segment:
    sides = {side: _points(record[f"{side}_lane_boundary"]) for side in ("left", "right")}
    lengths = [arc_lengths(line) for line in sides.values()]
    shares = np.linspace(0, 1, int(max(along[-1] for along in lengths)) + 2)
    middle = np.mean(
        [interpolated(shares * s[-1], s, line) for s, line in zip(lengths, sides.values(), strict=True)], 0
    )
    ring = main_ring(shapely.Polygon([*sides["left"], *sides["right"][::-1]]))
    paints = {side: record[f"{side}_lane_mark_type"] for side in sides}
    markings = [
        Marking(sides[side], dashed="SOLID" not in paint, yellow="YELLOW" in paint)
        for side, paint in paints.items()
        if paint not in ("NONE", "UNKNOWN")
    ]
    lanes = {on_route: Lane(str(record["id"]), ring, on_route) for on_route in (False, True)}
    return Segment(shapely.Polygon(ring), middle, line_headings(middle), record, lanes, markings)


class Av2Map:
    def __init__(self, log: Path) -> None:
        path = next(log.glob("map/log_map_archive_*.json"), None)
        if path is None:
            raise FeintError(f"The map {log / 'map/log_map_archive_*.json'} is missing.")
        with reading(path, "an Argoverse 2 map", AttributeError, shapely.errors.ShapelyError):
            content = json.loads(path.read_bytes())
            self._segments = {record["id"]: _segment(record) for record in content["lane_segments"].values()}
            areas = [_points(area["area_boundary"]) for area in content["drivable_areas"].values()]
            walks = [
                _points([*walk["edge1"], *walk["edge2"][::-1]]) for walk in content["pedestrian_crossings"].values()
            ]
            junctions = [
                s.polygon.buffer(0.01, join_style="bevel")
                for s in self._segments.values()
                if s.record["is_intersection"]
            ]
            self._drivable = [ring for area in areas for ring in covering_rings(shapely.Polygon(area))]
            self._intersections = [main_ring(part) for part in shapely.get_parts(shapely.union_all(junctions))]
            self._crossings = [main_ring(shapely.MultiPoint(walk).convex_hull) for walk in walks]
        self._for_cars = [segment for segment in self._segments.values() if segment.record["lane_type"] != "BIKE"]
        if not self._for_cars:
            raise FeintError(f"{path} has no lanes for cars.")

    def route(self, driven: Floats) -> tuple[Floats, Map]:
        """The centreline that best fits the poses driven from now on, and the map around the first of them."""
        along = arc_lengths(driven)
        samples = interpolated(np.arange(0, min(along[-1], MATCHED_LENGTH) + 1e-6, 2.0), along, driven)
        points = shapely.points(samples[:, :2])
        distances = shapely.distance([segment.polygon for segment in self._for_cars], points[0])
        misfits = distances + [10 * (segment.heading_error(driven[0]) > np.pi / 4) for segment in self._for_cars]
        starts = [segment for segment, misfit in zip(self._for_cars, misfits, strict=True) if misfit <= misfits.min()]

        def misfit(chain: list[Segment]) -> float:
            line = np.concatenate([segment.middle for segment in chain])
            # Past the end of the drive, the straightest way is taken.
            turning = sum(abs(float(wrapped(segment.headings[-1] - segment.headings[0]))) for segment in chain)
            return shapely.distance(points, shapely.LineString(line)).mean() + 0.01 * turning

        chain = min((chain for start in starts for chain in self._chains([start], ROUTE_LENGTH)), key=misfit)
        driven_on = [
            segment
            for segment in self._for_cars
            for pose in samples[shapely.intersects(segment.polygon, points)][:1]
            if segment.heading_error(pose) < np.pi / 8
        ]
        return np.concatenate([segment.middle for segment in chain]), self._cut(
            driven[0], self._with_neighbours(chain + driven_on)
        )

    def _chains(self, chain: list[Segment], left: float) -> Iterator[list[Segment]]:
        onward = [self._segments[name] for name in chain[-1].record["successors"] if name in self._segments]
        onward = [segment for segment in onward if segment.record["lane_type"] != "BIKE" and segment not in chain]
        if left <= 0 or not onward:
            yield chain
            return
        for segment in onward:
            yield from self._chains([*chain, segment], left - len(segment.middle))

    def _with_neighbours(self, route: list[Segment]) -> set[Segment]:
        found, waiting = set(route), list(route)
        while waiting:
            segment = waiting.pop()
            halfway = len(segment.middle) // 2
            pose = np.append(segment.middle[halfway], segment.headings[halfway])
            for side in ("left", "right"):
                other = self._segments.get(segment.record[f"{side}_neighbor_id"])
                if other and other not in found and other.heading_error(pose) < np.pi / 4:
                    found.add(other)
                    waiting.append(other)
        return found

    def _cut(self, pose: Floats, route: set[Segment]) -> Map:
        def near(ring: Floats) -> bool:
            return bool((ring.min(0) <= pose[:2] + MAP_RADIUS).all() and (ring.max(0) >= pose[:2] - MAP_RADIUS).all())

        segments = [segment for segment in self._segments.values() if near(segment.middle)]
        # Neighbours share a boundary, whose dashes would fill each other's gaps if it were drawn from both ends.
        markings = {frozenset(map(tuple, m.line[[0, -1]])): m for segment in segments for m in segment.markings}
        return Map(
            drivable=tuple(filter(near, self._drivable)),
            intersections=tuple(filter(near, self._intersections)),
            lanes=tuple(segment.in_scene[segment in route] for segment in segments),
            crossings=tuple(filter(near, self._crossings)),
            markings=tuple(markings.values()),
        )
