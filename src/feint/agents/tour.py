"""Endless play that stops at each step: for checking a model, and for training an attack or a defence."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from torch import Tensor

from feint.agents.tasks import observe
from feint.agents.trials import Match, Trials
from feint.attacks import Situation
from feint.attacks.linf import Noise
from feint.core.model import Observation

Steer = Callable[[Observation, Tensor], Tensor]  # from the true frames and the last action to the next


def tour(match: Match, seeds: Sequence[int], steer: Steer | None = None) -> Generator[tuple[Situation, Observation]]:
    """What the attacker knew and what it showed. A model's memory runs on from one episode into the next."""
    match = replace(match, attack=match.attack or Noise(eps=0), stealth=False, survival=False, lpips=None, certify=None)
    with closing(match.task.start(seeds)) as simulator:
        trials = Trials.start(match, observe(simulator.frames, match.device), seeds)
        while True:
            known: list[Situation] = []
            true, last_action = observe(simulator.frames, match.device), trials.last_action
            shown = trials.decide(match, true, known.append)[0]
            if steer:
                trials.last_action = steer(known[0].true, last_action)
            yield known[0], shown
            trials.rewarded(match, simulator.step(trials.last_action.cpu())[0])
