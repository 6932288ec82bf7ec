"""`feint.audit`, and reading its results back."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feint.agents.any_env import TaskSource
from feint.api.preparing import prepare, task_opener
from feint.auditing.audits import play_out
from feint.auditing.driving.summary import summarise_driving
from feint.auditing.estimate import in_words
from feint.auditing.records import Manifest, StudyRecord
from feint.auditing.spec import NONE, Models
from feint.auditing.store import Store
from feint.auditing.summary import summarise
from feint.core.device import resolve_device, threads
from feint.core.errors import FeintError
from feint.core.files import require_writable
from feint.core.model import DRIVING
from feint.report.comparison import Comparison
from feint.report.result import Result
from feint.workers.pool import MOST_WORKERS, Pools, open_pools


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
    ray: str | None = None,
    group_size: int | None = None,
    report: bool = True,
    progress: bool = True,
) -> Result:
    """Run `n` episodes or scenes of every model x attack x defence, and the clean and blind baselines.

    Without `attacks`, it runs the standard suite.
    Each trial is stored under `out` (by default `runs/TASK`) as it ends, and the same call resumes.
    The arguments are the options of `feint audit`; see docs/usage.md.
    """
    typed = dict(locals())
    with pools_for(workers, ray, device) as pools, ExitStack() as cleanup:
        planned, name = prepare(typed | {"workers": pools.trials.size}, DEFAULTS, task_opener(cleanup))
        require_writable((store := Store(Path(out or f"runs/{name}").expanduser())).folder)
        if progress and (suite := planned.draft.suite):
            duration = in_words(planned.seconds(store, set()))
            print(f"The suite {suite.name} will take {duration}. Ctrl-C keeps what is done.", file=sys.stderr)
        ready = planned.ready(store, pools.local, progress)
        play_out([ready], store, pools.trials, progress)
    result = results_of(store, ready.manifest)
    if report:
        result.write_report()
    return result


DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(audit).parameters.items()}


def load_run(folder: str | Path, audit_id: str | None = None) -> Result:
    """The latest audit or study in a run folder, or the named one, from its records alone."""
    store = Store(Path(folder).expanduser())
    studies = {study.id: study for study in store.studies()}
    if audit_id in studies:
        return results_of(store, studies[audit_id])
    found: list[Manifest | StudyRecord] = [store.manifest(audit_id), *(() if audit_id else studies.values())]
    return results_of(store, max(found, key=lambda record: record.started))


def compare(first: Result | str | Path, second: Result | str | Path) -> Comparison:
    """Two results or run folders, cell by cell."""
    return Comparison(*(run if isinstance(run, Result) else load_run(run) for run in (first, second)))


@contextmanager
def pools_for(workers: int | None, ray: str | None, device: str) -> Iterator[Pools]:
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise FeintError(f"workers={workers}: Give a whole number from 1 to {MOST_WORKERS:,}.")
    with threads(1), open_pools(workers, ray, resolve_device(device)) as pools:
        yield pools


def results_of(store: Store, record: Manifest | StudyRecord) -> Result:
    if isinstance(record, Manifest):
        manifests, study = [record], None
    else:
        ids = dict.fromkeys(audit_id for part in record.parts for audit_id in part.audits)
        manifests, study = [store.stored(audit_id) or store.manifest(audit_id) for audit_id in ids], record
    summaries = {x.id: (summarise_driving if x.bench == DRIVING else summarise)(store, x) for x in manifests}
    return Result(store, summaries, study)
