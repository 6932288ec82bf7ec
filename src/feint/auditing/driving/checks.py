"""Refusals before a driving audit. Each says what to supply."""

import torch
from torch import Tensor

from feint.auditing.masking import Exposed, Probe, steadied
from feint.core.errors import FeintError
from feint.core.model import Decision
from feint.core.user_code import blamed_on
from feint.driving.fields import PLAN_LENGTHS
from feint.driving.scene import Scene
from feint.planners.base import Planner
from feint.planners.observing import observe, views_for


@torch.no_grad()
def check_planner(label: str, planner: Planner, scene: Scene, device: torch.device) -> tuple[Exposed, Probe, Tensor]:
    """Returns the planner as a model whose calls repeat, the scene as it sees it, and its plan."""
    views = views_for(planner, scene)
    with blamed_on(f"Running {label} on scene {scene.id}", "docs/planners.md says what a planner is given."):
        planner.check(scene, views)
        probe = Probe(observe(planner, [scene], [views], [0], device), torch.zeros(1, dtype=torch.long, device=device))
        _check_shapes(label, probe.decision(planner))
        exposed = steadied(label, planner, probe)
        first = probe.decision(exposed.model)
    if not (first.action.isfinite().all() and first.scores.max().isfinite()):
        raise FeintError(f"{label} gives NaN or infinity on scene {scene.id}. Check its weights and normalisation.")
    if first.scores.shape[1] > 1 and (first.scores >= 0).all() and abs(first.scores.sum() - 1) < 1e-4:
        raise FeintError(
            f"{label} scores its candidates with probabilities. Return the logits from before the softmax."
        )
    return exposed, probe, first.action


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
