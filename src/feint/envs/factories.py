"""Each function imports what an environment needs, and returns its factory. They run in `server`."""

import contextlib
import importlib
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from feint.core.user_code import load_factory
from feint.envs.game import Factory

HIGHWAY = {
    "observation": {
        "type": "GrayscaleObservation",
        "observation_shape": (128, 48),
        "stack_size": 1,
        "weights": [0.2989, 0.587, 0.114],
        "scaling": 1.75,
        "centering_position": [0.15, 0.5],
    },
    "action": {"type": "ContinuousAction", "steering_range": (-0.06, 0.06), "speed_range": (15, 30)},
    "policy_frequency": 5,
    "vehicles_count": 12,
    # By default, a car that only crawls gets two thirds of the best reward.
    "normalize_reward": False,
    "high_speed_reward": 0.2,
    "right_lane_reward": 0,
    "offroad_terminal": True,
}


def registered(spec: EnvSpec, render: bool, arguments: dict[str, Any]) -> Factory:
    if isinstance(spec.entry_point, str):
        load_env_creator(spec.entry_point)
    if not render:
        return partial(gymnasium.make, spec, **arguments)
    return lambda: gymnasium.wrappers.AddRenderObservation(gymnasium.make(spec, render_mode="rgb_array", **arguments))


def from_file(place: tuple[Path, str, bytes], arguments: dict[str, Any]) -> Factory:
    path, name, source = place
    return partial(load_factory(path, name, "environment", source)[0], **arguments)


def doom() -> Factory:
    importlib.import_module("vizdoom.gymnasium_wrapper")

    def make() -> gymnasium.Env[Any, Any]:
        # The engine writes a folder into the working one.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
            env = gymnasium.make("VizdoomBasic-v1", frame_skip=4, doom_config_path=os.devnull, disable_env_checker=True)
            env.reset(seed=0)
        return env

    return make


def highway() -> Factory:
    os.environ["SDL_VIDEODRIVER"] = "offscreen"  # under "dummy", highway-env draws nothing
    importlib.import_module("highway_env")

    def make() -> gymnasium.Env[Any, Any]:
        env = gymnasium.make("highway-fast-v0", config=HIGHWAY, disable_env_checker=True)
        upright = gymnasium.spaces.Box(0, 255, (48, 128), np.uint8)
        return gymnasium.wrappers.TransformObservation(env, lambda columns: columns[0].T, upright)

    return make


def city() -> Factory:
    from feint.envs.city import City

    City().reset(seed=0)  # loads the compiled camera, once for all copies
    return City


def airsim(**settings: Any) -> Factory:
    from feint.envs.airsim import AirSim

    return partial(AirSim, **settings)
