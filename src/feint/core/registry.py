"""Named components, and the `name:key=value,key=value` text that configures one."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pydantic

from feint.core.errors import FeintError, unknown_name

FIXED = {"fixed": True}
CASED = {"cased": True}  # a name in another program, whose letter case is kept


@dataclasses.dataclass(frozen=True)
class Entry:
    settings: type
    summary: str
    preset: Mapping[str, Any]
    tuned: dict[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)  # by context
    variants: dict[str, Entry] = dataclasses.field(default_factory=dict)

    def options(self) -> dict[str, Any]:
        """What users may type, with the defaults. A field with `FIXED` metadata is set by the name alone."""
        fields = (field for field in dataclasses.fields(self.settings) if field.metadata != FIXED)
        return {field.name: self.preset.get(field.name, field.default) for field in fields}

    def cased(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self.settings) if field.metadata == CASED]


class Registry[T]:
    """Maps names to frozen dataclasses, whose fields are the options that users may type."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Entry] = {}

    def register[C: type](self, name: str, summary: str, /, **preset: Any) -> Callable[[C], C]:
        """A class decorator. `preset` overrides the class's defaults under this name."""

        def add(settings: C) -> C:
            self._entries[name.lower()] = Entry(settings, summary, preset)
            return settings

        return add

    def specialise[C: type](self, name: str, context: str, summary: str, /, **preset: Any) -> Callable[[C], C]:
        """A class decorator: what a registered name means in one context."""

        def add(settings: C) -> C:
            self._entries[name].variants[context] = Entry(settings, summary, preset, self._entries[name].tuned)
            return settings

        return add

    def entry(self, name: str, *contexts: str) -> Entry:
        if name not in self._entries:
            raise unknown_name(self.kind, name, self._entries)
        entry = self._entries[name]
        return next((entry.variants[context] for context in contexts if context in entry.variants), entry)

    def tune(self, name: str, context: str, /, **defaults: Any) -> None:
        """Other defaults for `name` in one context: a task, or "TASK through DEFENCE"."""
        self._entries[name].tuned[context] = defaults

    def __iter__(self) -> Iterator[tuple[str, Entry]]:
        return iter(self._entries.items())

    def parse(self, text: str, *contexts: str) -> T:
        name, rest = split_name(text)[0], text.partition(":")[2]
        entry = self.entry(name, *contexts)
        known = entry.options()
        options = parse_options(name, rest, lambda key: key.lower().replace("-", "_"))
        for key in options.keys() - known.keys():
            raise unknown_name(f"{name} option", key, known)
        options = {key: value if key in entry.cased() else value.lower() for key, value in options.items()}
        tuned = {key: value for context in contexts for key, value in entry.tuned.get(context, {}).items()}
        return checked(entry.settings, {**entry.preset, **tuned, **options}, f"{self.kind} '{text}'")


def checked[T](kind: type[T], fields: Mapping[str, Any], typed_as: str) -> T:
    try:
        return pydantic.TypeAdapter(kind).validate_python(fields)
    except pydantic.ValidationError as error:
        raise FeintError(f"In {typed_as}: {first_problem(error)}") from None


def split_name(text: str) -> tuple[str, str]:
    """The name as it is registered, and the text of its options."""
    name, _, rest = (part.strip().lower() for part in text.partition(":"))
    return name.replace("_", "-"), rest


def first_problem(error: pydantic.ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return f"{problem['loc'][0]}={problem['input']}: {problem['msg']}."


def parse_options(name: str, text: str, spelt: Callable[[str], str] = str) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = spelt(key)
        if not equals:
            raise FeintError(
                f"'{item}' in '{name}:{text}' is not key=value. Write options as {name}:key=value,key=value, "
                "with a point in decimals."
            )
        if key in options:
            raise FeintError(f"'{key}' is given twice in '{name}:{text}'. Keep one.")
        options[key] = value
    return options
