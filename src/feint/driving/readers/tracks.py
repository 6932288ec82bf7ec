"""From a log's sightings to a scene's tracks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from feint.driving.conventions import TRACK_STEPS, Floats, interpolated
from feint.driving.scene import Kind, Track


class Sighting(NamedTuple):
    track: str
    kind: Kind
    pose: Floats
    size: Floats  # length, width and height
    velocity: Floats  # along and across its heading


def tracks_from(frames: Iterable[tuple[int, Iterable[Sighting]]], keep_sightings: bool) -> tuple[Track, ...]:
    """`frames` pairs a step with what was seen at it. A track lasts from its first sighting to its last."""
    seen: dict[str, dict[int, Sighting]] = {}
    for step, sightings in frames:
        for sighting in sightings:
            seen.setdefault(sighting.track, {})[step] = sighting
    return tuple(_track(by_step, keep_sightings) for by_step in seen.values())


def _track(by_step: dict[int, Sighting], keep_sightings: bool) -> Track:
    steps = tuple(by_step)
    first, span = by_step[steps[0]], np.arange(steps[0], steps[-1] + 1)
    poses = np.full((TRACK_STEPS, 3), np.nan)
    poses[span] = interpolated(span, steps, np.array([sighting.pose for sighting in by_step.values()]))
    length, width, height = first.size.tolist()
    speed = 0.0 if first.kind == "static" else float(np.hypot(*first.velocity))
    reversing = bool(speed and first.velocity[0] <= 0)
    return Track(
        first.track,
        first.kind,
        length,
        width,
        speed,
        poses,
        height or None,
        reversing,
        steps if keep_sightings else None,
    )
