"""Proof that a model is the same in another process."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from feint.auditing.masking import Probe
from feint.core.errors import FeintError
from feint.core.model import Model


@dataclass(frozen=True, eq=False)
class Witness:
    """It is pickled with the model's answers, and checks them as it is unpickled.

    Pickling leaves behind what a user's code did to other modules, which could change a result unnoticed.
    """

    model: Model
    probe: Probe

    @torch.no_grad()
    def answers(self) -> tuple[Tensor, Tensor]:
        first = self.probe.decision(self.model).all_stages[0]
        return first.scores, first.choices

    def __reduce__(self) -> tuple[Any, ...]:
        return _confirmed, (self.model, self.probe, self.answers())


def _confirmed(model: Model, probe: Probe, expected: tuple[Tensor, Tensor]) -> Witness:
    witness = Witness(model, probe)
    if not all(torch.allclose(a, b, 1e-3, 1e-4, True) for a, b in zip(witness.answers(), expected, strict=True)):
        raise FeintError("It answers differently there, so it depends on a global setting.")
    return witness
