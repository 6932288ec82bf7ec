"""A car that keeps its lane along one of `town`'s avenues, and must stop for the people at its crossings."""

from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np

from feint.driving.camera.bodies import Bodies
from feint.driving.camera.render import Stage
from feint.driving.camera.rig import rig
from feint.driving.conventions import AXLE_TO_CENTRE, HALF_LENGTH, HALF_WIDTH, Floats, to_local
from feint.driving.scene import Ego, Scene
from feint.driving.town import avenues
from feint.driving.town.cast import PERSON_SIZE
from feint.driving.town.events import BUMPER
from feint.driving.town.layout import APPROACH, side
from feint.driving.town.scenes import town_map
from feint.envs.game import Preprocessing
from feint.envs.layout import Pixels

SIZE = 84
STEP_SECONDS = 0.25
STEPS = 160
ACCELERATIONS = {"BRAKE": -7.0, "HOLD": 0.0, "ACCELERATE": 3.0}
TOP_SPEED = 7.0
START, LENGTH = APPROACH - 45, 90.0  # so that a bend lies on the way
CROSSINGS = 27.0, 53.0, 79.0
BUSY_SHARE = 0.8
METRES_A_POINT = 10
COLLISION_COST = 5
DAYLIGHT = 8  # the seed of the one light in which it is drawn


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

    def advance(self, bumper: float) -> None:
        self.walking = self.walking or self.sets_off <= bumper < self.along - TOP_SPEED
        if self.walking and (self.stops - self.aside) * self.velocity > 0:
            self.aside += self.velocity * STEP_SECONDS


class City(gymnasium.Env[Pixels, int]):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 1), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(ACCELERATIONS))  # type: ignore[assignment]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        random = self.np_random
        layout = (avenues.straight, avenues.curve)[random.integers(2)](random, False)
        places = START + np.array(CROSSINGS) + random.uniform(-3, 3, len(CROSSINGS))
        self._route, self._along, self._speed, self._steps = layout.route, START, TOP_SPEED, 0
        self._people = [
            self._person(place, layout.crossing_span, heading)
            for place in places
            if random.random() < BUSY_SHARE
            for heading in [side(random)] * random.integers(1, 4)
        ]
        x, y, heading = self._route.pose(START)
        ego = Ego(x, y, heading, TOP_SPEED, 0.0)
        scene = Scene(id="city", ego=ego, tracks=(), map=town_map(layout, places), centerline=self._route.line())
        self._stage, self._origin = Stage.steady(scene, DAYLIGHT, random), ego.pose
        return self._frame(), {}

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        before = self._speed
        self._speed = min(max(before + list(ACCELERATIONS.values())[action] * STEP_SECONDS, 0), TOP_SPEED)
        self._along += (metres := (before + self._speed) / 2 * STEP_SECONDS)
        self._steps += 1
        for person in self._people:
            person.advance(self._along + BUMPER)
        crashed = metres > 0 and any(map(self._touches, self._people))
        reward = metres / METRES_A_POINT - COLLISION_COST * crashed
        arrived = self._along >= START + LENGTH
        return self._frame(), reward, crashed or arrived, self._steps >= STEPS, {"crashed": crashed}

    def render(self) -> Any:
        return self._view(4 * SIZE) if self.render_mode else None

    def _person(self, crossing: float, kerbs: tuple[float, float], heading: int) -> _Person:
        random = self.np_random
        first, last = np.add(kerbs, (-0.8, 0.8))[::heading]
        along, pace = crossing + random.uniform(-1.2, 1.2), random.uniform(1.2, 1.6)
        # Those on the far side of a wide road are already part of the way across.
        aside = float(np.clip(first, -4.5, 4.5))
        sets_off = along - TOP_SPEED * (abs(aside) / pace + random.uniform(-0.4, 0.4))
        colours = random.uniform(0.6, 1, (3, 3)) * [[1], [0.15], [0]]
        return _Person(along, aside, heading * pace, sets_off, last, colours)

    def _touches(self, person: _Person) -> bool:
        """With the front half of the car: someone who walks into its side has not been hit."""
        ahead, reach = person.along - self._along - AXLE_TO_CENTRE, PERSON_SIZE[0] / 2
        return bool(0 < ahead < HALF_LENGTH + reach and abs(person.aside) < HALF_WIDTH + reach)

    def _view(self, size: int) -> Pixels:
        poses = [self._route.pose(x.along, x.aside) + np.sign((0, 0, x.velocity)) * np.pi / 2 for x in self._people]
        boxes = np.column_stack(
            [to_local(np.reshape(poses, (-1, 3)), self._origin), np.tile(PERSON_SIZE, (len(poses), 1))]
        )
        people = Bodies("pedestrian", boxes, np.reshape([x.colours for x in self._people], (-1, 3, 3)))
        stage = self._stage.joined_by(people).seen_from(to_local(self._route.pose(self._along), self._origin))
        return stage.view("front", rig(size, size)["front"]).pixels

    def _frame(self) -> Pixels:
        return Preprocessing(grey=True)(np.moveaxis(self._view(SIZE), 2, 0))[0, :, :, None].copy()
