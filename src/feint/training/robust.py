"""Losses that make a DQN hold its action while each pixel moves by `eps`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from feint.agents.bounds import Box, best_other
from feint.agents.networks import QNetwork
from feint.attacks.linf import Budget
from feint.attacks.objectives import gradients
from feint.attacks.shift import Share
from feint.core.frames import GREY_LEVEL
from feint.training import tightening
from feint.training.learning import METHODS, Batch, Method, Networks, value_of

PGD_STEPS = 5
CRITIC_RATE = 0.1
FIRST_RADIUS = 0.01  # of eps
NEAR_TIE = 0.01  # in Q: the natural agent's choice among such actions is noise

Weight = Annotated[float, Field(ge=0, le=100)]


def ascend(loss: Callable[[Tensor], Tensor], frames: Tensor, eps: float, rng: np.random.Generator) -> Tensor:
    """The frames within `eps` that PGD finds to raise `loss`."""
    low, high = (frames - eps).clamp_(min=0), (frames + eps).clamp_(max=1)
    found = torch.lerp(low, high, torch.from_numpy(rng.random(frames.shape, np.float32)).to(frames.device))
    for _ in range(PGD_STEPS):
        found.add_(gradients(loss, found)[0].sign(), alpha=2.5 * eps / PGD_STEPS).clamp_(low, high)
    return found


def threat(values: Tensor, chosen: Tensor) -> Tensor:
    return best_other(values, chosen) - value_of(values, chosen)


def hinge(threats: Tensor, margin: float) -> Tensor:
    """SA-DQN's regulariser (Zhang et al., 2020, equation 8), raised by `margin` so that it is zero when met."""
    return tamed((threats + margin).relu()).mean()


def tamed(losses: Tensor) -> Tensor:
    """Small losses are unchanged. The first bounds are so wide that they would drown every other term."""
    return losses.log1p()


def furthest_error(values: Box, action: Tensor, targets: Tensor) -> Tensor:
    """The Huber loss at the end of the action's interval that is further from its target."""
    error = (value_of(values.centre, action) - targets).abs() + value_of(values.radius, action)
    return tamed(F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none"))


def soft_maximum(losses: Tensor, temperature: float) -> Tensor:
    """CAR-DQN's stand-in for the worst error of a batch. The weights pass no gradient."""
    return (torch.softmax(losses.detach() / temperature, 0) * losses).sum()


@torch.no_grad()
def worst_value(agent: QNetwork, critic: QNetwork, state: Tensor, eps: float) -> Tensor:
    """The critic's lowest value among the actions that an attacker may be able to cause."""
    return critic(state).masked_fill(~agent.bounds(state, eps).reachable(), torch.inf).amin(1)


class Lesson(NamedTuple):
    """What every method's own loss starts from."""

    batch: Batch
    state: Tensor
    values: Tensor
    targets: Tensor
    held: Tensor  # the action that must stay ahead
    eps: float

    def error(self, values: Tensor) -> Tensor:
        return F.smooth_l1_loss(value_of(values, self.batch.action), self.targets, reduction="none")


@dataclass(frozen=True, kw_only=True)
class Robust(Method):
    """The papers grow the radius over millions of steps. Here the natural agent anchors the policy instead."""

    eps: Budget = GREY_LEVEL
    ramp: Annotated[float, Field(gt=0, le=1)] = 0.3  # the share of the training in which the radius grows to eps
    anchor: Weight = 0.1

    frames: ClassVar[int] = 48_000
    learning_rate: ClassVar[float] = 2e-3

    @abstractmethod
    def own_loss(self, networks: Networks, lesson: Lesson, rng: np.random.Generator) -> Tensor: ...

    def first_network(self, natural: QNetwork) -> QNetwork:
        tightening.prune(natural)
        self.constrain(natural)
        return natural

    def constrain(self, network: QNetwork) -> None:
        tightening.silence_background(network, self.eps)

    def loss(self, networks: Networks, batch: Batch, progress: float, rng: np.random.Generator) -> Tensor:
        state, online = batch.state(), networks.agent.online
        with torch.no_grad():
            natural = networks.natural(state)
        values = online(state)
        # An agent that held its own favourite would soon have the same one everywhere, which is easiest to hold.
        held = values.detach().masked_fill(natural < natural.amax(1, keepdim=True) - NEAR_TIE, -torch.inf).argmax(1)
        eps = self.eps * FIRST_RADIUS ** max(0, 1 - progress / self.ramp)
        lesson = Lesson(batch, state, values, self.targets(networks, batch, rng), held, eps)
        imitation = F.cross_entropy(values / (2 * NEAR_TIE), torch.softmax(natural / NEAR_TIE, 1))
        return self.own_loss(networks, lesson, rng) + self.anchor * imitation + tightening.penalty(online)


@METHODS.register("sa-dqn", "A hinge that keeps the greedy action ahead throughout the ball")
@dataclass(frozen=True, kw_only=True)
class StateAdversarial(Robust):
    """Zhang et al. (2020)."""

    inner: Literal["bounds", "pgd"] = "bounds"
    kappa: Weight = 0.1
    margin: Weight = 0.02

    def own_loss(self, networks: Networks, lesson: Lesson, rng: np.random.Generator) -> Tensor:
        online, held = networks.agent.online, lesson.held
        if self.inner == "bounds":
            threats = online.bounds(lesson.state, lesson.eps).greatest_threat(held)
        else:
            threats = threat(online(ascend(lambda x: threat(online(x), held), lesson.state, lesson.eps, rng)), held)
        return lesson.error(lesson.values).mean() + self.kappa * hinge(threats, self.margin)


@METHODS.register("wocar-dqn", "SA-DQN's hinge, and a critic of the worst that an attacker can do")
@dataclass(frozen=True, kw_only=True)
class WorstCaseAware(Robust):
    """Liang et al. (2022), as in their code."""

    kappa: Weight = 0.1
    margin: Weight = 0.02
    caution: Share = 0.05  # the critic's say in the next action
    worst_share: Share = 0.1  # of the TD error, taken at the bounds

    critics: ClassVar[int] = 1

    def final_value(self, networks: Networks, state: Tensor, rng: np.random.Generator) -> Tensor:
        blend = torch.lerp(networks.agent.online(state), networks.critics[0].target(state), self.caution)
        return value_of(networks.agent.target(state), blend.argmax(1))

    def own_loss(self, networks: Networks, lesson: Lesson, rng: np.random.Generator) -> Tensor:
        online, (critic,), batch = networks.agent.online, networks.critics, lesson.batch
        bounds = online.bounds(lesson.state, lesson.eps)
        worst = furthest_error(bounds.scores, batch.action, lesson.targets)
        total = torch.lerp(lesson.error(lesson.values), worst, self.worst_share).mean()
        total = total + self.kappa * hinge(bounds.greatest_threat(lesson.held), self.margin)
        if rng.random() < CRITIC_RATE:
            floor = batch.returns(worst_value(online, critic.target, batch.state(1), lesson.eps), 1)
            total = total + F.smooth_l1_loss(value_of(critic.online(lesson.state), batch.action), floor)
        return total


@METHODS.register("car-dqn", "The TD error at its worst in the ball, with no clean one")
@dataclass(frozen=True, kw_only=True)
class ConsistentAdversarial(Robust):
    """Li et al. (2024)."""

    inner: Literal["bounds", "pgd"] = "bounds"
    temperature: Annotated[float, Field(gt=0)] = 1.0

    def own_loss(self, networks: Networks, lesson: Lesson, rng: np.random.Generator) -> Tensor:
        online = networks.agent.online
        if self.inner == "bounds":
            errors = furthest_error(online.bounds(lesson.state, lesson.eps).scores, lesson.batch.action, lesson.targets)
        else:
            errors = lesson.error(online(ascend(lambda x: lesson.error(online(x)), lesson.state, lesson.eps, rng)))
        return soft_maximum(errors, self.temperature)
