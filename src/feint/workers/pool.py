"""Runs jobs, each on one thread: in this process and in helpers beside it, or on a Ray cluster."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch

from feint.core.device import usable_cores
from feint.core.errors import FeintError
from feint.core.user_code import neighbours_pickled_whole, pickled
from feint.workers.backlog import Backlog
from feint.workers.cluster import ray_lines
from feint.workers.jobs import Job, perform
from feint.workers.lines import LocalLine
from feint.workers.remote import Remote, UnsendableError

PATIENCE = 0.3  # seconds before a helper is started, since a short run would be over before it was ready
MOST_WORKERS = 4096
WORKERS_A_GPU = 2  # each holds a CUDA context


class _Stopped(BaseException):
    """Ends this process's job, because another worker's has failed."""


class Pool:
    def __init__(self, remotes: Sequence[Remote], works_here: bool) -> None:
        self._remotes, self._works_here = remotes, works_here
        self.size = len(remotes) + works_here

    def run(self, jobs: Iterable[Job], most_workers: int | None = None) -> None:
        remotes = self._remotes[: (most_workers or self.size) - self._works_here]
        pack = (pickled if self._works_here else _pickled_for_elsewhere) if remotes else None
        backlog, stop, drained = Backlog(jobs, pack), threading.Event(), threading.Event()
        with ThreadPoolExecutor(len(remotes) or 1) as threads:
            ranked = enumerate(sorted(remotes, key=lambda remote: remote.is_ready), 1)
            serving = [threads.submit(self._serve, *pair, backlog, stop, drained) for pair in ranked]
            try:
                self._work_here(backlog, stop)
                drained.set()
                for future in serving:
                    future.result()
                self._work_here(backlog, stop)  # what a helper handed back
            except _Stopped:
                for future in serving:
                    future.result()
            finally:
                stop.set()
                drained.set()

    def close(self) -> None:
        for remote in self._remotes:
            remote.close()

    def _work_here(self, backlog: Backlog, stop: threading.Event) -> None:
        def tell(job: Job, *message: Any) -> None:
            job.hear(*message)
            if stop.is_set():
                raise _Stopped

        while self._works_here and (drawn := backlog.take()):
            perform(drawn.job.title, drawn.job.work, drawn.job.shared, partial(tell, drawn.job))

    def _serve(
        self, rank: int, remote: Remote, backlog: Backlog, stop: threading.Event, drained: threading.Event
    ) -> None:
        """A helper is started only if there is a job for it, and for each that starts before it."""
        try:
            if not remote.is_ready and ((self._works_here and drained.wait(PATIENCE)) or not backlog.has(rank)):
                return
            while remote.start(lambda: stop.is_set() or not backlog.has(1)) and (drawn := backlog.take()):
                try:
                    if not remote.run(drawn, stop.is_set):
                        backlog.put_back(drawn)
                except UnsendableError as error:
                    message = f"The model or attack cannot be sent to another process. {error}"
                    if not self._works_here:
                        raise FeintError(f"{message} Install its code on every node.") from None
                    if remote is self._remotes[0]:
                        print(f"{message} It runs on one core.", file=sys.stderr)
                    backlog.put_back(drawn)
                    return
                if stop.is_set():
                    return
        except BaseException:
            stop.set()
            raise


def _pickled_for_elsewhere(value: Any) -> bytes:
    with neighbours_pickled_whole():
        return pickled(value)


class Pools(NamedTuple):
    local: Pool  # for work that reads this machine's files as it goes
    trials: Pool


@contextmanager
def open_pools(workers: int | None, ray: str | None, device: torch.device) -> Iterator[Pools]:
    gpus = _gpus(device)
    count = min(usable_cores(), WORKERS_A_GPU * len(gpus)) if gpus else usable_cores()
    count = 1 if os.name != "posix" else count if ray else workers or count  # a helper inherits its line
    places = [gpus[rank % len(gpus)] if gpus else None for rank in range(1, count)]
    local = trials = Pool([Remote(partial(LocalLine, gpu), own_disk=False) for gpu in places], works_here=True)
    with ExitStack() as cleanup:
        cleanup.callback(local.close)
        if ray:
            if device.index is not None:
                raise FeintError("Ray chooses each worker's GPU. Use --device cuda, with no number.")
            lines = cleanup.enter_context(ray_lines(ray, workers, bool(gpus)))
            trials = Pool([Remote(connect, own_disk=True) for connect in lines], works_here=False)
            cleanup.callback(trials.close)
        yield Pools(local, trials)


def _gpus(device: torch.device) -> list[str | None]:
    """What each worker in turn may see. None leaves it this process's view."""
    if device.type != "cuda":
        return []
    if device.index is not None:
        return [None]
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [*(visible.split(",") if visible else map(str, range(count)))][:count]
