"""One OpenScene log, and the scene that NAVSIM makes of a window of its frames."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.errors import FeintError
from feint.driving.conventions import AXLE_HEIGHT, AXLE_TO_CENTRE, TRACK_STEPS, to_local, to_world
from feint.driving.files import reading
from feint.driving.readers.entries import Entry, recordings_of
from feint.driving.readers.nuplan_map import NuPlanMap
from feint.driving.readers.nuplan_route import lanes_ahead, repaired_route, starting_lane
from feint.driving.readers.pickles import load_plain_pickle
from feint.driving.readers.tracks import Sighting, tracks_from
from feint.driving.scene import Camera, Command, Ego, Kind, Moment, RedLight, Scene

STEPS_A_FRAME = 5
PAST_FRAMES = 3
FUTURE_FRAMES = 10
IMAGE_SIZE = 1920, 1080
COMMANDS: tuple[Command, ...] = "left", "straight", "right", "unknown"
KINDS: dict[str, Kind] = {
    "vehicle": "vehicle",
    "pedestrian": "pedestrian",
    "bicycle": "bicycle",
    **dict.fromkeys(("traffic_cone", "barrier", "czone_sign", "generic_object"), "static"),
}
CAMERAS = {
    "CAM_L0": "left",
    "CAM_F0": "front",
    "CAM_R0": "right",
    "CAM_L1": "side_left",
    "CAM_R1": "side_right",
    "CAM_L2": "rear_left",
    "CAM_R2": "rear_right",
    "CAM_B0": "rear",
}


class Log:
    def __init__(self, path: Path, images: Path, map_of: Callable[[str], NuPlanMap]) -> None:
        self.path, self._images, self._map_of = path, images, map_of
        self._frames: list[dict[str, Any]] = load_plain_pickle(path)
        if not isinstance(self._frames, list) or not self._frames:
            raise FeintError(f"{path} is not an OpenScene log: it should hold a list of frames.")
        with reading(path, "an OpenScene log"):
            self.tokens = [str(frame["token"]) for frame in self._frames]
            self.has_route = [len(frame["roadblock_ids"]) > 0 for frame in self._frames]
        # Neighbouring scenes share all but one of their frames.
        self._ego = functools.lru_cache(16)(self._read_ego)
        self._cameras = functools.lru_cache(16)(self._read_cameras)
        self._sightings = functools.lru_cache(16)(self._read_sightings)

    def entry(self, now: int, past_frames: int) -> Entry:
        past, future = range(now - min(past_frames, PAST_FRAMES), now), range(now, now + FUTURE_FRAMES + 1)
        guarded = functools.partial(reading, f"{self.path} (scene {self.tokens[now]})", "an OpenScene log")

        def scene() -> Scene:
            with guarded():
                return self._scene(now, past, future)

        def recordings() -> list[Path]:
            with guarded():
                return recordings_of(map(self._cameras, (*past, now)), self._lidar(now))

        return Entry(self.tokens[now], scene, self.path.stem, recordings)

    def _lidar(self, index: int) -> Path | None:
        return self._images / name if (name := self._frames[index].get("lidar_path")) else None

    def _scene(self, now: int, past: range, future: range) -> Scene:
        frame, ego = self._frames[now], self._ego(now)
        atlas, logged = self._map_of(frame["map_location"]), [str(name) for name in frame["roadblock_ids"]]
        if not logged or not set(logged) <= atlas.blocks.keys():
            cause = (
                f"runs over roadblock {min(set(logged) - atlas.blocks.keys())}, not in {atlas.path}"
                if logged
                else "is empty"
            )
            raise FeintError(f"{self.path}: the route of scene {self.tokens[now]} {cause}.")
        route = repaired_route(atlas, logged, ego.pose)
        start = starting_lane([lane for name in route for lane in atlas.blocks[name].lanes], ego.pose)
        centerline = np.concatenate([lane.poses for lane in lanes_ahead(start, route)])
        seconds = {index: (self._frames[index]["timestamp"] - frame["timestamp"]) / 1e6 for index in [*past, *future]}
        return Scene(
            id=self.tokens[now],
            ego=ego,
            tracks=tracks_from((((i - now) * STEPS_A_FRAME, self._sightings(i)) for i in future), keep_sightings=True),
            map=atlas.cut(to_world((AXLE_TO_CENTRE, 0), ego.pose), set(route)),
            centerline=centerline[:, :2],
            centerline_headings=centerline[:, 2],
            red_lights=self._red_lights(future, atlas, logged, route),
            human_plan=to_local([self._ego(index).pose for index in future[1:9]], ego.pose),
            speed_limit=start.speed_limit or None,
            command=COMMANDS[int(np.argmax(frame["driving_command"]))],
            history=tuple(Moment(seconds[index], self._ego(index), self._cameras(index)) for index in past),
            cameras=self._cameras(now),
            lidar=self._lidar(now),
            log=self.path.stem,
            time=frame["timestamp"] / 1e6,
            tags=("dropped-frames",) if np.diff(list(seconds.values())).max() > 0.75 else (),
        )

    def _red_lights(self, future: range, atlas: NuPlanMap, logged: list[str], route: list[str]) -> tuple[RedLight, ...]:
        red: dict[str, list[int]] = {}
        for step in range(TRACK_STEPS):
            for name, is_red in self._frames[future[step // STEPS_A_FRAME]]["traffic_lights"]:
                if is_red and str(name) in atlas.lanes:
                    red.setdefault(str(name), []).append(step)
        lanes = [lane for name in red if (lane := atlas.lanes[name]).block in (*logged, *route)]
        # NAVSIM scores the lights of the logged route, while its planner obeys those of the repaired one.
        return tuple(
            RedLight(lane.in_scene[True].polygon, tuple(red[lane.id]), lane.block in logged, lane.block in route)
            for lane in lanes
        )

    def _read_ego(self, index: int) -> Ego:
        frame = self._frames[index]
        rotation = np.asarray(frame["ego2global_rotation"], float)
        w, x, y, z = rotation / np.linalg.norm(rotation)
        # The minus is pyquaternion's, and the single precision NAVSIM's.
        heading = math.atan2(2 * (w * z - x * y), 1 - 2 * (y * y + z * z))
        speed, lateral_speed, acceleration, lateral = np.asarray(frame["ego_dynamic_state"], np.float32).tolist()
        east, north, _ = frame["ego2global_translation"]
        return Ego(east, north, heading, speed, acceleration, lateral_speed, lateral)

    def _read_cameras(self, index: int) -> dict[str, Camera]:
        return {
            name: Camera(
                *IMAGE_SIZE,
                intrinsics=camera["cam_intrinsic"],
                rotation=camera["sensor2lidar_rotation"],
                translation=np.add(camera["sensor2lidar_translation"], (0, 0, AXLE_HEIGHT)),
                distortion=camera["distortion"],
                image=self._images / camera["data_path"],
            )
            for key, name in CAMERAS.items()
            if (camera := self._frames[index]["cams"].get(key))
        }

    def _read_sightings(self, index: int) -> list[Sighting]:
        found = self._frames[index]["anns"]
        boxes = np.asarray(found["gt_boxes"], float).reshape(-1, 7)
        poses = to_world(boxes[:, [0, 1, 6]], self._ego(index).pose)
        vx, vy, _ = np.asarray(found["gt_velocity_3d"], float).reshape(-1, 3).T
        along = (vx + 1j * vy) * np.exp(-1j * boxes[:, 6])
        if not np.isfinite(poses).all():
            raise FeintError(f"{self.path}: frame {self.tokens[index]} has a box at NaN.")
        if unknown := set(found["gt_names"]) - KINDS.keys():
            raise FeintError(f"{self.path}: frame {self.tokens[index]} has an object of unknown kind '{min(unknown)}'.")
        kinds, velocities = [KINDS[name] for name in found["gt_names"]], np.column_stack([along.real, along.imag])
        return [
            Sighting(*row) for row in zip(found["track_tokens"], kinds, poses, boxes[:, 3:6], velocities, strict=True)
        ]
