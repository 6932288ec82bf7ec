"""Where DiffusionDrive and GTRS keep their candidates and scores."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from feint.core.errors import FeintError
from feint.core.model import Decision, Surroundings

# From the agent's output, and the last output of each hooked module, to its decision.
Tap = Callable[[Mapping[str, Any], Mapping[str, Any]], Decision]

HOOKED = "diff_decoder", "_backbone", "image_encoder"
NC, DAC, DDC = "no_at_fault_collisions", "drivable_area_compliance", "driving_direction_compliance"
TLC, TTC, EP = "traffic_light_compliance", "time_to_collision_within_bound", "ego_progress"
LK, HC = "lane_keeping", "history_comfort"
# GTRS leaves its total out of the output: the weights of imitation, of the logarithms, and within the last logarithm.
DENSE = 0.03, {TLC: 0.1, NC: 0.1, DAC: 0.9, DDC: 0.2}, {TTC: 7, EP: 7, LK: 3}
AUG = 0.02, {TLC: 0.1, NC: 0.5, DAC: 0.5, DDC: 0.3}, {TTC: 5, EP: 5, LK: 2, HC: 1}
NOT_ROAD = 0, 2  # DiffusionDrive's background and walkway classes


def known_agents(output: Mapping[str, Any], hooked: Mapping[str, Any]) -> Decision:
    if "diff_decoder" in hooked:
        plans, logits = hooked["diff_decoder"]
        return Decision.best_of(logits[-1], plans[-1], surroundings=partial(_transfuser_surroundings, output))
    if "refinement" in output:
        last = output["refinement"][-1]
        return Decision.best_of(last["scores"], last["trajs"], stages=(_vocabulary(output, *AUG),))
    if "imi" in output and "trajectory_vocab" in output:
        return _vocabulary(output, *DENSE)
    plans = output["dp_pred"] if "dp_pred" in output else output.get("trajectory")
    if not isinstance(plans, Tensor):
        raise FeintError(
            f"The agent gives no candidates: its output has {', '.join(output)}, but no 'trajectory'. "
            "Supply feint.NavsimPlanner(agent, tap=lambda output, hooked: feint.Decision.best_of(scores, plans))."
        )
    plans = plans if plans.dim() == 4 else plans[:, None]
    return Decision.best_of(plans.new_zeros(plans.shape[:2]), plans)


def _vocabulary(output: Mapping[str, Any], imitation: float, logs: dict[str, float], mixed: dict[str, int]) -> Decision:
    scores = imitation * output["imi"].log_softmax(-1) + sum(w * logsigmoid(output[name]) for name, w in logs.items())
    terms = [logsigmoid(output[name]) + scores.new_tensor(weight).log() for name, weight in mixed.items()]
    scores = scores + 6 * torch.stack(terms).logsumexp(0)
    return Decision(scores, output["trajectory_vocab"].expand(len(scores), -1, -1, -1), output["selected_indices"])


def _transfuser_surroundings(output: Mapping[str, Any]) -> Surroundings:
    """It predicts where vehicles are now, and a map of the 32 m ahead."""
    boxes = torch.cat([output["agent_states"][..., :2], output["agent_labels"].sigmoid()[..., None]], -1)
    road = 1 - output["bev_semantic_map"].softmax(1)[:, NOT_ROAD].sum(1)
    return Surroundings(boxes[:, None].expand(-1, 8, -1, -1), road, (0, 32, -32, 32))
