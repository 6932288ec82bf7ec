"""Runs each copy of an environment in its own process, so that a crash or a hang costs one episode."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any

from feint.core.errors import FeintError
from feint.core.processes import start_module
from feint.core.user_code import pickled
from feint.envs.game import Factory, Preprocessing

LOADING_SECONDS = 300
CLOSING_SECONDS = 2


class Host:
    """`load` runs once, in the server. It imports what the environment needs, and returns its factory."""

    def __init__(self, load: Callable[[], Factory], preprocessing: Preprocessing, timeout: float) -> None:
        sending = "Sending the factory to another process", "Make the environment inside the function."
        recipe = pickled((load, preprocessing), *sending)
        self.timeout, self._lock = timeout, threading.Lock()
        self._guests: set[Guest] = set()
        video = {"SDL_VIDEODRIVER": os.environ.get("SDL_VIDEODRIVER", "offscreen")}
        self._server, self._control = start_module("feint.envs.server", video)
        try:
            self._control.send_bytes(recipe)
            _receive(self._control, LOADING_SECONDS)
        except BaseException as error:
            os.killpg(self._server.pid, signal.SIGKILL)
            self.close()
            if isinstance(error, EOFError | ConnectionError):
                raise FeintError("Importing the environment ended its process. Try importing it by itself.") from None
            raise

    def guest(self) -> Guest:
        ours, theirs = Pipe()
        with theirs, self._lock:
            self._control.send(None)
            send_handle(self._control, theirs.fileno(), self._server.pid)
            self._guests.add(guest := Guest(self, ours, self._control.recv()))
        return guest

    def dismiss(self, guests: Iterable[Guest]) -> None:
        """Lets them close their environments, and then ends them."""
        for guest in (leaving := [guest for guest in guests if guest in self._guests]):
            guest.ask("close")
        for guest in leaving:
            with contextlib.suppress(FeintError):
                guest.answer(CLOSING_SECONDS)
            self.end(guest)

    def end(self, guest: Guest) -> int | None:
        """Its exit code, unless it had been ended before."""
        with self._lock:
            if guest not in self._guests:
                return None
            self._guests.remove(guest)
            guest.line.close()
            self._control.send(guest.pid)
            return self._control.recv()

    def close(self) -> None:
        try:
            self.dismiss(list(self._guests))
        finally:
            self._control.close()
            self._server.wait()


class Guest:
    """A `Game` in another process. Asking does not wait, so several can work at once."""

    def __init__(self, host: Host, line: Connection, pid: int) -> None:
        self._host, self.line, self.pid = host, line, pid

    def ask(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `answer` says why
            self.line.send((method, *arguments))

    def answer(self, timeout: float | None = None) -> Any:
        """Raises `FeintError` if the game failed, died or hung."""
        try:
            return _receive(self.line, timeout or self._host.timeout)
        except EOFError, ConnectionError:
            code = self._host.end(self) or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise FeintError(f"The simulator crashed ({cause}).") from None
        except _Hang:
            self._host.end(self)
            raise


class _Hang(FeintError):
    pass


def _receive(line: Connection, timeout: float) -> Any:
    if not line.poll(timeout):
        raise _Hang(f"The simulator gave no answer in {timeout:g} s. If it is only slow, raise the task's timeout.")
    if isinstance(answer := line.recv(), FeintError):
        raise answer
    return answer
