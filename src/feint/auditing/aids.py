"""Finds a task's trained files: the ones named, or else the zoo's, or else those that `feint train` left."""

import shlex
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from feint import zoo
from feint.agents.tasks import Task
from feint.attacks import Attack
from feint.attacks.directed import Directed
from feint.attacks.shift_adaptive import AdaptiveShift
from feint.auditing.loading import load_director
from feint.auditing.spec import is_none
from feint.core.errors import FeintError
from feint.core.model import Model
from feint.core.weights import fingerprint
from feint.defences import Defence
from feint.defences.guard import Guard
from feint.detectors import DETECTORS
from feint.detectors.base import Signals, Watch
from feint.detectors.files import Calibration, load_calibration
from feint.diffusion.files import load_world_model
from feint.diffusion.world_model import WorldModel

MODELS = Path("models")
AGENTS = "dqn", "ppo"


def trained_path(task: str, kind: str, folder: Path = MODELS) -> Path:
    return folder / f"{task}-{kind}.safetensors"


def default_agent(task: Task) -> str:
    shipped = (f"zoo:{name}" for name in AGENTS if name in zoo.models(task.name))
    trained = (str(path) for name in AGENTS if (path := trained_path(task.name, name)).is_file())
    for agent in (*shipped, *trained):
        return agent
    raise FeintError(f"The zoo has no agent for {task.name}. Name yours with --model, or run `feint train agent`.")


def suited_world(path: Path, task: Task) -> WorldModel:
    world, actions = load_world_model(path, task.name), task.actions
    task.require_frames(world.config.frame_shape, f"The world model {path}")
    limits = world.config.limits and tuple(map(tuple, world.config.limits))
    if (world.config.actions, limits) != (len(actions), actions.limits):
        raise FeintError(f"The world model {path} was not trained with {task.name}'s {actions}. Train it again.")
    return world


class Aids:
    def __init__(
        self, task: Task, device: torch.device, named: dict[str, str | Path | None], typed: str = "TASK"
    ) -> None:
        """`named` has the user's own files, by the kinds in `zoo.AIDS`. `typed` is the task, for messages."""
        self.typed = shlex.quote(typed)
        self._task, self._device, self._named = task, device, named
        path = self.path(zoo.WORLD_MODEL)
        world = suited_world(path, task) if path else None
        self.world_hash = fingerprint(world.state_dict()) if world else None
        self.world = world.for_inference(device) if world else None

    def is_named(self, kind: str) -> bool:
        return bool(self._named.get(kind))

    def path(self, kind: str) -> Path | None:
        if named := self._named.get(kind):
            return Path(named).expanduser()
        return next(
            (x for x in (zoo.aid_path(self._task.name, kind), trained_path(self._task.name, kind)) if x.is_file()), None
        )

    def required(self, kind: str, purpose: str) -> Path:
        if path := self.path(kind):
            return path
        raise FeintError(
            f"{purpose} needs a {kind.replace('-', ' ')}, and there is none for {self._task.name}. Run "
            f"`feint train {kind} {self.typed} --model MODEL` here first. L-inf attacks need no training."
        )

    @cached_property
    def director(self) -> tuple[Model, str]:
        require_numbered_actions(self._task)
        return load_director(self.required(zoo.DIRECTOR, "PA-AD"), self._task, self._device)

    @cached_property
    def calibration(self) -> Calibration | None:
        return load_calibration(path) if (path := self.path(zoo.DETECTOR)) else None

    def clean_episodes(self, signal: str, purpose: str) -> list[Signals]:
        for kind in (zoo.WORLD_MODEL, zoo.DETECTOR):
            self.required(kind, purpose)
        assert self.calibration
        if self.calibration.world == self.world_hash and signal in self.calibration.episodes[0]:
            return self.calibration.episodes
        cause = (
            "without the signal of " + purpose
            if self.calibration.world == self.world_hash
            else "with another world model"
        )
        raise FeintError(
            f"The detectors were calibrated {cause}. "
            f"Run `feint train detector {self.typed} --world-model FILE`, and give its file as --calibration."
        )

    def watch(self, text: str, purpose: str) -> Watch:
        detector = DETECTORS.parse(text)
        return detector.calibrated(text, self.clean_episodes(detector.signal, purpose))

    def defence(self, label: str, defence: Defence | None) -> Defence | None:
        """With what it needs."""
        if defence and defence.needs_world:
            self.required(zoo.WORLD_MODEL, label)
        if isinstance(defence, Guard):
            surprises = torch.cat([signals["dynamics"] for signals in self.clean_episodes("dynamics", label)])
            return replace(defence, tolerance=float(np.quantile(surprises.float().numpy(), defence.trust)))
        return defence

    def armed(self, label: str, attack: Attack, target: Model) -> tuple[Attack, dict[str, Any]]:
        """The attack with what it needs, and the hash of that."""
        attack.check(target)
        if attack.needs_world:
            self.required(zoo.WORLD_MODEL, label)
        if isinstance(attack, Directed):
            return replace(attack, director=self.director[0]), {"director": self.director[1]}
        if isinstance(attack, AdaptiveShift) and not is_none(attack.evade):
            watch = self.watch(attack.evade, label)
            return replace(attack, lookout=watch), {"evades": [watch.threshold, watch.usual.median]}
        return attack, {}


def require_numbered_actions(task: Task) -> None:
    if task.actions.limits:
        raise FeintError(f"PA-AD's director names an action, and {task.name}'s are continuous. Use mad or pgd.")
