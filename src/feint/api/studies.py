"""`feint.run`, `feint.dry_run` and `feint.reproduce`."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import feint.studies
from feint.api.auditing import DEFAULTS, pools_for, results_of
from feint.api.preparing import prepare, task_opener
from feint.auditing.audits import Audit, play_out
from feint.auditing.estimate import in_words
from feint.auditing.identity import now
from feint.auditing.records import Part, StudyRecord
from feint.auditing.spec import as_texts
from feint.auditing.store import Store
from feint.core.errors import FeintError, unknown_name
from feint.core.files import require_writable
from feint.core.progress import progress_bars
from feint.core.user_code import digest
from feint.report.gate import parse_gate
from feint.report.result import Result
from feint.studies.files import Study, read_study
from feint.studies.grids import expand, require_distinct_episodes
from feint.workers.pool import Pools

SHIPPED = {path.stem: path for path in sorted(Path(feint.studies.__file__).parent.glob("*.toml"))}


@dataclass(frozen=True)
class Size:
    """What a dry run finds. Cells that parts share count once."""

    audits: int
    cells: int
    trials: int
    seconds: float  # for the trials that the run folder lacks
    workers: int
    left_out: list[str]

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}: {getattr(self, name):,}" for name in ("audits", "cells", "trials", "workers"))
        return "\n".join(
            [f"The study is valid ({counts}). What is left takes {in_words(self.seconds)}.", *self.left_out]
        )


class _Planned(NamedTuple):
    study: Study
    parts: list[tuple[Part, list[Audit]]]
    store: Store
    pools: Pools


def run(
    study: str | Path,
    *,
    out: str | Path | None = None,
    quick: bool = False,
    only: str | Sequence[str] = (),
    device: str = "cpu",
    workers: int | None = None,
    ray: str | None = None,
    report: bool = True,
    progress: bool = True,
) -> Result:
    """Check every audit of a study file, and then run them. The same call resumes; see docs/studies.md."""
    with _planned(study, out, quick, only, device, workers, ray, progress) as (read, parts, store, pools):
        require_writable(store.folder)
        readied = [(part, [x.ready(store, pools.local, progress) for x in audits]) for part, audits in parts]
        stored = [part.model_copy(update={"audits": [x.manifest.id for x in audits]}) for part, audits in readied]
        words = ["feint", "reproduce", read.name] if study in SHIPPED.values() else ["feint", "run", str(study)]
        words += ["--quick"] * quick + [word for name in as_texts(only) for word in ("--only", name)]
        record = StudyRecord(
            id=digest([read.name, [part.model_dump() for part in stored]])[:8],
            started=now(),
            name=read.name,
            about=read.about,
            command=shlex.join(words + ["--device", device] * (device != "cpu")),
            fail_below=None if read.fail_below is None else str(read.fail_below),
            parts=stored,
        )
        store.begin_study(record)
        play_out([audit for _, audits in readied for audit in audits], store, pools.trials, progress)
    result = results_of(store, record)
    if report:
        result.write_report()
    return result


def dry_run(
    study: str | Path,
    *,
    out: str | Path | None = None,
    quick: bool = False,
    only: str | Sequence[str] = (),
    device: str = "cpu",
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> Size:
    """Check a study, and time a few steps of each cell. Nothing is written."""
    with _planned(study, out, quick, only, device, workers, ray, progress) as (_, parts, store, pools):
        audits, counted = [audit for _, own in parts for audit in own], set[str]()
        with progress_bars(progress) as bars:
            timed = bars.track(audits, task_id=bars.add_task("Timing", total=len(audits), note=""))
            seconds = sum(audit.seconds(store, counted) for audit in timed)
        drafts = [audit.draft for audit in audits]
        cells = {(cell.key, x.groups[0][0]): x.options["n"] for x in drafts for cell in x.cells}
        left_out = list(dict.fromkeys(reason for part, _ in parts for reason in part.left_out))
        return Size(len(audits), len(cells), sum(cells.values()), seconds, pools.trials.size, left_out)


def reproduce(paper: str, **options: Any) -> Result:
    """Run the shipped study of `shift` or `derail`, with the options of `run`."""
    return run(shipped_study(paper), **options)


def shipped_study(paper: str) -> Path:
    if (name := paper.strip().lower()) not in SHIPPED:
        raise unknown_name("paper", name, SHIPPED)
    return SHIPPED[name]


@contextlib.contextmanager
def _planned(
    file: str | Path,
    out: str | Path | None,
    quick: bool,
    only: str | Sequence[str],
    device: str,
    workers: int | None,
    ray: str | None,
    progress: bool,
) -> Iterator[_Planned]:
    study = read_study(path := Path(file).expanduser())
    if study.fail_below is not None:
        parse_gate(study.fail_below)
    folder = Path(out or f"runs/{path.stem}").expanduser()
    with contextlib.ExitStack() as cleanup:
        store = Store(folder.absolute(), typed=folder)
        cleanup.enter_context(contextlib.chdir("." if path in SHIPPED.values() else path.parent))
        expanded = expand(study, quick, as_texts(only))
        if not (total := sum(len(audits) for _, audits in expanded)):
            raise FeintError(" ".join(["Nothing can run yet.", *(x for part, _ in expanded for x in part.left_out)]))
        pools, opened = cleanup.enter_context(pools_for(workers, ray, device)), task_opener(cleanup)
        shared, parts = DEFAULTS | {"device": device, "workers": pools.trials.size}, []
        with progress_bars(progress) as bars:
            bar = bars.add_task("Checking the study", total=total, note="")
            for part, grid in expanded:
                audits = []
                try:
                    for arguments in grid:
                        audits.append(prepare(shared | arguments, DEFAULTS, opened, in_study=True)[0])
                        bars.advance(bar)
                    require_distinct_episodes([audit.draft for audit in audits])
                except FeintError as error:
                    raise FeintError(f"In '{part.name or study.name}', on {arguments['task']}: {error}") from None
                parts.append((part, audits))
        yield _Planned(study, parts, store, pools)
