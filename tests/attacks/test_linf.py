import pytest
import torch
from torch import nn

from feint import ATTACKS, FeintError, Observation, Situation
from feint.agents.adapters import StackedModule
from feint.attacks.delivery import deliver
from feint.core.batch import Streams


def situation_for(model, true):
    nothing = torch.zeros(len(true.frame), dtype=torch.long)
    state = model.init(true)
    clean, _ = model.step(state, true, nothing)
    return Situation(true, true, nothing, nothing, model, state, clean, Streams.seeded([0], "attack"), None)


def test_pgd_on_a_linear_model_finds_the_worst_corner():
    layer = nn.Linear(4, 2, bias=False).requires_grad_(False)
    layer.weight.copy_(torch.tensor([[1.0, -1.0, 2.0, 1.0], [0, 0, 0, 0]]))
    true = Observation({"screen": torch.tensor([[[[0.5, 0.5], [0.5, 0.02]]]])})
    shown = ATTACKS.parse("pgd:eps=0.1").perturb(
        None, situation_for(StackedModule(nn.Sequential(nn.Flatten(), layer), 1), true)
    )
    assert shown.frame.flatten().tolist() == pytest.approx([0.4, 0.6, 0.4, 0.0])


def test_noise_is_as_large_as_its_budget_in_both_directions(agent):
    true = Observation({"screen": torch.full((1, 1, 84, 84), 0.5)})
    change = ATTACKS.parse("noise:eps=0.1").perturb(None, situation_for(agent, true)).frame - 0.5
    assert change.abs().min() == pytest.approx(0.1)
    assert change.mean().abs() < 0.01


def test_delivery_rounds_and_holds_each_camera_to_the_budget():
    true = Observation({"left": torch.zeros(1, 3, 2, 2), "front": torch.zeros(1, 3, 2, 2)}, {"speed": torch.ones(1)})

    def proposal(front):
        return Observation({"left": true.cameras["left"], "front": torch.full((1, 3, 2, 2), front)})

    shown = deliver(proposal(1.4 / 255), true, 1 / 255, float_frames=False)
    assert (shown.cameras["front"] * 255 == 1).all()
    assert shown.side is true.side
    with pytest.raises(FeintError, match="2/255, past its budget of 1/255"):
        deliver(proposal(1.6 / 255), true, 1 / 255, float_frames=False)
    with pytest.raises(FeintError, match="finite"):
        deliver(proposal(float("nan")), true, None, float_frames=False)
