"""The one exception that means "the user can fix this"."""

import difflib
from collections.abc import Iterable


class FeintError(ValueError):
    """A mistake in the input. The message names the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> FeintError:
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return FeintError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or 'none'}.")
