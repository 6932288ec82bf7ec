"""Vehicles driven by highway-env's IDM and steering controller."""

from dataclasses import dataclass

import numpy as np
from highway_env.road.road import Road, RoadNetwork
from highway_env.vehicle.behavior import IDMVehicle

from feint.driving.conventions import DT, TRACK_STEPS, Floats, interpolated
from feint.driving.town.ways import Way

STRIDE = 2  # steps to a tick of the simulator


@dataclass(frozen=True)
class Start:
    along: float
    speed: float
    target_speed: float
    aside: float = 0.0
    yaw: float = 0.0
    braking: float = 0.0  # it slows at this rate until it stands


class _Driver(IDMVehicle):  # type: ignore[misc]
    COMFORT_ACC_MAX = 1.5
    KP_LATERAL = 0.7  # an unhurried lane change

    def __init__(self, road: Road, way: Way, start: Start) -> None:
        x, y, heading = way.pose(start.along, start.aside)
        lane = way.locate(start.along)[0]
        index = str(lane), str(lane + 1), 0
        super().__init__(
            road, [x, y], heading + start.yaw, start.speed, index, start.target_speed, enable_lane_change=False
        )
        self.braking, self.check_collisions = start.braking, False
        self.on_state_update()

    def on_state_update(self) -> None:
        # highway-env would search every lane for the nearest, which takes most of a tick.
        self.lane_index = self.target_lane_index
        self.lane = self.road.network.get_lane(self.lane_index)

    def step(self, dt: float) -> None:
        push = -self.braking if self.braking else self.action["acceleration"]
        self.action["acceleration"] = max(push, -self.speed / dt)
        super().step(dt)


def drive(way: Way, starts: list[Start], random: np.random.Generator) -> list[Floats]:
    """51 poses for each vehicle in one queue along `way`."""
    network = RoadNetwork()
    for index, lane in enumerate(way.lanes):
        network.add_lane(str(index), str(index + 1), lane)
    road = Road(network, np_random=random, neighbour_vehicles_connected_lanes=True)
    road.vehicles = [_Driver(road, way, start) for start in starts]
    ticks = range(0, TRACK_STEPS, STRIDE)
    poses = np.empty((len(starts), len(ticks), 3))
    for tick in range(len(ticks)):
        poses[:, tick] = [(*vehicle.position, vehicle.heading) for vehicle in road.vehicles]
        road.act()
        road.step(STRIDE * DT)
    return [interpolated(range(TRACK_STEPS), ticks, own) for own in poses]
