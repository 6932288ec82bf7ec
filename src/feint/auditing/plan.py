"""From a spec to cells: each a match to play, and the settings that identify its results."""

import contextlib
import hashlib
import inspect
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import feint
from feint import zoo
from feint.agents.episodes import Match
from feint.agents.tasks import TASKS
from feint.auditing.checks import check_gradient, check_model, sample_frames
from feint.auditing.loading import load_model
from feint.auditing.records import Cell, Manifest, digest
from feint.auditing.spec import NONE, Models, Options, name_models, parse_attacks, parse_defences
from feint.core.device import fast_dtype, resolve_device
from feint.core.weights import fingerprint
from feint.diffusion.files import load_world_model

BLIND_POLICIES = ("random", "constant")
DECIDING_PACKAGES = ("core", "diffusion", "metrics", "attacks", "defences", "agents")


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    options: Options
    matches: dict[str, Match]  # by cell key


def plan_audit(
    task_text: str,
    models: Models,
    attack_texts: Sequence[str],
    defence_texts: Sequence[str],
    world_path: Path | None,
    options: Options,
) -> Plan:
    task = TASKS.parse(task_text)
    defences = parse_defences(defence_texts)
    attacks = {defence.label: parse_attacks(attack_texts, task.name, defence.label, options) for defence in defences}
    device = resolve_device(options.device)
    world = load_world_model(world_path or zoo.world_model_path(task.name), task.name)
    versions = {"feint": feint.__version__, "code": _code_hash()} | {x: version(x) for x in ("torch", "ale-py")}
    game = {"task": asdict(task), "max_steps": options.max_steps, "versions": versions}
    shared = game | {"world": fingerprint(world.state_dict()), "device": f"{device.type} {fast_dtype(device)}"}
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
                parts = {"model": identity, "attack": _describe(attack.value), "defence": _describe(defence.value)}
                settings = shared | parts | flags | {"ignore_defence": ignores}
                cells.append(_cell(source.label, attack.label, defence.label, settings))
                target = bare if ignores else None
                matches[cells[-1].key] = Match(
                    task, model, device, world, attack.value, target, options.max_steps, **flags
                )

    groups = [list(group) for group in options.groups()]
    manifest = Manifest(
        id=digest([[cell.model_dump() for cell in cells], groups])[:8],
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        task=task_text,
        actions=list(task.actions),
        groups=groups,
        cells=cells,
        blind=[_cell(policy, NONE, NONE, game | {"blind": policy}) for policy in BLIND_POLICIES],
        options=options.model_dump(),
        versions=versions,
    )
    return Plan(manifest, options, matches)


def _cell(model: str, attack: str, defence: str, settings: dict[str, Any]) -> Cell:
    return Cell(model=model, attack=attack, defence=defence, key=digest(settings), settings=settings)


def _describe(component: Any) -> dict[str, Any] | None:
    if component is None:
        return None
    kind = type(component)
    described = {"class": kind.__qualname__, **asdict(component)}
    if not kind.__module__.startswith("feint."):
        described["code"] = digest(_source_or_bytecode(kind))
    return described


def _source_or_bytecode(kind: type) -> Any:
    """A class typed into a notebook has no source file."""
    with contextlib.suppress(OSError, TypeError):
        return Path(inspect.getfile(kind)).read_bytes()
    codes = [method.__code__ for method in vars(kind).values() if inspect.isfunction(method)]
    return [(c.co_code, c.co_names, [x for x in c.co_consts if not inspect.iscode(x)]) for c in codes]


@cache
def _code_hash() -> str:
    """Results of other code are never mixed into a cell, even under one version number."""
    root = Path(feint.__file__).parent
    files = sorted(path for package in DECIDING_PACKAGES for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
