"""The attacks that the Derail paper compares itself with, besides PGD and noise."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.linf import BOLD_SEARCH, GradientAttack, Objective
from feint.core.errors import FeintError
from feint.core.model import DRIVING, Decision


@ATTACKS.register(
    "feature-divergence",
    "Pushes the encoder's features away from their clean values",
    **BOLD_SEARCH | {"momentum": 0.5},
)
@dataclass(frozen=True, kw_only=True)
class FeatureDivergence(GradientAttack):
    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def objective(self, memory: Any, situation: Situation) -> Objective:
        if (clean := situation.clean.features) is None:
            raise FeintError("feature-divergence needs the encoder's output. Give it as the Decision's `features`.")
        return lambda decision: -(decision.features - clean).square().flatten(1).mean(1)  # type: ignore[operator]


@ATTACKS.register("dp-attacker", "Raises a diffusion planner's denoising error on its clean plan", **BOLD_SEARCH)
@dataclass(frozen=True, kw_only=True)
class DPAttacker(GradientAttack):
    """Chen et al. (2024), untargeted. With no denoiser to aim at, its end-to-end loss on the softened plan."""

    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def objective(self, memory: Any, situation: Situation) -> Objective:
        clean = situation.clean.action

        def loss(decision: Decision) -> Tensor:
            if decision.denoising_error:
                return -decision.denoising_error(clean)
            softened = [
                (stage.scores.softmax(1)[..., None, None] * stage.choices).sum(1) for stage in decision.all_stages
            ]
            return -sum((plan - clean).square().flatten(1).mean(1) for plan in softened)  # type: ignore[return-value]

        return loss
