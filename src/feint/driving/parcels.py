"""A scene on its way to another process, which may be on a machine without its files."""

import contextlib
import tempfile
from pathlib import Path

from feint.core.errors import FeintError
from feint.driving.files import with_files
from feint.driving.readers.entries import Entry, broken
from feint.driving.scene import Scene


def portable(entry: Entry, with_its_files: bool) -> Entry:
    """An entry may hold a whole log open, so its scene is read here."""
    try:
        scene = entry.load()
    except FeintError as error:
        return broken(entry.id, error)
    return Entry(entry.id, _Parcel(scene) if with_its_files else lambda: scene, entry.log)


class _Parcel:
    def __init__(self, scene: Scene) -> None:
        self._files: dict[Path, bytes] = {}
        self._scene = with_files(scene, self._packed)

    def __call__(self) -> Scene:
        self._folder = tempfile.TemporaryDirectory(prefix="feint-")  # it lasts as long as the entry
        return with_files(self._scene, self._unpacked)

    def _packed(self, path: Path) -> Path:
        with contextlib.suppress(OSError):  # a missing file matters only if the planner reads it
            self._files[path] = path.read_bytes()
        return path

    def _unpacked(self, path: Path) -> Path:
        if path not in self._files:
            return path
        with tempfile.NamedTemporaryFile(dir=self._folder.name, suffix=f"-{path.name}", delete=False) as copy:
            copy.write(self._files[path])
        return Path(copy.name)
