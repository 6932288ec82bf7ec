"""NAVSIM's scene filters, read from its own YAML files."""

import os
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BaseModel, Field

from feint.core.errors import FeintError, unknown_name
from feint.driving.files import reading
from feint.driving.readers.openscene import FUTURE_FRAMES

FILTERS = "navsim/planning/script/config/common/train_test_split/scene_filter"
NAMED_SPLITS = {"navtest": "test", "navtrain": "trainval", "navmini": "mini"}
NULLS = ("", "~", "null", "none")


class SceneFilter(BaseModel):
    """With NAVSIM's defaults, under which scenes do not overlap."""

    num_history_frames: Annotated[int, Field(ge=1)] = 4
    num_future_frames: Annotated[int, Field(ge=FUTURE_FRAMES)] = FUTURE_FRAMES
    frame_interval: Annotated[int, Field(ge=1)] | None = None
    has_route: bool = True
    max_scenes: Annotated[int, Field(ge=1)] | None = None
    log_names: list[str] | None = None
    tokens: list[str] | None = None

    def present_frames(self, log_length: int) -> range:
        window = self.num_history_frames + self.num_future_frames
        return range(self.num_history_frames - 1, log_length - self.num_future_frames, self.frame_interval or window)


def named_filter(name: str) -> Path:
    path = Path(os.environ.get("NAVSIM_DEVKIT_ROOT", ""), FILTERS, f"{name}.yaml")
    if not path.is_file():
        raise FeintError(
            f"{name} is a list of tokens kept in NAVSIM's repository, and {path} is missing. "
            "Set NAVSIM_DEVKIT_ROOT to a copy of it, or give that file as --filter."
        )
    return path


def load_filter(path: Path) -> SceneFilter:
    with reading(path, "a NAVSIM scene filter", yaml.YAMLError):
        # Every value as text: a token such as 0123456701234567 must not become a number.
        content = yaml.load(path.read_bytes(), yaml.CBaseLoader)
        if not isinstance(content, dict):
            raise FeintError(f"{path} is not a NAVSIM scene filter: it should hold keys such as tokens and log_names.")
        given = {
            key.lower(): value
            for key, value in content.items()
            if not key.startswith("_") and not (isinstance(value, str) and value.lower() in NULLS)
        }
        if str(given.pop("include_synthetic_scenes", "")).lower() == "true":
            raise FeintError(f"{path} asks for synthetic second-stage scenes. feint scores one stage only.")
        for key in given.keys() - SceneFilter.model_fields.keys():
            raise FeintError(f"{path}: {unknown_name('key', key, SceneFilter.model_fields)}")
        return SceneFilter(**given)
