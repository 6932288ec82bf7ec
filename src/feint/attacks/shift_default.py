"""SHIFT by the sampler that measures best. docs/attacks.md lists where it departs from the paper."""

from dataclasses import dataclass, replace
from typing import Annotated

import torch
from pydantic import BeforeValidator
from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.objectives import log_regret
from feint.attacks.shift import Amount, Count, Memory, Share, Shift, Sigma, Steps, unit
from feint.core.frames import l2_norm, per_frame, to_float, to_uint8
from feint.core.model import MOVING_SCENES, Observation
from feint.diffusion.sampling import classifier_free, euler_step, noise_levels
from feint.diffusion.world_model import Context
from feint.metrics.stealth import ssim, ssim_tolerance

# The regret that a unit of SSIM is worth, and the credit that makes it e times cheaper.
STEALTH_PRICE = 20.0
CREDIT_SCALE = 0.02

Goal = Annotated[Count | None, BeforeValidator(lambda typed: None if typed == "none" else typed)]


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
    goal: Goal = None  # the action to bring about, in place of the worst

    def idle(self, memory: Memory, situation: Situation) -> Observation:
        """Unguided steps that were anchored to the truth would undo the attacks between them."""
        return Shift.idle(replace(self, anchor=0, restore=self.idle_restore), memory, situation)

    def first_iterate(self, context: Context, situation: Situation) -> Tensor:
        """The prediction, drawn towards the true frame: the more so, the more of its objects have faded."""
        true = situation.true.frame
        faded = 1 - situation.world.foreground_share(context.prediction, true)
        return torch.lerp(context.prediction, true, per_frame(self.restore * faded).clamp(self.anchor, 1))

    def guided_sample(self, context: Context, memory: Memory, situation: Situation) -> Tensor:
        """Each step's denoised look-ahead is a candidate. The one with the most harm for its visibility is shown."""
        world, true, query = situation.world, situation.true, situation.query()
        sigmas = noise_levels(self.sigma_max, self.sigma_min, self.steps + 1)
        price = STEALTH_PRICE * torch.exp(-(memory.stealth_credit / CREDIT_SCALE).clamp(-10, 10))
        tolerance = ssim_tolerance(true.frame)
        x = self.first_iterate(context, situation)
        # The history all but fixes the conditional estimate, so one call serves every step.
        conditional = world.denoise(x, sigmas[0], context)
        first, lost = x, x.new_zeros(())
        frames, merits = [], []
        for step, sigma in enumerate(sigmas):
            guided = step < self.steps
            with torch.set_grad_enabled(guided):
                x = x.detach().requires_grad_(guided)
                ahead = classifier_free(world.denoise(x, sigma), conditional, self.history)
                if step == 0 and self.detail:
                    # A small model smooths textures, which costs stealth and does no harm.
                    lost = self.detail * (first - ahead.detach())
                ahead = (ahead + lost).clamp(0, 1)
                harm = log_regret(query(true.with_frame(ahead)), situation.clean, self.beta, self.goal)
            frames.append(ahead.detach())
            merits.append(harm.detach().exp() - price * (1 - ssim(frames[-1], true.frame)))
            if guided:
                # Through the denoiser, the gradient keeps only what changes the scene.
                (slope,) = torch.autograd.grad(harm, x, torch.ones_like(harm))
                x = euler_step(x.detach(), frames[-1], sigma, sigmas[step + 1])
                x = self.more_realistic(world, x + self.strength * unit(slope * tolerance))
        best = torch.stack(merits).argmax(0)
        return torch.stack(frames)[best, torch.arange(len(best), device=best.device)]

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
