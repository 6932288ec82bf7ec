"""Double DQN with n-step returns, sized to learn an Atari game on one core."""

import copy
import itertools
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from feint.agents.networks import NetworkConfig, QNetwork
from feint.agents.tasks import Task
from feint.core.actions import Actions
from feint.core.device import mixed_precision
from feint.core.frames import to_float
from feint.core.reseeded import seeded
from feint.training.exploration import Explorer
from feint.training.learning import Batch, Method, Networks, Pair
from feint.training.player import Player, Start
from feint.training.replay import Replay
from feint.training.session import Training

Curve = tuple[list[float], list[float]]  # values, by the share of the training that is done


class Schedule(NamedTuple):
    exploration: Curve  # the chance to start exploring
    learning_rate: Curve  # over the method's
    betas: tuple[float, float]


SCHEDULE = Schedule(([0, 0.06, 0.3, 1], [1, 0.03, 0.005, 0.002]), ([0, 0.97], [1, 0.03]), (0.9, 0.999))
FINE_SCHEDULE = Schedule(([0, 1], [0.02, 0.01]), ([0, 0.005, 0.35, 1], [0.03, 1, 1, 0.005]), (0.9, 0.99))


@dataclass(frozen=True)
class DQNConfig:
    frames: int
    seed: int
    stack: int
    games: int = 16
    batch: int = 64
    horizon: int = 5
    discount: float = 0.99
    target_period: int = 200
    replay: int = 200_000
    warm_up: int = 10_000
    actions: list[int] | None = None  # the places in the task's menu that it uses, if not all


FINE_TUNING: dict[str, Any] = {"games": 8, "batch": 32, "target_period": 50, "warm_up": 4_000}
REPLAY_BYTES = 2_000_000_000


class Variant(NamedTuple):
    """What differs from learning the task from scratch, and the `settings` that tell its checkpoints apart."""

    start: Start
    settings: dict[str, Any]
    method: Method = Method()
    natural: QNetwork | None = None  # to fine-tune


def train_dqn(
    task: Task, config: DQNConfig, out: Path, device: torch.device, variant: Variant | None = None
) -> tuple[QNetwork, Training]:
    start, settings, method, natural = variant or Variant(task.start, {})
    schedule = FINE_SCHEDULE if natural else SCHEDULE
    menu = task.actions.menu()
    shape = NetworkConfig(len(config.actions or menu), config.stack, **task.frame_fields)
    networks = _first_networks(shape, method, natural, config.seed, device)
    pairs, (online, target) = [networks.agent, *networks.critics], networks.agent
    rates = [rate for pair in pairs for rate in method.rates(pair.online)]
    optimiser = torch.optim.Adam([{"params": x} for x, _ in rates], betas=schedule.betas, eps=1e-5, fused=True)
    parts = {"online": online, "target": target, "average": (average := copy.deepcopy(online))}
    parts |= {f"critic {index}": part for index, part in enumerate(itertools.chain(*networks.critics))}
    training = Training(out, task.settings() | asdict(config) | settings, {**parts, "optimiser": optimiser})
    rng = np.random.default_rng([config.seed, training.step])
    learner = _Learner(task, start, config, rng)
    player, replay = learner.player, learner.replay
    total = max(1, config.frames // len(player.stack))

    # One grey level is about bfloat16's rounding error, so a fine-tune stays in float32.
    precision = nullcontext() if natural else mixed_precision(device)

    def play(network: QNetwork, progress: float) -> None:
        with torch.no_grad(), precision:
            greedy = method.choose(network, to_float(player.stack.to(device)), progress, rng)
        learner.play(greedy, np.interp(progress, *schedule.exploration))

    # The replay is too large to checkpoint, so a resumed run refills it.
    while training.step < total and len(replay) < min(config.warm_up * (4 if training.step else 1), replay.capacity):
        play(online if training.step else networks.natural, training.step / total)
    if training.step == 0 and not natural:
        for network in parts.values():
            network.background.copy_(to_float(replay.median_frame(rng)))

    for step in training.steps(total, f"{task.name} agent"):
        play(online, progress := step / total)
        for group, (_, rate) in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * float(np.interp(progress, *schedule.learning_rate))
        optimiser.zero_grad()
        window = replay.sample(config.batch, config.stack + config.horizon, rng)
        batch = Batch(replay, window, config.stack, config.discount, device)
        with precision:
            loss = method.loss(networks, batch, progress, rng)
        loss.backward()
        if natural:
            nn.utils.clip_grad_norm_(online.parameters(), 1.0)
        optimiser.step()
        method.constrain(online)
        if step % config.target_period == 0:
            for pair in pairs:
                pair.target.load_state_dict(pair.online.state_dict())
            # Late iterates scatter around a good policy; their average is the better one.
            for mean, latest in zip(average.parameters(), online.parameters(), strict=True):
                mean.data.lerp_(latest.data, max(0.1, 1 / (1 + step / config.target_period)))
            training.note = player.note
    player.close()
    # A fine-tune is short and ends at a tiny learning rate, so its average only lags.
    trained = online if natural else average
    return trained.widened(config.actions, len(menu)) if config.actions else trained, training


def _first_networks(
    shape: NetworkConfig, method: Method, natural: QNetwork | None, seed: int, device: torch.device
) -> Networks:
    def pair(network: QNetwork) -> Pair:
        return Pair(*(copy.deepcopy(network).to(device).requires_grad_() for _ in Pair._fields))

    with seeded(seed):
        natural = natural or QNetwork(shape)
        first = method.first_network(copy.deepcopy(natural))
    return Networks(pair(first), [pair(natural) for _ in range(method.critics)], natural.to(device))


class _Learner:
    """Plays the games into the replay. Its actions are places in the task's menu."""

    def __init__(self, task: Task, start: Start, config: DQNConfig, rng: np.random.Generator) -> None:
        games, self._menu = task.at_once(config.games), task.actions.menu()[config.actions or slice(None)]
        self.player = Player(task, start, games, config.stack, rng)
        self._explorer = Explorer(games, Actions(("",) * len(self._menu)), rng)
        self.replay = Replay(min(config.replay, REPLAY_BYTES // math.prod(task.frame_shape)), games, task.frame_shape)

    def play(self, greedy: Tensor, epsilon: float) -> None:
        seen, chosen = self.player.frames, self._explorer.act(greedy, epsilon)
        self.replay.add(seen, chosen, *self.player.step(self._menu[chosen]))
