"""Double DQN with n-step returns, sized to learn an Atari game on one core."""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from feint.agents.networks import QNetwork, QNetworkConfig
from feint.agents.tasks import FRAME_SHAPE, AtariTask, Simulator
from feint.core.device import mixed_precision
from feint.core.frames import to_float
from feint.training.exploration import Explorer
from feint.training.replay import Replay
from feint.training.session import Training


@dataclass(frozen=True)
class DQNConfig:
    frames: int
    seed: int
    stack: int
    games: int = 16
    batch: int = 64
    horizon: int = 5
    discount: float = 0.99
    learning_rate: float = 4e-4
    target_period: int = 200
    replay: int = 200_000
    warm_up: int = 10_000


Start = Callable[[Sequence[int]], Simulator]


class Variant(NamedTuple):
    """Another game on the task's frames, and what tells its checkpoints apart."""

    start: Start
    settings: dict[str, Any]


def n_step_target(rewards: Tensor, ended: Tensor, final_value: Tensor, discount: float) -> Tensor:
    """The discounted sum of `[B, n]` rewards and then `final_value`, cut where a game ended."""
    target = final_value
    for reward, end in zip(rewards.T.flip(0), ended.T.flip(0), strict=True):
        target = reward + discount * target * ~end
    return target


def train_dqn(
    task: AtariTask, config: DQNConfig, out: Path, device: torch.device, variant: Variant | None = None
) -> tuple[QNetwork, Training]:
    variant = variant or Variant(task.start, {})
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(config.seed)
        online = QNetwork(QNetworkConfig(len(task.actions), config.stack)).to(device)
    target, average = copy.deepcopy(online), copy.deepcopy(online)
    optimiser = torch.optim.Adam(online.parameters(), eps=1e-5, fused=True)
    parts = {"online": online, "target": target, "average": average}
    training = Training(out, asdict(task) | asdict(config) | variant.settings, {**parts, "optimiser": optimiser})
    rng = np.random.default_rng([config.seed, training.step])
    player = _Player(variant.start, config, online, rng)

    total = max(1, config.frames // config.games)
    # The replay is too large to checkpoint, so a resumed run refills it.
    while training.step < total and len(player.replay) < config.warm_up * (4 if training.step else 1):
        player.play(_epsilon(training.step / total))
    if training.step == 0:
        for network in parts.values():
            network.background.copy_(to_float(player.replay.median_frame(rng)))

    for step in training.steps(total, f"{task.name} agent"):
        player.play(_epsilon(step / total))
        optimiser.param_groups[0]["lr"] = config.learning_rate * max(0.03, 1 - step / total)
        optimiser.zero_grad()
        _td_loss(online, target, player.replay, config, rng).backward()
        optimiser.step()
        if step % config.target_period == 0:
            target.load_state_dict(online.state_dict())
            # Late iterates scatter around a good policy; their average is the better one.
            for mean, latest in zip(average.parameters(), online.parameters(), strict=True):
                mean.data.lerp_(latest.data, max(0.1, 1 / (1 + step / config.target_period)))
            training.note = f"return {fmean(player.returns):.1f}" if player.returns else ""
    return average, training


def _epsilon(progress: float) -> float:
    return float(np.interp(progress, [0, 0.06, 0.3, 1], [1, 0.03, 0.005, 0.002]))


def _td_loss(online: QNetwork, target: QNetwork, replay: Replay, config: DQNConfig, rng: np.random.Generator) -> Tensor:
    device = online.background.device
    window = replay.sample(config.batch, config.stack + config.horizon, rng)
    actions, rewards, ended = (x.to(device) for x in replay.transitions(window[:, config.stack - 1 : -1]))
    before, after = (
        to_float(replay.frames(part).flatten(1, 2).to(device))
        for part in (window[:, : config.stack], window[:, config.horizon :])
    )
    with mixed_precision(device):
        values = online(before).gather(1, actions[:, :1])[:, 0]
        with torch.no_grad():
            best = online(after).argmax(1, keepdim=True)
            final_value = target(after).gather(1, best)[:, 0]
    return F.smooth_l1_loss(values, n_step_target(rewards.sign(), ended, final_value, config.discount))


class _Player:
    """Plays the games with the network as it is now, into the replay."""

    def __init__(self, start: Start, config: DQNConfig, network: QNetwork, rng: np.random.Generator) -> None:
        self.replay = Replay(config.replay, config.games, FRAME_SHAPE)
        self.returns: deque[float] = deque(maxlen=config.games)
        self._network = network
        self._simulator = start(rng.integers(2**31, size=config.games).tolist())
        self._explorer = Explorer(config.games, network.config.actions, rng)
        self._stack = self._simulator.frames.repeat(1, config.stack, 1, 1)
        self._scores = torch.zeros(config.games)

    def play(self, epsilon: float) -> None:
        device = self._network.background.device
        with torch.no_grad(), mixed_precision(device):
            greedy = self._network(to_float(self._stack.to(device))).argmax(1)
        actions = self._explorer.act(greedy, epsilon)
        rewards, ended = self._simulator.step(actions)
        self.replay.add(self._stack[:, -1:], actions, rewards, ended)
        self._stack = torch.cat([self._stack[:, 1:], self._simulator.frames], 1)
        self._scores += rewards
        if ended.any():
            self._stack[ended] = self._simulator.frames[ended]
            self.returns.extend(self._scores[ended].tolist())
            self._scores[ended] = 0
