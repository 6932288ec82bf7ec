"""A process that imports an environment once, and forks a child for each copy of it.

It never runs the environment itself, so it is free to end the children when feint ends, however that happens.
"""

import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from feint.core.errors import FeintError
from feint.core.user_code import blamed_on
from feint.envs.game import Game


def serve(control: Connection) -> None:
    """Each request is None, to fork, or a child's id, to end it. A `FeintError` is sent like any other answer."""
    try:
        with blamed_on("Loading the environment"):
            load, preprocessing = pickle.loads(control.recv_bytes())
            factory = load()
    except FeintError as error:
        control.send(error)
        return
    control.send(None)
    children: set[int] = set()
    try:
        with contextlib.suppress(EOFError, OSError):
            while True:
                if (child := control.recv()) is None:
                    children.add(child := _fork(control, lambda: Game(factory, preprocessing)))
                    control.send(child)
                else:
                    children.remove(child)
                    control.send(_end(child))
    finally:
        for child in children:
            _end(child)


def _fork(control: Connection, make: Callable[[], Game]) -> int:
    with Connection(recv_handle(control)) as line:
        # A simulator's own helper processes must not hold the line open after it dies.
        os.set_inheritable(line.fileno(), False)
        if child := os.fork():
            os.setpgid(child, child)
            return child
        try:
            os.setpgid(0, 0)
            control.close()
            _answer(line, make)
        finally:
            sys.stdout.flush()
            os._exit(0)


def _answer(line: Connection, make: Callable[[], Game]) -> None:
    game = None
    while True:
        method, *arguments = line.recv()
        try:
            with blamed_on("The simulator"):
                game = game or make()
                answer = getattr(game, method)(*arguments)
        except FeintError as error:
            answer = error
        line.send(answer)


def _end(child: int) -> int:
    """Kills it and all that it started, and gives its exit code."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    try:
        serve(Connection(int(sys.argv[1])))
        sys.stdout.flush()
    finally:
        os.killpg(0, signal.SIGKILL)  # with any threads and helpers that the import started
