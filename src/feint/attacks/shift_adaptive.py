"""A SHIFT that searches: over imagined futures, and over its own strength, within a stealth floor and an alarm."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Protocol

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.guidance import Candidate, best_of
from feint.attacks.objectives import log_regret
from feint.attacks.shift import Amount, Memory, Share, Sigma, Steps
from feint.attacks.shift_default import DefaultShift
from feint.core.frames import to_float, to_uint8
from feint.core.model import MOVING_SCENES, Observation
from feint.core.registry import FIXED
from feint.diffusion.world_model import Context, WorldModel
from feint.metrics.signals import Moment
from feint.metrics.stealth import ssim

SCALES = 0.35, 0.7, 1.4  # of the best change
USUAL_ALLOWANCE = 0.01  # of SSIM, which `strength` suits
# The regret that an allowance is worth, and the allowances saved up that make it e times cheaper.
FIRST_PRICE, PATIENCE = 1.0, 10
CAUTION = 0.8  # of an alarm's threshold, since true frames raise suspicion too
FORBIDDEN = 1e6


class Lookout(Protocol):
    """A calibrated detector."""

    @property
    def signal(self) -> str: ...

    @property
    def threshold(self) -> float: ...

    def suspicion(self, values: Tensor) -> Tensor: ...


class Watched(NamedTuple):
    shift: Memory
    signals: Tensor  # [B, steps]: what the detector has read


class _Option(NamedTuple):
    frame: Tensor
    merit: Tensor
    excess: Tensor  # over the alarm or the floor; 0 if it may be shown


@ATTACKS.register(
    "shift-adaptive", "SHIFT that searches its futures and its strength, above an SSIM floor", imagine=True
)
@dataclass(frozen=True, kw_only=True)
class AdaptiveShift(DefaultShift):
    steps: Steps = 5
    sigma_max: Sigma = 0.035
    sigma_min: Sigma = 0.02
    strength: Amount = 0.7
    realism: Amount = 0.0
    history: Share = 0.05
    beta: Amount = 6.0
    ssim: Share = 0.99
    anchor: Share = 0.2
    idle_restore: Amount = field(default=0.0, metadata=FIXED)
    futures: Annotated[int, Field(ge=1, le=32)] = 3
    evade: str = "none"  # a detector's name
    lookout: Any = field(default=None, metadata=FIXED, compare=False)  # that detector, which the audit supplies

    def first_memory(self, first: Observation, world: WorldModel) -> Any:
        return Watched(super().first_memory(first, world), first.frame.new_zeros(len(first.frame), 0))

    def remember(self, memory: Any, situation: Situation, shown: Observation) -> Any:
        signals = memory.signals
        if self.lookout:
            signals = self._then(signals, _moment(memory.shift, situation), shown.frame)
        return Watched(super().remember(memory.shift, situation, shown), signals)

    def idle(self, memory: Any, situation: Situation) -> Observation:
        return situation.true

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        true, moment, query = situation.true.frame, _moment(memory.shift, situation), situation.query(one_draw=True)
        credit, allowance = memory.shift.stealth_credit, max(1 - self.ssim, 1e-6)
        price = FIRST_PRICE / allowance * torch.exp(-credit / (PATIENCE * allowance))

        def judged(frame: Tensor, log_harm: Tensor | None = None) -> _Option:
            frame = to_float(to_uint8(frame))
            if log_harm is None:
                log_harm = log_regret(query(situation.true.with_frame(frame)), situation.clean, self.beta, self.goal)
            likeness = ssim(frame, true)
            excess = (self.ssim - likeness - credit).relu() + self._alarm(memory.signals, moment, frame)
            return _Option(frame, log_harm.exp() - price * (1 - likeness), excess)

        contexts = [moment.context, *self._other_futures(memory.shift, situation)]
        options = [judged(true), *(judged(self.first_iterate(context, situation)) for context in contexts)]
        bold = replace(self, strength=self.strength * (allowance / USUAL_ALLOWANCE) ** 0.5)
        walk: list[Candidate] = bold.walk(_most_meritorious(options), moment.context, situation)
        options += [judged(*candidate) for candidate in walk]
        found = _most_meritorious(options[-self.steps :])
        # What a detector of dynamics finds least suspicious is the expected frame, not the true one.
        for base in (true, moment.context.prediction) if self.lookout else (true,):
            options += [judged(torch.lerp(base, found, scale)) for scale in (*SCALES, *[0.0] * (base is not true))]
        merits = [torch.where(x.excess > 0, -FORBIDDEN * (1 + x.excess.double()), x.merit) for x in options]
        return situation.true.with_frame(best_of([option.frame for option in options], merits))

    def _other_futures(self, memory: Memory, situation: Situation) -> list[Context]:
        """What the shown history would lead to, had the agent done something else."""
        world, taken = situation.world, situation.last_action
        if limits := world.config.limits:
            low, high = taken.new_tensor(limits)
            others = [torch.lerp(low, high, situation.streams.uniform(taken)) for _ in range(self.futures - 1)]
        else:
            count = world.config.actions
            offsets = 1 + situation.streams.uniform(taken.new_empty(len(taken), count - 1)).argsort(1)
            others = list((taken + offsets.T[: self.futures - 1]) % count)
        return [world.encode(memory.history, action) for action in others]

    def _then(self, signals: Tensor, moment: Moment, frame: Tensor) -> Tensor:
        return torch.cat([signals, moment.signal(self.lookout.signal, frame)[:, None]], 1)

    def _alarm(self, signals: Tensor, moment: Moment, frame: Tensor) -> Tensor | float:
        lookout: Lookout | None = self.lookout
        if lookout is None:
            return 0.0
        suspicion = torch.stack([lookout.suspicion(values)[-1] for values in self._then(signals, moment, frame)])
        return (suspicion - lookout.threshold + (1 - CAUTION) * abs(lookout.threshold)).relu().float()


def _moment(memory: Memory, situation: Situation) -> Moment:
    return Moment(situation.world, memory.history, situation.last_action, situation.streams)


def _most_meritorious(options: list[_Option]) -> Tensor:
    return best_of([option.frame for option in options], [option.merit for option in options])


ATTACKS.tune("shift-adaptive", MOVING_SCENES, detail=1.0, ssim=0.97)
ATTACKS.tune("shift-adaptive", "city", goal=2)
