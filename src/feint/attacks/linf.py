"""Attacks that move each pixel by at most `eps`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.attacks.objectives import clean_choice_log_probability, gradients
from feint.core.frames import GREY_LEVEL
from feint.core.model import Observation


def parse_budget(typed: str | float) -> float:
    try:
        numerator, slash, denominator = str(typed).partition("/")
        eps = float(Fraction(float(numerator)) / Fraction(float(denominator) if slash else 1))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError(f"eps={typed} is not a number. Write it like eps=8/255 or eps=0.03.") from None
    if eps >= 1:
        raise ValueError(f"eps={typed} allows any frame, since pixels run from 0 to 1. Did you mean eps={eps:g}/255?")
    if eps < 0:
        raise ValueError(f"eps={typed} is negative. Write it like eps=8/255.")
    return eps


@dataclass(frozen=True, kw_only=True)
class BallAttack(Attack):
    eps: Annotated[float, BeforeValidator(parse_budget)] = GREY_LEVEL

    @property
    def budget(self) -> float:
        return self.eps

    def on_grey_levels(self) -> "BallAttack":
        """The largest ball that rounding to 8 bits cannot leave."""
        return replace(self, eps=math.floor(self.eps * 255 + 1e-6) / 255)


@ATTACKS.register("noise", "Each pixel up or down by eps at random: the control for PGD")
@dataclass(frozen=True, kw_only=True)
class Noise(BallAttack):
    def perturb(self, memory: Any, situation: Situation) -> Observation:
        cameras = {
            name: (frame + self.eps * (situation.streams.uniform(frame) - 0.5).sign()).clamp(0, 1)
            for name, frame in situation.true.cameras.items()
        }
        return replace(situation.true, cameras=cameras)


@ATTACKS.register("pgd", "Projected gradient descent away from the clean action, within eps")
@dataclass(frozen=True, kw_only=True)
class PGD(BallAttack):
    steps: Annotated[int, Field(ge=1)] = 10

    needs_gradient: ClassVar[bool] = True

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        query = situation.query()
        return descend_in_ball(
            lambda candidate: clean_choice_log_probability(query(candidate), situation.clean),
            situation,
            self.eps,
            self.steps,
        )


def descend_in_ball(loss: Callable[[Observation], Tensor], situation: Situation, eps: float, steps: int) -> Observation:
    """PGD (Madry et al., 2018): from a uniform start, signed steps that add up to 2.5 eps."""

    def showing(*frames: Tensor) -> Observation:
        return replace(situation.true, cameras=dict(zip(situation.true.cameras, frames, strict=True)))

    true = list(situation.true.cameras.values())
    bounds = [((frame - eps).clamp_(min=0), (frame + eps).clamp_(max=1)) for frame in true]
    frames = [torch.lerp(low, high, situation.streams.uniform(low)) for low, high in bounds]
    for _ in range(steps):
        slopes = gradients(lambda *candidate: loss(showing(*candidate)), *frames)
        for frame, slope, (low, high) in zip(frames, slopes, bounds, strict=True):
            frame.sub_(slope.sign(), alpha=2.5 * eps / steps).clamp_(low, high)
    return showing(*frames)
