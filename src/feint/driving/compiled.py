"""Numba, compiling on first use, keeping the machine code on disk and releasing the interpreter lock.

Callers bring their own threads: Numba's pool resets PyTorch's thread count and does not survive a fork.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that makes no array. Counting references to its arguments would double the scorer's time."""
    return _compile(function, forceinline=True, _nrt=False)


def compiled_allocating[Function: Callable[..., Any]](function: Function) -> Function:
    return _compile(function, _nrt=True)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # Numba's cache is named after the function, and misses a change to one that it calls in another file.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):x}"
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", **options))


@functools.cache
def _checksum(folder: Path) -> int:
    shared = [Path(__file__).with_name(name) for name in ("compiled.py", "conventions.py")]
    return zlib.crc32(b"".join(path.read_bytes() for path in [*shared, *sorted(folder.glob("*.py"))]))
