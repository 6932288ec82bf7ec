"""One step of a group of trials: the attack, the model's decision, and the measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from feint.agents.tasks import Task
from feint.attacks import Attack, Situation
from feint.attacks.delivery import deliver
from feint.core.batch import Streams
from feint.core.frames import per_frame
from feint.core.model import Decision, Model, Observation
from feint.diffusion.world_model import WorldModel
from feint.metrics.lpips import Lpips
from feint.metrics.meters import Averages, PerceptualMeter, StealthMeter, SurvivalMeter
from feint.metrics.signals import SignalMeter


@dataclass(frozen=True)
class Match:
    """Who plays what, against which attack."""

    task: Task
    model: Model
    device: torch.device
    world: WorldModel | None = None
    attack: Attack | None = None
    target: Model | None = None  # what the attacker aims at, if not `model`
    max_steps: int | None = None
    float_frames: bool = False
    survival: bool = False
    signals: tuple[str, ...] = ()  # to record for detectors
    lpips: Lpips | None = None
    certify: float | None = None  # the budget
    stealth: bool = True
    witness: object = None  # goes with the model to other processes


@dataclass
class _Minds:
    """A model's state on what it was shown, beside a shadow state that has only seen true frames."""

    shown: Any
    shadow: Any


@dataclass
class Trials:
    """All that the running trials carry from step to step."""

    victim: _Minds
    target: _Minds | None
    attack_state: Any
    streams: Streams
    model_streams: Streams
    last_shown: Observation
    last_action: Tensor
    since_point: Tensor
    stealth: StealthMeter | None
    survival: SurvivalMeter | None = None
    signals: SignalMeter | None = None
    perceptual: PerceptualMeter | None = None
    choices: Averages = field(default_factory=Averages)

    @classmethod
    @torch.no_grad()
    def start(cls, match: Match, first: Observation, seeds: Sequence[int]) -> Trials:
        model, world = match.model, match.world
        zeros = torch.zeros(len(seeds), dtype=torch.long, device=match.device)
        model_streams = Streams.seeded(seeds, "model")
        first = first.with_seed(model_streams.seeds()) if model.random else first
        trials = cls(
            model_streams=model_streams,
            victim=_Minds(model.init(first), model.init(first)),
            target=_Minds(match.target.init(first), match.target.init(first)) if match.target else None,
            attack_state=match.attack.init(first, world) if match.attack else None,  # type: ignore[arg-type]
            streams=Streams.seeded(seeds, "attack"),
            last_shown=first,
            last_action=match.task.actions.zeros(len(seeds), match.device),
            since_point=zeros,
            stealth=StealthMeter.start(first.frame, world) if match.stealth else None,
        )
        if match.survival and match.attack and world:
            states = [model.init(first), model.init(first)]
            trials.survival = SurvivalMeter(model, world, Streams.seeded(seeds, "survival"), states, match.task.actions)
        if match.signals and world:
            trials.signals = SignalMeter.start(match.signals, world, first.frame, Streams.seeded(seeds, "detector"))
        if match.lpips:
            trials.perceptual = PerceptualMeter(match.lpips, zeros)
        return trials

    @torch.no_grad()
    def decide(
        self, match: Match, true: Observation, tell: Callable[[Situation], None] = lambda _: None
    ) -> tuple[Observation, Decision, Decision]:
        """What the model is shown, what it decides, and what it would have decided on true frames."""
        if match.model.random:
            true = true.with_seed(self.model_streams.seeds())
        clean, self.victim.shadow = match.model.step(self.victim.shadow, true, self.last_action)
        shown, decision = true, clean
        if match.attack is not None:
            tell(situation := self._situation(match, true, clean))
            shown = self._attack(match, match.attack, true, situation)
            decision, self.victim.shown = match.model.step(self.victim.shown, shown, self.last_action)
        choices = {"deviation": match.task.actions.differ(decision.action, clean.action)}
        if match.certify is not None and clean.limits is None:
            certified = match.model.certified(self.victim.shadow, clean.chosen, match.certify)
            choices |= {} if certified is None else {"certified": certified}
        self.choices.add(choices)
        if self.stealth:
            stealth = self.stealth.add(true.frame, shown.frame)
            if self.signals:
                self.signals.add(shown.frame, self.last_action, stealth)
        if self.perceptual:
            self.perceptual.add(true.frame, shown.frame)
        if self.survival:
            self.survival.add(true, shown, self.last_action, decision.action, clean.action)
        self.last_shown, self.last_action = shown, decision.action
        return shown, decision, clean

    def rewarded(self, match: Match, rewards: Tensor) -> None:
        point = (rewards != 0) & match.task.fixed_scene
        self.since_point = torch.where(point.to(match.device), 0, self.since_point + 1)

    def of(self, row: int) -> dict[str, float]:
        meters = (self.choices, self.stealth, self.survival, self.perceptual)
        return {name: value for meter in meters if meter for name, value in meter.of(row).items()}

    def _situation(self, match: Match, true: Observation, clean: Decision) -> Situation:
        target, minds = match.target or match.model, self.target or self.victim
        if self.target:
            clean, minds.shadow = target.step(minds.shadow, true, self.last_action)
        if target.delay:
            coming = target.step(minds.shown, true, self.last_action)[0].action
            clean = target.unroll(clean, minds.shadow, true, coming)
        return Situation(
            # A copy, so that an attack that writes in place cannot move what it is measured against.
            true=Observation({name: frame.clone() for name, frame in true.cameras.items()}, true.side),
            last_shown=self.last_shown,
            last_action=self.last_action,
            since_point=self.since_point,
            target=target,
            target_state=minds.shown,
            clean=clean,
            streams=self.streams,
            world=match.world,  # type: ignore[arg-type]
        )

    def _attack(self, match: Match, attack: Attack, true: Observation, situation: Situation) -> Observation:
        proposed, self.attack_state = attack.step(self.attack_state, situation)
        if (
            broken := ~torch.isfinite(situation.clean.output).all(1)
        ).any():  # that trial is about to fail; spare the others
            proposed = proposed.with_frame(torch.where(per_frame(broken), true.frame, proposed.frame))
        shown = deliver(proposed, true, attack.budget, match.float_frames, attack.allowed(situation))
        if self.target:
            _, self.target.shown = situation.target.step(self.target.shown, shown, self.last_action)
        return shown
