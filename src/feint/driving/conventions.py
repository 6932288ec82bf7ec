"""The clock, the ego vehicle (nuPlan's Chrysler Pacifica) and the frames of reference.

A pose is x, y and an anticlockwise heading. The ego's is that of its rear axle, and its frame has x forward, y left.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

DT = 0.1
PLAN_STEPS = 40
TRACK_STEPS = 51
MAP_RADIUS = 100.0

HALF_LENGTH = 5.176 / 2
HALF_WIDTH = 2.297 / 2
AXLE_TO_CENTRE = 1.461
WHEELBASE = 3.089
AXLE_HEIGHT = 0.35  # logs put their origin on the axle; only drawing needs the ground


def to_world(points: ArrayLike, origin: ArrayLike) -> Floats:
    """Points or poses given in the frame of the pose `origin`, in the frame that `origin` is given in."""
    x, y, heading = np.asarray(origin)
    moved = _turned(np.array(points, float), heading)
    moved[..., 0] += x
    moved[..., 1] += y
    return moved


def to_local(points: ArrayLike, origin: ArrayLike) -> Floats:
    """The inverse of `to_world`."""
    x, y, heading = np.asarray(origin)
    moved = np.array(points, float)
    moved[..., 0] -= x
    moved[..., 1] -= y
    return _turned(moved, -heading)


def _turned(points: Floats, angle: float) -> Floats:
    x, y, cos, sin = points[..., 0], points[..., 1], np.cos(angle), np.sin(angle)
    points[..., 0], points[..., 1] = cos * x - sin * y, sin * x + cos * y
    points[..., 2:] += angle
    return points


def wrapped(angles: ArrayLike) -> Floats:
    return (np.asarray(angles) + np.pi) % (2 * np.pi) - np.pi


def box_corners(pose: ArrayLike, length: float, width: float) -> Floats:
    return to_world(np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (length / 2, width / 2), pose)


def ego_corners(pose: ArrayLike) -> Floats:
    return box_corners(to_world((AXLE_TO_CENTRE, 0, 0), pose), 2 * HALF_LENGTH, 2 * HALF_WIDTH)


def arc_lengths(line: Floats) -> Floats:
    return np.concatenate([[0.0], np.hypot(*np.diff(line[:, :2], axis=0).T).cumsum()])


def line_headings(line: Floats) -> Floats:
    """At each vertex, the direction of the segment that leaves it or, failing that, of the last that had one."""
    steps = np.diff(line, axis=0, append=line[-1:])
    real = np.hypot(*steps.T) > 1e-6
    source = np.maximum.accumulate(np.where(real, np.arange(len(line)), real.argmax()))
    return np.arctan2(steps[source, 1], steps[source, 0])


def interpolated(at: ArrayLike, known: ArrayLike, poses: Floats) -> Floats:
    """Rows that start with a pose, linear between the `known` times or distances; headings turn the short way."""
    columns = [np.unwrap(column) if index == 2 else column for index, column in enumerate(poses.T)]
    return np.stack([np.interp(np.asarray(at), np.asarray(known), column) for column in columns], -1)
