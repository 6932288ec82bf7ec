"""Trains the diffusion model of a planner's views."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from feint.core.device import mixed_precision
from feint.core.frames import per_frame, to_float
from feint.core.progress import progress_bars
from feint.core.reseeded import seeded
from feint.diffusion.views import ViewModel, ViewModelConfig
from feint.driving.camera.render import render
from feint.driving.sources import Source
from feint.training.session import Training
from feint.training.world_model import denoising_error, descend, optimisers_of, training_sigmas


@dataclass(frozen=True)
class ViewTrainingConfig:
    updates: int
    frames: int
    seed: int
    batch: int = 8
    learning_rate: float = 3e-3


def train_view_model(
    source: Source, config: ViewTrainingConfig, out: Path, device: torch.device
) -> tuple[ViewModel, Training]:
    views = _drawn(source, config.frames)
    with seeded(config.seed):
        model = ViewModel(ViewModelConfig(*views.shape[2:])).to(device)
    model.background.copy_(to_float(views[:500]).mean(0))
    optimisers = optimisers_of(model)
    training = Training(out, asdict(config) | {"source": repr(source)}, {"model": model, **optimisers})
    for step in training.steps(config.updates, "View model"):
        rng = np.random.default_rng([config.seed, step])
        clean = to_float(views[rng.integers(len(views), size=config.batch)].to(device))
        sigma = clean.new_tensor(training_sigmas(config.batch, rng))
        noisy = clean + per_frame(sigma) * clean.new_tensor(rng.standard_normal(clean.shape, np.float32))
        with mixed_precision(device):
            loss = denoising_error(model.denoise(noisy, sigma), clean, sigma)
        descend(model, loss, optimisers, config.learning_rate, step / config.updates)
        training.note = f"loss {loss.item():.3f}"
    return model, training


def _drawn(source: Source, count: int) -> Tensor:
    with progress_bars() as bars:
        entries = bars.track(source.entries(count // 3), count // 3, task_id=bars.add_task("Drawing scenes", note=""))
        pixels = np.stack([view.pixels for entry in entries for view in render(entry.load()).values()])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)
