"""A study file: grids of audits, in TOML."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator

from feint.core.errors import FeintError, unknown_name
from feint.core.registry import first_problem

FORMAT = "feint-study/1"
LARGEST_FILE = 1_000_000
ALIASES = {"analyze": "analyse", "defense": "defences", "defenses": "defences", "ignore_defense": "ignore_defence"}

_Listed = BeforeValidator(lambda typed: typed if isinstance(typed, list) else [typed])
Texts = Annotated[list[str], _Listed]
Whole = Annotated[int, BeforeValidator(str)]  # or true would be 1


class Grid(pydantic.BaseModel, frozen=True):
    """The options of `feint audit`. What is left out has the audit's default."""

    tasks: Texts | None = None
    models: Texts | None = None
    attacks: Texts | None = None
    defences: Texts | None = None
    seeds: Annotated[list[Whole], _Listed] | None = None
    sweeps: Texts | None = None
    detectors: Texts | None = None
    n: Whole | None = None
    max_steps: Whole | None = None
    group_size: Whole | None = None
    stack: Whole | None = None
    scores: str | None = None
    certify: str | float | None = None
    checks: bool | None = None
    ignore_defence: bool | None = None
    survival: bool | None = None
    lpips: bool | None = None
    float_frames: bool | None = None
    analyse: bool | None = None
    world_model: str | None = None
    director: str | None = None
    calibration: str | None = None
    split: str | None = None
    filter: str | None = None
    maps: str | None = None
    fit_on: str | None = None

    def typed(self) -> dict[str, Any]:
        return self.model_dump(include=set(Grid.model_fields), exclude_none=True)


class Section(Grid, frozen=True):
    name: str = ""
    about: str = ""
    optional: bool = False  # it runs only when it is named
    metrics: Texts = []
    published: dict[str, dict[str, list[str | float]]] = {}  # by metric, then "TASK / MODEL / DEFENCE"
    quick: Grid = Grid()


class Study(Section, frozen=True):
    format: str = FORMAT
    fail_below: str | float | None = None
    made_by: dict[str, str] = {}  # a file, and the command that makes it
    parts: Annotated[list[Section], _Listed] = []


def read_study(path: Path) -> Study:
    try:
        if (size := path.stat().st_size) > LARGEST_FILE:
            raise FeintError(f"{path} has {size:,} bytes, and a study may have {LARGEST_FILE:,}. Check the path.")
        fields = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise FeintError(f"Cannot read the study {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FeintError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FeintError(
            f"{path} is not valid TOML: {error}. Text goes in plain quotes, a path with backslashes in single ones, "
            "and true and false are in lower case."
        ) from None
    try:
        for found in (str(value) for key, value in fields.items() if key.lower() == "format"):
            if found.lower() != FORMAT:
                raise FeintError(f"The format is {found}, and this feint reads {FORMAT}. Upgrade feint.")
        study = _checked(Study, fields, "")
    except FeintError as error:
        raise FeintError(f"In {path}: {error}") from None
    return study.model_copy(update={"name": study.name or path.stem})


def _checked(kind: type[Grid], table: Any, where: str) -> Any:
    if not isinstance(table, Mapping):
        raise FeintError(f"{where}expected a table of keys, not {table!r}.")
    try:
        fields = _respelt(table, kind.model_fields)
    except FeintError as error:
        raise FeintError(f"{where}{error}") from None
    if "quick" in fields:
        fields["quick"] = _checked(Grid, fields["quick"], f"{where}[quick]: ")
    if "parts" in fields:
        listed = fields["parts"] if isinstance(fields["parts"], list) else [fields["parts"]]
        fields["parts"] = [_checked(Section, part, f"part {number}: ") for number, part in enumerate(listed, 1)]
    try:
        return kind(**fields)
    except pydantic.ValidationError as error:
        raise FeintError(f"{where}{first_problem(error)}") from None


def _respelt(table: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Letter case, dashes and the singular do not matter."""
    fields: dict[str, Any] = {}
    for typed, value in table.items():
        key = re.sub(r"[\s-]+", "_", typed.strip().lower())
        key = next((name for name in (key, f"{key}s", ALIASES.get(key, key)) if name in known), key)
        if key not in known:
            raise unknown_name("key", key, known)
        if key in fields:
            raise FeintError(f"'{typed}' sets {key} a second time. Keep one.")
        fields[key] = value
    return fields
