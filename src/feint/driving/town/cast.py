"""The other road users of one scene."""

import numpy as np
import shapely

from feint.driving.conventions import DT, TRACK_STEPS, Floats, to_world
from feint.driving.scene import Kind, Track
from feint.driving.town.layout import Layout, side
from feint.driving.town.traffic import Start, drive
from feint.driving.town.ways import Way

VEHICLE_SIZES = np.array([(4.4, 1.8, 1.45), (4.8, 1.95, 1.75), (5.4, 2.05, 2.3)])  # car, SUV, van
VEHICLE_SHARES = 0.55, 0.3, 0.15
PERSON_SIZE = np.array([0.6, 0.65, 1.74])


class Cast:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.tracks: list[Track] = []

    def _add(self, kind: Kind, size: Floats, speed: float, poses: Floats) -> None:
        length, width, height = (size * self.random.uniform(0.94, 1.06, 3)).tolist()
        self.tracks.append(Track(f"{kind}-{len(self.tracks)}", kind, length, width, speed, poses, height, False))

    def _add_vehicle(self, speed: float, poses: Floats) -> None:
        self._add("vehicle", self.random.choice(VEHICLE_SIZES, p=VEHICLE_SHARES), speed, poses)

    def standing_vehicle(self, pose: Floats) -> None:
        self._add_vehicle(0.0, np.tile(pose, (TRACK_STEPS, 1)))

    def queue(self, way: Way, starts: list[Start]) -> None:
        for start, poses in zip(starts, drive(way, starts, self.random), strict=True):
            self._add_vehicle(start.speed, poses)

    def person(self, pose: Floats, speed: float) -> None:
        poses = to_world(np.outer(np.arange(TRACK_STEPS) * DT, (speed, 0, 0)), pose)
        self._add("pedestrian", PERSON_SIZE, speed, poses)

    def background(self, layout: Layout, ego_along: float) -> None:
        """Those who are seen but do not get in the way."""
        random = self.random
        ahead, principals = layout.route.pose(ego_along + 25), len(self.tracks)
        for way in layout.flows:
            along, speed = _nearest(way, ahead) - random.uniform(0, 35), layout.speed_limit * random.uniform(0.6, 1)
            alongs = along + np.cumsum([0, *random.uniform(16, 40, 2)])[: random.integers(0, 4)]
            if starts := [Start(along, speed, speed) for along in alongs if 0 < along < way.length - 5 * speed]:
                self.queue(way, starts)
        for way in layout.parking:
            for along in _nearest(way, ahead) + np.arange(-25, 45, 7.0):
                if random.random() < 0.45 and abs(along - _nearest(way, layout.route.pose(layout.crossing))) > 12:
                    self.standing_vehicle(way.pose(along, random.uniform(-0.15, 0.05)))
        for _ in range(random.integers(0, 3)):
            kerb = random.integers(2)
            aside = layout.crossing_span[kerb] + (2 * kerb - 1) * random.uniform(0.9, 2.2)
            pose = layout.route.pose(layout.crossing + random.uniform(-3, 3), aside)
            self.person(np.add(pose, (0, 0, side(random) * np.pi / 2)), 0.0)
        kept = self.tracks[:principals]
        for track in self.tracks[principals:]:
            if not any(_meet(track, other) for other in kept):
                kept.append(track)
        self.tracks = kept


def _meet(a: Track, b: Track) -> bool:
    """Whether they come within a hand's width, taking `b` as a box lined up with `a`."""
    apart = (b.poses[:, :2] - a.poses[:, :2]) @ (1, 1j) * np.exp(-1j * a.poses[:, 2])
    turn = b.poses[:, 2] - a.poses[:, 2]
    cos, sin = np.abs(np.cos(turn)), np.abs(np.sin(turn))
    along, across = a.length + b.length * cos + b.width * sin, a.width + b.length * sin + b.width * cos
    return bool(((2 * np.abs(apart.real) < along + 0.2) & (2 * np.abs(apart.imag) < across + 0.2)).any())


def _nearest(way: Way, pose: Floats) -> float:
    line = shapely.LineString(way.line())
    return line.project(shapely.Point(pose[:2]))
