"""`city` for a planner, which steers as well: it gets scenes and colour views, and the car tracks its plans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from feint.driving.camera.render import View
from feint.driving.camera.rig import rig
from feint.driving.command import command_along
from feint.driving.conventions import Floats, arc_lengths, to_local, to_world
from feint.driving.scene import Ego, Scene
from feint.envs.street import START, STEP_SECONDS, TOP_SPEED, Street, reward_for

PERIOD = 0.5  # seconds between plans
ACCELERATIONS = -7.0, 3.0
LOOK_AHEAD, SHARPEST = 4.0, 0.25  # metres, and 1 over metres
KERB_MARGIN = 0.3  # metres between the car's middle and the kerb, at which it has left the road


class Journey:
    def __init__(self, seed: int) -> None:
        self._street = Street(np.random.default_rng(seed))
        self._ego, self._along = self._street.scene.ego, START
        self._route = shapely.LineString(self._street.route.line())
        self._return, self._crashed, self._off_road = 0.0, False, False

    @property
    def ended(self) -> bool:
        return self._crashed or self._off_road or self._street.is_past(self._along)

    def metrics(self) -> dict[str, float]:
        return {"return": self._return, "collision": float(self._crashed), "off_road": float(self._off_road)}

    def scene(self) -> Scene:
        empty = self._street.scene
        command = command_along(empty.centerline, self._ego.pose)
        return replace(empty, ego=self._ego, tracks=self._street.tracks(), command=command)

    def views(self, cameras: Sequence[str], size: tuple[int, int]) -> dict[str, View]:
        stage = self._street.stage(self._ego.pose)
        return {name: stage.view(name, rig(*size)[name]) for name in cameras}

    def follow(self, plan: Floats) -> None:
        """NAVSIM's tracker starts each plan with straight wheels, so replanning with it would never take a bend."""
        wanted, curvature = _controls(plan)
        acceleration = float(np.clip((min(wanted, TOP_SPEED) - self._ego.speed) / PERIOD, *ACCELERATIONS))
        for _ in range(round(PERIOD / STEP_SECONDS)):
            speed = max(self._ego.speed + acceleration * STEP_SECONDS, 0)
            metres = (self._ego.speed + speed) / 2 * STEP_SECONDS
            turn = metres * curvature
            x, y, heading = pose = to_world(
                (metres * np.cos(turn / 2), metres * np.sin(turn / 2), turn), self._ego.pose
            )
            self._ego = Ego(x, y, heading, speed, acceleration, lateral_acceleration=speed**2 * curvature)
            before, self._along = self._along, self._route.project(shapely.Point(x, y))
            aside, (right, left) = to_local(pose, self._street.route.pose(self._along))[1], self._street.kerbs
            self._street.advance(self._along)
            self._crashed = metres > 0.01 and self._street.touches(self._along, aside)
            self._off_road = not right + KERB_MARGIN < aside < left - KERB_MARGIN
            self._return += reward_for(self._along - before, self._crashed or self._off_road)
            if self.ended:
                return


def _controls(plan: Floats) -> tuple[float, float]:
    """The plan's mean speed over its first second, and pure pursuit's curvature towards its path."""
    points = np.vstack([(0, 0), plan[:, :2]])
    driven = arc_lengths(points)
    speed = float(driven[len(plan) // 4]) * (points[len(plan) // 4, 0] > 0)
    ahead, left = (np.interp(max(LOOK_AHEAD, speed), driven, x) for x in points.T)
    return speed, float(np.clip(2 * left / max(ahead**2 + left**2, 1), -SHARPEST, SHARPEST))
