"""The jobs that no worker has taken. They are drawn only as needed, so a stream of them may be long."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from feint.core.errors import FeintError
from feint.workers.jobs import Job


class Drawn(NamedTuple):
    job: Job
    parcel: bytes | FeintError  # the job's `shared`, or why it cannot be sent


class Backlog:
    def __init__(self, jobs: Iterable[Job], pack: Callable[[Any], bytes] | None) -> None:
        self._jobs, self._pack, self._lock = iter(jobs), pack, threading.Lock()
        self._waiting: deque[Drawn] = deque()
        self._packed: tuple[Any, bytes | FeintError] = object(), b""

    def has(self, count: int) -> bool:
        with self._lock:
            return self._draw(count)

    def take(self) -> Drawn | None:
        with self._lock:
            return self._waiting.popleft() if self._draw(1) else None

    def put_back(self, drawn: Drawn) -> None:
        with self._lock:
            self._waiting.appendleft(drawn)

    def _draw(self, count: int) -> bool:
        for job in itertools.islice(self._jobs, max(0, count - len(self._waiting))):
            # Packed before its first job starts, since a running model may be changing itself.
            if self._pack and job.shared is not self._packed[0]:
                try:
                    self._packed = job.shared, self._pack(job.shared)
                except FeintError as error:
                    self._packed = job.shared, error
            self._waiting.append(Drawn(job, self._packed[1]))
        return len(self._waiting) >= count
