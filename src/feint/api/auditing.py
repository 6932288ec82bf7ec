"""`feint.audit`, and reading its results back."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from feint import zoo
from feint.agents.any_env import TaskSource, open_task
from feint.auditing import bank, estimate, fitting, validity
from feint.auditing.driving import bank as driving_bank
from feint.auditing.driving import fitting as driving_fitting
from feint.auditing.driving.closed_loop import run_in_city
from feint.auditing.driving.plan import CITY, DrivingPlan, plan_driving
from feint.auditing.driving.runner import run_driving
from feint.auditing.driving.summary import summarise_driving
from feint.auditing.loading import is_planner
from feint.auditing.plan import Plan, plan_audit
from feint.auditing.records import Manifest, Suite
from feint.auditing.runner import run
from feint.auditing.spec import DEFAULT_PLANNER, NONE, Models, Options, name_models
from feint.auditing.store import Store
from feint.auditing.suite import QUICK, standard_suite
from feint.auditing.summary import summarise
from feint.auditing.sweeps import swept
from feint.core.device import threads
from feint.core.errors import FeintError
from feint.core.files import require_writable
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
    quick: bool = False,
    checks: bool | None = None,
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

    Without `attacks`, it runs the standard suite.
    Each trial is stored under `out` (by default `runs/TASK`) as it ends, and the same call resumes.
    The arguments are the options of `feint audit`; see docs/usage.md.
    """
    in_city = _is_closed_loop(task, model)
    bench = DRIVING if in_city or (isinstance(task, str) and is_source(task)) else AGENTS
    sizes = QUICK[AGENTS if in_city else bench] if quick else {}
    suite = standard_suite(bench, quick) if attacks is None else None
    if suite and sweeps:
        raise FeintError("The standard suite has no options to sweep. Name an --attack as well.")
    options = Options.checked(
        n=sizes.get("n") if n is None else n,
        seed=seed,
        max_steps=sizes.get("max_steps") if max_steps is None else max_steps,
        checks=True if suite and checks is None else checks,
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
    only: dict[str, dict[str, object]] = {
        AGENTS: {
            "max-steps": max_steps and not in_city,
            "stack": stack,
            "survival": survival,
            "lpips": lpips,
            "certify": certify,
            "detector": detectors,
            "director": director,
            "calibration": calibration,
        },
        DRIVING: {"fit-on": fit_on},
        "scenes": {"analyse": analyse, "split": split, "filter": filter, "maps": maps},
    }
    applying = {bench} if in_city or bench == AGENTS else {bench, "scenes"}
    for name in (name for other in only.keys() - applying for name, value in only[other].items() if value):
        raise FeintError(f"--{name} does not apply to {task}. Leave it out.")
    texts = suite.attacks if suite else swept(attacks or [], sweeps, bench)
    with threads(1):
        if bench == DRIVING:
            assert isinstance(task, str)
            store, scenes = _store(out, split_name(task)[0]), "town" if in_city else task
            source = Source.parse(scenes, seed if split_name(scenes)[0] == "town" else None, split, filter, maps)
            planners = DEFAULT_PLANNER if model is None else model
            drives = plan_driving(task, source, planners, texts, suite, defences, world_model, options, in_city)
            manifest = _audit_planners(drives, store, progress)
        else:
            files = {zoo.WORLD_MODEL: world_model, zoo.DIRECTOR: director, zoo.DETECTOR: calibration}
            with open_task(task, tuple(SOURCES)) as game:
                label, store = task if isinstance(task, str) else game.name, _store(out, game.name)
                plan = plan_audit(game, label, model, texts, suite, defences, detectors, files, options)
                manifest = _audit_agents(plan, store, progress)
    result = _result(store, manifest)
    if report:
        result.write_report()
    return result


def load_run(folder: str | Path, audit_id: str | None = None) -> Result:
    """The latest audit in a run folder, or the named one, from its records alone."""
    store = Store(Path(folder).expanduser())
    return _result(store, store.manifest(audit_id))


def _is_closed_loop(task: TaskSource, models: Models | None) -> bool:
    """`city` serves agents and planners."""
    if not (isinstance(task, str) and split_name(task)[0] == CITY):
        return False
    if split_name(task)[1] == "planner":
        return True
    kinds = {is_planner(named.value) for named in name_models(models)} if models else {False}
    if len(kinds) > 1:
        raise FeintError("Agents and planners drive city differently, so audit them one kind at a time.")
    return kinds.pop()


def _audit_agents(plan: Plan, store: Store, progress: bool) -> Manifest:
    _announce(plan.manifest.suite, store, lambda: estimate.agent_seconds(plan, store), progress)
    plan = fitting.fit_attacks(plan, store, progress)
    manifest = validity.checked(plan.manifest, list(bank.subjects(plan)), store, plan.options.workers, progress)
    run(replace(plan, manifest=manifest), store, progress)
    return manifest


def _audit_planners(plan: DrivingPlan, store: Store, progress: bool) -> Manifest:
    _announce(plan.suite, store, lambda: estimate.driving_seconds(plan, store), progress)
    plan = driving_fitting.fit_attacks(plan, store, progress)
    subjects = list(driving_bank.subjects(plan))
    manifest = validity.checked(plan.manifest(), subjects, store, plan.options.workers, progress)
    (run_in_city if plan.in_city else run_driving)(plan, manifest, store, progress)
    return manifest


def _announce(suite: Suite | None, store: Store, seconds: Callable[[], float], progress: bool) -> None:
    require_writable(store.folder)
    if suite and progress:
        print(
            f"The suite {suite.name} will take {estimate.in_words(seconds())}. Ctrl-C keeps what is done.",
            file=sys.stderr,
        )


def _store(out: str | Path | None, name: str) -> Store:
    return Store(Path(out or f"runs/{name}").expanduser())


def _result(store: Store, manifest: Manifest) -> Result:
    return Result(store, (summarise_driving if manifest.bench == DRIVING else summarise)(store, manifest))
