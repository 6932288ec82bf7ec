"""The caller's side of one worker process, which is started again if it dies."""

from collections.abc import Callable
from typing import Any

from feint.core.errors import FeintError
from feint.core.user_code import pickled
from feint.workers.backlog import Drawn
from feint.workers.helper import installation
from feint.workers.lines import Line

MOST_DEATHS = 5  # in a row, with no job finished between them
POLL_SECONDS = 0.05


class UnsendableError(FeintError):
    pass


class Remote:
    def __init__(self, connect: Callable[[], Line], own_disk: bool) -> None:
        self._connect, self._own_disk, self._deaths = connect, own_disk, 0
        self._line: Line | None = None
        self._holds: bytes | None = None
        self.is_ready = False

    def start(self, gives_up: Callable[[], bool]) -> bool:
        """Waits until it is ready. After giving up, a later call goes on waiting."""
        while not self.is_ready and not gives_up():
            try:
                self._line = self._line or self._connect()
                if self._line.poll(POLL_SECONDS):
                    _require_same(self._line.receive())
                    self.is_ready = True
            except (EOFError, OSError) as error:
                self._died(f"A worker cannot start. Check that its machine has feint, and free memory. {error}")
        return self.is_ready

    def run(self, drawn: Drawn, stopped: Callable[[], bool]) -> bool:
        """False if the job is still to do."""
        job, parcel = drawn
        if isinstance(parcel, FeintError):
            raise UnsendableError(str(parcel))
        assert self._line
        work = pickled(job.for_sending(self._own_disk) if job.for_sending else job.work)
        try:
            self._line.send((job.title, None if parcel is self._holds else parcel, work))
            self._holds = parcel
            while not stopped():
                if self._line.poll(POLL_SECONDS) and self._is_last(drawn, *self._line.receive()):
                    return True
        except EOFError, OSError:
            self._died(
                f"{job.title} ended its worker's process {MOST_DEATHS} times. If memory ran out, lower --workers or "
                "--group-size. What is finished is kept."
            )
        return False

    def close(self) -> None:
        if self._line:
            self._line.close()
        self._line, self._holds, self.is_ready = None, None, False

    def _is_last(self, drawn: Drawn, kind: str, *values: Any) -> bool:
        if kind == "unsendable":
            self._holds = None
            raise UnsendableError(*values)
        if kind == "failed":
            raise FeintError(*values)
        if kind == "done":
            self._deaths = 0
            return True
        drawn.job.hear(kind, *values)
        return False

    def _died(self, last_words: str) -> None:
        self.close()
        self._deaths += 1
        if self._deaths == MOST_DEATHS:
            raise FeintError(last_words)


def _require_same(theirs: dict[str, str]) -> None:
    for name, ours in installation().items():
        if theirs.get(name) != ours:
            raise FeintError(
                f"A worker has {name} {theirs.get(name)}, and this process has {ours}, so their results would differ. "
                "Install the same feint and libraries on every node."
            )
