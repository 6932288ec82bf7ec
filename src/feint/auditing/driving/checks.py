"""Refusals before a driving audit. Each says what to supply."""

import torch
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.model import Decision, Observation
from feint.core.user_code import blamed_on
from feint.driving.fields import PLAN_LENGTHS
from feint.driving.scene import Scene
from feint.planners.base import Planner
from feint.planners.drives import decide
from feint.planners.observing import observe, views_for


@torch.no_grad()
def check_planner(label: str, planner: Planner, scene: Scene, device: torch.device, needs_gradient: bool) -> Tensor:
    """Returns its plan for the scene."""
    views = views_for(planner, scene)
    with blamed_on(f"Running {label} on scene {scene.id}", "docs/planners.md says what a planner is given."):
        planner.check(scene, views)
        observation = observe(planner, [scene], [views], [0], device)
        first, second = (decide(planner, observation) for _ in range(2))
    _check_shapes(label, first)
    if not (first.action.isfinite().all() and first.scores.max().isfinite()):
        raise FeintError(f"{label} gives NaN or infinity on scene {scene.id}. Check its weights and normalisation.")
    if not all(
        torch.allclose(a, b, 1e-3, 1e-4) for a, b in ((first.scores, second.scores), (first.choices, second.choices))
    ):
        raise FeintError(
            f"{label} answers differently each time, so clean and attacked runs cannot be paired. "
            "Subclass feint.Planner, set random = True, and draw its noise from the side input 'seed'."
        )
    if first.scores.shape[1] > 1 and (first.scores >= 0).all() and abs(first.scores.sum() - 1) < 1e-4:
        raise FeintError(
            f"{label} scores its candidates with probabilities. Return the logits from before the softmax."
        )
    if needs_gradient and planner.cameras:
        _check_gradient(label, planner, observation)
    return first.action


def _check_shapes(label: str, decision: object) -> None:
    choices, scores = getattr(decision, "choices", None), getattr(decision, "scores", None)
    if isinstance(decision, Decision) and isinstance(choices, Tensor) and isinstance(scores, Tensor):
        sizes = choices.shape
        if (
            len(sizes) == 4
            and sizes[2] in PLAN_LENGTHS
            and sizes[3] == 3
            and scores.shape == (1, sizes[1]) == sizes[:2]
        ):
            return
        found = f"candidates {list(sizes)} and scores {list(scores.shape)}"
    else:
        found = f"a {type(decision).__name__} with no candidates or no scores"
    raise FeintError(
        f"For one scene, {label} gives {found}. Supply candidates [B, K, 8 or 40, 3] (x, y, heading) "
        "and scores [B, K], as feint.Decision.best_of(scores, candidates)."
    )


def _check_gradient(label: str, planner: Planner, observation: Observation) -> None:
    frames = {name: frame.clone().requires_grad_() for name, frame in observation.cameras.items()}
    with (
        blamed_on(f"Taking the gradient of {label}", "Gradient attacks need a differentiable forward pass."),
        torch.enable_grad(),
    ):
        decision = decide(planner, observation.with_cameras(frames))
        probe = decision.scores.logsumexp(1).sum() - decision.scores.mean() / 2 + decision.action.sum()
        slopes = (
            torch.autograd.grad(probe, list(frames.values()), materialize_grads=True) if probe.requires_grad else []
        )
    if not (any(slope.any() for slope in slopes) and all(slope.isfinite().all() for slope in slopes)):
        raise FeintError(
            f"{label} gives no usable gradient from its scores or plans to its cameras, so a gradient attack "
            "would make it look robust. Supply the scores from before the argmax, with no no_grad, detach or NumPy "
            "on the way; or use only noise."
        )
