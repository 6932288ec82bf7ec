"""A scanline rasteriser for flat polygons, with four samples a pixel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.driving.compiled import compiled, compiled_allocating
from feint.driving.conventions import Floats

Labels = NDArray[np.int32]
Singles = NDArray[np.float32]

NEAR = 0.3
SKY, GRASS = 0, 1  # the first two faces, which have no points
GRAIN = 64


class Faces(NamedTuple):
    points: Floats  # x, y, z in the ego's frame
    ends: NDArray[np.int64]  # face i has the points from ends[i] to ends[i + 1]
    colours: Singles
    first_solid: int  # earlier faces lie on the ground, and each covers those before it


class Air(NamedTuple):
    haze: Singles  # its colour, and the sky's at the horizon
    visibility: float
    grain: Singles  # [GRAIN, GRAIN] of gains round 1, laid on the ground
    noise: Singles  # the sensor's, for a run of pixels


@compiled
def _clip_and_project(seen: Floats, first: int, last: int, lens: Floats, screen: Floats) -> int:
    """The part of a polygon beyond the near plane, in samples. Returns its number of points."""
    count = 0
    for here in range(first, last):
        there = here + 1 if here + 1 < last else first
        x, y, z = seen[here, 0], seen[here, 1], seen[here, 2]
        if z >= NEAR:
            screen[count, 0], screen[count, 1] = lens[0] * x / z + lens[2], lens[1] * y / z + lens[3]
            count += 1
        if (z >= NEAR) != (seen[there, 2] >= NEAR):
            share = (NEAR - z) / (seen[there, 2] - z)
            x, y = x + share * (seen[there, 0] - x), y + share * (seen[there, 1] - y)
            screen[count, 0], screen[count, 1] = lens[0] * x / NEAR + lens[2], lens[1] * y / NEAR + lens[3]
            count += 1
    return count


@compiled
def _whole(value: float, limit: int) -> int:
    return int(math.ceil(min(max(value, 0.0), limit)))  # noqa: RUF046


@compiled
def _cross_rows(screen: Floats, count: int, width: int, crossings: Labels, counts: Labels) -> tuple[int, int]:
    """File, in order, the columns at which the outline crosses each row. Returns the range of rows."""
    left, right = math.inf, -math.inf
    for point in range(count):
        left, right = min(left, screen[point, 0]), max(right, screen[point, 0])
    top, bottom = len(counts), 0
    for here in range(count if right > 0 and left < width else 0):
        there = here + 1 if here + 1 < count else 0
        x0, y0, x1, y1 = screen[here, 0], screen[here, 1], screen[there, 0], screen[there, 1]
        first, last = _whole(min(y0, y1), len(counts)), _whole(max(y0, y1), len(counts))
        if first < last:
            top, bottom, slope = min(top, first), max(bottom, last), (x1 - x0) / (y1 - y0)
            for row in range(first, last):
                column, place = _whole(x0 + (row - y0) * slope, width), counts[row]
                while place > 0 and crossings[row, place - 1] > column:
                    crossings[row, place] = crossings[row, place - 1]
                    place -= 1
                crossings[row, place] = column
                counts[row] += 1
    return top, bottom


@compiled
def _nearness_plane(seen: Floats, first: int, lens: Floats) -> tuple[float, float, float, bool]:
    """1 / depth is a * column + b * row + c over a face. Also whether it faces the camera."""
    x, y, z = seen[first, 0], seen[first, 1], seen[first, 2]
    ax, ay, az = seen[first + 1, 0] - x, seen[first + 1, 1] - y, seen[first + 1, 2] - z
    bx, by, bz = seen[first + 2, 0] - x, seen[first + 2, 1] - y, seen[first + 2, 2] - z
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    offset = nx * x + ny * y + nz * z
    a, b = nx / offset / lens[0], ny / offset / lens[1]
    return a, b, nz / offset - a * lens[2] - b * lens[3], offset < 0


@compiled_allocating
def rasterise(faces: Faces, seen: Floats, lens: Floats, width: int, height: int) -> tuple[Labels, Singles]:
    """The face and the inverse depth of a solid at each sample, for a level camera. `lens` is fx, fy, cx, cy."""
    labels, nearness = np.empty((height, width), np.int32), np.zeros((height, width), np.float32)
    for row in range(height):
        for column in range(width):
            labels[row, column] = GRASS if row > lens[3] else SKY
    most = 0
    for face in range(len(faces.colours)):
        most = max(most, 2 * (faces.ends[face + 1] - faces.ends[face]))
    screen, crossings, counts = np.empty((most, 2)), np.empty((height, most), np.int32), np.zeros(height, np.int32)
    a = b = c = 0.0
    for face in range(GRASS + 1, len(faces.colours)):
        solid, facing = face >= faces.first_solid, True
        if solid:
            a, b, c, facing = _nearness_plane(seen, faces.ends[face], lens)
        count = _clip_and_project(seen, faces.ends[face], faces.ends[face + 1], lens, screen) if facing else 0
        top, bottom = _cross_rows(screen, count, width, crossings, counts)
        for row in range(top, bottom):
            for pair in range(0, counts[row] - 1, 2):
                # Unsigned, so that the loops need no test for a negative index.
                columns = range(np.uint32(crossings[row, pair]), np.uint32(crossings[row, pair + 1]))
                if not solid:
                    for column in columns:
                        labels[row, column] = face
                    continue
                for column in columns:
                    near = np.float32(a * column + b * row + c)
                    labels[row, column] = face if near > nearness[row, column] else labels[row, column]
                    nearness[row, column] = max(near, nearness[row, column])
            counts[row] = 0
    return labels, nearness


@compiled
def _grain_at(grain: Singles, x: float, y: float) -> float:
    left, top = np.floor(x), np.floor(y)
    i, j, across, down = int(left) % GRAIN, int(top) % GRAIN, x - left, y - top
    upper = grain[j, i] + across * (grain[j, (i + 1) % GRAIN] - grain[j, i])
    j = (j + 1) % GRAIN
    return upper + down * (grain[j, i] + across * (grain[j, (i + 1) % GRAIN] - grain[j, i]) - upper)


@compiled_allocating
def shade(faces: Faces, labels: Labels, nearness: Singles, lens: Floats, mount: Floats, air: Air) -> NDArray[np.uint8]:
    """Average each pixel's samples, then add the ground's grain, haze and noise. `mount` is height and yaw."""
    pixels = np.empty((len(labels) // 2, labels.shape[1] // 2, 3), np.uint8)
    cos, sin, colours, noise = math.cos(mount[1]), math.sin(mount[1]), faces.colours, int(997 * (mount[1] + 4))
    for row in range(len(pixels)):
        drop = (2 * row + 0.5 - lens[3]) / lens[1]
        ground = mount[0] / max(drop, 1e-4)
        # Far away the grain is finer than a pixel, and averages out.
        contrast = min(8 / ground, 1.0)
        open_haze = ground / (ground + air.visibility) if drop > 0 else 1 / (1 - 6 * drop)
        for column in range(pixels.shape[1]):
            a, b = labels[2 * row, 2 * column], labels[2 * row, 2 * column + 1]
            c, d = labels[2 * row + 1, 2 * column], labels[2 * row + 1, 2 * column + 1]
            near = max(nearness[2 * row, 2 * column], nearness[2 * row + 1, 2 * column + 1])
            haze, gain = 1 / (1 + near * air.visibility) if near > 0 else open_haze, 1.0
            if near == 0 and contrast > 0.1:
                aside = (lens[2] - 2 * column - 0.5) / lens[0] * ground
                gain += contrast * (
                    _grain_at(air.grain, 1.5 * (ground * cos - aside * sin), 1.5 * (ground * sin + aside * cos)) - 1
                )
            gain *= (1 - haze) / 4
            noise = noise + 1 if noise + 1 < len(air.noise) else 0
            for channel in range(3):
                light = colours[a, channel] + colours[b, channel] + colours[c, channel] + colours[d, channel]
                value = light * gain + haze * air.haze[channel] + air.noise[noise]
                pixels[row, column, channel] = int(min(max(value, 0.0), 1.0) * 255 + 0.5)
    return pixels
