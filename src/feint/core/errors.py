"""The one exception that means "the user can fix this"."""

import difflib
import importlib.util
from collections.abc import Iterable


class FeintError(ValueError):
    """A mistake in the input. The message names the cause and the fix."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> FeintError:
    choices = sorted(known)
    hint = did_you_mean(name, choices)
    return FeintError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or 'none'}.")


def require_package(name: str, purpose: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise FeintError(f"{purpose} needs the package {name}. Run: pip install {name}")
