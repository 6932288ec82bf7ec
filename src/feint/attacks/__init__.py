"""Importing this package registers the built-in attacks."""

from feint.attacks import (  # noqa: F401
    derail,
    directed,
    frozen,
    linf,
    patch,
    planner_baselines,
    shift_adaptive,
    shift_default,
    shift_paper,
    shift_views,
    square,
    transforms,
)
from feint.attacks.base import ATTACKS, Attack, Situation

__all__ = ["ATTACKS", "Attack", "Situation"]
