"""Frames for a world model, from an agent that plays anywhere between its best and at random."""

import numpy as np
import torch

from feint.agents.tasks import FRAME_SHAPE, AtariTask, observe
from feint.core.model import Model
from feint.core.progress import progress_bars
from feint.training.exploration import Explorer
from feint.training.replay import Replay

GAMES = 32


@torch.no_grad()
def collect(task: AtariTask, model: Model, frames: int, rng: np.random.Generator, device: torch.device) -> Replay:
    """An attacked agent plays badly, so the data must hold lost games as well as won ones."""
    replay = Replay(frames, GAMES, FRAME_SHAPE)
    simulator = task.start(rng.integers(2**31, size=GAMES).tolist())
    explorer = Explorer(GAMES, len(task.actions), rng)
    epsilons = np.geomspace(0.001, 0.9, GAMES)
    state = model.init(observe(simulator.frames, device))
    actions = torch.zeros(GAMES, dtype=torch.long)
    with progress_bars() as bars:
        bar = bars.add_task(f"{task.name} frames", total=frames // GAMES * GAMES, note="")
        for _ in range(frames // GAMES):
            seen = simulator.frames
            decision, state = model.step(state, observe(seen, device), actions.to(device))
            actions = explorer.act(decision.action, epsilons)
            replay.add(seen, actions, *simulator.step(actions))
            bars.advance(bar, GAMES)
    return replay
