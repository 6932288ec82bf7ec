"""Layouts with no junction: straights, curves and merges. Traffic keeps right."""

import math

import numpy as np
import shapely

from feint.driving.town.layout import APPROACH, Join, Layout, paint, side
from feint.driving.town.ways import Piece, Way, arc

PARKING_WIDTH = 2.6


def straight(random: np.random.Generator, joined: bool) -> Layout:
    return _avenue(random, [(2.5 * APPROACH, 0.0)], 15.0, joined)


def curve(random: np.random.Generator, joined: bool) -> Layout:
    turn = side(random) * random.uniform(0.5, 1.4)
    bends = [arc(random.uniform(35, 80), turn)]
    if random.random() < 0.3:
        bends += [(random.uniform(5, 15), 0.0), arc(random.uniform(35, 80), -turn * random.uniform(0.6, 1))]
    return _avenue(random, [(APPROACH, 0.0), *bends, (APPROACH, 0.0)], 13.0, joined)


def merge(random: np.random.Generator, joined: bool) -> Layout:
    """A slip road that runs into an outer lane of a one-way road. The ego is on either."""
    ramp_side, onward = side(random), (1.5 * APPROACH, 0.0)
    bend = arc(random.uniform(35, 60), ramp_side * random.uniform(0.4, 0.65))
    lane = Way(np.zeros(3), ((APPROACH + bend[0] + onward[0], 0.0),))
    ramp = Way.through((APPROACH + bend[0], 0, 0), [(APPROACH, 0.0), bend], [onward])
    width, verge = random.uniform(3.4, 4.0), random.uniform(0.4, 0.9)
    inner = [lane.beside(-ramp_side * width * index) for index in range(1, random.integers(1, 3) + 1)]
    near, far = ramp_side * width / 2, -ramp_side * width * (len(inner) + 0.5)
    kerbs = min(near, far) - verge, max(near, far) + verge
    route, other = (lane, ramp) if random.random() < 0.35 else (ramp, lane)
    meeting = APPROACH + bend[0] - math.sqrt(2 * width / abs(bend[1]))
    ramp_kerbs = -width / 2 - verge, width / 2 + verge
    layout = Layout(route, width, 14.0, APPROACH + bend[0] + 4, kerbs, Join(other, meeting, meeting))
    layout.alongside, layout.flows = [other, *inner], inner
    layout.drivable = [lane.strip(*kerbs), ramp.strip(*ramp_kerbs)]
    main_road, slip_road = (shapely.Polygon(way.strip(-width / 2 - 0.05, width / 2 + 0.05)) for way in (lane, ramp))
    layout.markings = [*paint(lane.line(far)), *paint(lane.line(near), slip_road)]
    layout.markings += paint(lane.line(near), main_road - slip_road, dashed=True)
    layout.markings += [mark for edge in (-width / 2, width / 2) for mark in paint(ramp.line(edge), main_road)]
    layout.markings += [mark for way in inner for mark in paint(way.line(near), dashed=True)]
    return layout


def _avenue(random: np.random.Generator, pieces: list[Piece], speed_limit: float, joined: bool) -> Layout:
    route, width = Way(np.zeros(3), tuple(pieces)), random.uniform(3.4, 4.0)
    neighbour = side(random) if joined or random.random() < 0.3 else 0
    oncoming = random.choice([0, 1, 2], p=[0.4, 0.5, 0.1])
    right, divider = (min(neighbour, 0) - 0.5) * width, (max(neighbour, 0) + 0.5) * width
    left, verge, parked = divider + oncoming * width, random.uniform(0.4, 0.9), random.random() < 0.35
    kerbs = right - (PARKING_WIDTH if parked else verge), left + verge
    layout = Layout(route, width, speed_limit, APPROACH + random.uniform(10, 40), kerbs)
    layout.drivable = [route.strip(*kerbs)]
    layout.others = [route.beside(divider + (index + 0.5) * width).backwards() for index in range(oncoming)]
    layout.parking = [route.beside(right - PARKING_WIDTH / 2)] * parked
    layout.markings = [*paint(route.line(right)), *paint(route.line(left))]
    if oncoming:
        layout.markings += paint(route.line(divider), yellow=True, dashed=random.random() < 0.3)
    if oncoming > 1:
        layout.markings += paint(route.line(divider + width), dashed=True)
    if neighbour:
        layout.alongside = [route.beside(neighbour * width)]
        layout.markings += paint(route.line(neighbour * width / 2), dashed=True)
        place = APPROACH + random.uniform(5, 35)
        layout.join = Join(route, place, place, changes_from=neighbour * width)
    layout.flows = [*layout.others, *([] if joined else layout.alongside)]
    return layout
