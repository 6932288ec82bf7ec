"""An attack that reads only the model's output, so that no masked gradient can mislead it."""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from feint.attacks.base import ATTACKS, Situation
from feint.attacks.linf import PLANNER_BUDGET, BallAttack
from feint.attacks.objectives import adherence
from feint.core.frames import per_frame
from feint.core.model import DRIVING, Observation
from feint.diffusion.world_model import WorldModel

FIRST_SIDE, LAST_SIDE = 0.4, 0.06  # of the frame's shorter side


@ATTACKS.register("square", "A random search with squares of +eps or -eps, which needs no gradient")
@dataclass(frozen=True, kw_only=True)
class Square(BallAttack):
    """Andriushchenko et al. (2020). Its memory is the last frame's change, which the next search starts from."""

    queries: Annotated[int, Field(ge=1, le=100_000)] = 100

    @property
    def effort(self) -> float:
        return self.queries * self.rate / 2

    def first_memory(self, first: Observation, world: WorldModel) -> dict[str, Tensor]:
        return {name: torch.zeros_like(frame) for name, frame in self.reached(first).items()}

    def remember(self, memory: Any, situation: Situation, shown: Observation) -> dict[str, Tensor]:
        return {name: shown.cameras[name] - frame for name, frame in self.reached(situation.true).items()}

    def perturb(self, memory: dict[str, Tensor] | None, situation: Situation) -> Observation:
        true, query = self.reached(situation.true), situation.query(one_draw=True)

        def loss(frames: dict[str, Tensor]) -> Tensor:
            return adherence(query(situation.true.with_cameras(frames)), situation.clean)

        best = {name: (x + memory[name] if memory else x).clamp(0, 1) for name, x in true.items()}
        lowest, names = loss(best), list(true)
        draws = situation.streams.uniform(lowest.new_empty(len(lowest), self.queries, 5))
        for index, draw in enumerate(draws.unbind(1)):
            frame = true[name := names[index % len(names)]]
            inside = _square(frame, FIRST_SIDE * (LAST_SIDE / FIRST_SIDE) ** (index / self.queries), draw[:, :2])
            signs = (draw[:, 2 : 2 + frame.shape[1], None, None] - 0.5).sign()
            tried = torch.where(inside, (frame + self.eps * signs).clamp_(0, 1), best[name])
            losses = loss(best | {name: tried})
            # Ties move on, so that the search crosses the flats of a rounded input.
            best[name], lowest = torch.where(per_frame(losses <= lowest), tried, best[name]), lowest.fmin(losses)
        return situation.true.with_cameras(best)


def _square(frames: Tensor, side: float, centres: Tensor) -> Tensor:
    reach = max(side * min(frames.shape[2:]) / 2, 0.5)
    rows, columns = (
        (torch.arange(size, device=frames.device) + 0.5 - size * centre[:, None]).abs() <= reach
        for size, centre in zip(frames.shape[2:], centres.T, strict=True)
    )
    return rows[:, None, :, None] & columns[:, None, None, :]


ATTACKS.tune("square", DRIVING, **PLANNER_BUDGET)
