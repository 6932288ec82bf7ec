"""Faces for painted lines and for boxes, in compiled code."""

import math

import numpy as np
from numpy.typing import NDArray

from feint.driving.compiled import compiled_allocating
from feint.driving.conventions import Floats

SIGHT = 130.0  # metres; nothing further is drawn
# Anticlockwise from outside. Corner bits: 1 front, 2 left, 4 top.
BOX_FACES = np.array([(1, 3, 7, 5), (2, 0, 4, 6), (3, 2, 6, 7), (0, 1, 5, 4), (4, 5, 7, 6)])


@compiled_allocating
def stripes(points: Floats, ends: NDArray[np.int64], half_width: float, dash: float, period: float) -> Floats:
    """Quads on the ground along each line, for the first `dash` metres of every `period`."""
    quads, overlap = np.zeros((0, 4, 3)), half_width / 4 if dash == period else 0.0
    for counting in (True, False):
        count = 0
        for line in range(len(ends) - 1):
            done = 0.0
            for point in range(ends[line], ends[line + 1] - 1):
                x, y = points[point, 0], points[point, 1]
                dx, dy = points[point + 1, 0] - x, points[point + 1, 1] - y
                length = max(math.hypot(dx, dy), 1e-9)
                dx, dy, nearest = dx / length, dy / length, -(x * dx + y * dy) / length
                low, high = max(nearest - SIGHT, 0.0), min(nearest + SIGHT, length)
                start = low - (done + low) % period
                while start < high and abs(x * dy - y * dx) < SIGHT:
                    first, last = max(start, low), min(start + dash, high)
                    for corner in range(0 if counting or first >= last else 4):
                        # The overlap closes the wedge on the outside of a bend.
                        along = first - overlap if corner in (0, 3) else last + overlap
                        aside = half_width if corner > 1 else -half_width
                        quads[count, corner, 0], quads[count, corner, 1] = (
                            x + along * dx - aside * dy,
                            y + along * dy + aside * dx,
                        )
                    count += first < last
                    start += period
                done += length
        if counting:
            quads = np.zeros((count, 4, 3))
    return quads


@compiled_allocating
def box_faces(bodies: Floats, parts: Floats, sun: Floats) -> tuple[Floats, Floats]:
    """Five quads for each part of each body, and how squarely the sun strikes each.

    A body is x, y, heading, length, width, height. A part is its back, front, right, left, bottom and top as shares of
    those sizes, and the share by which its top is shorter.
    """
    shape = len(bodies), len(parts), len(BOX_FACES)
    quads, sunlit = np.empty((*shape, 4, 3)), np.empty(shape)
    for body in range(len(bodies)):
        cos, sin = math.cos(bodies[body, 2]), math.sin(bodies[body, 2])
        ahead, left = sun[0] * cos + sun[1] * sin, sun[1] * cos - sun[0] * sin
        for part in range(len(parts)):
            for face in range(len(BOX_FACES)):
                sunlit[body, part, face] = max((ahead, -ahead, left, -left, sun[2])[face], 0.0)
                for corner in range(4):
                    bits = BOX_FACES[face, corner]
                    inset = (bits >> 2) * parts[part, 6] * (1 - 2 * (bits & 1))
                    along = (parts[part, bits & 1] + inset) * bodies[body, 3]
                    aside = parts[part, 2 + (bits >> 1 & 1)] * bodies[body, 4]
                    quads[body, part, face, corner, 0] = bodies[body, 0] + along * cos - aside * sin
                    quads[body, part, face, corner, 1] = bodies[body, 1] + along * sin + aside * cos
                    quads[body, part, face, corner, 2] = parts[part, 4 + (bits >> 2)] * bodies[body, 5]
    return quads, sunlit
