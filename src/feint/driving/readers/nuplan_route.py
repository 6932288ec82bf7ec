"""NAVSIM's repair of a logged route, and the lanes that its centreline follows."""

import heapq
import itertools
import math
from collections.abc import Collection

import shapely

from feint.driving.conventions import AXLE_TO_CENTRE, Floats, ego_corners, to_world
from feint.driving.readers.nuplan_map import Block, MapLane, NuPlanMap

BACKWARD_BLOCKS = 15
FORWARD_BLOCKS = 30


def repaired_route(atlas: NuPlanMap, logged: list[str], pose: Floats) -> list[str]:
    route = list(dict.fromkeys(logged))
    starts = _starting_blocks(atlas, route, pose)
    if starts[0] not in route:
        if way := _search(atlas, route[0], starts, forward=False):
            route = way[:0:-1] + route
        elif way := _search(atlas, starts[0], route[:3], forward=True):
            route = way + route[route.index(way[-1]) + 1 :]
    bridged = route[:1]
    for before, after in itertools.pairwise(route):
        bridged += _search(atlas, before, [after], forward=True)[1:] or [after]
    return list(dict.fromkeys(_before_any_loop([atlas.blocks[name] for name in bridged])))


def _starting_blocks(atlas: NuPlanMap, route: list[str], pose: Floats) -> list[str]:
    """Those that the ego may be in, the likeliest first."""
    layers = atlas.roadblocks, atlas.connectors
    near: list[Block] = [block for layer in layers for block in layer.around(pose, 1.0)]
    near = near or [block for layer in layers for block in layer.nearest(pose)]
    misfits = [(*lane.misfit(pose), block.id) for block in near for lane in block.lanes]
    fitting = [row for row in misfits if row[0] < 3 and row[1] < math.pi / 4]
    chosen = [row for row in fitting if row[2] in route] or fitting or misfits
    return [block for _, _, block in sorted(chosen, key=lambda row: row[0])]


def _search(atlas: NuPlanMap, start: str, goals: Collection[str], forward: bool) -> list[str]:
    """A shortest chain of blocks from `start` to a goal, or none. Among equals, the last parent expanded wins."""
    # NAVSIM's queue holds a block once for each path to it. Only its first and last places matter: the first decides
    # which goal is met, and the last which parent is kept.
    firsts, lasts = [start], {start: [start]}
    for _ in range(FORWARD_BLOCKS if forward else BACKWARD_BLOCKS):
        if goal := next((name for name in firsts if name in goals), None):
            return lasts[goal]
        links = {name: atlas.blocks[name].successors if forward else atlas.blocks[name].predecessors for name in firsts}
        firsts = list(dict.fromkeys(after for name in firsts for after in links[name]))
        ways, lasts = lasts, {}
        for name, way in ways.items():
            for after in links[name]:
                lasts.pop(after, None)
                lasts[after] = [*way, after]
    return []


def _before_any_loop(blocks: list[Block]) -> list[str]:
    places = [index for index, block in enumerate(blocks) if block.connector]
    shapes = shapely.make_valid([blocks[index].polygon for index in places]) if places else []
    later, earlier = shapely.STRtree(shapes).query(shapes) if places else ((), ())
    loops = (places[a] for a, b in zip(later, earlier, strict=True) if a > b and (shapes[a] & shapes[b]).area > 1)
    return [block.id for block in blocks[: min(loops, default=None)]]


def starting_lane(lanes: list[MapLane], pose: Floats) -> MapLane:
    outlines = [lane.polygon for lane in lanes]
    under_axle = list(itertools.compress(lanes, shapely.intersects_xy(outlines, *pose[:2])))
    if under_axle:
        return min(under_axle, key=lambda lane: lane.misfit(pose)[1])
    under_centre = shapely.contains_xy(outlines, *to_world((AXLE_TO_CENTRE, 0), pose))
    if under_centre.any():
        return lanes[under_centre.argmax()]
    return lanes[shapely.distance(outlines, shapely.Polygon(ego_corners(pose))).argmin()]


def lanes_ahead(start: MapLane, route: list[str]) -> list[MapLane]:
    """The shortest way along the route with no lane change. If that cannot reach its end, the way with most lanes."""
    goal = route[route.index(start.block) :][:FORWARD_BLOCKS][-1]
    order = itertools.count()
    queue, reached = [(0.0, next(order), [start])], {}
    while queue:
        cost, _, way = heapq.heappop(queue)
        if way[-1].block == goal:
            return way
        if way[-1] not in reached:
            reached[way[-1]] = way
            for lane in way[-1].successors:
                if lane.block in route:
                    heapq.heappush(queue, (cost + lane.baseline.length, next(order), [*way, lane]))
    return max(reached.values(), key=len)
