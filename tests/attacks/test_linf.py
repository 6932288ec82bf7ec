from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.distributions import Categorical, kl_divergence

from feint import ATTACKS, Decision, FeintError, Observation, Situation
from feint.agents.adapters import StackedModule
from feint.attacks.delivery import deliver
from feint.attacks.objectives import divergence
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


def linear_agent(weights, scores="q"):
    layer = nn.Linear(len(weights[0]), len(weights), bias=False).requires_grad_(False)
    layer.weight.copy_(torch.tensor(weights))
    return StackedModule(nn.Sequential(nn.Flatten(), layer), 1, scores)


GREY = Observation({"screen": torch.full((1, 1, 1, 2), 0.5)})


def test_minbest_is_one_full_step_from_the_true_frame():
    shown = ATTACKS.parse("minbest:eps=0.1").perturb(None, situation_for(linear_agent([[2.0, 0], [0, 0]]), GREY))
    assert shown.frame.flatten().tolist() == pytest.approx([0.4, 0.5])


def test_mad_ends_in_a_corner_that_changes_the_distribution_and_refuses_q_values():
    attack, weights = ATTACKS.parse("mad:eps=0.1"), [[1.0, -1], [0, 0]]
    change = attack.perturb(None, situation_for(linear_agent(weights, "logits"), GREY)).frame.flatten() - 0.5
    assert (change[0] - change[1]).abs() == pytest.approx(0.2)
    with pytest.raises(FeintError, match="Use pgd or minbest"):
        attack.check(linear_agent(weights))


def test_the_divergence_is_torchs():
    before, after = (Decision.greedy(torch.randn(3, 4)) for _ in range(2))
    wanted = kl_divergence(Categorical(logits=before.scores), Categorical(logits=after.scores))
    torch.testing.assert_close(divergence(before, after), wanted)


@pytest.mark.parametrize(
    ("text", "changes"), [("pa-ad:eps=0.1", [0.1, 0.1, 0.1]), ("pa-ad-tc:eps=0.1,change=0.04", [0.04, 0.08, 0.1])]
)
def test_the_actor_pushes_towards_the_directors_action(text, changes):
    victim, director = linear_agent([[1.0, 0], [0, 0], [0, 0.5]]), linear_agent([[0.0, 0], [0, 0], [1, 1]])
    attack, situation = replace(ATTACKS.parse(text), director=director), situation_for(victim, GREY)
    state = attack.init(GREY, None)
    for change in changes:
        shown, state = attack.step(state, situation)
        assert shown.frame.flatten().tolist() == pytest.approx([0.5 - change, 0.5 + change])


def test_a_coupled_change_under_a_grey_level_is_refused():
    with pytest.raises(FeintError, match="change=1/255 or more"):
        ATTACKS.parse("pa-ad-tc:change=0.5/255").on_grey_levels()
