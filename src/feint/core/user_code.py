"""A user's code: running `FILE.py:NAME`, telling one version from another, and reporting what goes wrong."""

import hashlib
import importlib.util
import inspect
import io
import json
import sys
import traceback
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from feint.core.errors import FeintError

USER_MODULE = "feint_user_"


def split_factory(text: str) -> tuple[Path, str] | None:
    """The two parts of `FILE.py:NAME`, or None if the text is something else."""
    file, _, name = text.rpartition(":")
    return (Path(file).expanduser(), name) if file.lower().endswith(".py") and name else None


def source_of(path: Path) -> bytes:
    if not path.is_file():
        raise FeintError(f"There is no file {path}. Check the path in FILE.py:NAME.")
    return path.read_bytes()


def load_factory(path: Path, name: str, product: str, source: bytes | None = None) -> tuple[Callable[[], Any], str]:
    """The function, and a hash of its file. With its `source`, the file need not be on this machine."""
    source = source_of(path) if source is None else source
    code = hashlib.sha256(source).hexdigest()
    spec = importlib.util.spec_from_file_location(USER_MODULE + code[:12], path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    cloudpickle.register_pickle_by_value(module)  # no other process can import it by this name
    # As when the file is run as a script, it may import its neighbours.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    exec(compile(source, str(path), "exec"), vars(module))  # never from a stale .pyc
    if not callable(factory := getattr(module, name, None)):
        raise FeintError(f"{path} has no function '{name}'. Define `def {name}():`, returning your {product}.")
    return factory, code


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        try:
            return super().reducer_override(thing)
        except NameError:  # cloudpickle evaluates a function's annotations
            thing.__annotations__ = get_annotations(thing, format=Format.STRING)
            return super().reducer_override(thing)


def pickled(value: Any, what: str = "Pickling it", advice: str = "") -> bytes:
    with blamed_on(what, advice), io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


@contextmanager
def neighbours_pickled_whole() -> Iterator[None]:
    """For a machine that lacks the modules beside the user's script and files."""
    files = {
        name: Path(file)
        for name, x in list(sys.modules.items())
        if (file := getattr(x, "__dict__", {}).get("__file__"))
    }
    folders = {file.resolve().parent for name, file in files.items() if name.startswith((USER_MODULE, "__main__"))}
    tops = (name for name in files if "." not in name and not name.startswith("__") and name != "feint")
    neighbours = [
        sys.modules[name]
        for name in tops
        if any(files[name] in (folder / f"{name}.py", folder / name / "__init__.py") for folder in folders)
    ]
    for module in neighbours:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in neighbours:
            cloudpickle.unregister_pickle_by_value(module)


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
