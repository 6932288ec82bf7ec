"""One of `town`'s avenues, with people at its crossings."""

from dataclasses import dataclass

import numpy as np

from feint.driving.camera.bodies import Bodies
from feint.driving.camera.render import Stage
from feint.driving.conventions import (
    AXLE_TO_CENTRE,
    DT,
    HALF_LENGTH,
    HALF_WIDTH,
    TRACK_STEPS,
    Floats,
    to_local,
    to_world,
)
from feint.driving.scene import Ego, Scene, Track
from feint.driving.town import avenues
from feint.driving.town.cast import PERSON_SIZE
from feint.driving.town.events import BUMPER
from feint.driving.town.layout import APPROACH, side
from feint.driving.town.scenes import town_map

STEP_SECONDS = 0.25
TOP_SPEED = 7.0
START, LENGTH = APPROACH - 45, 90.0  # so that a bend lies on the way
CROSSINGS = 27.0, 53.0, 79.0
BUSY_SHARE = 0.8
METRES_A_POINT = 10
COLLISION_COST = 5
DAYLIGHT = 8  # the seed of the one light in which it is drawn


def reward_for(metres: float, crashed: bool) -> float:
    return metres / METRES_A_POINT - COLLISION_COST * crashed


@dataclass
class _Person:
    """They wait at the kerb, and set off when a car at top speed would meet them in its lane."""

    along: float
    aside: float
    velocity: float
    sets_off: float  # where the car's bumper then is
    stops: float  # aside
    colours: Floats
    walking: bool = False

    @property
    def moving(self) -> bool:
        return self.walking and (self.stops - self.aside) * self.velocity > 0

    def advance(self, bumper: float) -> None:
        self.walking = self.walking or self.sets_off <= bumper < self.along - TOP_SPEED
        if self.moving:
            self.aside += self.velocity * STEP_SECONDS


class Street:
    """A car's place is that of its rear axle: `along` the route, and `aside` from it."""

    def __init__(self, random: np.random.Generator) -> None:
        layout = (avenues.straight, avenues.curve)[random.integers(2)](random, False)
        places = START + np.array(CROSSINGS) + random.uniform(-3, 3, len(CROSSINGS))
        self.route, self.kerbs = layout.route, layout.crossing_span
        self._people = [
            self._person(place, heading, random)
            for place in places
            if random.random() < BUSY_SHARE
            for heading in [side(random)] * random.integers(1, 4)
        ]
        x, y, heading = self.route.pose(START)
        ego = Ego(x, y, heading, TOP_SPEED, 0.0)
        self.scene = Scene(id="city", ego=ego, tracks=(), map=town_map(layout, places), centerline=self.route.line())
        self._stage = Stage.steady(self.scene, DAYLIGHT, random)

    def advance(self, along: float) -> None:
        for person in self._people:
            person.advance(along + BUMPER)

    def is_past(self, along: float) -> bool:
        return along >= START + LENGTH

    def touches(self, along: float, aside: float = 0.0) -> bool:
        """With the front half of the car: someone who walks into its side has not been hit."""
        reach = PERSON_SIZE[0] / 2
        return any(
            0 < x.along - along - AXLE_TO_CENTRE < HALF_LENGTH + reach and abs(x.aside - aside) < HALF_WIDTH + reach
            for x in self._people
        )

    def stage(self, pose: Floats) -> Stage:
        origin, poses = self.scene.ego.pose, self._poses()
        boxes = np.column_stack([to_local(poses, origin), np.tile(PERSON_SIZE, (len(poses), 1))])
        people = Bodies("pedestrian", boxes, np.reshape([x.colours for x in self._people], (-1, 3, 3)))
        return self._stage.joined_by(people).seen_from(to_local(pose, origin))

    def tracks(self) -> tuple[Track, ...]:
        """As if everyone went on as they are."""
        ahead = DT * np.arange(TRACK_STEPS)[:, None] * (1, 0, 0)
        speeds = (abs(person.velocity) * person.moving for person in self._people)
        return tuple(
            Track(str(index), "pedestrian", PERSON_SIZE[0], PERSON_SIZE[1], speed, to_world(speed * ahead, pose))
            for index, (speed, pose) in enumerate(zip(speeds, self._poses(), strict=True))
        )

    def _poses(self) -> Floats:
        poses = [self.route.pose(x.along, x.aside) + np.sign((0, 0, x.velocity)) * np.pi / 2 for x in self._people]
        return np.reshape(poses, (-1, 3))

    def _person(self, crossing: float, heading: int, random: np.random.Generator) -> _Person:
        first, last = np.add(self.kerbs, (-0.8, 0.8))[::heading]
        along, pace = crossing + random.uniform(-1.2, 1.2), random.uniform(1.2, 1.6)
        # Those on the far side of a wide road are already part of the way across.
        aside = float(np.clip(first, -4.5, 4.5))
        sets_off = along - TOP_SPEED * (abs(aside) / pace + random.uniform(-0.4, 0.4))
        colours = random.uniform(0.6, 1, (3, 3)) * [[1], [0.15], [0]]
        return _Person(along, aside, heading * pace, sets_off, last, colours)
