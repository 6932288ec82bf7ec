"""What each kind of thing is built of: boxes, as `box_faces` reads them, each with a material."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.driving.conventions import Floats

# A body has its own colour for the first three. Lamps shine whatever the light.
MAIN, SECOND, TAIL_LAMP, HEAD_LAMP, RED_LAMP, GLASS, RUBBER, SKIN, WOOD, WHITE = range(10)
FIXED_COLOURS = np.array(
    [
        (0.95, 0.93, 0.8),
        (1.0, 0.1, 0.08),
        (0.1, 0.14, 0.19),
        (0.05, 0.05, 0.06),
        (0.76, 0.57, 0.45),
        (0.3, 0.2, 0.12),
        (0.95, 0.95, 0.95),
    ]
)
LAMPS = TAIL_LAMP, HEAD_LAMP, RED_LAMP


class Figure(NamedTuple):
    parts: Floats
    materials: NDArray[np.int64]
    height: float  # for a track that states none


def _figure(height: float, middle: Sequence[tuple[float, ...]], paired: Sequence[tuple[float, ...]]) -> Figure:
    """The `paired` parts are also mirrored to the right side."""
    mirrored = [(back, front, -left, -right, *rest) for back, front, right, left, *rest in paired]
    rows = np.array([*middle, *paired, *mirrored], float)
    return Figure(rows[:, :7].copy(), rows[:, 7].astype(np.int64), height)


FIGURES = {
    "vehicle": _figure(
        1.55,
        [
            (-0.495, 0.495, -0.49, 0.49, 0.16, 0.6, 0, MAIN),
            (-0.44, 0.26, -0.45, 0.45, 0.6, 0.95, 0.09, GLASS),
            (-0.36, 0.18, -0.46, 0.46, 0.95, 1, 0.01, MAIN),
            (-0.5, 0.5, -0.12, 0.12, 0.26, 0.34, 0, WHITE),
        ],
        [
            (-0.39, -0.24, 0.36, 0.5, 0, 0.36, 0.02, RUBBER),
            (0.24, 0.39, 0.36, 0.5, 0, 0.36, 0.02, RUBBER),
            (-0.5, -0.47, 0.24, 0.495, 0.42, 0.57, 0, TAIL_LAMP),
            (0.47, 0.5, 0.28, 0.495, 0.4, 0.52, 0, HEAD_LAMP),
        ],
    ),
    "pedestrian": _figure(
        1.72,
        [
            (-0.25, 0.25, -0.36, 0.36, 0.48, 0.85, 0, MAIN),
            (-0.15, 0.2, -0.15, 0.15, 0.86, 0.98, 0, SKIN),
            (-0.2, 0.1, -0.17, 0.17, 0.9, 1, 0.02, RUBBER),
            (-0.42, -0.05, 0.02, 0.32, 0, 0.48, 0, SECOND),
            (0.05, 0.42, -0.32, -0.02, 0, 0.48, 0, SECOND),
        ],
        [(-0.12, 0.12, 0.36, 0.5, 0.45, 0.82, 0, MAIN)],
    ),
    "bicycle": _figure(
        1.6,
        [
            (-0.5, -0.1, -0.06, 0.06, 0, 0.42, 0.06, RUBBER),
            (0.1, 0.5, -0.06, 0.06, 0, 0.42, 0.06, RUBBER),
            (-0.15, 0.1, -0.3, 0.3, 0.2, 0.55, 0, SECOND),
            (-0.15, 0.12, -0.38, 0.38, 0.55, 0.87, 0.03, MAIN),
            (-0.03, 0.1, -0.16, 0.16, 0.87, 1, 0, SKIN),
        ],
        [],
    ),
    "static": _figure(
        0.9, [(-0.5, 0.5, -0.45, 0.45, 0, 1, 0.15, MAIN), (-0.45, 0.45, -0.5, 0.5, 0.55, 0.75, 0, WHITE)], []
    ),
    "signal": _figure(
        4.0,
        [
            (-0.15, 0.15, -0.15, 0.15, 0, 0.72, 0, RUBBER),
            (-0.4, 0.4, -0.4, 0.4, 0.72, 1, 0, RUBBER),
            (-0.5, 0.5, -0.5, 0.5, 0.86, 0.98, 0, RED_LAMP),
        ],
        [],
    ),
    "tree": _figure(
        6.0,
        [
            (-0.05, 0.05, -0.05, 0.05, 0, 0.4, 0, WOOD),
            (-0.5, 0.5, -0.3, 0.3, 0.38, 0.8, 0.15, MAIN),
            (-0.3, 0.3, -0.45, 0.45, 0.45, 1, 0.2, SECOND),
        ],
        [],
    ),
    "building": _figure(
        10.0,
        [(-0.49, 0.49, -0.49, 0.49, 0, 1, 0, MAIN)]
        + [(-0.5, 0.5, -0.4, 0.4, floor, floor + 0.13, 0, SECOND) for floor in (0.15, 0.45, 0.75)]
        + [(-0.4, 0.4, -0.5, 0.5, floor, floor + 0.13, 0, SECOND) for floor in (0.15, 0.45, 0.75)],
        [],
    ),
}
