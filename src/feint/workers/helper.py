"""A worker process. It ends when its line closes, however the caller ended."""

import contextlib
import os
import pickle
import select
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from feint.core.device import threads
from feint.core.errors import FeintError
from feint.core.processes import spare_full_collections
from feint.core.user_code import blamed_on
from feint.core.versions import versions_of
from feint.workers.jobs import perform

QUIET_SECONDS = 0.25  # between reports of progress


def installation() -> dict[str, str]:
    return versions_of((".",), ("torch", "numpy", "ale-py")) | {"python": ".".join(map(str, sys.version_info[:2]))}


class _Teller:
    def __init__(self, line: Connection) -> None:
        self._line, self._frames, self._due = line, 0, 0.0

    def __call__(self, kind: str, *values: Any) -> None:
        if kind == "step":
            self._frames += values[0]
            if not values[1] and time.monotonic() < self._due:
                return
            values, self._frames, self._due = (self._frames, values[1]), 0, time.monotonic() + QUIET_SECONDS
        self._line.send_bytes(pickle.dumps((kind, *values)))  # `send` would put tensors in shared memory


def serve(line: Connection) -> None:
    line.send(installation())
    shared = None
    while True:
        title, new_shared, work = line.recv()
        try:
            with blamed_on("Rebuilding it there"):
                shared, work = pickle.loads(new_shared) if new_shared else shared, pickle.loads(work)
        except FeintError as error:
            line.send(("unsendable", str(error)))
            continue
        try:
            perform(title, work, shared, _Teller(line))
        except FeintError as error:
            line.send(("failed", str(error)))
        else:
            line.send(("done",))


def _end_with(descriptor: int) -> None:
    """Even in the middle of a job that hangs."""
    hang_up = select.poll()
    hang_up.register(descriptor, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


if __name__ == "__main__":
    spare_full_collections()
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    with threads(1), contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
