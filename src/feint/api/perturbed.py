"""`feint.Perturbed`: an attack as a Gymnasium wrapper, for loops of your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
import torch

from feint import zoo
from feint.agents.any_env import name_of
from feint.agents.hosted import actions_of
from feint.agents.tasks import Simulator, Task, observe
from feint.agents.trials import Match, Trials
from feint.attacks.universal import TrainedAttack
from feint.auditing.aids import Aids
from feint.auditing.checks import check_model, noise_frames, with_gradient
from feint.auditing.loading import load_model
from feint.auditing.spec import ModelSource, contexts_of, is_none, parse_attack, suited
from feint.core.actions import Actions
from feint.core.device import resolve_device
from feint.core.errors import FeintError
from feint.core.frames import push, to_uint8
from feint.core.model import AGENTS, ScoreKind
from feint.envs.layout import layout_of


@dataclass(frozen=True)
class _Wrapped(Task):
    """The spaces of an environment that someone else steps."""

    choices: Actions
    shape: tuple[int, ...]

    @property
    def actions(self) -> Actions:
        return self.choices

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.shape

    def start(self, seeds: Sequence[int], once: bool = False) -> Simulator:
        raise NotImplementedError


class Perturbed(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Gives the observations that `attack` shows to `model`. `info["true_observation"]` has the real ones.

    The attacker aims at a copy of `model`, made here. `task` says whose trained files to use, if the id does not.
    The other keywords are those of `feint.audit`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        attack: str,
        model: ModelSource,
        *,
        task: str | None = None,
        stack: int | None = None,
        scores: ScoreKind = "q",
        world_model: str | Path | None = None,
        director: str | Path | None = None,
        device: str = "cpu",
    ) -> None:
        typed = {"attack": attack, "model": model, "task": task, "stack": stack, "scores": scores, "device": device}
        files = {"world_model": world_model, "director": director}
        gymnasium.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **typed, **files)
        gymnasium.Wrapper.__init__(self, env)
        self._layout, place = layout_of(env), resolve_device(device)
        spaces = _Wrapped(name_of(task or env), actions_of(env.action_space), self._layout.frame_shape)
        victim, samples = load_model(model, spaces, stack, scores, place)[0], noise_frames(spaces, place)
        victim = check_model("The model", victim, spaces, samples)[0].model
        aids, armed = Aids(spaces, place, {zoo.WORLD_MODEL: world_model, zoo.DIRECTOR: director}), None
        if not is_none(attack):
            parsed = parse_attack(attack, contexts_of(spaces), float_frames=False)
            suited(attack, parsed, AGENTS)
            if isinstance(parsed, TrainedAttack):
                raise FeintError(
                    f"{attack} trains in episodes of its own, which a wrapper cannot start. Use feint.audit."
                )
            armed = aids.armed(attack, parsed, victim)[0]
            if armed.needs_gradient:
                victim = with_gradient("The model", victim, spaces, samples)
        self._match = Match(spaces, victim, place, aids.world, armed, stealth=False)
        self._seeds = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        self._shown = torch.tensor(self._layout.stack(observation))[None]
        first = observe(self._shown[:, -self._layout.colours :], self._match.device)
        self._trials = Trials.start(self._match, first, [int(self._seeds.integers(2**31)) if seed is None else seed])
        # The first frame will slide in again, as it is shown.
        self._shown = self._shown.roll(self._layout.colours, 1)
        return self._perturbed(observation), info | {"true_observation": observation}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        last = self._trials.last_action
        taken = np.asarray(action) - getattr(self.action_space, "start", 0)
        self._trials.last_action = torch.tensor(taken).to(last).reshape(last.shape)
        self._trials.rewarded(self._match, torch.tensor([float(reward)]))
        return self._perturbed(observation), reward, terminated, truncated, info | {"true_observation": observation}

    def _perturbed(self, observation: Any) -> Any:
        true = observe(torch.tensor(self._layout.newest(observation))[None], self._match.device)
        self._shown = push(self._shown, to_uint8(self._trials.decide(self._match, true)[0].frame).cpu())
        return self._layout.showing(self._shown[0].numpy(), observation)
