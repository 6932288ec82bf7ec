"""`feint.audit`, and reading its results back."""

from collections.abc import Sequence
from pathlib import Path

from feint.agents.tasks import TASKS
from feint.auditing.plan import plan_audit
from feint.auditing.runner import run
from feint.auditing.spec import DEFAULT_ATTACKS, NONE, Models, Options
from feint.auditing.store import Store
from feint.auditing.summary import summarise
from feint.core.device import threads
from feint.report.result import Result


def audit(
    task: str,
    model: Models = "zoo:dqn",
    attacks: str | Sequence[str] = DEFAULT_ATTACKS,
    defences: str | Sequence[str] = NONE,
    n: int = 10,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    stack: int | None = None,
    scores: str = "q",
    world_model: str | Path | None = None,
    ignore_defence: bool = False,
    survival: bool = False,
    float_frames: bool = False,
    device: str = "cpu",
    workers: int | None = None,
    group_size: int = 5,
    report: bool = True,
    progress: bool = True,
) -> Result:
    """Play `n` episodes of every model x attack x defence, and the clean and blind baselines.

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
        group_size=group_size,
        workers=workers,
        device=device,
    )
    store = Store(Path(out or f"runs/{TASKS.parse(task).name}").expanduser())
    with threads(1):
        plan = plan_audit(
            task, model, attacks, defences, Path(world_model).expanduser() if world_model else None, options
        )
        run(plan, store, progress)
    result = Result(store, summarise(store, plan.manifest))
    if report:
        result.write_report()
    return result


def load_run(folder: str | Path, audit_id: str | None = None) -> Result:
    """The latest audit in a run folder, or the named one, from its records alone."""
    store = Store(Path(folder).expanduser())
    return Result(store, summarise(store, store.manifest(audit_id)))
