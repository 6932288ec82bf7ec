"""Adversarial fine-tuning of anyone's model: under attack, it must do what its former self did on true frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from feint.training.session import Training

Lesson = Callable[[], Tensor]  # the loss on one batch, whose attack has been made


def harden_weights(
    weights: nn.Module,
    lessons: Callable[[int], Iterator[Lesson]],
    updates: int,
    rate: float,
    out: Path,
    settings: dict[str, Any],
) -> Training:
    """`lessons` starts at the given update. Modules stay in eval mode, as they are when attacked."""
    parameters = [x for x in weights.parameters() if x.is_floating_point()]
    optimiser = torch.optim.Adam(parameters, betas=(0.9, 0.99))
    parts = {"weights": weights, "optimiser": optimiser}
    training = Training(out, settings, parts, goes_on=True)  # type: ignore[arg-type]
    stream, mean = lessons(training.step), None
    for step in training.steps(updates, "Hardening"):
        lesson = next(stream)
        with _learning(parameters):
            optimiser.zero_grad()
            (loss := lesson()).backward()
        if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            optimiser.param_groups[0]["lr"] = rate * float(
                np.interp(step / updates, [0, 0.03, 0.4, 1], [0.1, 1, 1, 0.02])
            )
            optimiser.step()
            mean = loss.item() if mean is None else 0.95 * mean + 0.05 * loss.item()
            training.note = f"loss {mean:.3f}"
    return training


@contextmanager
def _learning(parameters: Sequence[nn.Parameter]) -> Iterator[None]:
    """The attacks run faster on frozen weights."""
    try:
        for parameter in parameters:
            parameter.requires_grad_()
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(False)
