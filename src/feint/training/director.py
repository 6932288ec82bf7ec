"""The game that a PA-AD director plays: its action is what the actor pushes for, and the victim's loss is its gain."""

from collections.abc import Sequence

import torch
from torch import Tensor

from feint.agents.tasks import Simulator, Task, observe
from feint.attacks import Situation
from feint.attacks.delivery import deliver
from feint.attacks.directed import Actor
from feint.core.batch import Streams, replaced
from feint.core.model import Decision, Model


class DirectedGames(Simulator):
    def __init__(self, task: Task, victim: Model, actor: Actor, device: torch.device, seeds: Sequence[int]):
        self._games = task.start(seeds)
        super().__init__(self._games.frames)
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
        decision, state = self._victim.step(self._state, shown, last)
        rewards, ended = self._games.step(decision.action.cpu())
        self.frames, self._last_action, self._state = self._games.frames, decision.action, state
        if ended.any():
            first = observe(self.frames, self._device).with_seed(self._streams.seeds())
            self._state = replaced(state, self._victim.init(first), ended)
        return -rewards, ended

    def close(self) -> None:
        self._games.close()
