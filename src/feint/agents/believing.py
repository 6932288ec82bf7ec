"""How a DP-DQN plays: it takes the action whose lowest value, over the frames that it believes in, is highest."""

import torch
from torch import Tensor

from feint.agents.adapters import Decide
from feint.agents.networks import QNetwork
from feint.core.batch import Streams
from feint.core.model import Decision, Model, Observation


class BelievingAgent(Model):
    """Its state is `[B, samples, stack * C, H, W]`: the frames that it drew for the last observations."""

    random = True

    def __init__(self, network: QNetwork, decide: Decide = Decision.greedy) -> None:
        assert network.belief
        self.decide = decide
        self.network, self.samples, self.stack = network, network.belief.samples, network.config.stack

    def init(self, first: Observation) -> Tensor:
        return first.frame[:, None].repeat(1, self.samples, self.stack, 1, 1)

    def step(self, state: Tensor, observation: Observation, last_action: Tensor) -> tuple[Decision, Tensor]:
        colours = observation.frame.shape[1]
        noise = Streams.seeded(observation.side["seed"].tolist(), "belief").normal(state[:, :, :colours])
        beliefs = torch.cat([state[:, :, colours:], self.network.believe(observation.frame, noise)], 2)
        return self.decide(self.network.values_of_beliefs(beliefs).amin(1)), beliefs
