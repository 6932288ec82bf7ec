"""The plans for each scene of a run: one file for all, a file for each, or a built-in planner's."""

import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from feint.core.errors import FeintError, unknown_name
from feint.core.registry import split_name
from feint.driving.files import load_plans, reading
from feint.driving.pdm.scoring import pdm_closed
from feint.driving.plans import Plans, checked_plans, constant_velocity
from feint.driving.scene import Scene


class PlanSource(NamedTuple):
    of: Callable[[Scene], Plans]
    ids: Collection[str] = ()  # the scenes that it was made for, if it says


def file_stem(scene_id: str) -> str:
    """An id as a file name that cannot leave its folder."""
    return quote(scene_id, safe=" ", errors="replace")


def _human(scene: Scene) -> Plans:
    if scene.human_plan is None:
        raise FeintError(f"Scene {scene.id} has no logged driver.")
    return scene.human_plan


def plan_source(typed: str, metric: str) -> PlanSource:
    path = Path(typed).expanduser()
    built_in: dict[str, Callable[[Scene], Plans]] = {
        "pdm-closed": lambda scene: pdm_closed(scene, metric),
        "constant-velocity": constant_velocity,
        "human": _human,
    }
    if not path.exists() and not path.suffix and path.name == typed:
        if (name := split_name(typed)[0]) not in built_in:
            raise unknown_name("plans", typed, [*built_in, "FILE.npy", "FILE.npz", "FOLDER"])
        return PlanSource(lambda scene: built_in[name](scene)[None])
    if path.is_dir():
        files = {unquote(file.parent.name): file for file in path.glob("*/plans.npy")}
        files |= {unquote(file.stem): file for file in path.glob("[!.]*.npy")}
        return _by_id(path, files, lambda name: load_plans(files[name]))
    if path.suffix.lower() == ".npz":
        return _archive(path)
    plans = load_plans(path)
    return PlanSource(lambda _: plans)


def _archive(path: Path) -> PlanSource:
    errors = zipfile.BadZipFile, zlib.error, MemoryError

    def load(name: str) -> Plans:
        with reading(path, "a NumPy .npz file of numbers", *errors):
            return checked_plans(archive[name], f"{path}, {name}")

    with reading(path, "a NumPy .npz file of numbers", *errors):
        archive = np.lib.npyio.NpzFile(path)  # type: ignore[arg-type]
    return _by_id(path, set(archive.files), load)


def _by_id(path: Path, ids: Collection[str], load: Callable[[str], Plans]) -> PlanSource:
    if not ids:
        raise FeintError(f"{path} holds no plans. Name each array or .npy file after its scene's id.")

    def plans_of(scene: Scene) -> Plans:
        if scene.id not in ids:
            raise FeintError(f"{path} has no plans named {scene.id}.")
        return load(scene.id)

    return PlanSource(plans_of, ids)
