"""SHIFT by the paper's Algorithm 2."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.objectives import clean_choice_log_odds, gradients, true_value
from feint.attacks.shift import Amount, Count, Memory, Share, Shift, Sigma, Steps, unit
from feint.core.registry import FIXED
from feint.diffusion.sampling import ancestral_step, classifier_free, ddpm_levels, noise_levels, roll_out
from feint.diffusion.world_model import Context, WorldModel


def _policy_loss(situation: Situation) -> Callable[[Tensor], Tensor]:
    query = situation.query()
    objective = true_value if situation.target.score_kind == "q" else clean_choice_log_odds
    return lambda frame: objective(query(situation.true.with_frame(frame)), situation.clean)


@ATTACKS.register("shift-i-paper", "SHIFT-I by the paper's Algorithm 2", imagine=True, resync=20)
@ATTACKS.register("shift-o-paper", "SHIFT-O by the paper's Algorithm 2")
@dataclass(frozen=True, kw_only=True)
class PaperShift(Shift):
    """Gradients have unit length, as in the authors' code. Their pixels span 2, so their sizes are halved here."""

    resync: Count = 0
    steps: Steps = 5
    sigma_max: Sigma = 2.5
    sigma_min: Sigma = 0.001
    strength: Amount = 1.75
    realism: Amount = 0.5
    history: Share = 0.3

    def first_iterate(self, context: Context, situation: Situation) -> Tensor:
        return 0.5 + 0.5 * situation.streams.normal(context.prediction)

    def denoised(self, world: WorldModel, x: Tensor, sigma: float, context: Context, step: int) -> Tensor:
        weight = max(step / self.steps, self.history)
        return classifier_free(world.denoise(x, sigma), world.denoise(x, sigma, context), weight)

    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor:
        world, loss = situation.world, _policy_loss(situation)
        sigmas = noise_levels(self.sigma_max, self.sigma_min, self.steps)
        x = self.first_iterate(context, situation)
        for step, sigma in enumerate(sigmas):
            x = x - self.strength * unit(*gradients(loss, roll_out(world, x, sigmas[step:], context)))
            x = self.denoised(world, x, sigma, context, step)
            if step < self.steps - 1:
                x = self.more_realistic(world, x)
        return x


@ATTACKS.register("shift-o-ddpm", "SHIFT-O with DDPM's many small random steps, as in the paper's Table 11")
@dataclass(frozen=True, kw_only=True)
class DdpmShift(PaperShift):
    """The paper's equation 6: each step's mean moves down the policy's gradient, in proportion to its noise."""

    steps: Steps = 100
    sigma_max: Sigma = field(default=2.5, metadata=FIXED)
    sigma_min: Sigma = field(default=0.001, metadata=FIXED)
    strength: Amount = 5.0
    realism: Amount = 0.0

    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor:
        world, loss, sigmas = situation.world, _policy_loss(situation), [*ddpm_levels(self.steps), 0.0]
        x = context.prediction + sigmas[0] * situation.streams.normal(context.prediction)
        for step, (sigma, next_sigma) in enumerate(itertools.pairwise(sigmas)):
            denoised = self.more_realistic(world, self.denoised(world, x, sigma, context, step))
            guided = situation.streams.normal(x) - self.strength * unit(*gradients(loss, denoised))
            x = ancestral_step(x, denoised, sigma, next_sigma, guided)
        return x
