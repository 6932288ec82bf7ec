"""Importing this package registers the built-in attacks."""

from feint.attacks import derail, frozen, linf, patch, planner_baselines, shift_default, shift_paper  # noqa: F401
from feint.attacks.base import ATTACKS, Attack, Situation

__all__ = ["ATTACKS", "Attack", "Situation"]
