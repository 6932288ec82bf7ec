"""Reads and draws scenes for the planners of an audit."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from feint.core.errors import FeintError
from feint.driving.readers.entries import Entry
from feint.driving.scene import Scene
from feint.planners.base import Planner
from feint.planners.drives import Group
from feint.planners.observing import Views, views_for

SEED_SPACING = 1_000_003  # more than an audit has scenes


class Batch(NamedTuple):
    indices: list[int]
    group: Group
    seconds: float  # spent on reading and drawing each scene


class Reading:
    """Some numbered entries. `errors` gathers those that cannot be read."""

    def __init__(self, entries: Mapping[int, Entry], seed: int, device: torch.device) -> None:
        began, self._seed, self._device = time.perf_counter(), seed, device
        self.errors: dict[int, str] = {}
        self.scenes: dict[int, Scene] = {}
        self._batches: dict[object, list[Batch]] = {}
        for index, entry in entries.items():
            try:
                self.scenes[index] = entry.load()
            except FeintError as error:
                self.errors[index] = str(error)
        self._seconds = (time.perf_counter() - began) / len(entries)

    def batches(self, planner: Planner) -> Sequence[Batch]:
        """One, unless the scenes' images differ in size."""
        key = tuple(planner.cameras), tuple(planner.image_size)
        if key not in self._batches:
            began = time.perf_counter()
            by_size: dict[object, dict[int, Views]] = {}
            for index, scene in self.scenes.items():
                try:
                    views = views_for(planner, scene)
                except FeintError as error:
                    self.errors[index] = str(error)
                    continue
                by_size.setdefault(tuple(view.pixels.shape for view in views.values()), {})[index] = views
            seconds = self._seconds + (time.perf_counter() - began) / max(len(self.scenes), 1)
            self._batches[key] = [Batch(list(views), self._group(views), seconds) for views in by_size.values()]
        return self._batches[key]

    def _group(self, views: Mapping[int, Views]) -> Group:
        seeds = [self._seed * SEED_SPACING + index for index in views]
        return Group([self.scenes[index] for index in views], list(views.values()), seeds, self._device)

    def forget_attacks(self) -> None:
        for batches in self._batches.values():
            for batch in batches:
                batch.group.forget_attacks()
