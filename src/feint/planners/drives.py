"""The scene loop: a group of scenes, read and drawn once, then given to every planner, defence and attack."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from feint.attacks import Attack, Situation
from feint.attacks.delivery import deliver
from feint.attacks.linf import GradientAttack
from feint.core.batch import Streams
from feint.core.frames import per_frame, to_uint8
from feint.core.model import Decision, Model, Observation
from feint.driving.fields import PLAN_LIMIT
from feint.driving.scene import Scene
from feint.planners import measures
from feint.planners.base import Planner
from feint.planners.observing import Views, observe
from feint.planners.snapshot import Snapshot
from feint.planners.truth import SceneTruth


class Pipeline(NamedTuple):
    planner: Planner
    model: Model  # the planner behind its defence


@dataclass(frozen=True)
class Drive:
    victim: Pipeline
    attack: Attack | None = None
    target: Pipeline | None = None  # what the attacker aims at, if not the victim
    float_frames: bool = False
    alignment: bool = False
    witness: object = None  # goes with the planner to other processes


class Outcome(NamedTuple):
    metrics: dict[str, float]
    seconds: float
    error: str | None
    snapshot: Callable[[], Snapshot]


def decide(model: Model, observation: Observation) -> Decision:
    return model.step(model.init(observation), observation, _zeros(observation))[0]


def _zeros(observation: Observation) -> torch.Tensor:
    return torch.zeros_like(observation.side["status"][:, 0], dtype=torch.long)


class Group:
    """Scenes whose views have the same sizes. Work that cells share is done once, and charged to each."""

    def __init__(
        self, scenes: Sequence[Scene], views: Sequence[Views], seeds: Sequence[int], device: torch.device
    ) -> None:
        self.truth, self._seeds = SceneTruth(scenes, views, device), seeds
        self._known: dict[Hashable, tuple[Any, float]] = {}
        self._reused = 0.0

    def _once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key in self._known:
            self._reused += self._known[key][1]
        else:
            began = time.perf_counter()
            self._known[key] = make(), time.perf_counter() - began
        return self._known[key][0]

    def observation(self, planner: Planner) -> Observation:
        truth = self.truth
        return self._once(id(planner), lambda: observe(planner, truth.scenes, truth.views, self._seeds, truth.device))

    @torch.no_grad()
    def situation(self, target: Pipeline, attempt: int = 0) -> Situation:
        true = self.observation(target.planner)
        streams = Streams.seeded(self._seeds, f"attack {attempt}")
        clean = decide(target.model, true.with_seed(streams.seeds()))
        # A copy, so that an attack that writes in place cannot move what it is measured against.
        true = true.with_cameras({name: frame.clone() for name, frame in true.cameras.items()})
        true = true.with_seed(Streams.seeded(self._seeds, f"scene {attempt}").seeds())
        state, zeros, world = target.model.init(true), _zeros(true), None
        return Situation(true, true, zeros, zeros, target.model, state, clean, streams, world, self.truth)  # type: ignore[arg-type]

    def _attacked(self, drive: Drive, attack: Attack, target: Pipeline) -> tuple[Observation, measures.Measures]:
        situation, true = self.situation(target), self.observation(target.planner)
        proposed = attack.perturb(None, situation)
        # A scene in which the planner or its gradient is NaN fails alone.
        broken = ~sum((x.flatten(1).sum(1) for x in proposed.cameras.values()), situation.since_point).isfinite()
        if broken.any():
            proposed = proposed.with_cameras(
                {name: true.cameras[name].where(per_frame(broken), x) for name, x in proposed.cameras.items()}
            )
        shown = deliver(proposed, true, attack.budget, drive.float_frames, attack.allowed(situation))
        measured = measures.visibility(true, shown) | {"broken": broken.double().cpu().numpy()}
        if drive.alignment and isinstance(attack, GradientAttack):
            measured["alignment"] = measures.alignment(attack, self.situation(target, 1))
        return shown, measured

    def _clean(self, victim: Pipeline) -> Decision:
        return self._once(("clean", id(victim.model)), lambda: decide(victim.model, self.observation(victim.planner)))

    @torch.no_grad()
    def decided(self, drive: Drive) -> tuple[Observation, Decision, Decision, measures.Measures]:
        """What the planner is shown, its clean and its actual decision, and how visible the attack is."""
        victim, attack, target = drive.victim, drive.attack, drive.target or drive.victim
        true, clean = self.observation(victim.planner), self._clean(victim)
        if not (attack and target.planner.cameras):
            return true, clean, clean, {}
        key = "attacked", id(target.model), attack, drive.alignment
        attacked, seen = self._once(key, lambda: self._attacked(drive, attack, target))
        decision = decide(victim.model, shown := replace(true, cameras=attacked.cameras))
        return shown, clean, decision, seen | measures.amplification(true, shown, clean, decision)

    @torch.no_grad()
    def play(self, drive: Drive) -> list[Outcome]:
        began, self._reused = time.perf_counter(), 0.0
        shown, clean, decision, seen = self.decided(drive)
        measured = self._once(
            ("measured", id(drive.victim.model)),
            lambda: measures.outcome(clean, self.truth) | measures.margins(clean, self.truth),
        )
        if drive.attack:
            after = measures.outcome(decision, self.truth)
            measured = measured | after | measures.change(measured, after, clean, decision) | seen
        seconds = (time.perf_counter() - began + self._reused) / len(self._seeds)
        return [self._outcome(row, measured, seconds, shown, clean, decision) for row in range(len(self._seeds))]

    def forget_attacks(self) -> None:
        """Attacked frames are large, and only cells of the same attack share them."""
        self._known = {
            key: x for key, x in self._known.items() if not (isinstance(key, tuple) and key[0] == "attacked")
        }

    def _outcome(
        self,
        row: int,
        measured: measures.Measures,
        seconds: float,
        shown: Observation,
        clean: Decision,
        decision: Decision,
    ) -> Outcome:
        plans = torch.stack([clean.action[row], decision.action[row]]).double().cpu().numpy()
        metrics = {name: float(values[row]) for name, values in measured.items() if np.isfinite(values[row])}
        error = failure_of(row, measured, clean, decision)
        metrics.pop("broken", None)

        def snapshot() -> Snapshot:
            pixels = {name: to_uint8(x[row]).permute(1, 2, 0).cpu().numpy() for name, x in shown.cameras.items()}
            return Snapshot.of(self.truth.scenes[row], dict(self.truth.views[row]), pixels, plans)

        return Outcome({} if error else metrics, seconds, error, snapshot)


def failure_of(row: int, measured: measures.Measures, clean: Decision, decision: Decision) -> str | None:
    plans = torch.stack([clean.action[row], decision.action[row]])
    if not (plans.abs() <= PLAN_LIMIT).all() or decision.scores[row].isnan().any():
        return "The planner gave NaN, or a plan that goes beyond 1 km."
    broken = "broken" in measured and measured["broken"][row]
    return "The attack gave NaN. Look for it in the planner's output or gradient." if broken else None
