"""Trains the denoiser (SHIFT, Algorithm 1), its history encoder and the realism autoencoder together."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from feint.agents.tasks import Task
from feint.core.device import mixed_precision, no_emulated_bfloat16
from feint.core.frames import l2_norm, per_frame, push, to_float, to_uint8
from feint.core.model import Model
from feint.core.reseeded import seeded
from feint.diffusion.layers import Conv
from feint.diffusion.world_model import SIGMA_DATA, SIGMA_RANGE, Context, History, WorldModel, WorldModelConfig
from feint.metrics.stealth import ssim
from feint.training.collect import collect
from feint.training.replay import Replay
from feint.training.session import Training

MOVING_SLIP = 0.03  # `largest_slip` where every pixel moves, as a root mean square


@dataclass(frozen=True)
class WorldTrainingConfig:
    updates: int
    frames: int
    seed: int
    batch: int = 16
    learning_rate: float = 3e-3
    history_dropped: float = 0.5  # the share of the denoiser's samples that are unconditional
    action_dropped: float = 0.15
    history_noise: float = 20 / 255
    warps: dict[str, Any] | None = None
    largest_slip: float = 0.6  # a roll-out that errs by more (L2) has left the game that it is scored against


def train_world_model(
    task: Task,
    agent: Model | None,
    start: WorldModel | None,
    config: WorldTrainingConfig,
    out: Path,
    device: torch.device,
    data: dict[str, Any],
) -> tuple[WorldModel, Training]:
    """`data` identifies the agent and the model to `start` from, so that a checkpoint is never resumed on others."""
    with seeded(config.seed):
        shape = start.config if start else _shape_for(task)
        world = WorldModel(replace(shape, warps=config.warps or shape.warps)).to(device)
    if start:
        world.load_state_dict(start.state_dict())
    optimisers = optimisers_of(world)
    training = Training(out, task.settings() | asdict(config) | data, {"world": world, **optimisers})
    replay = collect(task, agent, config.frames, np.random.default_rng(config.seed), device)
    if not start:
        world.background.copy_(to_float(replay.median_frame(np.random.default_rng(config.seed))))
    rollouts = _Rollouts(replay, world, config, np.random.default_rng([config.seed, training.step]))

    errors = torch.zeros(4)
    for step in training.steps(config.updates, f"{task.name} world model"):
        with mixed_precision(device):
            losses = rollouts.losses()
        descend(world, losses.sum(), optimisers, config.learning_rate, step / config.updates)
        errors.lerp_(losses.detach().cpu(), max(0.005, 1 / (1 + step)))
        training.note = "losses " + " ".join(f"{error:.4f}" for error in errors)
    return world, training


@torch.no_grad()
def next_frame_ssim(world: WorldModel, replay: Replay, rng: np.random.Generator) -> float:
    window = replay.sample(512, world.config.history + 1, rng)
    likenesses = []
    for part in window.split(32):
        history, actions, target = _examples(replay, part, world)
        likenesses.append(ssim(to_float(to_uint8(_encode(world, history, actions).prediction)), target))
    return float(torch.cat(likenesses).mean())


def _shape_for(task: Task) -> WorldModelConfig:
    actions = task.actions
    return WorldModelConfig(len(actions), limits=actions.limits, flow=not task.fixed_scene, **task.frame_fields)


def _examples(replay: Replay, window: Tensor, world: WorldModel) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's history, the action after each of its frames, and the frame that came next."""
    frames, colours = to_float(replay.stacks(window).to(world.background.device)), world.config.colours
    actions = replay.transitions(window).actions
    actions[replay.earlier_episode(window)] = 0
    return frames[:, :-colours], actions[:, :-1].to(frames.device), frames[:, -colours:]


def _encode(world: WorldModel, frames: Tensor, actions_after: Tensor) -> Context:
    # The action before the oldest frame is never read, so any will do.
    return world.encode(History(frames, actions_after.roll(1, 1)), actions_after[:, -1])


def optimisers_of(world: nn.Module) -> dict[str, torch.optim.Optimizer]:
    matrices = [layer.weight for layer in world.modules() if isinstance(layer, Conv)]
    others = [p for p in world.parameters() if not any(p is matrix for matrix in matrices)]
    return {
        "muon": torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        "adam": torch.optim.Adam(others, betas=(0.9, 0.99), fused=True),
    }


def descend(
    network: nn.Module, loss: Tensor, optimisers: dict[str, torch.optim.Optimizer], rate: float, progress: float
) -> None:
    network.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    for optimiser in optimisers.values():
        optimiser.param_groups[0]["lr"] = rate * float(np.interp(progress, [0, 0.01, 0.3, 1], [0.1, 1, 1, 0.005]))
        with no_emulated_bfloat16(loss.device):
            optimiser.step()


def training_sigmas(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.normal(np.log(0.15), 0.9, count)).clip(*SIGMA_RANGE)


class _Rollouts:
    """A batch of recorded games, followed one step an update with the model's own predictions as history.

    A model trained on true histories alone lets objects fade when it imagines. This costs no extra passes.
    """

    def __init__(self, replay: Replay, world: WorldModel, config: WorldTrainingConfig, rng: np.random.Generator):
        self._replay, self._world, self._config, self._rng = replay, world, config, rng
        self._device = world.background.device
        self._window = replay.sample(config.batch, world.config.history + 1, rng)
        self._history = _examples(replay, self._window, world)[0]
        self._noise = torch.from_numpy(rng.standard_normal(max(2**21, 2 * self._history.numel()), np.float32)).to(
            self._device
        )
        pixels = world.background.numel()
        self._largest_slip = MOVING_SLIP * pixels**0.5 if world.config.flow else config.largest_slip
        # Half of the batch starts afresh at every update; the other half runs on for ten steps on average.
        self._restart_rate = np.linspace(0, 1, config.batch).round().clip(min=0.1)

    def losses(self) -> Tensor:
        """The errors of the prediction, the denoiser with and without history, and the autoencoder."""
        world, config = self._world, self._config
        _, actions, target = _examples(self._replay, self._window, world)
        dropped = self._draw(self._rng.random(config.batch) < config.action_dropped).bool()
        actions[dropped, -1] = world.unknown_action(actions[dropped, -1])
        context = _encode(world, self._corrupt(self._warped(self._history)), actions)

        rows = torch.from_numpy(
            self._rng.permutation(config.batch)[: round(config.batch * (1 - config.history_dropped))]
        )
        fresh = self._frames(self._replay.sample(config.batch - len(rows), 1, self._rng))
        losses = [
            _error(context.prediction, target, SIGMA_DATA / 2),
            self._denoising_error(target[rows], Context(context.features[rows], context.prediction[rows])),
            self._denoising_error(fresh, None),
            _error(world.reconstruct(self._corrupt(fresh)), fresh, SIGMA_DATA),
        ]
        self._advance(context.prediction.detach(), target)
        return torch.stack(losses)

    def _denoising_error(self, clean: Tensor, context: Context | None) -> Tensor:
        sigma = self._draw(training_sigmas(len(clean), self._rng))
        noisy = self._warped(clean) + per_frame(sigma) * self._normal(*clean.shape)
        return denoising_error(self._world.denoise(noisy, sigma, context), clean, sigma)

    def _warped(self, frames: Tensor) -> Tensor:
        return self._world.warps.at_random(frames, self._rng) if self._world.warps else frames

    def _corrupt(self, frames: Tensor) -> Tensor:
        """Add noise of random size and grain to half of the frames, so that pixel attacks do not pass through."""
        count, channels, height, width = frames.shape
        grain = int(self._rng.choice([1, 1, 2, 4]))
        coarse = F.interpolate(self._normal(count, channels, height // grain, width // grain), (height, width))
        noise = (2 * coarse + self._normal(*frames.shape)).clamp_(-1, 1)
        size = self._draw(self._rng.uniform(-1, 1, count).clip(min=0) * self._config.history_noise)
        return torch.addcmul(frames, per_frame(size), noise)

    def _advance(self, prediction: Tensor, target: Tensor) -> None:
        slipped = l2_norm(prediction - target) > self._largest_slip
        self._history = push(self._history, torch.where(per_frame(slipped), target, prediction))
        self._window = self._replay.following(self._window)
        wrapped = self._window[:, -1] < self._window[:, 0]
        began = self._replay.earlier_episode(self._window)[:, -2]
        restart = torch.from_numpy(self._rng.random(len(target)) < self._restart_rate) | wrapped | began
        self._window[restart] = self._replay.sample(int(restart.sum()), self._window.shape[1], self._rng)
        self._history[restart] = _examples(self._replay, self._window[restart], self._world)[0]

    def _frames(self, positions: Tensor) -> Tensor:
        return to_float(self._replay.frames(positions).flatten(1, 2).to(self._device))

    def _normal(self, *shape: int) -> Tensor:
        """A slice of a bank of noise: drawing it afresh would take a tenth of the training time."""
        size = int(np.prod(shape))
        start = int(self._rng.integers(len(self._noise) - size))
        return self._noise[start : start + size].view(shape)

    def _draw(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).float().to(self._device)


def denoising_error(estimate: Tensor, clean: Tensor, sigma: Tensor) -> Tensor:
    """In units of EDM's output scale at `sigma`."""
    return _error(estimate, clean, per_frame(sigma * SIGMA_DATA / (sigma**2 + SIGMA_DATA**2).sqrt()))


def _error(estimate: Tensor, target: Tensor, scale: float | Tensor) -> Tensor:
    """A pseudo-Huber loss over whole frames: one unforeseeable event must not drown out the fine errors."""
    squared = ((estimate - target) / scale).square().mean((1, 2, 3))
    return (squared + 1e-3).sqrt().mean()
