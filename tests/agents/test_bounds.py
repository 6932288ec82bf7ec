import pytest
import torch
from torch import nn

from feint.agents.adapters import StackedModule
from feint.agents.bounds import around, propagate, sequential_bounds
from feint.agents.networks import NetworkConfig, QNetwork


def linear(weight, bias):
    layer = nn.Linear(len(weight[0]), len(weight))
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer


def test_a_box_through_a_layer_and_a_relu_by_hand():
    layer = linear([[1.0, -2.0], [1.0, 1.0], [-1.0, -1.0]], [0.0, 0.0, 0.0])
    box = propagate([layer, nn.ReLU()], around(torch.tensor([[2.0, 1.0]]), 0.5))
    assert box.low.tolist() == [[0, 2, 0]]
    assert box.high.tolist() == [[1.5, 4, 0]]


@pytest.mark.parametrize(("eps", "certified"), [(0.49, True), (0.51, False)])
def test_what_two_scores_share_cancels_in_their_difference(eps, certified):
    module = nn.Sequential(linear([[100.0, 1.0], [100.0, -1.0]], [0.0, 0.0]))
    answer = StackedModule(module, 1).certified(torch.tensor([[3.0, 0.5]]), torch.tensor([0]), eps)
    assert answer.tolist() == [certified]


def test_an_action_is_reachable_unless_another_surely_beats_it():
    bounds = sequential_bounds(linear([[1.0], [0.0], [0.0]], [0.0, 0.75, 0.25]), torch.tensor([[1.0]]), 0.5)
    assert bounds.reachable().tolist() == [[True, True, False]]


@torch.no_grad()
def test_a_q_networks_bounds_hold_its_scores_and_close_on_them():
    network, frames, eps = QNetwork(NetworkConfig(4, 2)), torch.rand(3, 2, 84, 84), 1e-5
    assert torch.allclose(network.bounds(frames, 0).scores.high, network(frames), atol=1e-4)
    bounds = network.bounds(frames, eps)
    for _ in range(5):
        scores = network(frames + eps * torch.randn_like(frames).sign())
        assert ((bounds.scores.low <= scores) & (scores <= bounds.scores.high)).all()
        assert (scores[:, :, None] - scores[:, None] <= bounds.greatest_leads()).all()


def test_nothing_is_certified_of_a_module_that_may_do_anything():
    class Scaled(nn.Sequential):
        def forward(self, x):
            return super().forward(255 * x)

    hooked = nn.Sequential(nn.Linear(2, 2))
    hooked.register_forward_pre_hook(lambda _, inputs: 255 * inputs[0])
    for module in (Scaled(nn.Linear(2, 2)), hooked, nn.Sequential(nn.Tanh(), nn.Linear(2, 2))):
        assert sequential_bounds(module, torch.zeros(1, 2), 0.1) is None
