"""What a road layout tells the rest of the town."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from feint.driving.conventions import Floats
from feint.driving.scene import Marking
from feint.driving.town.ways import Way

APPROACH = 90.0  # metres of road before a layout's feature, and after it


@dataclass(frozen=True)
class Join:
    """A way that runs into the ego's route."""

    way: Way
    along_way: float  # where a vehicle on it starts to block the route
    along_route: float
    changes_from: float = 0.0  # a vehicle that changes lane starts this far to the left of the way


@dataclass
class Layout:
    route: Way
    lane_width: float
    speed_limit: float
    crossing: float  # along the route
    crossing_span: tuple[float, float]  # the kerbs there, right and left of the route
    join: Join | None = None
    alongside: list[Way] = field(default_factory=list)  # other lanes that the ego may use
    others: list[Way] = field(default_factory=list)  # the remaining lanes
    flows: list[Way] = field(default_factory=list)  # ways whose traffic never meets the route
    parking: list[Way] = field(default_factory=list)
    drivable: list[Floats] = field(default_factory=list)
    intersections: list[Floats] = field(default_factory=list)
    markings: list[Marking] = field(default_factory=list)


def paint(line: Floats, avoid: shapely.Geometry | None = None, **style: bool) -> list[Marking]:
    parts = [shapely.LineString(line)] if avoid is None else shapely.get_parts(shapely.LineString(line) - avoid)
    return [Marking(shapely.get_coordinates(part), **style) for part in parts if part.length > 1]


def side(random: np.random.Generator) -> int:
    return 1 if random.random() < 0.5 else -1
