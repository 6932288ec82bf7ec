"""Workers on a Ray cluster. Each is an actor that holds a core, and relays to an ordinary worker process."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from feint.core.errors import FeintError, require_package
from feint.core.user_code import blamed_on
from feint.workers.lines import Line, LocalLine


@contextmanager
def ray_lines(address: str, workers: int | None, on_gpus: bool) -> Iterator[list[Callable[[], Line]]]:
    """A way to start each worker: by default one a core or, `on_gpus`, one a GPU."""
    require_package("ray", "--ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if joins := not ray.is_initialized():
        with blamed_on(f"Joining the Ray cluster at {address}", "Run feint on one of its nodes, with --ray auto."):
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    try:
        cores, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
        if not cores or (on_gpus and not gpus):
            raise FeintError(f"The Ray cluster at {address} has no {'GPU' if cores else 'CPU'}. Add a node with one.")
        count = min(workers or (gpus if on_gpus else cores), cores)
        share = 1 / -(-count // gpus) if on_gpus else 0
        actor = ray.remote(LocalLine).options(num_cpus=1, num_gpus=share, scheduling_strategy="SPREAD")
        yield [partial(_RayLine, actor)] * count
    finally:
        if joins:
            ray.shutdown()


class _RayLine:
    def __init__(self, actor: Any) -> None:
        import ray

        self._ray, self._actor, self._coming = ray, actor.remote(), None

    def send(self, message: Any) -> None:
        self._get(self._actor.send.remote(message))

    def poll(self, seconds: float) -> bool:
        self._coming = self._coming or self._actor.receive.remote()
        return bool(self._ray.wait([self._coming], timeout=seconds)[0])

    def receive(self) -> Any:
        coming, self._coming = self._coming or self._actor.receive.remote(), None
        return self._get(coming)

    def close(self) -> None:
        self._ray.kill(self._actor)

    def _get(self, answer: Any) -> Any:
        try:
            return self._ray.get(answer)
        except self._ray.exceptions.RayError as error:
            raise EOFError(str(error).strip().splitlines()[-1]) from error
