"""A defence turns a model into another model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from feint.core.model import BENCHES, Model
from feint.core.registry import Registry
from feint.diffusion.world_model import WorldModel

DEFENCES: Registry[Defence] = Registry("defence")


@dataclass(frozen=True, kw_only=True)
class Defence(ABC):
    """A frozen dataclass of options."""

    benches: ClassVar[tuple[str, ...]] = BENCHES
    needs_world: ClassVar[bool] = False

    @abstractmethod
    def protect(self, model: Model, world: WorldModel | None) -> Model:
        """`world` is None on the driving bench, and in a task that has none."""
