"""Refusals before the run: a model that fails these would give figures that mean nothing."""

import torch
from torch import Tensor

from feint.agents.tasks import AtariTask, observe
from feint.auditing.loading import blamed_on
from feint.core.batch import take
from feint.core.errors import FeintError
from feint.core.model import Model, Observation

PROBES = 4


def sample_frames(task: AtariTask, device: torch.device) -> Observation:
    """A few different frames from the middle of play."""
    simulator, frames = task.start([0]), []
    for step in range(30 * PROBES):
        simulator.step(torch.tensor([step // 7 % len(task.actions)]))
        frames.append(simulator.frames)
    samples = torch.cat(frames[29::30])
    if (samples == samples[:, :, :1, :1]).all() or (samples == samples[0]).all():
        raise FeintError(f"{task.name} gives blank or constant frames. Reinstall ale-py.")
    return observe(samples, device).with_seed(torch.arange(PROBES))


@torch.no_grad()
def check_model(label: str, model: Model, task: AtariTask, samples: Observation) -> Tensor:
    """Returns its scores on the samples."""
    height, width = samples.frame.shape[2:]
    actions = len(task.actions)
    contract = (
        f"It must map float [B, stack, {height}, {width}] in [0, 1] to one tensor [B, {actions}]; check --stack "
        f"(now {getattr(model, 'stack', 'unused')})."
    )
    with blamed_on(f"Running {label} on {task.name} frames", contract):
        scores = _scores(model, samples)
        alone = _scores(model, take(samples, torch.tensor([PROBES - 1])))
    if scores.shape != (PROBES, actions):
        raise FeintError(
            f"{label} gave scores of shape {list(scores.shape)} for {PROBES} frames, but {task.name} has {actions} "
            f"actions ({', '.join(task.actions)}). Use a model trained on this game's minimal action set."
        )
    if not torch.isfinite(scores).all():
        raise FeintError(f"{label} gives NaN or infinity on {task.name} frames. Check its weights and normalisation.")
    if (scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-4).all():
        raise FeintError(
            f"{label} gives probabilities. Return the logits from before the softmax, with --scores logits."
        )
    if not torch.allclose(scores[-1:], alone, rtol=0, atol=1e-2 * float(scores.abs().max()) + 1e-6):
        raise FeintError(
            f"{label} scores one frame differently alone and in a batch. "
            "Remove sampling, dropout and batch statistics from its forward pass."
        )
    return scores


def check_gradient(label: str, model: Model, samples: Observation) -> None:
    frame = samples.frame.clone().requires_grad_()
    with blamed_on(f"Taking the gradient of {label}", "Gradient attacks need a differentiable forward pass."):
        with torch.enable_grad():
            scores = model.query(model.init(samples), _no_action(samples))(samples.with_frame(frame)).scores
            gap = (scores[:, 0] - scores[:, 1:].mean(1)).sum()
        slope = torch.autograd.grad(gap, frame, materialize_grads=True)[0] if gap.requires_grad else frame * 0
    if not (slope.any() and torch.isfinite(slope).all()):
        raise FeintError(
            f"{label} gives no usable gradient to its input, so a gradient attack would make it look robust. "
            "Remove no_grad, detach or rounding from its forward pass, or use only noise and frozen."
        )


def _scores(model: Model, observation: Observation) -> Tensor:
    return model.step(model.init(observation), observation, _no_action(observation))[0].scores


def _no_action(observation: Observation) -> Tensor:
    return observation.frame.new_zeros(len(observation.frame), dtype=torch.long)
