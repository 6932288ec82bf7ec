"""PPO (Schulman et al., 2017), with logits for numbered actions and a Gaussian for continuous ones."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from feint.agents.networks import Network, NetworkConfig, PolicyNetwork
from feint.agents.tasks import Task
from feint.attacks.shift import Share
from feint.core.device import mixed_precision
from feint.core.frames import to_float
from feint.core.reseeded import seeded
from feint.core.weights import fingerprint
from feint.training.learning import METHODS
from feint.training.player import Player
from feint.training.session import Training

GAMES = 16
ROLLOUT = 1024  # frames, over all games
BATCH = 128
CLIP = 0.2
TRACE = 0.95
SHARPNESS = 40.0  # logits for a unit of Q


@METHODS.register("ppo", "A policy: logits, or a Gaussian for continuous actions")
@dataclass(frozen=True, kw_only=True)
class Ppo:
    rate: Annotated[float, Field(gt=0, le=1)] = 5e-4
    epochs: Annotated[int, Field(ge=1, le=100)] = 3
    entropy: Share = 0.01

    frames: ClassVar[int] = 2_000_000


class Rollout(NamedTuple):
    stacks: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def advantages(rewards: Tensor, values: Tensor, ended: Tensor, discount: float, trace: float) -> Tensor:
    """GAE (Schulman et al., 2016), over `[T, B]` steps and `[T + 1, B]` values."""
    estimates, onward = torch.zeros_like(values), discount * ~ended
    for step in reversed(range(len(rewards))):
        estimates[step] = rewards[step] + onward[step] * (values[step + 1] + trace * estimates[step + 1]) - values[step]
    return estimates[:-1]


def clipped_gain(ratio: Tensor, advantage: Tensor) -> Tensor:
    """Equation 7."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)


def train_ppo(
    task: Task, method: Ppo, frames: int, stack: int, seed: int, out: Path, device: torch.device, start: Network | None
) -> tuple[PolicyNetwork, Training]:
    config = NetworkConfig(len(task.actions), stack, policy=True, limits=task.actions.limits, **task.frame_fields)
    with seeded(seed):
        network = PolicyNetwork(config).to(device)
    if start:
        _inherit(network, start)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
    settings = task.settings() | {"method": asdict(method), "frames": frames, "stack": stack, "seed": seed}
    settings["model"] = fingerprint(start.state_dict()) if start else None
    training = Training(out, settings, {"network": network, "optimiser": optimiser})
    rng = np.random.default_rng([seed, training.step])
    player, size = Player(task, task.start, task.at_once(GAMES), stack, rng), min(frames, ROLLOUT)
    if training.step == 0 and not start:
        seen = _roll_out(network, player, size, task.discount, rng).stacks[:, -config.colours :]
        network.background.copy_(to_float(seen.median(0).values))

    for step in training.steps(total := frames // size, f"{task.name} policy"):
        rollout = _roll_out(network, player, size, task.discount, rng)
        optimiser.param_groups[0]["lr"] = method.rate * float(np.interp(step / total, [0, 0.02, 1], [0.2, 1, 0.02]))
        for _ in range(method.epochs):
            for rows in torch.from_numpy(rng.permutation(len(rollout.stacks))).split(BATCH):
                optimiser.zero_grad()
                _loss(network, Rollout(*(part[rows].to(device) for part in rollout)), method.entropy).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimiser.step()
        training.note = player.note
    player.close()
    return network, training


def _inherit(network: PolicyNetwork, start: Network) -> None:
    """A DQN's advantages become the first logits."""
    network.load_state_dict(start.state_dict())
    if not isinstance(start, PolicyNetwork):
        for weights in network.head.parameters():
            weights.data[1:] = SHARPNESS * (weights.data[1:] - weights.data[1:].mean(0))


def _judge(network: PolicyNetwork, stacks: Tensor) -> tuple[Any, Tensor]:
    with mixed_precision(device := network.background.device):
        output, value = network.with_value(to_float(stacks.to(device)))
    if isinstance(output, Tensor):
        return Categorical(logits=output, validate_args=False), value
    return Independent(Normal(output[0], output[1], validate_args=False), 1), value


def _drawn(policy: Distribution, rng: np.random.Generator) -> Tensor:
    if isinstance(policy, Categorical):
        return (policy.logits + policy.logits.new_tensor(rng.gumbel(size=policy.logits.shape))).argmax(1)
    return policy.mean + policy.stddev * policy.mean.new_tensor(rng.standard_normal(policy.mean.shape))


@torch.no_grad()
def _roll_out(network: PolicyNetwork, player: Player, size: int, discount: float, rng: np.random.Generator) -> Rollout:
    steps = []
    for _ in range(max(1, size // len(player.stack))):
        policy, value = _judge(network, stack := player.stack)
        action = _drawn(policy, rng)
        steps.append((stack, action.cpu(), policy.log_prob(action).cpu(), value.cpu(), *player.step(action.cpu())))
    stacks, actions, log_probabilities, values, rewards, ended = map(torch.stack, zip(*steps, strict=True))
    last = _judge(network, player.stack)[1].cpu()
    gains = advantages(rewards, torch.cat([values, last[None]]), ended, discount, TRACE)
    scaled = (gains - gains.mean()) / (gains.std() + 1e-8)
    return Rollout(*(part.flatten(0, 1) for part in (stacks, actions, log_probabilities, scaled, gains + values)))


def _loss(network: PolicyNetwork, batch: Rollout, entropy: float) -> Tensor:
    policy, value = _judge(network, batch.stacks)
    gain = clipped_gain((policy.log_prob(batch.actions) - batch.log_probabilities).exp(), batch.advantages)
    return (0.5 * (value - batch.returns).square() - gain - entropy * policy.entropy()).mean()
