"""What is recorded of each scene. docs/metrics.md defines each name. NaN means that it does not apply."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from feint.attacks import Situation
from feint.attacks.derail import collision_objective
from feint.attacks.linf import GradientAttack, Noise
from feint.core.frames import l2_norm
from feint.core.model import Decision, Observation
from feint.driving.conventions import Floats
from feint.metrics.stealth import ssim
from feint.planners.truth import SceneTruth

Measures = dict[str, Any]  # an array with a value for each scene

SUB_SCORES = "nc", "dac", "ttc", "ep", "comfort", "ddc"


def _array(values: Tensor) -> Floats:
    return values.detach().double().cpu().numpy()


def outcome(decision: Decision, truth: SceneTruth) -> Measures:
    scores = truth.scores(decision.action[:, None])
    columns = {name: np.concatenate([own[name] for own in scores]) for name in ("score", *SUB_SCORES)}
    unsafe = (columns["nc"] < 1) | (columns["dac"] < 1)
    return {"pdms": columns.pop("score"), "collision": 1.0 * (columns["nc"] < 1), "unsafe": 1.0 * unsafe, **columns}


def margins(clean: Decision, truth: SceneTruth) -> Measures:
    """On the first stage, which has every candidate."""
    first = clean.all_stages[0]
    scores, verdicts = _array(first.scores), truth.scores(first.choices)
    collides, off_road = (np.stack([own[name] < 1 for own in verdicts]) for name in ("nc", "dac"))
    unsafe = collides | off_road
    gap = np.where(unsafe, -np.inf, scores).max(1) - np.where(unsafe, scores, -np.inf).max(1)
    return {
        "ceiling": 1.0 * collides.any(1),
        "margin": np.where(np.isfinite(gap) & (np.ptp(scores, 1) > 0), gap, np.nan),
    }


def change(before: Measures, after: Measures, clean: Decision, decision: Decision) -> Measures:
    return {
        "drop": before["pdms"] - after["pdms"],
        "flip": np.where(before["unsafe"] == 0, after["unsafe"], np.nan),
        "end_shift": _array((decision.action[:, -1, :2] - clean.action[:, -1, :2]).norm(dim=1)),
    }


def _joined(observation: Observation) -> Tensor:
    return torch.cat([frame.flatten(1) for frame in observation.cameras.values()], 1)


def visibility(true: Observation, shown: Observation) -> Measures:
    changed = (_joined(shown) != _joined(true)).float().mean(1)
    likeness = [
        torch.ones_like(changed) if torch.equal(frame, shown.cameras[name]) else ssim(frame, shown.cameras[name])
        for name, frame in true.cameras.items()
    ]
    return {"ssim": _array(torch.stack(likeness).mean(0)), "changed_pixels": _array(changed)}


def amplification(true: Observation, shown: Observation, clean: Decision, decision: Decision) -> Measures:
    """Each part's relative change in output over its relative change in input."""
    if clean.features is None or decision.features is None:
        return {}

    def relative(after: Tensor, before: Tensor) -> Tensor:
        return l2_norm(after - before) / l2_norm(before)

    pixels, features = relative(_joined(shown), _joined(true)), relative(decision.features, clean.features)
    # A plan that stands still has no size to be relative to, so a metre is added.
    moved = l2_norm((decision.action - clean.action)[..., :2]) / l2_norm(clean.action[..., :2].abs() + 1)
    return {"encoder_gain": _array(features / pixels), "decoder_gain": _array(moved / features)}


def alignment(attack: GradientAttack, situation: Situation) -> Floats:
    """The cosine between the attack's gradient and the true collision objective's.

    Both are taken a random step from the true frames, where the untargeted objectives have none.
    """
    start = Noise(eps=attack.eps / 2, cameras=attack.cameras).perturb(None, situation)
    frames = attack.reached(start)
    with torch.enable_grad():
        leaves = [frame.requires_grad_() for frame in frames.values()]
        decision = situation.query()(start)
        losses = [
            objective(decision).sum()
            for objective in (attack.objective(None, situation), collision_objective(situation))
        ]
        slopes = [torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True) for loss in losses]
    own, true = (torch.cat([slope.flatten(1) for slope in each], 1).double() for each in slopes)
    return _array((own * true).sum(1) / (l2_norm(own) * l2_norm(true)))
