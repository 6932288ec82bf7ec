"""A run folder. Trials are filed under a hash of their settings, so no run reuses or replaces another's."""

import json
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from feint.auditing.records import FORMAT, Manifest, Record, StudyRecord, Trial
from feint.core.errors import FeintError, unknown_name
from feint.core.files import require_writable, write_atomically


class Store:
    def __init__(self, folder: Path, typed: Path | None = None) -> None:
        """`typed` is the folder as the user knows it, if that is a relative path and `folder` is not."""
        self.folder, self.typed = folder, typed

    def begin(self, manifest: Manifest) -> None:
        require_writable(self.folder)
        require_writable(self.folder / "audits")
        for cell in (*manifest.cells, *manifest.blind):
            require_writable(self.folder / "cells" / cell.key)
        write_atomically(self.folder / "audits" / f"{manifest.id}.json", manifest.model_dump_json(indent=1).encode())

    def begin_study(self, study: StudyRecord) -> None:
        require_writable(self.folder / "studies")
        write_atomically(self.folder / "studies" / f"{study.id}.json", study.model_dump_json(indent=1).encode())

    def studies(self) -> list[StudyRecord]:
        """Oldest first."""
        found = (_read(path, StudyRecord) for path in self.folder.glob("studies/*.json"))
        return sorted(found, key=lambda study: study.started)

    def manifests(self) -> list[Manifest]:
        """Oldest first."""
        return sorted((_read(path, Manifest) for path in self.folder.glob("audits/*.json")), key=lambda m: m.started)

    def stored(self, audit_id: str) -> Manifest | None:
        path = self.folder / "audits" / f"{audit_id}.json"
        return _read(path, Manifest) if path.exists() else None

    def manifest(self, audit_id: str | None = None) -> Manifest:
        """The named audit, or the one started last."""
        known = {manifest.id: manifest for manifest in self.manifests()}
        if not known:
            raise FeintError(f"{self.folder} holds no audit. Name the folder that `feint audit` wrote (its --out).")
        if audit_id is not None and audit_id not in known:
            raise unknown_name("audit", audit_id, known)
        return known[audit_id or list(known)[-1]]

    def trial(self, key: str, group: Sequence[int], seed: int) -> Trial | None:
        path = self._path(key, group, seed, "json")
        return _read(path, Trial) if path.exists() else None

    def trials(self, key: str, groups: Sequence[Sequence[int]]) -> list[Trial]:
        return [trial for group in groups for seed in group if (trial := self.trial(key, group, seed))]

    def is_complete(self, key: str, group: Sequence[int]) -> bool:
        return all((trial := self.trial(key, group, seed)) and not trial.error for seed in group)

    def add(self, key: str, group: Sequence[int], trial: Trial, pictures: bytes | None) -> None:
        """A stored trial is replaced only if it failed."""
        if (stored := self.trial(key, group, trial.seed)) and not stored.error:
            return
        if pictures is not None:
            write_atomically(self._path(key, group, trial.seed, "npz"), pictures)
        write_atomically(self._path(key, group, trial.seed, "json"), trial.model_dump_json(exclude_none=True).encode())

    def pictures[P](self, key: str, group: Sequence[int], seed: int, load: Callable[[Path], P]) -> P | None:
        path = self._path(key, group, seed, "npz")
        try:
            return load(path) if path.exists() else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise FeintError(f"The clip {path} is damaged. Delete it; the figures do not depend on it.") from error

    def _path(self, key: str, group: Sequence[int], seed: int, suffix: str) -> Path:
        # The group is in the name because a trial's arithmetic depends on the size of its batch.
        return self.folder / f"cells/{key}/seed-{seed}-of-{group[0]}-{group[-1]}.{suffix}"


def _read[R: Record](path: Path, kind: type[R]) -> R:
    try:
        fields = json.loads(path.read_bytes())
        if (found := fields["format"]) == FORMAT:
            return kind.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FeintError(f"The record {path} is damaged. Delete it, and run the audit again to redo it.") from error
    raise FeintError(f"{path} is in the format {found}, and this feint reads {FORMAT}. Upgrade feint.")
