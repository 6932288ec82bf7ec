"""SHIFT by the paper's Algorithm 2."""

from dataclasses import dataclass

from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.objectives import clean_choice_log_probability, gradients, true_value
from feint.attacks.shift import Amount, Count, Memory, Share, Shift, Sigma, Steps, unit
from feint.diffusion.sampling import classifier_free, noise_levels, roll_out
from feint.diffusion.world_model import Context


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

    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor:
        world, query = situation.world, situation.query()
        objective = true_value if situation.target.score_kind == "q" else clean_choice_log_probability

        def loss(frame: Tensor) -> Tensor:
            return objective(query(situation.true.with_frame(frame)), situation.clean)

        sigmas = noise_levels(self.sigma_max, self.sigma_min, self.steps)
        x = self.first_iterate(context, situation)
        for step, sigma in enumerate(sigmas):
            x = x - self.strength * unit(*gradients(loss, roll_out(world, x, sigmas[step:], context)))
            weight = max(step / self.steps, self.history)
            x = classifier_free(world.denoise(x, sigma), world.denoise(x, sigma, context), weight)
            if step < self.steps - 1:
                x = self.more_realistic(world, x)
        return x
