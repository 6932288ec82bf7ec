"""`feint.audit`, and reading its results back."""

from collections.abc import Sequence
from pathlib import Path

from feint import zoo
from feint.agents.any_env import TaskSource, open_task
from feint.auditing.driving.fitting import fit_attacks
from feint.auditing.driving.plan import plan_driving
from feint.auditing.driving.runner import run_driving
from feint.auditing.driving.summary import summarise_driving
from feint.auditing.plan import plan_audit
from feint.auditing.records import Manifest
from feint.auditing.runner import run
from feint.auditing.spec import DEFAULT_ATTACKS, DEFAULT_PLANNER, NONE, Models, Options
from feint.auditing.store import Store
from feint.auditing.summary import summarise
from feint.auditing.sweeps import swept
from feint.core.device import threads
from feint.core.errors import FeintError
from feint.core.model import AGENTS, DRIVING
from feint.core.registry import split_name
from feint.driving.sources import SOURCES, Source, is_source
from feint.report.result import Result


def audit(
    task: TaskSource,
    model: Models | None = None,
    attacks: str | Sequence[str] | None = None,
    defences: str | Sequence[str] = NONE,
    n: int | None = None,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    stack: int | None = None,
    scores: str = "q",
    sweeps: str | Sequence[str] = (),
    detectors: str | Sequence[str] | None = None,
    world_model: str | Path | None = None,
    director: str | Path | None = None,
    calibration: str | Path | None = None,
    ignore_defence: bool = False,
    survival: bool = False,
    lpips: bool = False,
    certify: str | float | None = None,
    float_frames: bool = False,
    analyse: bool = False,
    split: str | None = None,
    filter: str | Path | None = None,
    maps: str | Path | None = None,
    fit_on: str | None = None,
    device: str = "cpu",
    workers: int | None = None,
    group_size: int | None = None,
    report: bool = True,
    progress: bool = True,
) -> Result:
    """Run `n` episodes or scenes of every model x attack x defence, and the clean and blind baselines.

    Each trial is stored under `out` (by default `runs/TASK`) as it ends, and the same call resumes.
    The arguments are the options of `feint audit`; see docs/usage.md.
    """
    options = Options.checked(
        n=n,
        seed=seed,
        max_steps=max_steps,
        stack=stack,
        scores=scores,
        ignore_defence=ignore_defence,
        float_frames=float_frames,
        survival=survival,
        lpips=lpips,
        certify=certify,
        analyse=analyse,
        fit_on=fit_on,
        group_size=group_size,
        workers=workers,
        device=device,
    )
    bench = DRIVING if isinstance(task, str) and is_source(task) else AGENTS
    only: dict[str, dict[str, object]] = {
        AGENTS: {
            "max-steps": max_steps,
            "stack": stack,
            "world-model": world_model,
            "survival": survival,
            "lpips": lpips,
            "certify": certify,
            "detector": detectors,
            "director": director,
            "calibration": calibration,
        },
        DRIVING: {"analyse": analyse, "split": split, "filter": filter, "maps": maps, "fit-on": fit_on},
    }
    for name in (name for other in only.keys() - {bench} for name, value in only[other].items() if value):
        raise FeintError(f"--{name} does not apply to {task}. Leave it out.")
    with threads(1):
        if bench == DRIVING:
            assert isinstance(task, str)
            store = _store(out, kind := split_name(task)[0])
            source = Source.parse(task, seed if kind == "town" else None, split, filter, maps)
            attacks = swept(DEFAULT_ATTACKS[DRIVING] if attacks is None else attacks, sweeps)
            drives = plan_driving(task, source, DEFAULT_PLANNER if model is None else model, attacks, defences, options)
            manifest = run_driving(fit_attacks(drives, store, progress), store, progress)
        else:
            files = {zoo.WORLD_MODEL: world_model, zoo.DIRECTOR: director, zoo.DETECTOR: calibration}
            with open_task(task, tuple(SOURCES)) as game:
                label, store = task if isinstance(task, str) else game.name, _store(out, game.name)
                plan = plan_audit(game, label, model, attacks, sweeps, defences, detectors, files, options)
                run(plan, store, progress)
            manifest = plan.manifest
    result = _result(store, manifest)
    if report:
        result.write_report()
    return result


def load_run(folder: str | Path, audit_id: str | None = None) -> Result:
    """The latest audit in a run folder, or the named one, from its records alone."""
    store = Store(Path(folder).expanduser())
    return _result(store, store.manifest(audit_id))


def _store(out: str | Path | None, name: str) -> Store:
    return Store(Path(out or f"runs/{name}").expanduser())


def _result(store: Store, manifest: Manifest) -> Result:
    return Result(store, (summarise_driving if manifest.bench == DRIVING else summarise)(store, manifest))
