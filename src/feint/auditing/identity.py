"""The settings that identify a cell's results, and the manifest that lists the cells."""

import contextlib
import hashlib
import inspect
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import feint
from feint.auditing.records import Cell, Manifest, digest
from feint.auditing.spec import Options


def new_cell(model: str, attack: str, defence: str, settings: dict[str, Any]) -> Cell:
    return Cell(model=model, attack=attack, defence=defence, key=digest(settings), settings=settings)


def new_manifest(
    bench: str,
    task: str,
    cells: list[Cell],
    blind: list[Cell],
    groups: list[list[int]],
    options: Options,
    versions: dict[str, str],
    actions: Sequence[str] = (),
) -> Manifest:
    return Manifest(
        id=digest([[cell.model_dump() for cell in cells], groups])[:8],
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        bench=bench,
        task=task,
        actions=list(actions),
        groups=groups,
        cells=cells,
        blind=blind,
        options=options.model_dump(),
        versions=versions,
    )


def describe(component: Any) -> dict[str, Any] | None:
    if component is None:
        return None
    kind = type(component)
    described = {"class": kind.__qualname__, **asdict(component)}
    if not kind.__module__.startswith("feint."):
        described["code"] = digest(_source_or_bytecode(kind))
    return described


def _source_or_bytecode(kind: type) -> Any:
    """A class typed into a notebook has no source file."""
    with contextlib.suppress(OSError, TypeError):
        return Path(inspect.getfile(kind)).read_bytes()
    codes = [method.__code__ for method in vars(kind).values() if inspect.isfunction(method)]
    return [(c.co_code, c.co_names, [x for x in c.co_consts if not inspect.iscode(x)]) for c in codes]


@cache
def versions_of(packages: tuple[str, ...], libraries: tuple[str, ...]) -> dict[str, str]:
    """Results of other code are never mixed into a cell, even under one version number."""
    root = Path(feint.__file__).parent
    files = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
    return {"feint": feint.__version__, "code": code} | {name: version(name) for name in libraries}
