"""Refusals before the run: a model that fails these would give figures that mean nothing."""

from contextlib import closing

import torch
from torch import Tensor

from feint.agents.episodes import is_blank
from feint.agents.tasks import Task, observe
from feint.auditing.identity import is_built_in
from feint.auditing.masking import Exposed, Probe, require_gradient, steadied, unmasked
from feint.core.batch import Streams, take
from feint.core.errors import FeintError
from feint.core.frames import to_uint8
from feint.core.model import Model, Observation
from feint.core.user_code import blamed_on
from feint.defences import Defence
from feint.diffusion.world_model import WorldModel

PROBES = DRAWS = 4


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


def probe_of(task: Task, samples: Observation) -> Probe:
    return Probe(samples, task.actions.zeros(len(samples.frame), samples.frame.device))


@torch.no_grad()
def check_model(label: str, model: Model, task: Task, samples: Observation) -> tuple[Exposed, Tensor]:
    """Returns the model, whose calls then repeat, and its output on the samples."""
    (colours, height, width), actions = task.frame_shape, task.actions
    contract = (
        f"It must map float [B, stack{' * 3' * (colours == 3)}, {height}, {width}] in [0, 1] to one tensor "
        f"[B, {len(actions)}]; check --stack (now {getattr(model, 'stack', 'unused')}), and that it was trained on "
        "frames like these."
    )
    with blamed_on(f"Running {label} on {task.name} frames", contract):
        probe = probe_of(task, samples)
        exposed = steadied(label, model, probe)
        decision = probe.decision(exposed.model)
        scores, alone = decision.output, take(probe, torch.tensor([PROBES - 1])).decision(exposed.model).output
        draws = [probe.decision(exposed.model, seed).output for seed in range(1, 1 + DRAWS * bool(exposed.flags))]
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
    noise = 3 * max((float((draw - scores).abs().max()) for draw in draws), default=0)
    if not torch.allclose(scores[-1:], alone, rtol=0, atol=1e-2 * float(scores.abs().max()) + noise + 1e-6):
        raise FeintError(
            f"{label} scores one frame differently alone and in a batch. Remove batch statistics from its forward pass."
        )
    return exposed, scores


def attackable(label: str, exposed: Exposed, probe: Probe) -> Exposed:
    with blamed_on(f"Taking the gradient of {label}"):
        return unmasked(exposed, probe)


def with_gradient(label: str, model: Model, task: Task, samples: Observation) -> Model:
    require_gradient(label, exposed := attackable(label, Exposed(model), probe_of(task, samples)))
    return exposed.model


def protected(
    label: str, defence: Defence | None, bare: Exposed, world: WorldModel | None, probe: Probe, gradient: bool
) -> Exposed:
    """feint's own defences declare their noise and their surrogate gradients, and anyone else's may not."""
    if defence is None:
        return bare
    model = defence.protect(bare.model, world)
    if is_built_in(defence):
        return bare._replace(model=model)
    with blamed_on(f"Running {label}"):
        exposed = steadied(label, model, probe)
    exposed = attackable(label, exposed, probe) if gradient else exposed
    return exposed._replace(flags=tuple(dict.fromkeys(bare.flags + exposed.flags)))
