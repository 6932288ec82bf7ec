"""The plans that planners learn from. The teacher knows the route and the true future; a planner knows neither."""

import numpy as np
import shapely

from feint.driving.conventions import DT, PLAN_STEPS, Floats, arc_lengths, interpolated, line_headings, to_local
from feint.driving.pdm.closed import DEFAULT_SPEED_LIMIT
from feint.driving.pdm.scoring import score
from feint.driving.scene import Scene

ACCELERATIONS = np.linspace(-3.8, 1.6, 24)
RETURN_LENGTH = 8.0  # metres over which the ego's offset from the route dies away
# Credit for a pace and for the next faster ones, so that the teacher keeps a margin.
CAUTION = np.array([0.5, 0.3, 0.2])


def along_route(scene: Scene, accelerations: Floats, drifts: Floats | None = None) -> Floats:
    """A plan of 8 poses for each steady acceleration. With `drifts`, each ends that far left of the route."""
    line = to_local(scene.centerline, scene.ego.pose)
    start, alongs = shapely.LineString(line).project(shapely.Point(0, 0)), arc_lengths(line)
    middles = np.column_stack([(line[1:] + line[:-1]) / 2, line_headings(line)[:-1]])
    fastest = max(scene.speed_limit or DEFAULT_SPEED_LIMIT, scene.ego.speed)
    speeds = np.clip(scene.ego.speed + np.outer(accelerations, (np.arange(PLAN_STEPS) + 0.5) * DT), 0, fastest)
    driven = np.pad(speeds.cumsum(1)[:, 4::5] * DT, ((0, 0), (1, 0)))
    x, y = np.moveaxis(interpolated(start + driven, alongs, line), -1, 0)
    heading = interpolated(start + driven, (alongs[1:] + alongs[:-1]) / 2, middles)[..., 2]
    heading -= 2 * np.pi * np.round(heading[:, :1] / (2 * np.pi))

    own = (x * np.sin(heading) - y * np.cos(heading))[:, :1] * np.exp(-driven / RETURN_LENGTH)
    reach = np.maximum(driven[:, -1:], 10)
    drift = 0 if drifts is None else drifts[:, None]
    aside, slope = own + drift * (driven / reach) ** 2, 2 * drift * driven / reach**2 - own / RETURN_LENGTH
    plans = np.stack([x - aside * np.sin(heading), y + aside * np.cos(heading), heading + np.arctan(slope)], -1)
    return plans[:, 1:] - plans[:, :1] * (1, 1, 0)


def teach(scene: Scene) -> tuple[Floats, int]:
    """The route at every pace, and which of those to take."""
    family = along_route(scene, ACCELERATIONS)
    scores = np.pad(score(scene, family, threads=1)["score"], (0, len(CAUTION) - 1), "edge")
    return family, int(np.argmax(np.correlate(scores, CAUTION) - 1e-3 * np.arange(len(family))))


def near_misses(scene: Scene, pace: int, count: int, random: np.random.Generator) -> Floats:
    """The teacher's plan at other paces and off to the sides: where a scoring head must be sharpest."""
    accelerations = np.clip(random.normal(ACCELERATIONS[pace], 1.2, count), -4.5, 2.5)
    return along_route(scene, accelerations, random.normal(0, 1, count) * random.choice([0.3, 1.5], count))
