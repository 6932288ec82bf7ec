"""`scenes`: one stream of scenes from any source."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feint.core.errors import FeintError, unknown_name
from feint.driving.files import load_scene
from feint.driving.readers.entries import Entry, broken, recordings_of
from feint.driving.scene import Scene

Place = str | os.PathLike[str]

SOURCES = {
    "town": "Endless seeded driving scenes, drawn by feint's camera",
    "navsim:PATH": "NAVSIM's OpenScene logs, with nuPlan's maps",
    "av2:PATH": "Argoverse 2 sensor logs",
    "scenes:PATH": "feint-scene/1 files",
}
NO_SCENES = "The source has no scenes. Check the split and the filter; a log needs 14 frames and a route."
OPTIONS = {"town": ("seed",), "navsim": ("split", "filter", "maps"), "av2": ("split",), "scenes": ()}


def scenes(
    source: Place = "town",
    n: int | None = None,
    *,
    seed: int | None = None,
    split: str | None = None,
    filter: Place | None = None,
    maps: Place | None = None,
    on_error: Callable[[str, FeintError], object] | None = None,
) -> Iterator[Scene]:
    """The scenes of `town`, `navsim:PATH`, `av2:PATH` or `scenes:PATH`, read as they are asked for; `n` at most.

    One that cannot be read raises, unless `on_error` is given: that gets its id and the error, and the stream goes on.
    """
    return _loaded(Source.parse(source, seed, split, filter, maps).entries(n), on_error)


def _loaded(found: Iterator[Entry], on_error: Callable[[str, FeintError], object] | None) -> Iterator[Scene]:
    for entry in found:
        try:
            scene = entry.load()
        except FeintError as error:
            if on_error is None:
                raise
            on_error(entry.id, error)
        else:
            yield scene


def is_source(text: str) -> bool:
    return text.partition(":")[0].strip().lower() in OPTIONS


@dataclass(frozen=True)
class Source:
    kind: str
    place: str
    seed: int | None = None
    split: str | None = None
    filter: Path | None = None
    maps: Path | None = None

    @staticmethod
    def parse(
        typed: Place,
        seed: int | None = None,
        split: str | None = None,
        filter: Place | None = None,
        maps: Place | None = None,
    ) -> Source:
        """A bare path means scene files."""
        text = os.fspath(typed)
        kind, _, place = (part.strip() for part in text.partition(":"))
        if not (isinstance(typed, str) and is_source(text)) or text == "scenes":
            if re.fullmatch(r"\w{2,}", kind) and not Path(text).exists():
                raise unknown_name("scene source", kind, SOURCES)
            kind, place = "scenes", text
        for name, value in {"seed": seed, "split": split, "filter": filter, "maps": maps}.items():
            if value is not None and name not in OPTIONS[kind.lower()]:
                raise FeintError(f"The source {kind} has no option '{name}'.")
        if (seed or 0) < 0:
            raise FeintError("The seed cannot be negative.")
        return Source(
            kind.lower(), place, seed, split, *(Path(path).expanduser() if path else None for path in (filter, maps))
        )

    def fingerprint(self, n: int = 0) -> str:
        """It changes when a file that the scenes are made from does, or an image or the lidar of the first `n`."""
        files = [self.filter] if self.filter else []
        if self.kind == "scenes":
            files += _scene_files(self.place)
        elif self.kind == "av2":
            files += [
                file
                for depth in range(4)
                for name in ("*.feather", "map/*.json")
                for file in self._root.glob("*/" * depth + name)
            ]
        elif self.kind == "navsim":
            files += [*self._root.glob("navsim_logs/*/*.pkl"), *self._map_root.glob("*/*/map.gpkg")]
        if self.kind != "town":
            for entry in self.entries(n):
                with suppress(FeintError):  # its trial says so
                    files += [file for file in entry.recordings() if file.is_file()]
        facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(set(files))]
        return hashlib.sha256(repr((self.kind, self.seed or 0, self.split, facts)).encode()).hexdigest()[:16]

    @property
    def _root(self) -> Path:
        place = self.place or (self.kind == "navsim" and os.environ.get("OPENSCENE_DATA_ROOT"))
        if not place:
            also = " or in OPENSCENE_DATA_ROOT" * (self.kind == "navsim")
            raise FeintError(f"Name the data set's folder, as {self.kind}:PATH{also}.")
        return Path(place).expanduser()

    @property
    def _map_root(self) -> Path:
        return self.maps or Path(os.environ.get("NUPLAN_MAPS_ROOT") or self._root / "maps").expanduser()

    def entries(self, n: int | None = None) -> Iterator[Entry]:
        if (n or 0) < 0:
            raise FeintError("The number of scenes cannot be negative.")
        # Each reader brings libraries that the others do not need.
        if self.kind == "town":
            from feint.driving.town.scenes import town_entries

            found = town_entries(self.place, self.seed or 0)
        elif self.kind == "navsim":
            from feint.driving.readers.navsim import navsim_entries

            found = navsim_entries(self._root, self.split, self.filter, self._map_root)
        elif self.kind == "av2":
            from feint.driving.readers.av2 import av2_entries

            found = av2_entries(self._root, self.split)
        else:
            found = map(_file_entry, _scene_files(self.place))
        return itertools.islice(found, n)


def _scene_files(place: str) -> list[Path]:
    if not place:
        raise FeintError("Name a scene file or a folder of them, as scenes:PATH.")
    root = Path(place).expanduser()
    if not root.exists():
        raise FeintError(f"Cannot read {root}: No such file or directory.")
    files = sorted(root.rglob("[!.]*.[jJ][sS][oO][nN]")) if root.is_dir() else [root]
    if not files:
        raise FeintError(f"{root} holds no .json scene files.")
    return files


def _file_entry(path: Path) -> Entry:
    try:
        scene = load_scene(path)
    except FeintError as error:
        return broken(str(path), error)
    rigs = [*(moment.cameras for moment in scene.history), scene.cameras]
    return Entry(scene.id, lambda: scene, scene.log, lambda: recordings_of(rigs, scene.lidar))
