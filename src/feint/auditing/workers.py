"""Threads that each play a group on one core, and stop together."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait

import torch

from feint.auditing.spec import usable_cores


class _Stopped(BaseException):
    """Ends a worker's group early."""


def run_all(jobs: Iterable[Callable[[], None]], workers: int | None, stop: threading.Event) -> None:
    """Jobs are drawn only as workers come free, so a stream of them may be long. A failure sets `stop`."""
    workers = workers or usable_cores()
    with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        running: set[Future[None]] = set()
        try:
            for job in jobs:
                if len(running) == workers:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
                running.add(pool.submit(job))
            for future in as_completed(running):
                future.result()
        except BaseException:
            stop.set()
            raise


class Counter:
    """One bar's progress. It is also where a worker learns that the run is over."""

    def __init__(self, update: Callable[..., None], stop: threading.Event) -> None:
        self._update, self._stop = update, stop
        self._frames = 0

    def expect(self, total: int) -> None:
        self._update(total=total)

    def step(self, frames: int, advance: int = 0) -> None:
        if self._stop.is_set():
            raise _Stopped
        self._frames += frames
        self._update(advance=advance, note=f"{self._frames:,} frames")
