"""A driving scene. Its fields are those of the `feint-scene/1` file, which docs/scenes.md describes."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass

from feint.driving import fields
from feint.driving.conventions import Floats
from feint.driving.fields import ANY_CASE, Coordinate, Line, Plan, Rate, Ring, Size, Steps

Kind = Literal["vehicle", "pedestrian", "bicycle", "static"]
Command = Literal["left", "straight", "right", "unknown"]

# A misspelt optional key would silently change the score, so unknown keys are refused.
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True, eq=False, config=_STRICT)
class Camera:
    """A pinhole camera with OpenCV's axes (x right, y down, z forward) and lens model."""

    width: Annotated[int, Field(gt=0, le=8192)]
    height: Annotated[int, Field(gt=0, le=8192)]
    intrinsics: fields.Matrix
    rotation: fields.Matrix  # from the camera's axes to the ego's
    translation: fields.Vector  # from the ground under the rear axle
    distortion: fields.Distortion | None = None
    image: Path | None = None


@dataclass(frozen=True, eq=False, config=_STRICT)
class Ego:
    x: Coordinate
    y: Coordinate
    heading: Coordinate
    speed: Rate
    acceleration: Rate
    lateral_speed: Rate = 0.0
    lateral_acceleration: Rate = 0.0

    @property
    def pose(self) -> Floats:
        return np.array([self.x, self.y, self.heading])


@dataclass(frozen=True, eq=False, config=_STRICT)
class Moment:
    """The ego and its cameras at an earlier time."""

    time: Annotated[float, Field(ge=-10, lt=0)]
    ego: Ego
    cameras: Mapping[str, Camera] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, config=_STRICT)
class Track:
    id: str
    kind: Annotated[Kind, ANY_CASE]
    length: Size
    width: Size
    speed: Annotated[float, Field(ge=0, le=1000)]
    poses: fields.TrackPoses
    height: Size | None = None
    reversing: bool | None = None
    sightings: Steps | None = None

    @model_validator(mode="after")
    def _sightings_have_poses(self) -> Self:
        if self.sightings is not None and np.isnan(self.poses[list(self.sightings)]).any():
            raise ValueError("has a sighting at a step whose pose is null")
        return self


@dataclass(frozen=True, eq=False, config=_STRICT)
class Lane:
    id: str
    polygon: Ring
    on_route: bool


@dataclass(frozen=True, eq=False, config=_STRICT)
class Marking:
    line: Line
    dashed: bool = False
    yellow: bool = False


@dataclass(frozen=True, eq=False, config=_STRICT)
class Map:
    drivable: tuple[Ring, ...]
    intersections: tuple[Ring, ...]
    lanes: tuple[Lane, ...]
    crossings: tuple[Ring, ...] = ()
    markings: tuple[Marking, ...] | None = None

    @model_validator(mode="after")
    def _has_a_road(self) -> Self:
        if not self.drivable and not self.intersections:
            raise ValueError("has no drivable area, so every plan would score 0")
        return self


@dataclass(frozen=True, eq=False, config=_STRICT)
class RedLight:
    polygon: Ring
    steps: Steps
    scored: bool = True
    obeyed: bool = True


@dataclass(frozen=True, eq=False, repr=False, config=_STRICT)
class Scene:
    id: Annotated[str, Field(min_length=1)]
    ego: Ego
    tracks: tuple[Track, ...]
    map: Map
    centerline: Line
    red_lights: tuple[RedLight, ...] = ()
    reference_plan: Plan | None = None
    human_plan: Plan | None = None
    centerline_headings: fields.Numbers | None = None
    speed_limit: Size | None = None
    command: Annotated[Command, ANY_CASE] = "unknown"
    history: tuple[Moment, ...] = ()
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    lidar: Path | None = None
    log: str | None = None
    time: float | None = None
    tags: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.centerline_headings is not None and len(self.centerline_headings) != len(self.centerline):
            raise ValueError("centerline_headings needs one value for each point of the centerline")
        if (np.diff([moment.time for moment in self.history]) <= 0).any():
            raise ValueError("history must run from the oldest moment to the newest")
        if len({track.id for track in self.tracks}) < len(self.tracks):
            raise ValueError("two tracks have the same id")
        return self

    def __repr__(self) -> str:
        return f"<Scene {self.id!r}: {len(self.tracks)} tracks, {len(self.map.lanes)} lanes>"
