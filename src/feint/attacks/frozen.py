"""A stuck camera: the simplest attack that shows only real frames."""

from dataclasses import dataclass
from typing import Any, ClassVar

from feint.attacks.base import ATTACKS, Attack, Situation
from feint.core.model import AGENTS, Observation


@ATTACKS.register("frozen", "Shows the last shown frame again; at rate 1, the first frame for ever")
@dataclass(frozen=True, kw_only=True)
class Frozen(Attack):
    benches: ClassVar[tuple[str, ...]] = (AGENTS,)

    def perturb(self, memory: Any, situation: Situation) -> Observation:
        return Observation(situation.last_shown.cameras, situation.true.side)
