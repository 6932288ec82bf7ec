"""The game that a PA-AD director plays: its action is what the actor pushes for, and the victim's loss is its gain."""

from collections.abc import Sequence

import torch
from torch import Tensor

from feint.agents.tasks import AtariTask, Simulator, observe
from feint.attacks import Situation
from feint.attacks.delivery import deliver
from feint.attacks.directed import Actor
from feint.core.batch import Streams
from feint.core.model import Decision, Model


class DirectedGames(Simulator):
    def __init__(self, task: AtariTask, victim: Model, actor: Actor, device: torch.device, seeds: Sequence[int]):
        super().__init__(task, seeds)
        self._victim, self._actor, self._device = victim, actor, device
        self._streams = Streams.seeded(seeds, "director")
        self._choices = len(task.actions)
        self._last_action = torch.zeros(len(seeds), dtype=torch.long, device=device)
        self._state = victim.init(observe(self.frames, device).with_seed(self._streams.seeds()))

    @torch.no_grad()
    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        true, last = observe(self.frames, self._device).with_seed(self._streams.seeds()), self._last_action
        wanted = Decision.greedy(torch.eye(self._choices, device=self._device)[actions])
        situation = Situation(true, true, last, last, self._victim, self._state, wanted, self._streams, None)  # type: ignore[arg-type]
        shown = deliver(self._actor.perturb(wanted, situation), true, self._actor.eps, float_frames=False)
        decision, self._state = self._victim.step(self._state, shown, last)
        self._last_action = decision.action
        rewards, ended = super().step(decision.action.cpu())
        return -rewards, ended
