"""DP-DQN (Sun and Zheng, 2024): a belief's diffusion model, and then Q values that expect its worst."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from feint.agents.networks import QNetwork
from feint.core.frames import per_frame
from feint.diffusion.belief import BeliefConfig
from feint.training.learning import METHODS, Batch, Method, Networks
from feint.training.world_model import denoising_error

BELIEF_ALONE = 0.6  # the share of the training before the agent trusts its belief
BELIEF_RATE = 5e-3
BELIEF_BATCH = 16


def pessimistic_value(true_values: Tensor, believed_values: Tensor) -> Tensor:
    """The lowest of `[B, K]` values among the actions that are greedy for one of `[B, samples, K]` beliefs."""
    return true_values.gather(1, believed_values.argmax(2)).amin(1)


@METHODS.register("dp-dqn", "Acts by max-min over a diffusion belief, and learns pessimistic values")
@dataclass(frozen=True, kw_only=True)
class Pessimistic(BeliefConfig, Method):
    frames: ClassVar[int] = 32_000
    learning_rate: ClassVar[float] = 5e-5

    def first_network(self, natural: QNetwork) -> QNetwork:
        return natural.with_belief(asdict(self))

    def rates(self, network: QNetwork) -> list[tuple[Iterable[nn.Parameter], float]]:
        assert network.belief
        own = [weights for name, weights in network.named_parameters() if not name.startswith("belief.")]
        return [(own, self.learning_rate), (network.belief.parameters(), BELIEF_RATE)]

    def choose(self, network: QNetwork, state: Tensor, progress: float, rng: np.random.Generator) -> Tensor:
        if progress < BELIEF_ALONE:
            return super().choose(network, state, progress, rng)
        return self._believed_values(network, state, rng).amin(1).argmax(1)

    def final_value(self, networks: Networks, state: Tensor, rng: np.random.Generator) -> Tensor:
        online, target = networks.agent
        return pessimistic_value(target(state), self._believed_values(online, state, rng))

    def loss(self, networks: Networks, batch: Batch, progress: float, rng: np.random.Generator) -> Tensor:
        if progress >= BELIEF_ALONE:
            return super().loss(networks, batch, progress, rng)
        online = networks.agent.online
        assert online.belief
        clean = (batch.state()[:BELIEF_BATCH, -online.config.colours :] - online.background).flatten(0, 1)[:, None]
        sigma = torch.from_numpy(rng.choice(online.belief.sigmas, len(clean))).to(clean)
        noisy = clean + per_frame(sigma) * _normal(clean.shape, clean, rng)
        return denoising_error(online.belief.denoiser(noisy, sigma, None), clean, sigma)

    def _believed_values(self, network: QNetwork, state: Tensor, rng: np.random.Generator) -> Tensor:
        noise = _normal((len(state), self.samples, *state.shape[1:]), state, rng)
        return network.values_of_beliefs(network.believe(state, noise))


def _normal(shape: tuple[int, ...], like: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(like)
