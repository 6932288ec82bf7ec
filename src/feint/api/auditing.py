"""`feint.audit`, and reading its results back."""

from collections.abc import Sequence
from pathlib import Path

from feint.agents.tasks import TASKS
from feint.auditing.driving.fitting import fit_attacks
from feint.auditing.driving.plan import plan_driving
from feint.auditing.driving.runner import run_driving
from feint.auditing.driving.summary import summarise_driving
from feint.auditing.plan import Aids, plan_audit
from feint.auditing.records import Manifest
from feint.auditing.runner import run
from feint.auditing.spec import DEFAULT_ATTACKS, DEFAULT_MODELS, NONE, Models, Options
from feint.auditing.store import Store
from feint.auditing.summary import summarise
from feint.auditing.sweeps import swept
from feint.core.device import threads
from feint.core.errors import FeintError, unknown_name
from feint.core.model import AGENTS, DRIVING
from feint.core.registry import split_name
from feint.driving.sources import SOURCES, Source, is_source
from feint.report.result import Result


def audit(
    task: str,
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
    bench, games = DRIVING if is_source(task) else AGENTS, [name for name, _ in TASKS]
    if bench == AGENTS and split_name(task)[0] not in games:
        raise unknown_name("task", split_name(task)[0], [*games, *SOURCES])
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
    model = DEFAULT_MODELS[bench] if model is None else model
    attacks = swept(DEFAULT_ATTACKS[bench] if attacks is None else attacks, sweeps)
    store = Store(Path(out or f"runs/{split_name(task)[0]}").expanduser())
    with threads(1):
        if bench == DRIVING:
            source = Source.parse(task, seed if split_name(task)[0] == "town" else None, split, filter, maps)
            drives = plan_driving(task, source, model, attacks, defences, options)
            manifest = run_driving(fit_attacks(drives, store, progress), store, progress)
        else:
            aids = Aids(*(Path(path).expanduser() if path else None for path in (world_model, director, calibration)))
            plan = plan_audit(task, model, attacks, defences, detectors, aids, options)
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


def _result(store: Store, manifest: Manifest) -> Result:
    return Result(store, (summarise_driving if manifest.bench == DRIVING else summarise)(store, manifest))
