"""An index of polygons or lines: their edges, filed under the strips across the ego's heading that they meet.

A road is narrow across the ego's heading, so a point's strip holds few edges. It is built in microseconds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import Floats, to_local
from feint.driving.pdm.shapes import Box, boxes_touch, extent, nearest_on_segment, segment_box

Integers = NDArray[np.int64]

FIRST_X = -32.0  # the first and last slabs are unbounded
SLABS = 192  # of one metre
FIRST_Y = -48.0
CELLS = 384  # of a quarter of a metre, along each slab
UNKNOWN, INSIDE, OUTSIDE, CROSSED = range(4)


class Slabs(NamedTuple):
    starts: Integers
    edges: Floats  # x0 <= x1: rows of x0, y0, x1, y1 and the shape's number, in the shapes' order within a slab
    cells: NDArray[np.uint8]  # one answer holds for all of a cell that no edge crosses, so the first is kept


def index_shapes(shapes: Sequence[Floats], origin: Floats, closed: bool = True, margin: float = 0.0) -> Slabs:
    points = to_local(np.concatenate([*shapes, np.empty((0, 2))]), origin)
    ends = np.cumsum([0, *map(len, shapes)])
    slabs = Slabs(*_file_edges(points, ends, closed, margin), np.zeros((SLABS, CELLS), np.uint8))
    _mark_crossed_cells(slabs)
    return slabs


@compiled
def _slab(x: float) -> int:
    return int(min(max(x - FIRST_X, 0.0), SLABS - 1.0))


@compiled
def _cell(y: float) -> int:
    return int(min(max((y - FIRST_Y) * 4, 0.0), CELLS - 1.0))


@compiled_allocating
def _file_edges(points: Floats, ends: Integers, closed: bool, margin: float) -> tuple[Integers, Floats]:
    starts, edges = np.zeros(SLABS + 2, np.int64), np.empty((0, 5))
    for counting in (True, False):
        for shape in range(len(ends) - 1):
            for here in range(ends[shape], ends[shape + 1] - (not closed)):
                there = here + 1 if here + 1 < ends[shape + 1] else ends[shape]
                a, b = (here, there) if points[here, 0] <= points[there, 0] else (there, here)
                for slab in range(_slab(points[a, 0] - margin), _slab(points[b, 0] + margin) + 1):
                    if counting:
                        starts[slab + 2] += 1
                        continue
                    row = starts[slab + 1]
                    edges[row, 0], edges[row, 1], edges[row, 2] = points[a, 0], points[a, 1], points[b, 0]
                    edges[row, 3], edges[row, 4] = points[b, 1], shape
                    starts[slab + 1] += 1
        if counting:
            for slab in range(SLABS + 1):
                starts[slab + 1] += starts[slab]
            edges = np.empty((starts[-1], 5))
    return starts, edges


@compiled
def _mark_crossed_cells(slabs: Slabs) -> None:
    edges = slabs.edges
    for slab in range(SLABS):
        for row in range(slabs.starts[slab], slabs.starts[slab + 1]):
            x0, y0, x1, y1 = edges[row, 0], edges[row, 1], edges[row, 2], edges[row, 3]
            if 0 < slab < SLABS - 1 and x1 - x0 > 1:
                slope, left = (y1 - y0) / (x1 - x0), FIRST_X + slab
                y0, y1 = y0 + slope * (max(x0, left) - x0), y0 + slope * (min(x1, left + 1) - x0)
            for cell in range(_cell(min(y0, y1) - 1e-6), _cell(max(y0, y1) + 1e-6) + 1):
                slabs.cells[slab, cell] = CROSSED


@compiled
def next_polygon_at(slabs: Slabs, x: float, y: float, after: int) -> int:
    """The first polygon numbered above `after` with x, y strictly inside it, or -1."""
    edges, slab = slabs.edges, _slab(x)
    polygon, odd, on_edge = -1, False, False
    for row in range(slabs.starts[slab], slabs.starts[slab + 1]):
        x0, y0, x1, y1 = edges[row, 0], edges[row, 1], edges[row, 2], edges[row, 3]
        if edges[row, 4] != polygon:
            if odd and not on_edge and polygon > after:
                break
            polygon, odd, on_edge = int(edges[row, 4]), False, False
        side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
        odd ^= (x0 <= x) & (x < x1) & (side < 0)
        if side == 0:
            on_edge |= (x0 <= x <= x1) & (min(y0, y1) <= y <= max(y0, y1))
    return polygon if odd and not on_edge and polygon > after else -1


@compiled
def inside(slabs: Slabs, x: float, y: float) -> bool:
    slab, cell = _slab(x), _cell(y)
    known = slabs.cells[slab, cell]
    if known == INSIDE or known == OUTSIDE:  # noqa: SIM109
        return known == INSIDE
    found = next_polygon_at(slabs, x, y, -1) >= 0
    if known == UNKNOWN:
        slabs.cells[slab, cell] = INSIDE if found else OUTSIDE
    return found


@compiled
def inside_polygon(slabs: Slabs, x: float, y: float, polygon: int) -> bool:
    return next_polygon_at(slabs, x, y, polygon - 1) == polygon


@compiled
def edge_box(slabs: Slabs, row: int) -> Box:
    return segment_box(slabs.edges[row, 0], slabs.edges[row, 1], slabs.edges[row, 2], slabs.edges[row, 3])


@compiled
def outline_touches(slabs: Slabs, box: Box, polygon: int) -> bool:
    span, height = extent(box)
    edges = slabs.edges
    for row in range(slabs.starts[_slab(box[0] - span)], slabs.starts[_slab(box[0] + span) + 1]):
        low, high = min(edges[row, 1], edges[row, 3]), max(edges[row, 1], edges[row, 3])
        near = edges[row, 4] == polygon and low <= box[1] + height and high >= box[1] - height
        if near and boxes_touch(box, edge_box(slabs, row)):
            return True
    return False


@compiled
def polygon_touches(slabs: Slabs, box: Box, polygon: int) -> bool:
    return inside_polygon(slabs, box[0], box[1], polygon) or outline_touches(slabs, box, polygon)


@compiled
def near_line(slabs: Slabs, x: float, y: float, reach: float) -> bool:
    """`reach` is at most the margin that the line was indexed with."""
    edges, slab = slabs.edges, _slab(x)
    for row in range(slabs.starts[slab], slabs.starts[slab + 1]):
        gap, _ = nearest_on_segment(edges[row, 0], edges[row, 1], edges[row, 2], edges[row, 3], x, y)
        if math.sqrt(gap) <= reach:
            return True
    return False
