"""The checked types of a scene's fields. Arrays are copied and locked, so a scene never changes."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from feint.driving.conventions import PLAN_STEPS, TRACK_STEPS, Floats

WORLD_LIMIT = 1e8  # metres; any map projection fits
PLAN_LIMIT = 1000.0
PLAN_LENGTHS = (8, PLAN_STEPS)


def _array(value: Any, shape: tuple[int | None, ...], wanted: str, limit: float = WORLD_LIMIT) -> Floats:
    try:
        array = np.array(value, float)
    except TypeError, ValueError, OverflowError:
        raise ValueError(f"should be {wanted}") from None
    if array.ndim != len(shape) or any(size not in (None, got) for size, got in zip(shape, array.shape, strict=True)):
        raise ValueError(f"should be {wanted}, but its shape is {list(array.shape)}")
    if not (np.abs(array) <= limit).all():
        raise ValueError(f"holds a value that is NaN, missing or beyond {limit:,.0f}")
    array.flags.writeable = False
    return array


def _ring(value: Any) -> Floats:
    ring = _array(value, (None, 2), "a list of [x, y] points")
    if len(ring) < 3:
        raise ValueError(f"is a broken polygon: it has {len(ring)} points, and needs 3 or more")
    polygon = shapely.polygons(ring)
    if not shapely.is_valid(polygon):
        raise ValueError(f"is a broken polygon: {shapely.is_valid_reason(polygon)}")
    return ring


def _line(value: Any) -> Floats:
    line = _array(value, (None, 2), "a list of [x, y] points")
    if not (line != line[:1]).any():
        raise ValueError("needs two or more different points")
    return line


def _plan(value: Any) -> Floats:
    plan = _array(value, (None, 3), "a list of [x, y, heading] in the ego's frame", PLAN_LIMIT)
    if len(plan) not in PLAN_LENGTHS:
        raise ValueError(f"has {len(plan)} poses, and needs 8 or 40")
    return plan


def _track_poses(value: Any) -> Floats:
    """Absence is null in a file, and a row of NaN in an array."""
    wanted = f"{TRACK_STEPS} poses, each [x, y, heading] or null"
    if isinstance(value, np.ndarray) and value.shape == (TRACK_STEPS, 3):
        absent = np.isnan(value).all(1, keepdims=True)
        filled: Any = np.where(absent, 0, value)
    elif isinstance(value, list | tuple):
        absent = np.array([[pose is None] for pose in value])
        filled = [(0, 0, 0) if pose is None else pose for pose in value]
    else:
        raise ValueError(f"should be {wanted}")
    poses = np.where(absent, np.nan, _array(filled, (TRACK_STEPS, 3), wanted))
    poses.flags.writeable = False
    return poses


def _shaped(*shape: int | None) -> Callable[[Any], Floats]:
    return lambda value: _array(value, shape, f"numbers of shape {[size or 'N' for size in shape]}")


_AS_LIST = PlainSerializer(np.ndarray.tolist)
_AS_POSES = PlainSerializer(lambda poses: [None if np.isnan(pose[0]) else pose for pose in poses.tolist()])
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Ring = Annotated[Floats, PlainValidator(_ring), _AS_LIST]
Line = Annotated[Floats, PlainValidator(_line), _AS_LIST]
Plan = Annotated[Floats, PlainValidator(_plan), _AS_LIST]
TrackPoses = Annotated[Floats, PlainValidator(_track_poses), _AS_POSES]
Numbers = Annotated[Floats, PlainValidator(_shaped(None)), _AS_LIST]
Vector = Annotated[Floats, PlainValidator(_shaped(3)), _AS_LIST]
Matrix = Annotated[Floats, PlainValidator(_shaped(3, 3)), _AS_LIST]
Distortion = Annotated[Floats, PlainValidator(_shaped(5)), _AS_LIST]

Coordinate = Annotated[float, Field(ge=-WORLD_LIMIT, le=WORLD_LIMIT)]
Rate = Annotated[float, Field(ge=-1000, le=1000)]
Size = Annotated[float, Field(gt=0, le=1000)]
Steps = tuple[Annotated[int, Field(ge=0, lt=TRACK_STEPS)], ...]
