"""The settings that identify a cell's results, and the manifest that lists the cells."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import feint
from feint.auditing.records import Cell, Manifest
from feint.auditing.spec import Options
from feint.core.user_code import code_of, digest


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
    **findings: Any,
) -> Manifest:
    return Manifest(
        id=_audit_id(cells, groups),
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        bench=bench,
        task=task,
        actions=list(actions),
        groups=groups,
        cells=cells,
        blind=blind,
        options=options.model_dump(),
        versions=versions,
        **findings,
    )


def with_cells(manifest: Manifest, cells: list[Cell]) -> Manifest:
    return manifest.model_copy(update={"cells": cells, "id": _audit_id(cells, manifest.groups)})


def _audit_id(cells: list[Cell], groups: list[list[int]]) -> str:
    return digest([[cell.model_dump() for cell in cells], groups])[:8]


def is_built_in(component: Any) -> bool:
    return type(component).__module__.startswith("feint.")


def describe(component: Any) -> dict[str, Any] | None:
    if component is None:
        return None
    kind = type(component)
    described = {"class": kind.__qualname__, **asdict(component)}
    if not is_built_in(component):
        described["code"] = digest(code_of(kind))
    return described


@cache
def versions_of(packages: tuple[str, ...], libraries: tuple[str, ...]) -> dict[str, str]:
    """Results of other code are never mixed into a cell, even under one version number."""
    root = Path(feint.__file__).parent
    files = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
    return {"feint": feint.__version__, "code": code} | {name: version(name) for name in libraries}
