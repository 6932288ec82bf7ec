"""Importing this package registers the built-in detectors."""

from feint.detectors import dynamics, rules  # noqa: F401
from feint.detectors.base import DETECTORS, Detector

__all__ = ["DETECTORS", "Detector"]
