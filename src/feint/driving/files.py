"""Scenes and plans on disk."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from feint.core.errors import FeintError
from feint.core.files import require_writable, write_atomically
from feint.driving.plans import Plans, checked_plans
from feint.driving.scene import Camera, Scene

FORMAT = "feint-scene/1"


@contextmanager
def reading(path: Path | str, what: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong with a file's content into a message that names it."""
    malformed: tuple[type[Exception], ...] = ValueError, TypeError, IndexError, EOFError, RecursionError, *errors
    try:
        yield
    except FeintError:
        raise
    except ValidationError as error:
        raise FeintError(f"{path}: {_first_problem(error)}.") from error
    except KeyError as error:
        raise FeintError(f"{path} is not {what}: it lacks {error}.") from error
    except OSError as error:
        raise FeintError(f"Cannot read {path}: {error.strerror or error}.") from error
    except malformed as error:
        raise FeintError(f"{path} is cut short, damaged or not {what}: {str(error).rstrip('.')}.") from error


def _first_problem(error: ValidationError) -> str:
    problems = error.errors()
    # A misspelt key also shows as a missing one, which says less.
    problem = next((p for p in problems if p["type"] == "unexpected_keyword_argument"), problems[0])
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    plain = {
        "missing": "is missing",
        "unexpected_keyword_argument": f"is not a field of {FORMAT}",
        "tuple_type": "should be a list",
        "dataclass_type": "should be an object",
    }
    cause = plain.get(problem["type"], problem["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"{where} {cause}".strip()


@functools.cache
def _adapter() -> TypeAdapter[Scene]:
    return TypeAdapter(Scene)


def load_scene(path: str | os.PathLike[str]) -> Scene:
    """Read a `feint-scene/1` file, or the scene.json in a folder."""
    file = Path(path).expanduser()
    file = file / "scene.json" if file.is_dir() else file
    with reading(file, "a scene in JSON"):
        return parse_scene(file.read_bytes(), file)


def save_scene(scene: Scene, path: str | os.PathLike[str]) -> None:
    """Images are referred to, not copied: by a relative path if they lie in the file's folder or below."""
    file = Path(path).expanduser().absolute()

    def reference(image: Path) -> Path:
        image = image.absolute()
        return image.relative_to(file.parent) if image.is_relative_to(file.parent) else image

    require_writable(file.parent)
    write_atomically(file, scene_bytes(with_files(scene, reference)))


def scene_bytes(scene: Scene) -> bytes:
    content = _adapter().dump_python(scene, mode="json", exclude_none=True)
    return json.dumps({"format": FORMAT, **content}, separators=(",", ":")).encode()


def parse_scene(data: bytes, file: Path) -> Scene:
    content = json.loads(data)
    found = content.pop("format", None) if isinstance(content, dict) else None
    if found != FORMAT:
        raise FeintError(f"{file}: its format is {found or 'not stated'}, and this feint reads {FORMAT}.")
    return with_files(Scene(**content), lambda image: file.absolute().parent / image)


def with_files(scene: Scene, relocate: Callable[[Path], Path]) -> Scene:
    def moved(cameras: Mapping[str, Camera]) -> dict[str, Camera]:
        return {name: dataclasses.replace(c, image=c.image and relocate(c.image)) for name, c in cameras.items()}

    history = tuple(dataclasses.replace(moment, cameras=moved(moment.cameras)) for moment in scene.history)
    return dataclasses.replace(
        scene, cameras=moved(scene.cameras), history=history, lidar=scene.lidar and relocate(scene.lidar)
    )


def load_plans(path: Path) -> Plans:
    with reading(path, "a NumPy .npy file of numbers"):
        # Mapped, so that a header which promises more than the file holds is refused before any allocation.
        return checked_plans(np.lib.format.open_memmap(path, mode="r"), str(path))
