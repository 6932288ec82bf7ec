"""A way is one drivable line from end to end: a chain of highway-env's straight and circular lanes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from highway_env.road.lane import AbstractLane, CircularLane, StraightLane
from numpy.typing import ArrayLike

from feint.driving.conventions import Floats, to_world

Piece = tuple[float, float]  # length, and curvature to the left


def arc(radius: float, turn: float) -> Piece:
    return radius * abs(turn), math.copysign(1 / radius, turn)


@dataclass(frozen=True, eq=False)
class Way:
    start: Floats
    pieces: tuple[Piece, ...]

    @staticmethod
    def through(pose: ArrayLike, before: Iterable[Piece], after: Iterable[Piece]) -> Way:
        """The way that reaches `pose` at the end of the pieces `before`."""
        leading = tuple(before)
        x, y, heading = Way(np.zeros(3), leading).end
        return Way(to_world(to_world((-x, -y, 0), (0, 0, -heading)), pose), (*leading, *after))

    @cached_property
    def length(self) -> float:
        return sum(length for length, _ in self.pieces)

    @cached_property
    def lanes(self) -> list[AbstractLane]:
        lanes: list[AbstractLane] = []
        pose = self.start
        for length, curvature in self.pieces:
            # A circular lane finds a place by its angle, which is ambiguous past a half turn.
            parts = math.ceil(abs(length * curvature) / 2) or 1
            for _ in range(parts):
                lanes.append(_lane(pose, length / parts, curvature))
                pose = np.append(lanes[-1].position(lanes[-1].length, 0), pose[2] + length / parts * curvature)
        return lanes

    @property
    def end(self) -> Floats:
        return self.pose(self.length)

    def locate(self, along: float) -> tuple[int, float]:
        """Which lane, and how far along it."""
        for index, lane in enumerate(self.lanes[:-1]):
            if along <= lane.length:
                return index, along
            along -= lane.length
        return len(self.lanes) - 1, along

    def pose(self, along: float, aside: float = 0.0) -> Floats:
        index, along = self.locate(along)
        return np.array([*self.lanes[index].position(along, aside), self.lanes[index].heading_at(along)])

    def beside(self, offset: float) -> Way:
        pieces = tuple((length * (1 - bend * offset), bend / (1 - bend * offset)) for length, bend in self.pieces)
        return Way(to_world((0, offset, 0), self.start), pieces)

    def backwards(self) -> Way:
        return Way(np.add(self.end, (0, 0, math.pi)), tuple((length, -bend) for length, bend in self.pieces[::-1]))

    def rest(self, along: float) -> list[Piece]:
        """The pieces that are left after `along` metres."""
        ends = np.cumsum([length for length, _ in self.pieces])
        return [
            (min(length, end - along), bend)
            for (length, bend), end in zip(self.pieces, ends, strict=True)
            if end > along
        ]

    @cached_property
    def _vertices(self) -> Floats:
        """Poses close enough that the chords between them stray under 2 cm."""
        rows = [np.append(self.start[:2], self.lanes[0].heading_at(0))]
        for lane in self.lanes:
            count = math.ceil(lane.length / math.sqrt(0.16 * lane.radius)) if isinstance(lane, CircularLane) else 1
            alongs = [lane.length * (index + 1) / count for index in range(count)]
            rows += [np.array([*lane.position(along, 0), lane.heading_at(along)]) for along in alongs]
        return np.array(rows)

    def line(self, aside: float = 0.0) -> Floats:
        x, y, heading = self._vertices.T
        return np.column_stack([x - aside * np.sin(heading), y + aside * np.cos(heading)])

    def strip(self, right: float, left: float) -> Floats:
        return np.concatenate([self.line(right), self.line(left)[::-1]])


def _lane(pose: Floats, length: float, curvature: float) -> AbstractLane:
    if not curvature:
        return StraightLane(pose[:2], to_world((length, 0), pose))
    phase = pose[2] - math.copysign(math.pi / 2, curvature)
    # highway-env draws y downwards, so what it calls clockwise turns left here.
    centre, turn = to_world((0, 1 / curvature), pose), length * curvature
    return CircularLane(centre, 1 / abs(curvature), phase, phase + turn, clockwise=curvature > 0)
