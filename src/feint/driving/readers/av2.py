"""`av2:PATH`: Argoverse 2 sensor logs, cut into scenes as NAVSIM cuts nuPlan's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.feather
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from feint.core.errors import FeintError
from feint.driving.command import command_along
from feint.driving.conventions import AXLE_HEIGHT, PLAN_STEPS, TRACK_STEPS, Floats, interpolated, to_local, wrapped
from feint.driving.files import reading
from feint.driving.readers.av2_map import Av2Map
from feint.driving.readers.entries import Entry, broken, recordings_of
from feint.driving.readers.tracks import Sighting, tracks_from
from feint.driving.scene import Camera, Ego, Kind, Moment, Scene

Table = dict[str, NDArray[Any]]

POSES = "city_SE3_egovehicle.feather"
BOXES = "annotations.feather"
STRIDE = 5
PAST_STEPS = 15
IMAGE_DELAY = 0.06  # seconds; the ring cameras run at 20 Hz
CAMERAS = {
    "ring_front_left": "left",
    "ring_front_center": "front",
    "ring_front_right": "right",
    **{f"ring_{name}": name for name in ("side_left", "side_right", "rear_left", "rear_right")},
}
_CATEGORIES: dict[Kind, str] = {
    "vehicle": "REGULAR_VEHICLE LARGE_VEHICLE BUS BOX_TRUCK TRUCK TRUCK_CAB VEHICULAR_TRAILER SCHOOL_BUS "
    "ARTICULATED_BUS RAILED_VEHICLE",
    "pedestrian": "PEDESTRIAN STROLLER WHEELCHAIR OFFICIAL_SIGNALER DOG ANIMAL",
    "bicycle": "BICYCLE BICYCLIST MOTORCYCLE MOTORCYCLIST WHEELED_DEVICE WHEELED_RIDER",
}
KINDS = {category: kind for kind, categories in _CATEGORIES.items() for category in categories.split()}


def av2_entries(root: Path, split: str | None) -> Iterator[Entry]:
    marks = (mark for depth in range(4) for name in (POSES, BOXES) for mark in root.glob("*/" * depth + name))
    logs = sorted({mark.parent for mark in marks if split in (None, mark.absolute().parent.parent.name)})
    if not logs:
        where = f" in a folder named {split}" if split else ""
        raise FeintError(f"{root} holds no Argoverse 2 sensor log{where}. A log is a folder with {POSES}.")
    return (entry for folder in logs for entry in _entries(folder))


def _entries(folder: Path) -> list[Entry]:
    name = folder.resolve().name
    try:
        log = Log(folder, name)
    except FeintError as error:
        return [broken(name, error)]
    frames = range(PAST_STEPS, len(log.times) - TRACK_STEPS + 1, STRIDE)
    if not frames:
        return [broken(name, FeintError(f"{folder / BOXES} has {len(log.times)} frames, too few for one scene."))]
    return [Entry(f"{name}-{now:03}", partial(log.scene, now), name, partial(log.recordings, now)) for now in frames]


def _table(path: Path, *columns: str) -> Table:
    with reading(path, "an Argoverse 2 table", pa.ArrowException), path.open("rb") as file:
        table = pyarrow.feather.read_table(file)
        return {name: table[name].to_numpy() for name in columns}


_PLACEMENT = "qx", "qy", "qz", "qw", "tx_m", "ty_m", "tz_m"


def _placements(table: Table) -> tuple[Floats, Floats]:
    numbers = np.column_stack([table[name] for name in _PLACEMENT])
    return Rotation.from_quat(numbers[:, :4]).as_matrix(), numbers[:, 4:]


def _flat(rotations: Floats, translations: Floats) -> Floats:
    return np.column_stack([translations[:, :2], np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])])


class Log:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        poses = _table(folder / POSES, "timestamp_ns", *_PLACEMENT)
        boxes = _table(
            folder / BOXES, "timestamp_ns", "track_uuid", "category", "length_m", "width_m", "height_m", *_PLACEMENT
        )
        self._map = Av2Map(folder)
        with reading(folder, "an Argoverse 2 log"):
            order = poses["timestamp_ns"].argsort()
            self._pose_times = poses["timestamp_ns"][order] / 1e9
            rotations, translations = (part[order] for part in _placements(poses))
            self._poses = _flat(rotations, translations)
            self.times, frames = np.unique(boxes["timestamp_ns"] / 1e9, return_inverse=True)
            if self.times[0] < self._pose_times[0] or self.times[-1] > self._pose_times[-1]:
                raise FeintError(f"{folder / POSES} is cut short: it does not cover the times in {BOXES}.")
            self._driven = interpolated(self.times, self._pose_times, self._poses)
            at = np.searchsorted(self._pose_times, self.times)[frames]
            turns, offsets = _placements(boxes)
            places = _flat(rotations[at] @ turns, np.einsum("nij,nj->ni", rotations[at], offsets) + translations[at])
            self._sightings = self._group(boxes, frames, places)
        self._lenses = self._read_lenses()

    def _group(self, boxes: Table, frames: NDArray[np.intp], poses: Floats) -> list[list[Sighting]]:
        """Boxes by frame. They carry no velocity, so it is taken over the 0.4 s round each."""
        _, tracks = np.unique(boxes["track_uuid"].astype(str), return_inverse=True)
        order = np.lexsort((frames, tracks))
        ranked, rows = tracks[order], np.arange(len(order))
        before = order[np.maximum(rows - 2, np.searchsorted(ranked, ranked))]
        after = order[np.minimum(rows + 2, np.searchsorted(ranked, ranked, "right") - 1)]
        seconds = np.maximum(self.times[frames[after]] - self.times[frames[before]], 1e-3)
        velocity = (poses[after, :2] - poses[before, :2]) @ (1, 1j) / seconds * np.exp(-1j * poses[order, 2])
        sizes = np.column_stack([boxes[name] for name in ("length_m", "width_m", "height_m")])
        grouped: list[list[Sighting]] = [[] for _ in self.times]
        for row, moving in zip(order, np.column_stack([velocity.real, velocity.imag]), strict=True):
            kind = KINDS.get(boxes["category"][row], "static")
            grouped[frames[row]].append(Sighting(boxes["track_uuid"][row], kind, poses[row], sizes[row], moving))
        return grouped

    def _read_lenses(self) -> dict[str, tuple[dict[str, Any], dict[float, Path]]]:
        """For each camera that has images: its calibration, and its images by time."""
        with reading(self._folder / "sensors/cameras", "a folder of images named by their times"):
            images = {
                sensor: {
                    int(path.stem) / 1e9: path for path in self._folder.glob(f"sensors/cameras/{sensor}/[0-9]*.jpg")
                }
                for sensor in CAMERAS
            }
        if not any(images.values()):
            return {}
        folder = self._folder / "calibration"
        mounts = _table(folder / "egovehicle_SE3_sensor.feather", "sensor_name", *_PLACEMENT)
        optics = _table(
            folder / "intrinsics.feather", "sensor_name", "fx_px", "fy_px", "cx_px", "cy_px", "width_px", "height_px"
        )
        lenses = {}
        with reading(folder, "a calibration"):
            placed = dict(zip(mounts["sensor_name"], zip(*_placements(mounts), strict=True), strict=True))
            described = {name: rest for name, *rest in zip(*optics.values(), strict=True)}
            for sensor in filter(images.get, CAMERAS):
                (rotation, translation), (fx, fy, cx, cy, width, height) = placed[sensor], described[sensor]
                # The published images are already undistorted.
                calibration = {
                    "width": int(width),
                    "height": int(height),
                    "intrinsics": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]],
                    "rotation": rotation,
                    "translation": np.add(translation, (0, 0, AXLE_HEIGHT)),
                }
                lenses[sensor] = calibration, images[sensor]
        return lenses

    def _cameras(self, frame: int) -> dict[str, Camera]:
        cameras, now = {}, self.times[frame]
        for sensor, (calibration, images) in self._lenses.items():
            taken = min(images, key=lambda time: abs(time - now))
            # With none near in time, reading fails on the name that it would have had.
            image = images[taken] if abs(taken - now) <= IMAGE_DELAY else images[taken].with_stem(f"{now * 1e9:.0f}")
            cameras[CAMERAS[sensor]] = Camera(**calibration, image=image)
        return cameras

    def _ego(self, frame: int) -> Ego:
        """Velocity and acceleration are those of a parabola through the second of poses round this frame."""
        seconds, pose = self._pose_times - self.times[frame], self._driven[frame]
        near = np.abs(seconds) <= 0.55
        _, velocity, half = np.polynomial.polynomial.polyfit(seconds[near], to_local(self._poses[near, :2], pose), 2)
        return Ego(pose[0], pose[1], float(wrapped(pose[2])), velocity[0], 2 * half[0], velocity[1], 2 * half[1])

    def recordings(self, now: int) -> list[Path]:
        with reading(f"{self._folder} (frame {now})", "an Argoverse 2 log"):
            return recordings_of(map(self._cameras, range(now - PAST_STEPS, now + 1, STRIDE)))

    def scene(self, now: int) -> Scene:
        with reading(f"{self._folder} (frame {now})", "an Argoverse 2 log"):
            centerline, areas = self._map.route(self._driven[now:])
            past = range(now - PAST_STEPS, now, STRIDE)
            return Scene(
                id=f"{self._name}-{now:03}",
                ego=self._ego(now),
                tracks=tracks_from(enumerate(self._sightings[now : now + TRACK_STEPS]), keep_sightings=False),
                map=areas,
                centerline=centerline,
                human_plan=to_local(self._driven[now + 1 : now + 1 + PLAN_STEPS], self._driven[now]),
                command=command_along(centerline, self._driven[now]),
                history=tuple(Moment(self.times[i] - self.times[now], self._ego(i), self._cameras(i)) for i in past),
                cameras=self._cameras(now),
                log=self._name,
                time=self.times[now],
            )
