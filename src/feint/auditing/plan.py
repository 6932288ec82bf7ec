"""From a spec to cells: each a match to play, and the settings that identify its results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from feint import zoo
from feint.agents.episodes import Match
from feint.agents.tasks import TASKS
from feint.attacks.directed import Directed
from feint.auditing.checks import check_gradient, check_model, sample_frames
from feint.auditing.detections import watches
from feint.auditing.identity import describe, new_cell, new_manifest, versions_of
from feint.auditing.loading import load_director, load_model
from feint.auditing.records import Manifest
from feint.auditing.spec import NONE, Models, Options, name_models, parse_attacks, parse_defences
from feint.core.device import fast_dtype, resolve_device
from feint.core.frames import GREY_LEVEL
from feint.core.model import AGENTS
from feint.core.weights import fingerprint
from feint.detectors.base import Watch
from feint.diffusion.files import load_world_model
from feint.metrics.lpips import load_lpips

DEFAULTS = {"n": 10, "group_size": 5, "certify": GREY_LEVEL}
BLIND_POLICIES = ("random", "constant")
DECIDING_PACKAGES = ("core", "diffusion", "metrics", "attacks", "defences", "detectors", "agents")


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    options: Options
    matches: dict[str, Match]  # by cell key
    watches: list[Watch]


class Aids(NamedTuple):
    """Files that replace the zoo's."""

    world: Path | None
    director: Path | None
    calibration: Path | None


def plan_audit(
    task_text: str,
    models: Models,
    attack_texts: Sequence[str],
    defence_texts: Sequence[str],
    detector_texts: Sequence[str] | None,
    aids: Aids,
    options: Options,
) -> Plan:
    task = TASKS.parse(task_text)
    options = options.model_copy(update={key: x for key, x in DEFAULTS.items() if getattr(options, key) is None})
    defences = parse_defences(defence_texts, AGENTS)
    attacks = {
        defence.label: parse_attacks(attack_texts, AGENTS, task.name, defence.label, options) for defence in defences
    }
    device = resolve_device(options.device)
    world = load_world_model(aids.world or zoo.aid_path(task.name, zoo.WORLD_MODEL), task.name)
    versions = versions_of(DECIDING_PACKAGES, ("torch", "ale-py"))
    game = {"task": asdict(task), "max_steps": options.max_steps, "versions": versions}
    shared: dict[str, Any] = game | {
        "world": fingerprint(world.state_dict()),
        "device": f"{device.type} {fast_dtype(device)}",
    }
    watching = watches(detector_texts, aids.calibration, task.name, shared["world"])
    shared["detectors"] = [
        vars(watch) | {"detector": describe(watch.detector), "usual": asdict(watch.usual)} for watch in watching
    ]
    signals = tuple(dict.fromkeys(watch.detector.signal for watch in watching))
    lpips = load_lpips(device) if options.lpips else None
    director = cache(partial(load_director, aids.director or zoo.aid_path(task.name, zoo.DIRECTOR), task, device))
    world.for_inference(device)
    samples = sample_frames(task, device)

    cells, matches = [], {}
    for source in name_models(models):
        bare, weights = load_model(source.value, task, options.stack, options.scores, device)
        # Its answers catch what its weights cannot: an edited helper file, a changed constant.
        identity = {"weights": weights, "answers": fingerprint({"": check_model(source.label, bare, task, samples)})}
        if any(attack.value and attack.value.needs_gradient for attack in attacks[defences[0].label]):
            check_gradient(source.label, bare, samples)
        for defence in defences:
            model = defence.value.protect(bare, world) if defence.value else bare
            for attack in attacks[defence.label]:
                ignores = bool(options.ignore_defence and attack.value and defence.value)
                flags = {x: getattr(options, x) and bool(attack.value) for x in ("float_frames", "survival")}
                flags["certify"] = None if attack.value else options.certify
                parts = {"model": identity, "attack": describe(attack.value), "defence": describe(defence.value)}
                settings = shared | parts | flags | {"ignore_defence": ignores, "lpips": bool(lpips and attack.value)}
                armed = attack.value
                if armed:
                    armed.check(bare if ignores else model)
                if isinstance(armed, Directed):
                    armed, settings["director"] = replace(armed, director=director()[0]), director()[1]
                cells.append(new_cell(source.label, attack.label, defence.label, settings))
                target = bare if ignores else None
                matches[cells[-1].key] = Match(
                    task, model, device, world, armed, target, options.max_steps, signals=signals, lpips=lpips, **flags
                )

    blind = [new_cell(policy, NONE, NONE, game | {"blind": policy}) for policy in BLIND_POLICIES]
    manifest = new_manifest(
        AGENTS, task_text, cells, blind, options.groups(options.seed), options, versions, task.actions
    )
    return Plan(manifest, options, matches, watching)
