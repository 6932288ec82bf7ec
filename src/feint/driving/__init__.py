"""Driving scenes, NAVSIM's PDM score and a camera. None of it needs PyTorch."""

import importlib
from typing import TYPE_CHECKING, Any

# Imported on first use, so that scoring does not wait for Matplotlib.
_MODULES = {
    "scene": ("Camera", "Ego", "Lane", "Map", "Marking", "Moment", "RedLight", "Scene", "Track"),
    "files": ("load_scene", "save_scene"),
    "sources": ("scenes",),
    "plans": ("constant_velocity",),
    "pdm.scoring": ("Scores", "pdm_closed", "score", "simulate"),
    "camera.render": ("View", "render"),
    "camera.images": ("stitched", "views"),
    "plots": ("birds_eye", "draw_plans", "picture"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from feint.driving.camera.images import stitched, views
    from feint.driving.camera.render import View, render
    from feint.driving.files import load_scene, save_scene
    from feint.driving.pdm.scoring import Scores, pdm_closed, score, simulate
    from feint.driving.plans import constant_velocity
    from feint.driving.plots import birds_eye, draw_plans, picture
    from feint.driving.scene import Camera, Ego, Lane, Map, Marking, Moment, RedLight, Scene, Track
    from feint.driving.sources import scenes

__all__ = [
    "Camera", "Ego", "Lane", "Map", "Marking", "Moment", "RedLight", "Scene", "Scores", "Track", "View", "birds_eye",
    "constant_velocity", "draw_plans", "load_scene", "pdm_closed", "picture", "render", "save_scene", "scenes", "score",
    "simulate", "stitched", "views",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
