"""A defence turns a model into another model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from feint.core.model import Model
from feint.core.registry import Registry
from feint.diffusion.world_model import WorldModel

DEFENCES: Registry["Defence"] = Registry("defence")


@dataclass(frozen=True, kw_only=True)
class Defence(ABC):
    """A frozen dataclass of options."""

    @abstractmethod
    def protect(self, model: Model, world: WorldModel) -> Model: ...
