"""Refusals before the run: a model that fails these would give figures that mean nothing."""

from contextlib import closing

import torch
from torch import Tensor

from feint.agents.episodes import is_blank
from feint.agents.tasks import Task, observe
from feint.core.batch import Streams, take
from feint.core.errors import FeintError
from feint.core.frames import to_uint8
from feint.core.model import Decision, Model, Observation
from feint.core.user_code import blamed_on

PROBES = 4


def sample_frames(task: Task, device: torch.device) -> Observation:
    """A few different frames from the middle of play."""
    menu, steps, frames = task.actions.menu(), task.probing_steps, []
    with closing(task.start([0])) as simulator:
        for step in range(steps):
            simulator.step(menu[None, step // (steps // 17) % len(menu)])
            frames.append(simulator.frames)
    played = torch.cat(frames)
    if is_blank(played).all() or (played == played[0]).all():
        raise FeintError(
            f"{task.name} gives blank or constant frames. Check that it draws here: highway-env, for one, "
            "draws nothing if SDL_VIDEODRIVER is dummy, so set that to offscreen."
        )
    return observe(played[steps // PROBES - 1 :: steps // PROBES], device).with_seed(torch.arange(PROBES))


def noise_frames(task: Task, device: torch.device) -> Observation:
    """The same frames every time, without a simulator."""
    frames = Streams.seeded(range(PROBES), "probe").uniform(torch.empty(PROBES, *task.frame_shape))
    return observe(to_uint8(frames), device).with_seed(torch.arange(PROBES))


@torch.no_grad()
def check_model(label: str, model: Model, task: Task, samples: Observation) -> Tensor:
    """Returns its output on the samples."""
    (colours, height, width), actions = task.frame_shape, task.actions
    contract = (
        f"It must map float [B, stack{' * 3' * (colours == 3)}, {height}, {width}] in [0, 1] to one tensor "
        f"[B, {len(actions)}]; check --stack (now {getattr(model, 'stack', 'unused')}), and that it was trained on "
        "frames like these."
    )
    with blamed_on(f"Running {label} on {task.name} frames", contract):
        decision = _decision(model, task, samples)
        scores, alone = decision.output, _decision(model, task, take(samples, torch.tensor([PROBES - 1]))).output
    if (decision.action if actions.limits else scores).shape != (PROBES, len(actions)):
        raise FeintError(
            f"{label} gave an output of shape {list(scores.shape)} for {PROBES} frames, but {task.name} has {actions}. "
            "Use a model trained with that action set, which in Atari is the game's minimal one."
        )
    if not torch.isfinite(scores).all():
        raise FeintError(f"{label} gives NaN or infinity on {task.name} frames. Check its weights and normalisation.")
    if not actions.limits and (scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-4).all():
        raise FeintError(
            f"{label} gives probabilities. Return the logits from before the softmax, with --scores logits."
        )
    if not torch.allclose(scores[-1:], alone, rtol=0, atol=1e-2 * float(scores.abs().max()) + 1e-6):
        raise FeintError(
            f"{label} scores one frame differently alone and in a batch. "
            "Remove sampling, dropout and batch statistics from its forward pass."
        )
    return scores


def check_gradient(label: str, model: Model, task: Task, samples: Observation) -> None:
    frame = samples.frame.clone().requires_grad_()
    with blamed_on(f"Taking the gradient of {label}", "Gradient attacks need a differentiable forward pass."):
        with torch.enable_grad():
            ask = model.query(model.init(samples), task.actions.zeros(PROBES, frame.device))
            output = ask(samples.with_frame(frame)).output
            gap = (output[:, 0] - output[:, 1:].sum(1) / max(1, output.shape[1] - 1)).sum()
        slope = torch.autograd.grad(gap, frame, materialize_grads=True)[0] if gap.requires_grad else frame * 0
    if not (slope.any() and torch.isfinite(slope).all()):
        raise FeintError(
            f"{label} gives no usable gradient to its input, so a gradient attack would make it look robust. "
            "Remove no_grad, detach or rounding from its forward pass, or use only noise and frozen."
        )


def _decision(model: Model, task: Task, observation: Observation) -> Decision:
    last_action = task.actions.zeros(len(observation.frame), observation.frame.device)
    return model.step(model.init(observation), observation, last_action)[0]
