"""From a spec to cells: each a match to play, and the settings that identify its results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from feint import zoo
from feint.agents.tasks import Task
from feint.agents.trials import Match
from feint.attacks import ATTACKS
from feint.auditing.aids import Aids, default_agent
from feint.auditing.checks import attackable, check_model, noise_frames, probe_of, protected, sample_frames
from feint.auditing.detections import watches
from feint.auditing.identity import describe, new_cell, new_manifest
from feint.auditing.loading import load_model
from feint.auditing.masking import can_attack
from feint.auditing.records import Check, Manifest, Suite
from feint.auditing.spec import (
    NONE,
    Models,
    Options,
    contexts_of,
    name_models,
    parse_attacks,
    parse_defences,
)
from feint.auditing.suite import SUITE_DETECTORS
from feint.auditing.witness import Witness
from feint.core.device import fast_dtype, resolve_device
from feint.core.frames import GREY_LEVEL
from feint.core.model import AGENTS
from feint.core.versions import versions_of
from feint.core.weights import fingerprint
from feint.detectors.base import Watch
from feint.metrics.lpips import load_lpips

DEFAULTS = {"n": 10, "group_size": 5, "certify": GREY_LEVEL}
BLIND_POLICIES = ("random", "constant")
DECIDING_PACKAGES = ("core", "diffusion", "metrics", "attacks", "defences", "detectors", "agents", "envs")


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    options: Options
    matches: dict[str, Match]  # by cell key
    watches: list[Watch]


def plan_audit(
    task: Task,
    label: str,
    models: Models | None,
    attack_texts: Sequence[str],
    suite: Suite | None,
    defence_texts: Sequence[str],
    detector_texts: Sequence[str] | None,
    files: dict[str, str | Path | None],
    options: Options,
) -> Plan:
    options, device = _filled(options, task), resolve_device(options.device)
    aids, contexts, skipped = Aids(task, device, files, label), contexts_of(task), []
    defences = [
        replace(x, value=aids.defence(x.label, x.value)) for x in parse_defences(defence_texts, AGENTS, contexts)
    ]
    if suite and not aids.world:
        attack_texts = [text for text in attack_texts if not ATTACKS.parse(text, AGENTS).needs_world]
    if suite and not aids.calibration:
        skipped.append(
            f"No detector watched. `feint train detector {aids.typed}` calibrates them, given a world model."
        )
    attacks = {x.label: parse_attacks(attack_texts, AGENTS, contexts, x.label, options) for x in defences}
    gradient = any(attack.value and attack.value.needs_gradient for attack in attacks[defences[0].label])
    if options.survival:
        aids.required(zoo.WORLD_MODEL, "--survival")
    evaded = [getattr(attack.value, "evade", NONE) for attack in attacks[defences[0].label]]
    watching = watches(detector_texts, aids, [*(SUITE_DETECTORS if suite else ()), *(x for x in evaded if x != NONE)])
    signals = tuple(dict.fromkeys(watch.signal for watch in watching))
    lpips = load_lpips(device) if options.lpips else None
    samples = sample_frames(task, device)
    probes = samples if task.repeatable else noise_frames(task, device)

    versions = versions_of(DECIDING_PACKAGES, ("torch", *task.libraries))
    game: dict[str, Any] = {"task": task.settings(), "frames": fingerprint({"": probes.frame})}
    game |= {"max_steps": options.max_steps, "versions": versions}
    shared: dict[str, Any] = game | {"world": aids.world_hash, "device": f"{device.type} {fast_dtype(device)}"}
    shared["detectors"] = [
        vars(watch) | {"detector": describe(watch.detector), "usual": asdict(watch.usual)} for watch in watching
    ]

    cells, matches, checks, world, probe = [], {}, [], aids.world, probe_of(task, samples)
    for source in name_models(default_agent(task) if models is None else models):
        loaded, weights = load_model(source.value, task, options.stack, options.scores, device)
        bare, answers = check_model(source.label, loaded, task, probes)
        # Its answers catch what its weights cannot: an edited helper file, a changed constant.
        identity = {"weights": weights, "answers": fingerprint({"": answers})}
        witness = Witness(bare.model, probe)
        bare = attackable(source.label, bare, probe) if gradient else bare
        for defence in defences:
            name = source.label + f" behind {defence.label}" * bool(defence.value)
            model, found = whole = protected(name, defence.value, bare, world, probe, gradient)
            checks += [Check(model=source.label, defence=defence.label, text=flag) for flag in found]
            for attack in attacks[defence.label]:
                ignores = bool(options.ignore_defence and attack.value and defence.value)
                if not can_attack(name, attack.value, bare if ignores else whole, may_skip=bool(suite)):
                    continue
                flags = {x: getattr(options, x) and bool(attack.value) for x in ("float_frames", "survival")}
                flags["certify"] = None if attack.value else options.certify
                parts = {"model": identity, "attack": describe(attack.value), "defence": describe(defence.value)}
                settings = shared | parts | flags | {"ignore_defence": ignores, "lpips": bool(lpips and attack.value)}
                target = bare.model if ignores else None
                armed, hashes = aids.armed(attack.label, attack.value, target or model) if attack.value else (None, {})
                cells.append(new_cell(source.label, attack.label, defence.label, settings | hashes))
                matches[cells[-1].key] = Match(
                    task,
                    model,
                    device,
                    world,
                    armed,
                    target,
                    options.max_steps,
                    signals=signals,
                    lpips=lpips,
                    witness=witness,
                    **flags,
                )

    blind = [new_cell(policy, NONE, NONE, game | {"blind": policy}) for policy in BLIND_POLICIES]
    groups = options.groups(options.seed)
    manifest = new_manifest(
        AGENTS,
        label,
        cells,
        blind,
        groups,
        options,
        versions,
        task.actions.names,
        checks=checks,
        suite=suite,
        skipped=skipped,
    )
    return Plan(manifest, options, matches, watching)


def _filled(options: Options, task: Task) -> Options:
    filled = {key: x if getattr(options, key) is None else getattr(options, key) for key, x in DEFAULTS.items()}
    size, workers = task.at_once(int(filled["group_size"])), options.workers or 1
    return options.model_copy(update=filled | {"group_size": size, "workers": task.at_once(size * workers) // size})
