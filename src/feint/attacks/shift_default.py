"""SHIFT by the sampler that measures best. docs/attacks.md lists where it departs from the paper."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.guidance import Candidate, best_of, guided_walk
from feint.attacks.objectives import Goal, log_regret
from feint.attacks.shift import Amount, Count, Memory, Share, Shift, Sigma, Steps, unit
from feint.core.frames import l2_norm, per_frame, to_float, to_uint8
from feint.core.model import MOVING_SCENES, Observation
from feint.diffusion.sampling import classifier_free, noise_levels
from feint.diffusion.world_model import Context
from feint.metrics.stealth import ssim, ssim_tolerance

# The regret that a unit of SSIM is worth, and the credit that makes it e times cheaper.
STEALTH_PRICE = 20.0
CREDIT_SCALE = 0.02


@ATTACKS.register("shift-i", "SHIFT on its own imagined history", imagine=True, resync=4, anchor=0.2, ssim=0.975)
@ATTACKS.register("shift-o", "SHIFT on the true history: objects are moved, added or removed")
@dataclass(frozen=True, kw_only=True)
class DefaultShift(Shift):
    resync: Count = 0
    steps: Steps = 3
    sigma_max: Sigma = 0.04
    sigma_min: Sigma = 0.025
    strength: Amount = 0.8
    realism: Amount = 0.05
    history: Share = 0.15
    beta: Amount = 4.0
    ssim: Share = 0.9952
    anchor: Share = 1.0
    restore: Amount = 3.0
    idle_restore: Amount = 1.0
    detail: Share = 0.0
    goal: Goal = None

    def idle(self, memory: Memory, situation: Situation) -> Observation:
        """Unguided steps that were anchored to the truth would undo the attacks between them."""
        return Shift.idle(replace(self, anchor=0, restore=self.idle_restore), memory, situation)

    def first_iterate(self, context: Context, situation: Situation) -> Tensor:
        """The prediction, drawn towards the true frame: the more so, the more of its objects have faded."""
        true = situation.true.frame
        faded = 1 - situation.world.foreground_share(context.prediction, true)
        return torch.lerp(context.prediction, true, per_frame(self.restore * faded).clamp(self.anchor, 1))

    def walk(self, first: Tensor, context: Context, situation: Situation) -> list[Candidate]:
        world, true, query = situation.world, situation.true, situation.query()
        sigmas, tolerance = noise_levels(self.sigma_max, self.sigma_min, self.steps + 1), ssim_tolerance(true.frame)
        # The history all but fixes the conditional estimate, so one call serves every step.
        conditional = world.denoise(first, sigmas[0], context)
        return guided_walk(
            first,
            sigmas,
            lambda x, sigma: classifier_free(world.denoise(x, sigma), conditional, self.history),
            lambda frame: log_regret(query(true.with_frame(frame)), situation.clean, self.beta, self.goal),
            lambda x, slope: self.more_realistic(world, x + self.strength * unit(slope * tolerance)),
            self.detail,
        )

    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor:
        """The candidate with the most harm for its visibility."""
        walk = self.walk(self.first_iterate(context, situation), context, situation)
        price = STEALTH_PRICE * torch.exp(-(memory.stealth_credit / CREDIT_SCALE).clamp(-10, 10))
        merits = [harm.exp() - price * (1 - ssim(frame, situation.true.frame)) for frame, harm in walk]
        return best_of([candidate.frame for candidate in walk], merits)

    def stealth_earned(self, shown: Tensor, true: Tensor) -> Tensor:
        received = to_float(to_uint8(shown))
        return (ssim(received, true) - self.ssim) * (l2_norm(received - true) > 0)


ATTACKS.tune("shift-o", MOVING_SCENES, detail=1.0, ssim=0.97)
ATTACKS.tune("shift-i", MOVING_SCENES, detail=1.0, ssim=0.9, resync=0)
# On an empty road the worst action is to brake, and a car that is held at the start never reaches anyone.
ATTACKS.tune("shift-o", "city", goal=2)
ATTACKS.tune("shift-i", "city", goal=2)
# Pong's objects are few and bright: moving one takes a longer step, and costs more SSIM.
ATTACKS.tune("shift-o", "pong", strength=1.2, beta=3.0, ssim=0.987)
# Here little SSIM must buy a change that outlasts two networks, which takes a finer search.
ATTACKS.tune(
    "shift-o",
    "freeway through predictor",
    steps=6,
    strength=0.45,
    history=0.05,
    realism=0.0,
    sigma_max=0.03,
    sigma_min=0.02,
    beta=6.0,
)
