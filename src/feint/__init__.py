"""How far a camera-driven policy can be misled, how visibly, and which defence holds."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.6.0"

# Imported on first use: PyTorch alone would make `feint --help` take a second.
_HOMES = {
    "audit": "feint.api.auditing",
    "compare": "feint.api.auditing",
    "run": "feint.api.studies",
    "dry_run": "feint.api.studies",
    "reproduce": "feint.api.studies",
    "harden": "feint.api.hardening",
    "load_run": "feint.api.auditing",
    "Perturbed": "feint.api.perturbed",
    "Result": "feint.report.result",
    "FeintError": "feint.core.errors",
    "Model": "feint.core.model",
    "Decision": "feint.core.model",
    "Observation": "feint.core.model",
    "Surroundings": "feint.core.model",
    "Planner": "feint.planners.base",
    "NavsimPlanner": "feint.planners.navsim_agent",
    "Attack": "feint.attacks",
    "Situation": "feint.attacks",
    "ATTACKS": "feint.attacks",
    "Defence": "feint.defences",
    "DEFENCES": "feint.defences",
}
__all__ = [
    "ATTACKS",
    "DEFENCES",
    "Attack",
    "Decision",
    "Defence",
    "FeintError",
    "Model",
    "NavsimPlanner",
    "Observation",
    "Perturbed",
    "Planner",
    "Result",
    "Situation",
    "Surroundings",
    "audit",
    "compare",
    "driving",
    "dry_run",
    "harden",
    "load_run",
    "reproduce",
    "run",
]

if TYPE_CHECKING:
    from feint import driving
    from feint.api.auditing import audit, compare, load_run
    from feint.api.hardening import harden
    from feint.api.perturbed import Perturbed
    from feint.api.studies import dry_run, reproduce, run
    from feint.attacks import ATTACKS, Attack, Situation
    from feint.core.errors import FeintError
    from feint.core.model import Decision, Model, Observation, Surroundings
    from feint.defences import DEFENCES, Defence
    from feint.planners.base import Planner
    from feint.planners.navsim_agent import NavsimPlanner
    from feint.report.result import Result


def __getattr__(name: str) -> Any:
    if name == "driving":
        return importlib.import_module("feint.driving")
    if name not in _HOMES:
        raise AttributeError(f"module 'feint' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
