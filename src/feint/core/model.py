"""What feint audits: something that looks through cameras, scores its options and takes one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import torch
from torch import Tensor

from feint.core.plans import Extent

ScoreKind = Literal["q", "logits"]
AGENTS, DRIVING = BENCHES = "agents", "driving"
MOVING_SCENES = "tasks but pong and freeway"  # a context for defaults


@dataclass(frozen=True)
class Observation:
    """Float `[B, C, H, W]` frames by camera name, and side inputs, which no attack changes."""

    cameras: Mapping[str, Tensor]
    side: Mapping[str, Tensor] = field(default_factory=dict)

    @property
    def frame(self) -> Tensor:
        """The frame of an observation that has one camera."""
        (frame,) = self.cameras.values()
        return frame

    def with_frame(self, frame: Tensor) -> Self:
        (name,) = self.cameras
        return self.with_cameras({name: frame})

    def with_cameras(self, changed: Mapping[str, Tensor]) -> Self:
        return replace(self, cameras={**self.cameras, **changed})

    def with_seed(self, seed: Tensor) -> Self:
        return replace(self, side={**self.side, "seed": seed})


@dataclass(frozen=True)
class Surroundings:
    """What a planner believes is around it, in the ego's frame. Either part may be missing."""

    obstacles: Tensor | None = None  # [B, 8, M, 3]: x, y and confidence of occupied points at 0.5 to 4 s
    road: Tensor | None = None  # [B, X, Y]: how likely each cell is to be drivable
    road_extent: Extent = (0, 0, 0, 0)


@dataclass(frozen=True)
class Decision:
    """`scores [B, K]` for `choices [B, K, ...]` (actions or trajectories), and the index `chosen [B]`."""

    scores: Tensor
    choices: Tensor
    chosen: Tensor
    features: Tensor | None = None  # the encoder's output
    stages: tuple[Decision, ...] = ()  # earlier choices, whose best became this one's candidates
    surroundings: Callable[[], Surroundings] | None = None
    denoising_error: Callable[[Tensor], Tensor] | None = None  # a diffusion model's training loss on given actions
    limits: Tensor | None = None  # [B, 2, D], where the one choice is a continuous action
    std: Tensor | None = None  # [B, D], of a Gaussian policy

    @classmethod
    def best_of(cls, scores: Tensor, choices: Tensor, **extras: Any) -> Self:
        return cls(scores, choices, scores.argmax(1), **extras)

    @classmethod
    def greedy(cls, scores: Tensor) -> Self:
        """The best of K numbered actions."""
        return cls.best_of(scores, torch.arange(scores.shape[1], device=scores.device).expand_as(scores))

    @classmethod
    def only(cls, action: Tensor, **extras: Any) -> Self:
        return cls.best_of(torch.zeros(len(action), 1, device=action.device), action[:, None], **extras)

    @classmethod
    def gaussian(cls, mean: Tensor, low: Sequence[float], high: Sequence[float], std: Tensor | None = None) -> Self:
        """The `[B, D]` mean, clipped to the limits. Its gradient passes the clip, or a saturated policy would hide."""
        limits = torch.stack([mean.new_tensor(low), mean.new_tensor(high)]).expand(len(mean), 2, -1)
        action = mean.detach().clamp(limits[:, 0], limits[:, 1]) + (mean - mean.detach())
        return cls.only(action, limits=limits, std=None if std is None else std.expand_as(mean))

    @property
    def output(self) -> Tensor:
        """`[B, n]`: the numbers that the model gave."""
        return self.scores if self.limits is None else self.action

    @property
    def importance(self) -> Tensor:
        """How much the choice matters: the spread of the scores, or how far a continuous action is from its middle."""
        if self.limits is None:
            return self.scores.amax(1) - self.scores.amin(1)
        return ((self.action - self.limits.mean(1)) / self.limits.diff(dim=1)[:, 0]).norm(dim=1)

    @property
    def all_stages(self) -> tuple[Decision, ...]:
        return *self.stages, self

    @property
    def action(self) -> Tensor:
        return self.choices[torch.arange(len(self.chosen), device=self.chosen.device), self.chosen]


Query = Callable[[Observation], Decision]


class Model(ABC):
    """A policy with explicit state: tensors with the batch first, nested in tuples, dicts or dataclasses."""

    score_kind: ScoreKind = "q"
    delay: int = 0  # steps before a frame can change a decision
    random: bool = False  # if so, it draws from the side input "seed" [B] and from nothing else

    @abstractmethod
    def init(self, first: Observation) -> Any:
        """The state before the first step."""

    @abstractmethod
    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        """Decide, and return the next state. It must not change `state`: attackers call it many times."""

    def query(self, state: Any, last_action: Tensor) -> Query:
        """From a candidate observation to the first decision that it can change.

        Override it to share work between an attacker's calls.
        """

        def ask(observation: Observation) -> Decision:
            decision, after = self.step(state, observation, last_action)
            return self.unroll(decision, after, observation, decision.action)

        return ask

    def certified(self, state: Any, chosen: Tensor, eps: float) -> Tensor | None:
        """Whether the step that gave `state` provably gives `chosen` for all frames within `eps`. None if unknown."""
        return None

    def unroll(self, decision: Decision, state: Any, observation: Observation, action: Tensor) -> Decision:
        """Take `action` after the step that gave `decision` and `state`, and go on through the delay."""
        for _ in range(self.delay):
            decision, state = self.step(state, observation, action)
            action = decision.action
        return decision


class Wrapper(Model):
    """A model around another, whose traits it has."""

    def __init__(self, inner: Model) -> None:
        self.inner = inner
        self.score_kind, self.delay, self.random = inner.score_kind, inner.delay, inner.random

    def init(self, first: Observation) -> Any:
        return self.inner.init(first)
