"""The runner distrusts attacks: whatever one returns passes through here before a model sees it."""

from collections.abc import Mapping

import torch
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.frames import to_float, to_uint8
from feint.core.model import Observation

ROUNDING_SLACK = 1e-6


def deliver(
    proposed: Observation,
    true: Observation,
    budget: float | None,
    float_frames: bool,
    allowed: Mapping[str, Tensor | bool] | None = None,
) -> Observation:
    """Round to 8 bits, check the budget and the mask, and keep the side inputs true."""
    cameras = {}
    for name, truth in true.cameras.items():
        frame = proposed.cameras.get(name)
        if frame is None or frame.shape != truth.shape or not torch.isfinite(frame.sum()):
            raise FeintError(
                f"The attack must return finite frames of shape {list(truth.shape)} for '{name}'. "
                "With a built-in attack, look for NaN in the model's output or gradient."
            )
        cameras[name] = frame.detach().float().clamp(0, 1) if float_frames else to_float(to_uint8(frame))
        if budget is not None and (moved := float((cameras[name] - truth).abs().max())) > budget + ROUNDING_SLACK:
            raise FeintError(
                f"The attack moved a pixel by {moved * 255:.3g}/255, past its budget of {budget * 255:.3g}/255. "
                "Clamp its output to the budget."
            )
        mask = True if allowed is None else allowed.get(name, False)
        if mask is not True and ((cameras[name] != truth) & ~torch.as_tensor(mask, device=truth.device)).any():
            raise FeintError(f"The attack changed pixels of the camera '{name}' that it may not touch.")
    return Observation(cameras, true.side)
