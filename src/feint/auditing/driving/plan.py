"""From a spec to the cells of a driving audit."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from feint import zoo
from feint.attacks import ATTACKS
from feint.attacks.derail import Derail
from feint.attacks.patch import Patch
from feint.attacks.shift_views import ViewShift
from feint.attacks.universal import TrainedAttack
from feint.auditing.driving.victims import Victim, victim_of
from feint.auditing.identity import describe, new_cell, new_manifest
from feint.auditing.masking import can_attack
from feint.auditing.records import Cell, Check, Manifest, Suite
from feint.auditing.spec import NONE, Models, Named, Options, name_models, parse_attacks, parse_defences
from feint.core.device import resolve_device
from feint.core.errors import FeintError
from feint.core.model import AGENTS, DRIVING
from feint.core.versions import versions_of
from feint.core.weights import fingerprint
from feint.diffusion.files import load_view_model
from feint.driving.scene import Scene
from feint.driving.sources import NO_SCENES, Source
from feint.planners.drives import Drive

if TYPE_CHECKING:
    from feint.envs.journey import Journey

BLIND, CITY = "zoo:blind", "city"
DEFAULT_SCENES = 200
GROUP_SIZE = 10
CITY_EPISODES, CITY_GROUP_SIZE = 10, 5
PLAN_END = "metres ahead", "metres left"
LARGE_VIEWS = 1_000_000  # pixels in a scene, from which scenes go one at a time
BUDGETS = 1, 2, 4, 8
PACKAGES = "core", "metrics", "attacks", "defences", "diffusion", "driving", "envs", "planners"
LIBRARIES = "torch", "numpy", "highway-env"


class Row(NamedTuple):
    """A cell, and how to play it."""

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
    rows: list[Row]
    blind: Row
    checks: list[Check]
    suite: Suite | None
    skipped: list[str]
    in_city: bool  # in closed loop, where a trial is an episode

    def manifest(self) -> Manifest:
        bench, first, actions = (AGENTS, self.options.seed, PLAN_END) if self.in_city else (DRIVING, 0, ())
        cells, groups = [row.cell for row in self.rows], self.options.groups(first)
        versions, findings = (
            versions_of(PACKAGES, LIBRARIES),
            {x: getattr(self, x) for x in ("checks", "suite", "skipped")},
        )
        return new_manifest(
            bench, self.task, cells, [self.blind.cell], groups, self.options, versions, actions, **findings
        )


def start_journey(seed: int) -> Journey:
    from feint.envs.journey import Journey  # with highway-env, which would add a third to every audit's start

    return Journey(seed)


def plan_driving(
    task: str,
    source: Source,
    models: Models,
    attack_texts: Sequence[str],
    suite: Suite | None,
    defence_texts: Sequence[str],
    view_model: str | Path | None,
    options: Options,
    in_city: bool = False,
) -> DrivingPlan:
    defences, device = parse_defences(defence_texts, DRIVING), resolve_device(options.device)
    attacks = parse_attacks(attack_texts, DRIVING, [DRIVING], NONE, options)
    if options.analyse and not any(isinstance(attack.value, Derail) for attack in attacks):
        attacks.append(Named("derail", ATTACKS.parse("derail", DRIVING)))
    if any(attack.value and attack.value.rate != 1 for attack in attacks):
        raise FeintError("A driving scene is a single frame, so an attack on it has no rate.")
    skipped: list[str] = []

    def refuse(reason: str) -> None:
        if not suite:
            raise FeintError(reason)
        skipped.extend({reason} - set(skipped))

    if in_city and any(isinstance(attack.value, Patch) for attack in attacks):
        refuse("A patch is placed relative to the car, so in city it would move with it. Try it on town.")
        attacks = [attack for attack in attacks if not isinstance(attack.value, Patch)]
    trains = any(isinstance(attack.value, TrainedAttack) for attack in attacks) and options.fit_on is None
    if in_city:
        n, sample = options.n or CITY_EPISODES, start_journey(0).scene()
    else:
        n, sample = _count(source, options.n, trains), _first_scene(source, options.n or DEFAULT_SCENES)
    needs_gradient = any(attack.value and attack.value.needs_gradient for attack in attacks)
    victims = [victim_of(named, defences, sample, device, needs_gradient) for named in name_models(models)]
    pixels = max(
        len(v.pipelines[""].planner.cameras) * height * width
        for v in victims
        for height, width in v.view_sizes or [(0, 0)]
    )
    size = options.group_size or (1 if pixels > LARGE_VIEWS else CITY_GROUP_SIZE if in_city else GROUP_SIZE)
    options = options.model_copy(update={"n": n, "group_size": size})
    prior = (
        load_view_model(_view_model_path(view_model)).to(device)
        if any(isinstance(x.value, ViewShift) for x in attacks)
        else None
    )
    shared = {
        "task": {"name": CITY, "max_steps": options.max_steps}
        if in_city
        else {"source": source.kind, "scenes": source.fingerprint(n), "seed": options.seed},
        "versions": versions_of(PACKAGES, LIBRARIES),
        "device": device.type,
    }

    def can_run(own: Victim, attack: Named, defence: Named) -> bool:
        aimed = own.exposed["" if options.ignore_defence else defence.label]
        if not can_attack(own.label, attack.value, aimed, may_skip=bool(suite)):
            return False
        if prior and isinstance(attack.value, ViewShift) and own.view_sizes - {(size := prior.background.shape[1:])}:
            refuse(f"SHIFT's model of views draws {size[1]}x{size[0]} pixels, and {own.label} takes other images.")
            return False
        return True

    def row(own: Victim, attack: Named, defence: Named, maker: Victim | None = None) -> Row:
        ignores = bool(options.ignore_defence and attack.value and defence.value)
        target = (maker or own).pipelines["" if ignores else defence.label] if attack.value else None
        flags = {
            "float_frames": options.float_frames and bool(attack.value),
            "alignment": options.analyse and bool(attack.value),
        }
        parts = {"model": own.identity, "attack": describe(attack.value), "defence": describe(defence.value)}
        made_on: dict[str, Any] = {"made_on": maker.identity | {"label": maker.label}} if maker else {}
        armed = attack.value
        if prior and isinstance(armed, ViewShift):
            armed, made_on["view_model"] = replace(armed, prior=prior), fingerprint(prior.state_dict())
        drive = Drive(own.pipelines[defence.label], armed, target, witness=own.witness, **flags)
        return Row(
            own.label,
            attack.label,
            defence.label,
            shared | parts | flags | made_on | {"ignore_defence": ignores},
            drive,
        )

    rows = [row(own, a, d) for own in victims for d in defences for a in attacks if can_run(own, a, d)]
    if options.analyse:
        studied = next(attack for attack in attacks if isinstance(attack.value, Derail))
        seeing = [own for own in victims if own.pipelines[""].planner.cameras]
        for own in seeing:
            variants = _variants(studied, own.pipelines[""].planner.cameras)
            rows += [row(own, v, defences[0]) for v in variants if all(v.value != attack.value for attack in attacks)]
        for own, maker in itertools.permutations(seeing, 2):
            if len({(p.cameras, p.image_size) for p in (own.pipelines[""].planner, maker.pipelines[""].planner)}) == 1:
                rows.append(
                    row(own, Named(f"{studied.label}, made on {maker.label}", studied.value), defences[0], maker)
                )
    blind = row(victim_of(Named(BLIND, BLIND), [], sample, device, False), attacks[0], Named("", None))
    checks = [
        Check(model=own.label, defence=defence.label, text=flag)
        for own in victims
        for defence in defences
        for flag in own.exposed[defence.label].flags
    ]
    return DrivingPlan(
        task, source, options, device, rows, blind._replace(defence=NONE), checks, suite, skipped, in_city
    )


def _view_model_path(named: str | Path | None) -> Path:
    shipped = zoo.aid_path(zoo.PLANNERS, zoo.WORLD_MODEL)
    return Path(named).expanduser() if named else shipped


def _variants(attack: Named, cameras: Sequence[str]) -> Iterator[Named]:
    for levels in BUDGETS:
        yield Named(f"{attack.label} at {levels}/255", replace(attack.value, eps=levels / 255))
    for camera in cameras:
        yield Named(f"{attack.label}, {camera} camera only", replace(attack.value, cameras=camera))


def _count(source: Source, asked: int | None, keep_some_for_training: bool) -> int:
    available = sum(1 for _ in source.entries(asked or 2 * DEFAULT_SCENES))
    if not available:
        raise FeintError(NO_SCENES)
    return available if asked else min(DEFAULT_SCENES, max(available // 2, 1) if keep_some_for_training else available)


def _first_scene(source: Source, among: int) -> Scene:
    errors = []
    for entry in source.entries(among):
        try:
            return entry.load()
        except FeintError as error:
            errors.append(error)
    raise errors[0]
