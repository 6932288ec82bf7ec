"""Writes that a kill cannot leave half done."""

import os
import tempfile
import uuid
from pathlib import Path

from feint.core.errors import FeintError


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FeintError(f"Cannot write {path}: {error.strerror}. Free some space or choose another --out.") from error
    finally:
        draft.unlink(missing_ok=True)


def require_writable(folder: Path) -> None:
    """Create `folder` and prove that it takes files, so that long work does not fail at its end."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FeintError(f"Cannot write to the folder {folder}: {error.strerror}. Choose another --out.") from error
