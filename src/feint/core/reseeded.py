"""Code that draws from the global generators, made to draw from a seed and to leave them as they were."""

import random
import threading
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from feint.core.model import Decision, Model, Observation, Wrapper

_GENERATORS = threading.RLock()  # all threads share them


class Reseeded(Wrapper):
    def __init__(self, inner: Model) -> None:
        super().__init__(inner)
        self.random = True

    def init(self, first: Observation) -> Any:
        with seeded_by(first):
            return self.inner.init(first)

    def step(self, state: Any, observation: Observation, last_action: Tensor) -> tuple[Decision, Any]:
        with seeded_by(observation):
            return self.inner.step(state, observation, last_action)


def seeded_by(observation: Observation) -> AbstractContextManager[None]:
    gpus = {frame.device for frame in observation.cameras.values() if frame.is_cuda}
    return seeded(int(observation.side["seed"][0]), gpus)


@contextmanager
def seeded(seed: int, gpus: Collection[torch.device] = ()) -> Iterator[None]:
    with _GENERATORS, torch.random.fork_rng(gpus):
        states = random.getstate(), np.random.get_state()
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu.index] for gpu in gpus)):
            generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
