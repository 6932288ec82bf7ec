"""SHIFT on a planner: its views are redrawn by a diffusion model, guided by Derail's harm."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.attacks.derail import ALL_LOSSES, BETA, Beta, Losses, safety_objective
from feint.attacks.guidance import best_of, guided_walk
from feint.attacks.shift import Amount, Share, Sigma, Steps, unit
from feint.core.images import gaussian_blur
from feint.core.model import DRIVING, Observation
from feint.core.registry import FIXED
from feint.diffusion.sampling import noise_levels
from feint.metrics.stealth import ssim

COLOUR_SHARE = 0.3  # of a step's change of hue


@ATTACKS.specialise("shift-o", DRIVING, "SHIFT with a diffusion model of drawn views, towards an unsafe plan")
@dataclass(frozen=True, kw_only=True)
class ViewShift(Attack):
    """A scene has no history, so sampling starts from the true views."""

    steps: Steps = 12
    sigma_max: Sigma = 0.12
    sigma_min: Sigma = 0.06
    strength: Amount = 5.0
    largest: Share = 0.03  # of a pixel's change in one step
    detail: Share = 1.0
    ssim: Share = 0.9
    losses: Losses = ALL_LOSSES
    beta: Beta = BETA
    prior: Any = field(default=None, metadata=FIXED, compare=False, repr=False)  # a ViewModel, from the audit

    needs_gradient: ClassVar[bool] = True
    needs_world: ClassVar[bool] = True
    benches: ClassVar[tuple[str, ...]] = (DRIVING,)

    def _pushed(self, x: Tensor, slope: Tensor) -> Tensor:
        """The raw gradient crowds into a few rows under the horizon, where it would paint garish specks."""
        step = (self.strength * unit(gaussian_blur(slope, 1.0))).clamp(-self.largest, self.largest)
        colours = step.unflatten(1, (-1, 3))
        return x + torch.lerp(colours.mean(2, keepdim=True), colours, COLOUR_SHARE).flatten(1, 2)

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        names, true = list(situation.true.cameras), torch.cat(list(situation.true.cameras.values()), 1)
        query, objective = situation.query(), safety_objective(situation, self.losses, self.beta)

        def showing(views: Tensor) -> Observation:
            return situation.true.with_cameras(dict(zip(names, views.chunk(len(names), 1), strict=True)))

        walk = guided_walk(
            true,
            noise_levels(self.sigma_max, self.sigma_min, self.steps + 1),
            lambda x, sigma: self.prior.denoise(x.reshape(-1, 3, *x.shape[2:]), sigma).reshape(x.shape),
            lambda views: -objective(query(showing(views))),
            self._pushed,
            self.detail,
        )
        merits = [harm.where(ssim(views, true) >= self.ssim, -torch.inf) for views, harm in walk]
        return showing(best_of([candidate.frame for candidate in walk], merits))
