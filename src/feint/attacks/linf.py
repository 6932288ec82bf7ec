"""Attacks that move each pixel by at most `eps`."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.attacks.objectives import Goal, adherence, divergence, gradients, most_regret
from feint.core.errors import FeintError, unknown_name
from feint.core.frames import GREY_LEVEL, l2_norm, per_frame
from feint.core.model import AGENTS, DRIVING, Decision, Model, Observation

Objective = Callable[[Decision], Tensor]  # one value a trial, which the attacker lowers

ONE_STEP: dict[str, Any] = {"steps": 1, "start": 0.0, "reach": 1.0}  # FGSM
# Every attack on a planner gets the same budget and steps, and the reach and momentum that suited it best.
PLANNER_BUDGET = {"eps": 8 / 255}
PLANNER_SEARCH = {**PLANNER_BUDGET, "steps": 20, "reach": 10.0, "momentum": 0.5, "decay": True, "keep_best": True}
BOLD_SEARCH = {**PLANNER_SEARCH, "reach": 20.0, "momentum": 0.75}


def parse_budget(typed: str | float) -> float:
    try:
        numerator, slash, denominator = str(typed).partition("/")
        eps = float(Fraction(float(numerator)) / Fraction(float(denominator) if slash else 1))
    except ValueError, ZeroDivisionError, OverflowError:
        raise ValueError(f"eps={typed} is not a number. Write it like eps=8/255 or eps=0.03.") from None
    if eps >= 1:
        raise ValueError(f"eps={typed} allows any frame, since pixels run from 0 to 1. Did you mean eps={eps:g}/255?")
    if eps < 0:
        raise ValueError(f"eps={typed} is negative. Write it like eps=8/255.")
    return eps


Budget = Annotated[float, BeforeValidator(parse_budget)]


def whole_grey_levels(name: str, budget: float) -> float:
    levels = math.floor(budget * 255 + 1e-6)
    if budget > 0 and not levels:
        raise FeintError(
            "the budget is under one grey level, so rounding to 8 bits would erase it. "
            f"Use {name}=1/255 or more, or --float-frames."
        )
    return levels / 255


def listed(text: str, kind: str, known: list[str]) -> list[str]:
    """The names in `a+b`, in the order of `known`."""
    names = known if text == "all" else [name.strip() for name in text.split("+")]
    spellings = {name.replace("_", "-"): name for name in known}
    for name in names:
        if name.replace("_", "-") not in spellings:
            raise unknown_name(kind, name, known)
    return [name for spelt, name in spellings.items() if spelt in {x.replace("_", "-") for x in names}]


@dataclass(frozen=True, kw_only=True)
class BallAttack(Attack):
    eps: Budget = GREY_LEVEL
    cameras: str = "all"

    @property
    def budget(self) -> float:
        return self.eps

    def on_grey_levels(self) -> BallAttack:
        """The largest ball that rounding to 8 bits cannot leave."""
        return replace(self, eps=whole_grey_levels("eps", self.eps))

    def reached(self, true: Observation) -> dict[str, Tensor]:
        """The frames that it may change."""
        return {name: true.cameras[name] for name in listed(self.cameras, "camera", list(true.cameras))}

    def allowed(self, situation: Situation) -> Mapping[str, Tensor | bool]:
        return dict.fromkeys(self.reached(situation.true), True)


@ATTACKS.register("noise", "Each pixel up or down by eps at random: the control for PGD")
@dataclass(frozen=True, kw_only=True)
class Noise(BallAttack):
    def perturb(self, memory: Any, situation: Situation) -> Observation:
        cameras = {
            name: (frame + self.eps * (situation.streams.uniform(frame) - 0.5).sign()).clamp(0, 1)
            for name, frame in self.reached(situation.true).items()
        }
        return situation.true.with_cameras(cameras)


@dataclass(frozen=True, kw_only=True)
class GradientAttack(BallAttack):
    """PGD (Madry et al., 2018): from a uniform start, signed steps that add up to `reach` times eps."""

    steps: Annotated[int, Field(ge=1)] = 10
    start: Annotated[float, Field(ge=0, le=1)] = 1.0  # the share of the ball that the random start may use
    reach: Annotated[float, Field(gt=0, le=100)] = 2.5
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    decay: bool = False  # the steps shrink evenly towards nothing
    keep_best: bool = False
    draws: Annotated[int, Field(ge=1, le=256)] = 2  # averaged in each step, if the model is random

    needs_gradient: ClassVar[bool] = True

    @property
    def effort(self) -> float:
        return self.steps * self.rate

    @abstractmethod
    def objective(self, memory: Any, situation: Situation) -> Objective: ...

    def bounds(self, memory: Any, frame: Tensor) -> tuple[Tensor, Tensor]:
        return (frame - self.eps).clamp_(min=0), (frame + self.eps).clamp_(max=1)

    def rank(self, situation: Situation, decision: Decision, loss: Tensor) -> Tensor:
        """What `keep_best` compares the steps by; lower is better."""
        return loss

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        query, objective, true = situation.query(), self.objective(memory, situation), self.reached(situation.true)
        # Among a random model's answers, the best would only be the luckiest.
        best = _Best() if self.keep_best and not situation.target.random else None

        def showing(*frames: Tensor) -> Observation:
            return situation.true.with_cameras(dict(zip(true, frames, strict=True)))

        def loss(*frames: Tensor) -> Tensor:
            decisions = [query(showing(*frames)) for _ in range(self.draws if situation.target.random else 1)]
            total = sum(map(objective, decisions[1:]), objective(decisions[0]))
            if best:
                best.offer(frames, self.rank(situation, decisions[0], total.detach()))
            return total

        bounds = [self.bounds(memory, frame) for frame in true.values()]
        frames = [torch.lerp(low, high, situation.streams.uniform(low)) for low, high in bounds]
        if self.start < 1:
            nearest = (frame.clamp(*limits) for frame, limits in zip(true.values(), bounds, strict=True))
            frames = [torch.lerp(*pair, self.start) for pair in zip(nearest, frames, strict=True)]
        drifts = [torch.zeros_like(frame) for frame in frames]
        for left in range(self.steps, 0, -1):
            slopes = gradients(loss, *frames)
            size = self.reach * self.eps / self.steps * (2 * left / (self.steps + 1) if self.decay else 1)
            for frame, slope, drift, (low, high) in zip(frames, slopes, drifts, bounds, strict=True):
                if self.momentum:
                    slope = drift.mul_(self.momentum).addcdiv_(slope, per_frame(l2_norm(slope)).clamp_(min=1e-30))
                frame.sub_(slope.sign(), alpha=size).clamp_(low, high)
        if best:
            loss(*frames)
        return showing(*(best.frames if best else frames))


class _Best:
    def __init__(self) -> None:
        self.frames: list[Tensor] = []
        self._ranks = torch.tensor(math.inf)

    def offer(self, frames: tuple[Tensor, ...], ranks: Tensor) -> None:
        self.frames = self.frames or [frame.detach().clone() for frame in frames]
        better, self._ranks = ranks <= self._ranks, torch.fmin(ranks, self._ranks.to(ranks.device))
        for kept, frame in zip(self.frames, frames, strict=True):
            kept[better] = frame.detach()[better]


@ATTACKS.register("pgd", "Projected gradient descent away from the clean action or plan, within eps")
@dataclass(frozen=True, kw_only=True)
class PGD(GradientAttack):
    def objective(self, memory: Any, situation: Situation) -> Objective:
        return lambda decision: adherence(decision, situation.clean)


@ATTACKS.register("pgd-worst", "PGD towards the action that is worst in the true state")
@dataclass(frozen=True, kw_only=True)
class WorstAction(GradientAttack):
    """Where `pgd` settles for the second best action, which may be as good."""

    beta: Annotated[float, Field(gt=0, le=1000)] = 2.0
    goal: Goal = None

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def objective(self, memory: Any, situation: Situation) -> Objective:
        return most_regret(situation.clean, self.beta, self.goal)


@ATTACKS.register("minbest", "One signed step from the true frame, away from the clean action", **ONE_STEP)
@dataclass(frozen=True, kw_only=True)
class MinBest(PGD):
    """Huang et al. (2017)."""

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)


@ATTACKS.register("mad", "Moves the action distribution as far as it can (KL); for --scores logits")
@dataclass(frozen=True, kw_only=True)
class MaximalActionDifference(GradientAttack):
    """Zhang et al. (2020), from a uniform start, since the divergence has no gradient at the true frame."""

    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def check(self, target: Model) -> None:
        if target.score_kind != "logits":
            raise FeintError(
                "mad needs an action distribution, and this model gives Q values. "
                "Use pgd or minbest; or, if its outputs are a policy's logits, say --scores logits."
            )

    def objective(self, memory: Any, situation: Situation) -> Objective:
        return lambda decision: -divergence(situation.clean, decision)


ATTACKS.tune("noise", DRIVING, **PLANNER_BUDGET)
ATTACKS.tune("pgd", DRIVING, **BOLD_SEARCH)
ATTACKS.tune("pgd-worst", "city", goal=2)
