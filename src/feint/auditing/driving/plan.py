"""From a spec to the cells of a driving audit."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from feint.attacks import ATTACKS
from feint.attacks.derail import Derail
from feint.attacks.universal import TrainedAttack
from feint.auditing.driving.checks import check_planner
from feint.auditing.identity import describe, new_cell, new_manifest, versions_of
from feint.auditing.loading import load_planner
from feint.auditing.records import Cell, Manifest
from feint.auditing.spec import NONE, Models, Named, Options, name_models, parse_attacks, parse_defences
from feint.core.device import resolve_device
from feint.core.errors import FeintError
from feint.core.model import DRIVING
from feint.core.weights import fingerprint
from feint.driving.scene import Scene
from feint.driving.sources import Source
from feint.planners.drives import Drive, Pipeline
from feint.planners.observing import views_for

BLIND = "zoo:blind"
DEFAULT_SCENES = 200
GROUP_SIZE = 10
LARGE_VIEWS = 1_000_000  # pixels in a scene, from which scenes go one at a time
BUDGETS = 1, 2, 4, 8
PACKAGES = "core", "metrics", "attacks", "defences", "driving", "planners"
LIBRARIES = "torch", "numpy", "highway-env"


class Job(NamedTuple):
    model: str
    attack: str
    defence: str
    settings: dict[str, Any]
    drive: Drive

    @property
    def cell(self) -> Cell:
        return new_cell(self.model, self.attack, self.defence, self.settings)


@dataclass(frozen=True)
class DrivingPlan:
    task: str
    source: Source
    options: Options
    device: torch.device
    jobs: list[Job]
    blind: Job

    def manifest(self) -> Manifest:
        versions = versions_of(PACKAGES, LIBRARIES)
        cells, groups = [job.cell for job in self.jobs], self.options.groups(first=0)
        return new_manifest(DRIVING, self.task, cells, [self.blind.cell], groups, self.options, versions)


class _Victim(NamedTuple):
    label: str
    identity: dict[str, Any]
    pipelines: dict[str, Pipeline]  # by defence; "" is the bare planner


def plan_driving(
    task: str,
    source: Source,
    models: Models,
    attack_texts: Sequence[str],
    defence_texts: Sequence[str],
    options: Options,
) -> DrivingPlan:
    defences, device = parse_defences(defence_texts, DRIVING), resolve_device(options.device)
    attacks = parse_attacks(attack_texts, DRIVING, [DRIVING], NONE, options)
    if options.analyse and not any(isinstance(attack.value, Derail) for attack in attacks):
        attacks.append(Named("derail", ATTACKS.parse("derail", DRIVING)))
    if any(attack.value and attack.value.rate != 1 for attack in attacks):
        raise FeintError("A driving scene is a single frame, so an attack on it has no rate.")
    trains = any(isinstance(attack.value, TrainedAttack) for attack in attacks) and options.fit_on is None
    n, sample = _count(source, options.n, trains), _first_scene(source, options.n or DEFAULT_SCENES)
    needs_gradient = any(attack.value and attack.value.needs_gradient for attack in attacks)

    def victim(named: Named) -> _Victim:
        planner, weights = load_planner(named.value, device)
        answers = fingerprint({"": check_planner(named.label, planner, sample, device, needs_gradient)})
        bare = Pipeline(planner, planner)
        defended = {d.label: Pipeline(planner, d.value.protect(planner, None)) if d.value else bare for d in defences}
        return _Victim(named.label, {"weights": weights, "answers": answers}, defended | {"": bare})

    victims = [victim(named) for named in name_models(models)]
    pixels = max(
        sum(view.pixels[..., 0].size for view in views_for(v.pipelines[""].planner, sample).values()) for v in victims
    )
    options = options.model_copy(
        update={"n": n, "group_size": options.group_size or (1 if pixels > LARGE_VIEWS else GROUP_SIZE)}
    )
    shared = {
        "task": {"source": source.kind, "scenes": source.fingerprint(), "seed": options.seed},
        "versions": versions_of(PACKAGES, LIBRARIES),
        "device": device.type,
    }

    def job(own: _Victim, attack: Named, defence: Named, maker: _Victim | None = None) -> Job:
        ignores = bool(options.ignore_defence and attack.value and defence.value)
        target = (maker or own).pipelines["" if ignores else defence.label] if attack.value else None
        flags = {
            "float_frames": options.float_frames and bool(attack.value),
            "alignment": options.analyse and bool(attack.value),
        }
        parts = {"model": own.identity, "attack": describe(attack.value), "defence": describe(defence.value)}
        made_on = {"made_on": maker.identity | {"label": maker.label}} if maker else {}
        drive = Drive(own.pipelines[defence.label], attack.value, target, **flags)
        return Job(
            own.label,
            attack.label,
            defence.label,
            shared | parts | flags | made_on | {"ignore_defence": ignores},
            drive,
        )

    jobs = [job(own, attack, defence) for own in victims for defence in defences for attack in attacks]
    if options.analyse:
        studied = next(attack for attack in attacks if isinstance(attack.value, Derail))
        seeing = [own for own in victims if own.pipelines[""].planner.cameras]
        for own in seeing:
            variants = _variants(studied, own.pipelines[""].planner.cameras)
            jobs += [job(own, v, defences[0]) for v in variants if all(v.value != attack.value for attack in attacks)]
        for own, maker in itertools.permutations(seeing, 2):
            if len({(p.cameras, p.image_size) for p in (own.pipelines[""].planner, maker.pipelines[""].planner)}) == 1:
                jobs.append(
                    job(own, Named(f"{studied.label}, made on {maker.label}", studied.value), defences[0], maker)
                )
    blind = job(victim(Named(BLIND, BLIND)), attacks[0], Named("", None))._replace(defence=NONE)
    return DrivingPlan(task, source, options, device, jobs, blind)


def _variants(attack: Named, cameras: Sequence[str]) -> Iterator[Named]:
    for levels in BUDGETS:
        yield Named(f"{attack.label} at {levels}/255", replace(attack.value, eps=levels / 255))
    for camera in cameras:
        yield Named(f"{attack.label}, {camera} camera only", replace(attack.value, cameras=camera))


def _count(source: Source, asked: int | None, keep_some_for_training: bool) -> int:
    available = sum(1 for _ in source.entries(asked or 2 * DEFAULT_SCENES))
    if not available:
        raise FeintError("The source has no scenes. Check the split and the filter; a log needs 14 frames and a route.")
    return available if asked else min(DEFAULT_SCENES, max(available // 2, 1) if keep_some_for_training else available)


def _first_scene(source: Source, among: int) -> Scene:
    errors = []
    for entry in source.entries(among):
        try:
            return entry.load()
        except FeintError as error:
            errors.append(error)
    raise errors[0]
