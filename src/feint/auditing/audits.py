"""An audit on either bench, from its plan to its last trial."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from feint.auditing import bank, estimate, fitting, validity
from feint.auditing.driving import bank as driving_bank
from feint.auditing.driving import fitting as driving_fitting
from feint.auditing.driving.closed_loop import city_jobs
from feint.auditing.driving.plan import DrivingPlan
from feint.auditing.driving.runner import scene_jobs
from feint.auditing.plan import Plan
from feint.auditing.records import Manifest
from feint.auditing.runner import Ledger, agent_jobs
from feint.auditing.store import Store
from feint.core.progress import progress_bars
from feint.workers.jobs import Job
from feint.workers.pool import Pool


class Ready(NamedTuple):
    manifest: Manifest
    jobs: Callable[[Ledger], Iterator[Job]]


@dataclass(frozen=True)
class Audit:
    plan: Plan | DrivingPlan
    command: str

    @property
    def draft(self) -> Manifest:
        """Before its attacks are trained and its checks are made."""
        return self.plan.manifest if isinstance(self.plan, Plan) else self.plan.manifest()

    def seconds(self, store: Store, counted: set[str]) -> float:
        """For what `store` lacks, without the cells in `counted`, which gains this audit's."""
        if isinstance(self.plan, Plan):
            return estimate.agent_seconds(self.plan, store, counted)
        return estimate.driving_seconds(self.plan, store, counted)

    def ready(self, store: Store, pool: Pool, progress: bool) -> Ready:
        """Trains its attacks, and makes its checks."""
        jobs: Callable[[Manifest, Ledger], Iterator[Job]]
        if isinstance(self.plan, Plan):
            plan = fitting.fit_attacks(self.plan, store, pool, progress)
            manifest, subjects, jobs = plan.manifest, bank.subjects(plan), partial(agent_jobs, plan)
        else:
            drives = driving_fitting.fit_attacks(self.plan, store, pool, progress)
            manifest, subjects = drives.manifest(), driving_bank.subjects(drives)
            jobs = partial(city_jobs if drives.in_city else scene_jobs, drives)
        manifest = validity.checked(manifest, validity.weakest(subjects), store, pool, progress)
        store.begin(manifest := manifest.model_copy(update={"command": self.command}))
        return Ready(manifest, partial(jobs, manifest))


def play_out(audits: Sequence[Ready], store: Store, pool: Pool, progress: bool) -> None:
    """Workers go on to the next audit's trials as they come free, unless its simulator limits their number."""
    with progress_bars(progress) as bars:
        ledger = Ledger(store, bars, set())
        for workers, alike in itertools.groupby(audits, lambda audit: audit.manifest.options["workers"]):
            pool.run(itertools.chain.from_iterable(audit.jobs(ledger) for audit in list(alike)), workers)
