"""Which code made a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import feint


@cache
def versions_of(packages: tuple[str, ...], libraries: tuple[str, ...]) -> dict[str, str]:
    """Results of other code are never mixed into a cell, even under one version number."""
    root = Path(feint.__file__).parent
    files = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
    return {"feint": feint.__version__, "code": code} | {name: version(name) for name in libraries}
