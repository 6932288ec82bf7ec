"""The way to a worker process. It raises `EOFError` or `OSError` once that has died."""

from typing import Any, Protocol

from feint.core.processes import start_module


class Line(Protocol):
    def send(self, message: Any) -> None: ...

    def poll(self, seconds: float) -> bool: ...

    def receive(self) -> Any: ...

    def close(self) -> None: ...


class LocalLine:
    def __init__(self, gpu: str | None = None) -> None:
        settings = {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
        self._process, self._connection = start_module("feint.workers.helper", settings)

    def send(self, message: Any) -> None:
        self._connection.send(message)

    def poll(self, seconds: float) -> bool:
        return self._connection.poll(seconds)

    def receive(self) -> Any:
        return self._connection.recv()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
