"""A nuPlan map: roadblocks, their lanes, and the areas that NAVSIM counts as drivable."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from feint.core.errors import FeintError
from feint.driving.conventions import MAP_RADIUS, Floats, line_headings, wrapped
from feint.driving.files import reading
from feint.driving.readers.geopackage import open_layers
from feint.driving.readers.polygons import covering_rings, main_ring
from feint.driving.scene import Lane, Map

INDEX = "nuplan-maps-v1.0.json"
ALIASES = {"las_vegas": "us-nv-las-vegas-strip"}


@dataclass(eq=False)
class MapLane:
    """A lane or a lane connector."""

    id: str
    block: str
    polygon: shapely.Geometry
    baseline: shapely.LineString
    speed_limit: float | None
    successors: list[MapLane] = field(default_factory=list, repr=False)

    @cached_property
    def poses(self) -> Floats:
        points = shapely.get_coordinates(self.baseline)
        return np.column_stack([points, line_headings(points)])

    @cached_property
    def in_scene(self) -> dict[bool, Lane]:
        ring = main_ring(self.polygon)
        return {on_route: Lane(self.id, ring, on_route) for on_route in (False, True)}

    def misfit(self, pose: Floats) -> tuple[float, float]:
        """The distance to the nearest baseline vertex, and the heading error there."""
        distances = np.hypot(*(self.poses[:, :2] - pose[:2]).T)
        return distances.min(), abs(float(wrapped(self.poses[distances.argmin(), 2] - pose[2])))


@dataclass(eq=False)
class Area:
    polygon: shapely.Geometry

    @cached_property
    def rings(self) -> list[Floats]:
        return covering_rings(self.polygon)


@dataclass(eq=False)
class Block(Area):
    """A roadblock or a roadblock connector."""

    id: str
    connector: bool
    lanes: list[MapLane] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)
    predecessors: list[str] = field(default_factory=list)


class Layer:
    def __init__(self, areas: list[Any]) -> None:
        self.areas, self.tree = areas, shapely.STRtree([area.polygon for area in areas])

    def around(self, point: Floats, reach: float) -> list[Any]:
        square = shapely.box(*(point[:2] - reach), *(point[:2] + reach))
        return [self.areas[index] for index in np.sort(self.tree.query(square, "intersects"))]

    def nearest(self, point: Floats) -> list[Any]:
        return [self.areas[index] for index in np.sort(self.tree.query_nearest(shapely.Point(point[:2])))[:1]]


def _id(value: float | str) -> str:
    # A column with gaps may hold its whole numbers as reals.
    return str(int(float(value)))


class NuPlanMap:
    def __init__(self, root: Path, location: str) -> None:
        self.path = _map_file(root, ALIASES.get(location, location))
        with open_layers(self.path) as layer:
            roadblocks = [Block(shape, str(fid), False) for fid, shape in layer("lane_groups_polygons")]
            joins = layer("lane_group_connectors", "from_lane_group_fid", "to_lane_group_fid")
            connectors = [Block(shape, str(fid), True) for fid, shape, _, _ in joins]
            self.blocks = {block.id: block for block in [*connectors, *roadblocks]}
            for fid, _, source, target in joins:
                for before, after in ((_id(source), str(fid)), (str(fid), _id(target))):
                    if before in self.blocks and after in self.blocks:
                        self.blocks[before].successors.append(after)
                        self.blocks[after].predecessors.append(before)
            self.lanes = self._read_lanes(layer)
            self.roadblocks, self.connectors = Layer(roadblocks), Layer(connectors)
            self.intersections, self.car_parks, self.crossings = (
                Layer([Area(shape) for _, shape in layer(name, required=name != "crosswalks")])
                for name in ("intersections", "carpark_areas", "crosswalks")
            )

    def _read_lanes(self, layer: Any) -> dict[str, MapLane]:
        paths = layer("baseline_paths", "lane_fid", "lane_connector_fid")
        baselines = {
            (kind, _id(fid)): line for _, line, *fids in paths for kind, fid in enumerate(fids) if fid is not None
        }
        outlines = {
            _id(fid): shape
            for _, shape, fid in layer("gen_lane_connectors_scaled_width_polygons", "lane_connector_fid")
        }
        plain = layer("lanes_polygons", "lane_group_fid", "speed_limit_mps")
        joins = layer(
            "lane_connectors", "lane_group_connector_fid", "speed_limit_mps", "exit_lane_fid", "entry_lane_fid"
        )
        lanes = {
            str(fid): MapLane(
                str(fid), _id(block), outlines[str(fid)] if kind else shape, baselines[kind, str(fid)], limit
            )
            for kind, rows in enumerate((plain, joins))
            for fid, shape, block, limit, *_ in rows
            if block is not None
        }
        for fid, *_, source, target in joins:
            for before, after in ((_id(source), str(fid)), (str(fid), _id(target))):
                if before in lanes and after in lanes:
                    lanes[before].successors.append(lanes[after])
        for lane in lanes.values():
            if lane.block in self.blocks:
                self.blocks[lane.block].lanes.append(lane)
        return lanes

    def cut(self, centre: Floats, route: Collection[str]) -> Map:
        roadblocks, connectors, intersections, car_parks, crossings = (
            layer.around(centre, MAP_RADIUS)
            for layer in (self.roadblocks, self.connectors, self.intersections, self.car_parks, self.crossings)
        )
        return Map(
            drivable=_rings([*roadblocks, *car_parks]),
            intersections=_rings(intersections),
            lanes=tuple(
                lane.in_scene[block.id in route] for block in [*roadblocks, *connectors] for lane in block.lanes
            ),
            crossings=_rings(crossings),
        )


def _rings(areas: list[Area]) -> tuple[Floats, ...]:
    return tuple(ring for area in areas for ring in area.rings)


def _map_file(root: Path, location: str) -> Path:
    fix = "Put nuPlan's maps there, or name their folder in NUPLAN_MAPS_ROOT or --maps"
    if not (root / INDEX).is_file():
        raise FeintError(f"The map index {root / INDEX} is missing. {fix}.")
    with reading(root / INDEX, "an index of nuPlan's maps"):
        path = root / location / str(json.loads((root / INDEX).read_bytes())[location]["version"]) / "map.gpkg"
    if not path.is_file():
        raise FeintError(f"The map {path} is missing. {fix}.")
    return path
