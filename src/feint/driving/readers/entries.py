"""What every source gives: the ids of its scenes, each with a way to build it."""

from collections.abc import Callable
from typing import NamedTuple

from feint.core.errors import FeintError
from feint.driving.scene import Scene


class Entry(NamedTuple):
    id: str
    load: Callable[[], Scene]
    log: str | None = None


def broken(name: str, error: FeintError) -> Entry:
    """It stands for something that could not be read, which may have held several scenes."""

    def load() -> Scene:
        raise error

    return Entry(name, load)
