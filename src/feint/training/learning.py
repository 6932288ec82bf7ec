"""Double DQN's loss (van Hasselt et al., 2016), in the parts that the robust methods replace."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from feint.agents.networks import QNetwork
from feint.attacks.linf import listed
from feint.core.actions import Actions
from feint.core.errors import FeintError
from feint.core.frames import to_float
from feint.core.registry import Registry
from feint.training.replay import Replay

METHODS: Registry[Any] = Registry("method")


class Pair(NamedTuple):
    """A network that learns, and the slow copy that gives it targets."""

    online: QNetwork
    target: QNetwork


class Networks(NamedTuple):
    agent: Pair
    critics: list[Pair]
    natural: QNetwork  # as the training found it


def n_step_target(rewards: Tensor, ended: Tensor, final_value: Tensor, discount: float) -> Tensor:
    """The discounted sum of `[B, n]` rewards and then `final_value`, cut where a game ended."""
    target = final_value
    for reward, end in zip(rewards.T.flip(0), ended.T.flip(0), strict=True):
        target = reward + discount * target * ~end
    return target


def value_of(values: Tensor, actions: Tensor) -> Tensor:
    return values.gather(1, actions[:, None])[:, 0]


class Batch:
    """Stretches of play: a stack of frames, the action taken there, and the steps after it."""

    def __init__(self, replay: Replay, window: Tensor, stack: int, discount: float, device: torch.device) -> None:
        self._replay, self._window, self._stack, self._discount = replay, window, stack, discount
        actions, self._rewards, self._ended = (x.to(device) for x in replay.transitions(window[:, stack - 1 : -1]))
        self.action, self.horizon = actions[:, 0], actions.shape[1]

    def state(self, steps: int = 0) -> Tensor:
        """The stack of frames `steps` after the action."""
        return to_float(self._replay.stacks(self._window[:, steps : steps + self._stack]).to(self.action.device))

    def returns(self, final_value: Tensor, steps: int) -> Tensor:
        return n_step_target(self._rewards[:, :steps], self._ended[:, :steps], final_value, self._discount)


@dataclass(frozen=True, kw_only=True)
class Method:
    """How a DQN learns: a frozen dataclass of options. Every subclass but `Natural` fine-tunes an agent."""

    frames: ClassVar[int] = 1_200_000
    learning_rate: ClassVar[float] = 4e-4
    critics: ClassVar[int] = 0

    def first_network(self, natural: QNetwork) -> QNetwork:
        """It may change `natural`, which is a copy."""
        return natural

    def rates(self, network: QNetwork) -> list[tuple[Iterable[nn.Parameter], float]]:
        return [(network.parameters(), self.learning_rate)]

    def constrain(self, network: QNetwork) -> None:
        """Called after each update."""

    def choose(self, network: QNetwork, state: Tensor, progress: float, rng: np.random.Generator) -> Tensor:
        return network(state).argmax(1)

    def final_value(self, networks: Networks, state: Tensor, rng: np.random.Generator) -> Tensor:
        return value_of(networks.agent.target(state), networks.agent.online(state).argmax(1))

    @torch.no_grad()
    def targets(self, networks: Networks, batch: Batch, rng: np.random.Generator) -> Tensor:
        return batch.returns(self.final_value(networks, batch.state(batch.horizon), rng), batch.horizon)

    def loss(self, networks: Networks, batch: Batch, progress: float, rng: np.random.Generator) -> Tensor:
        values = value_of(networks.agent.online(batch.state()), batch.action)
        return F.smooth_l1_loss(values, self.targets(networks, batch, rng))


@METHODS.register("dqn", "A natural agent, from scratch")
@dataclass(frozen=True, kw_only=True)
class Natural(Method):
    actions: str = "all"  # those that it learns to use, such as up+down

    def places(self, actions: Actions) -> list[int] | None:
        if self.actions == "all":
            return None
        if actions.limits:
            raise FeintError("dqn:actions= picks among named actions, and these are continuous. Leave it out.")
        names = [name.lower() for name in actions.names]
        return [names.index(name) for name in listed(self.actions, "action", names)]
