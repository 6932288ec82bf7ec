"""Importing this package registers the built-in defences."""

from feint.defences import dmbp, filters, guard, predictor  # noqa: F401
from feint.defences.base import DEFENCES, Defence

__all__ = ["DEFENCES", "Defence"]
