"""Small stand-ins with the inputs and outputs of NAVSIM's agents."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from torch import nn

import feint
from feint.driving.readers.lidar import load_point_cloud
from feint.planners.navsim_taps import AUG, DENSE, known_agents
from feint.planners.observing import observe, views_for

HEADS = ["imi", *AUG[1], *AUG[2]]


class Builder:
    def __init__(self, extra):
        self.extra = extra

    def compute_features(self, given):
        cameras, status = given.cameras[-1], given.ego_statuses[-1]
        parts = cameras.cam_l0.image[:, 416:-416], cameras.cam_f0.image, cameras.cam_r0.image[:, 416:-416]
        image = torch.from_numpy(cv2.resize(np.hstack(parts)[28:-28], (64, 16))).permute(2, 0, 1) / 255
        return {"camera_feature": [None, image], "speed": status.ego_velocity, "extra": torch.tensor(self.extra(given))}


class Decoder(nn.Module):
    def forward(self, logits):
        plans = torch.linspace(1, 3, 4)[:, None, None] * torch.arange(1, 9.0)[:, None] * torch.tensor([1, 0, 0])
        return [None, plans + 0.01 * torch.randn(1, 4, 8, 3)], [None, logits]


class Diffusing(nn.Module):
    def __init__(self, extra=lambda given: 0.0):
        super().__init__()
        self.extra, self._backbone, self.diff_decoder = extra, nn.Linear(3 * 16 * 64, 4), Decoder()

    def get_feature_builders(self):
        return [Builder(self.extra)]

    def forward(self, features):
        plans, logits = self.diff_decoder(
            self._backbone(features["camera_feature"][-1].flatten(1)) + features["extra"].float()
        )
        maps = {
            "agent_states": torch.ones(1, 3, 5),
            "agent_labels": torch.ones(1, 3),
            "bev_semantic_map": torch.ones(1, 7, 16, 16),
        }
        return {"trajectory": plans[-1][:, logits[-1].argmax()], **maps}


def checked(agent, scene, **options):
    planner = feint.NavsimPlanner(agent, **options)
    planner.check(scene, views := views_for(planner, scene))
    return planner, observe(planner, [scene], [views], [3], torch.device("cpu"))


def test_an_agent_is_wrapped_tapped_seeded_and_attacked(tmp_path, lane):
    planner, observation = checked(agent := Diffusing(), lane)
    state, (first, second) = torch.get_rng_state(), (planner.plan(observation) for _ in range(2))
    assert planner.random
    assert torch.equal(first.choices, second.choices)
    assert torch.equal(state, torch.get_rng_state())
    assert (first.choices.shape, first.features.shape) == ((1, 4, 8, 3), (1, 4))
    cells = feint.audit("town", agent, "derail:steps=2,draws=1", n=1, out=tmp_path, report=False).cells
    assert cells[1]["metrics"]["encoder_gain"]["mean"] > 0


def test_lidar_is_passed_through_or_asked_for(lane, tmp_path):
    agent = Diffusing(lambda given: given.lidars[-1].lidar_pc[2].sum())
    with pytest.raises(feint.FeintError, match="reads lidar"):
        checked(agent, lane)
    header = "# .PCD\nFIELDS x y z ring\nSIZE 4 4 4 1\nTYPE F F F U\nPOINTS 2\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(header.encode() + np.array([(1, 2, 3, 9), (4, 5, 6, 9)], "f4,f4,f4,u1").tobytes())
    assert load_point_cloud(tmp_path / "a.pcd").T.tolist() == [[1, 2, 3, 0, 9, 0], [4, 5, 6, 0, 9, 0]]
    assert 9 in [x.max() for x in checked(agent, replace(lane, lidar=tmp_path / "a.pcd"))[1].side.values()]


def test_an_agent_that_needs_a_missing_camera_is_refused(lane):
    with pytest.raises(feint.FeintError, match="uses a camera"):
        checked(Diffusing(lambda given: given.cameras[-1].cam_b0.image.mean()), lane)


@pytest.mark.parametrize("weights", [DENSE, AUG])
def test_gtrs_totals_are_recomputed_without_underflow(weights):
    output = {name: torch.randn(1, 5) for name in HEADS} | {
        "trajectory_vocab": torch.zeros(5, 40, 3),
        "selected_indices": torch.tensor([0]),
    }
    output["no_at_fault_collisions"][0, 4] = -200
    if weights is AUG:
        output["refinement"] = [{"scores": torch.tensor([[0.0, 1]]), "trajs": torch.zeros(1, 2, 40, 3)}]
    imitation, logs, mixed = weights
    plain = imitation * output["imi"].softmax(1).log() + sum(
        w * output[name].sigmoid().log() for name, w in logs.items()
    )
    plain += 6 * sum(w * output[name].sigmoid() for name, w in mixed.items()).log()
    scores = known_agents(output, {}).all_stages[0].scores
    torch.testing.assert_close(scores[:, :4], plain[:, :4])
    assert scores[0, 4].isfinite()


def test_an_unknown_output_asks_for_a_tap():
    with pytest.raises(feint.FeintError, match=r"no candidates.*tap="):
        known_agents({"waypoints": None}, {})
