"""Boxes and lines, in compiled code.

A box is (x, y, cos, sin, half length, half width). A segment is a box of no width, so one test serves both.
"""

import math

from feint.driving.compiled import compiled
from feint.driving.conventions import AXLE_TO_CENTRE, HALF_LENGTH, HALF_WIDTH, Floats

Box = tuple[float, float, float, float, float, float]


@compiled
def ego_box(x: float, y: float, cos: float, sin: float, shift: float) -> Box:
    """The ego's outline for a rear axle at x, y, moved `shift` metres forward."""
    reach = AXLE_TO_CENTRE + shift
    return x + reach * cos, y + reach * sin, cos, sin, HALF_LENGTH, HALF_WIDTH


@compiled
def segment_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    length = math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2)
    cos, sin = ((x1 - x0) / length, (y1 - y0) / length) if length else (1.0, 0.0)
    return (x0 + x1) / 2, (y0 + y1) / 2, cos, sin, length / 2, 0.0


@compiled
def corner(box: Box, index: int) -> tuple[float, float]:
    x, y, cos, sin, half_length, half_width = box
    along, across = half_length * (1 - 2 * (index & 1)), half_width * (1 - (index & 2))
    return x + along * cos - across * sin, y + along * sin + across * cos


@compiled
def extent(box: Box) -> tuple[float, float]:
    """Half the box's span along each axis."""
    cos, sin = abs(box[2]), abs(box[3])
    return box[4] * cos + box[5] * sin, box[4] * sin + box[5] * cos


@compiled
def boxes_touch(a: Box, b: Box) -> bool:
    """No axis separates them. False for a box at NaN."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    cos, sin = abs(a[2] * b[2] + a[3] * b[3]), abs(a[2] * b[3] - a[3] * b[2])
    return (
        abs(dy * a[2] - dx * a[3]) <= a[5] + b[4] * sin + b[5] * cos
        and abs(dx * a[2] + dy * a[3]) <= a[4] + b[4] * cos + b[5] * sin
        and abs(dy * b[2] - dx * b[3]) <= b[5] + a[4] * sin + a[5] * cos
        and abs(dx * b[2] + dy * b[3]) <= b[4] + a[4] * cos + a[5] * sin
    )


@compiled
def _squared_gap(box: Box, point: tuple[float, float]) -> float:
    dx, dy = point[0] - box[0], point[1] - box[1]
    along, across = abs(dx * box[2] + dy * box[3]) - box[4], abs(dy * box[2] - dx * box[3]) - box[5]
    return max(along, 0.0) ** 2 + max(across, 0.0) ** 2


@compiled
def box_distance(a: Box, b: Box) -> float:
    if boxes_touch(a, b):
        return 0.0
    least = math.inf
    for index in range(4):
        least = min(least, _squared_gap(a, corner(b, index)), _squared_gap(b, corner(a, index)))
    return math.sqrt(least)


@compiled
def nearest_on_segment(x0: float, y0: float, x1: float, y1: float, x: float, y: float) -> tuple[float, float]:
    """The squared distance from x, y to the segment, and the share of the segment before its nearest point."""
    dx, dy = x1 - x0, y1 - y0
    share = min(max(((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
    return (x0 + share * dx - x) ** 2 + (y0 + share * dy - y) ** 2, share


@compiled
def project(path: Floats, x: float, y: float) -> float:
    """The arc length of the nearest point on a path, whose rows are x, y, heading and arc length."""
    least, along, index = math.inf, 0.0, 0
    while index < len(path) - 1:
        gap, share = nearest_on_segment(path[index, 0], path[index, 1], path[index + 1, 0], path[index + 1, 1], x, y)
        if gap < least:
            least, along = gap, path[index, 3] + share * (path[index + 1, 3] - path[index, 3])
        # Nothing nearer can come before the path has covered the difference.
        hopeless = path[index + 1, 3] + math.sqrt(gap) - math.sqrt(least)
        index += 1
        while index < len(path) - 1 and path[index + 1, 3] < hopeless:
            index += 1
    return along
