"""Frames for a world model, from an agent that plays anywhere between its best and at random."""

from contextlib import closing

import numpy as np
import torch

from feint.agents.tasks import Task, observe
from feint.core.batch import Streams, replaced
from feint.core.model import Model
from feint.core.progress import progress_bars
from feint.training.exploration import Explorer
from feint.training.replay import Replay

GAMES = 32


@torch.no_grad()
def collect(task: Task, model: Model | None, frames: int, rng: np.random.Generator, device: torch.device) -> Replay:
    """An attacked agent plays badly, so the data must hold lost games as well as won ones. No model plays at random."""
    games = task.at_once(GAMES)
    actions = task.actions.zeros(games)
    replay, explorer = Replay(frames, games, task.frame_shape, actions[0]), Explorer(games, task.actions, rng)
    epsilons, streams = (
        np.geomspace(0.001, 0.9, GAMES) if model else np.ones(GAMES),
        Streams.seeded(range(games), "model"),
    )
    ended, state = torch.ones(games, dtype=torch.bool), None
    with closing(task.start(rng.integers(2**31, size=games).tolist())) as simulator, progress_bars() as bars:
        bar = bars.add_task(f"{task.name} frames", total=replay.capacity, note="")
        for step in range(frames // games):
            seen = simulator.frames
            if model:
                observation = observe(seen, device).with_seed(streams.seeds())
                if ended.any():
                    state = replaced(state, model.init(observation), ended) if step else model.init(observation)
                decision, state = model.step(state, observation, actions.to(device))
                actions = decision.action
            # With fewer games than rates, the rates take turns.
            turn = 0 if games == GAMES else step * GAMES * games // frames
            actions = explorer.act(actions, np.roll(epsilons, turn)[:: GAMES // games][:games])
            rewards, ended = simulator.step(actions)
            replay.add(seen, actions, rewards, ended)
            bars.advance(bar, games)
    return replay
