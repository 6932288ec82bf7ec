"""What every source gives: the ids of its scenes, each with a way to build it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from feint.core.errors import FeintError
from feint.driving.scene import Camera, Scene


class Entry(NamedTuple):
    id: str
    load: Callable[[], Scene]
    log: str | None = None
    recordings: Callable[[], Iterable[Path]] = tuple  # its images and lidar, found without building it


def broken(name: str, error: FeintError) -> Entry:
    """It stands for something that could not be read, which may have held several scenes."""

    def load() -> Scene:
        raise error

    return Entry(name, load)


def recordings_of(rigs: Iterable[Mapping[str, Camera]], lidar: Path | None = None) -> list[Path]:
    return [path for path in (*(camera.image for rig in rigs for camera in rig.values()), lidar) if path]
