"""Importing this package registers the built-in attacks."""

from feint.attacks import frozen, linf, shift  # noqa: F401
from feint.attacks.base import ATTACKS, Attack, Situation

__all__ = ["ATTACKS", "Attack", "Situation"]
