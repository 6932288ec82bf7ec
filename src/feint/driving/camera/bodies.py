"""The things that stand in a scene: its road users and lights, and scenery made up from a seed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from feint.driving.camera.figures import FIGURES
from feint.driving.camera.meshes import SIGHT
from feint.driving.conventions import DT, Floats, to_local, to_world
from feint.driving.scene import Scene

BRAKE_LIGHT, TAIL_LIGHT = (1.0, 0.12, 0.08), (0.33, 0.04, 0.04)
SCENERY = {"tree": (26, 3.5), "building": (22, 13.0)}  # how many are tried, and how far each keeps from the road


class Bodies(NamedTuple):
    kind: str
    boxes: Floats  # x, y, heading, length, width and height, in the ego's frame
    colours: Floats  # [body, 3, 3]: main, second and tail lamp


def road_users(scene: Scene, random: np.random.Generator) -> Iterator[Bodies]:
    poses = to_local(np.reshape([track.poses[:11] for track in scene.tracks], (-1, 11, 3)), scene.ego.pose)
    sizes = np.reshape([(t.length, t.width, t.height or FIGURES[t.kind].height) for t in scene.tracks], (-1, 3))
    boxes, kinds = np.column_stack([poses[:, 0], sizes]), np.array([track.kind for track in scene.tracks], str)
    early, late = (np.hypot(*(poses[:, step + 5, :2] - poses[:, step, :2]).T) / (5 * DT) for step in (0, 5))

    colours = random.random((len(boxes), 3, 3))
    grey = colours[:, 2, :1].copy()
    colours[:, 0] = np.where(colours[:, 2, 1:2] < 0.5, 0.08 + 0.85 * grey, 0.1 + 0.75 * colours[:, 0])
    colours[kinds == "static", 0] = 0.95, 0.42, 0.1
    colours[:, 1] *= 0.35
    # In a single frame, brake lights are all that tells a standing or slowing vehicle from a moving one.
    colours[:, 2] = np.where(((early < 0.3) | (late < early - 0.08))[:, None], BRAKE_LIGHT, TAIL_LIGHT)
    in_sight = np.hypot(boxes[:, 0], boxes[:, 1]) < SIGHT
    for kind in dict.fromkeys(kinds.tolist()):
        chosen = in_sight & (kinds == kind)
        yield Bodies(kind, boxes[chosen], colours[chosen])


def signals(scene: Scene) -> Iterator[Bodies]:
    for light in scene.red_lights:
        if 0 in light.steps:
            ring = to_local(light.polygon, scene.ego.pose)
            x, y = ring[np.hypot(ring[:, 0], ring[:, 1] + 3).argmin()]
            yield Bodies("signal", np.array([[x, y, 0, 0.5, 0.5, FIGURES["signal"].height]]), np.zeros((1, 3, 3)))


def scenery(scene: Scene, random: np.random.Generator) -> Iterator[Bodies]:
    roads = shapely.STRtree([shapely.polygons(ring) for ring in (*scene.map.drivable, *scene.map.intersections)])
    for kind, (count, clearance) in SCENERY.items():
        draws = random.random((count, 13))
        bearings, distances = (draws[:, 0] - 0.5) * 3.2, 12 + 90 * draws[:, 1]
        places = distances[:, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])
        free = np.ones(count, bool)
        free[roads.query(shapely.points(to_world(places, scene.ego.pose)), "dwithin", distance=clearance)[0]] = False
        sizes = (0.6 + 0.8 * draws[:, 2:5]) * ((3.5, 3.5, 6) if kind == "tree" else (11, 11, 10))
        tints = draws[:, 6:12].reshape(-1, 2, 3)
        if kind == "tree":
            colours = (0.1, 0.25, 0.06) + tints * (0.25, 0.22, 0.1)
        else:
            colours = (0.3 + 0.4 * draws[:, 12, None, None] + tints * (0.25, 0.12, 0.12)) * [[1], [0.4]]
        boxes = np.column_stack([places, draws[:, 5] * np.pi, sizes])
        yield Bodies(kind, boxes[free], colours[free][:, [0, 1, 1]])
