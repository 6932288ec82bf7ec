"""The closed loop: a group of episodes in lockstep, with one network call for the group."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import batched

import torch
from torch import Tensor

from feint.agents.clip import Reel
from feint.agents.tasks import Simulator, observe
from feint.agents.trials import Match, Trials
from feint.core.batch import take

BLANK = "Every frame was blank."


@dataclass(frozen=True)
class Episode:
    place: int  # in its group
    seed: int
    steps: int
    seconds: float
    metrics: dict[str, float]
    error: str | None = None
    signals: dict[str, Tensor] = field(default_factory=dict)


def play(
    match: Match, seeds: Sequence[int], on_step: Callable[[int], None] = lambda _: None, reel: Reel | None = None
) -> Iterator[Episode]:
    """Yields each episode as it ends. `on_step` hears how many are running."""
    with closing(match.task.start(seeds, once=True)) as simulator:
        yield from _play(match, simulator, seeds, on_step, reel)


def play_all(match: Match, seeds: Sequence[int]) -> Iterator[Episode]:
    """In as few groups as the task allows."""
    for group in batched(seeds, match.task.at_once(len(seeds)), strict=False):
        yield from play(match, group)


def is_blank(frames: Tensor) -> Tensor:
    return (frames == frames[:, :, :1, :1]).flatten(1).all(1)


def _play(
    match: Match, simulator: Simulator, seeds: Sequence[int], on_step: Callable[[int], None], reel: Reel | None
) -> Iterator[Episode]:
    clock = time.perf_counter()
    live, blank = torch.arange(len(seeds)), is_blank(simulator.frames)
    trials = Trials.start(match, observe(simulator.frames, match.device), seeds)
    returns, actions = torch.zeros(len(seeds)), match.task.actions.zeros(len(seeds))
    steps, seconds = 0, 0.0
    while len(live):
        true = observe(simulator.frames[live], match.device)
        blank = blank & is_blank(simulator.frames) if blank.any() else blank
        shown, decision, clean = trials.decide(match, true)
        if reel:
            reel.add(live.tolist(), true.frame, shown.frame, clean.action, decision.action)
        actions[live] = decision.action.nan_to_num().to(actions)
        rewards, ended = (x[live] for x in simulator.step(actions))
        returns[live] += rewards
        trials.rewarded(match, rewards)
        steps += 1
        on_step(len(live))

        broken = ~torch.isfinite(decision.output + clean.output).all(1).cpu()
        over = ended | broken | (steps == match.max_steps)
        seconds += (time.perf_counter() - clock) / len(live)
        for row in over.nonzero()[:, 0].tolist():
            game = int(live[row])
            error = simulator.failures.get(game) or (BLANK if blank[game] else None)
            if error or broken[row]:
                error = error or f"The model gave NaN or infinity at step {steps}."
                yield Episode(game, seeds[game], steps, seconds, {}, error)
                continue
            metrics = {"return": float(returns[game])} | trials.of(row)
            metrics |= {"collision": float(simulator.crashed[game])} if game in simulator.crashed else {}
            signals = trials.signals.of(row) if trials.signals else {}
            yield Episode(game, seeds[game], steps, seconds, metrics, signals=signals)
        clock = time.perf_counter()
        if over.any():
            live, trials = live[~over], take(trials, (~over).nonzero()[:, 0])
