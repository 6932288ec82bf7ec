"""The settings that identify a cell's results, and the manifest that lists the cells."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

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
        started=now(),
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


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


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
