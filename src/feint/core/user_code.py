"""A user's code: running `FILE.py:NAME`, telling one version from another, and reporting what goes wrong."""

import hashlib
import importlib.util
import inspect
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from feint.core.errors import FeintError


def split_factory(text: str) -> tuple[Path, str] | None:
    """The two parts of `FILE.py:NAME`, or None if the text is something else."""
    file, _, name = text.rpartition(":")
    return (Path(file).expanduser(), name) if file.lower().endswith(".py") and name else None


def load_factory(path: Path, name: str, product: str) -> tuple[Callable[[], Any], str]:
    """The function, and a hash of its file."""
    if not path.is_file():
        raise FeintError(f"There is no file {path}. Check the path in FILE.py:NAME.")
    source = path.read_bytes()
    code = hashlib.sha256(source).hexdigest()
    spec = importlib.util.spec_from_file_location(f"feint_user_{code[:12]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when the file is run as a script, it may import its neighbours.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    exec(compile(source, str(path), "exec"), vars(module))  # never from a stale .pyc
    if not callable(factory := getattr(module, name, None)):
        raise FeintError(f"{path} has no function '{name}'. Define `def {name}():`, returning your {product}.")
    return factory, code


def digest(settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def code_of(thing: Any) -> Any:
    """What changes when a class or a function is edited. One typed into a notebook has no source file."""
    if isinstance(thing, partial):
        return code_of(thing.func), thing.args, thing.keywords
    bound = [cell.cell_contents for cell in getattr(thing, "__closure__", None) or ()]
    with suppress(OSError, TypeError):
        source = Path(inspect.getfile(thing)).read_bytes()
        return (source, bound) if bound else source
    codes = [part.__code__ for part in (thing, *vars(thing).values()) if inspect.isfunction(part)]
    return [(c.co_code, c.co_names, [x for x in c.co_consts if not inspect.iscode(x)]) for c in codes] + bound


@contextmanager
def blamed_on(what: str, advice: str = "") -> Iterator[None]:
    """Reports an exception in the user's code in one line, with the place where it arose."""
    try:
        yield
    except FeintError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
        own = [frame for frame in frames if not frame.filename.startswith(libraries)]
        place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise FeintError(f"{what} failed{place}: {type(error).__name__}: {reason}. {advice}".strip()) from error
