import copy
import math

import numpy as np
import pytest
import torch
from torch import nn

from feint.agents.bounds import Box, ScoreBounds, around, propagate
from feint.agents.networks import GAIN
from feint.training import robust, tightening
from feint.training.pessimistic import pessimistic_value


def test_the_hinge_is_zero_once_the_action_leads_by_the_margin():
    values = torch.tensor([[3.0, 1.0, 0.0], [1.0, 0.0, 1.5]])
    threats = robust.threat(values, torch.tensor([0, 0]))
    assert threats.tolist() == [-2, 0.5]
    assert robust.hinge(threats, margin=1) == pytest.approx((0 + math.log(1 + 1.5)) / 2)


def test_the_worst_error_is_at_the_far_end_of_the_taken_actions_interval():
    values = Box(torch.tensor([[9.0, 1.0], [2.0, 9.0]]), torch.tensor([[9.0, 0.25], [1.0, 9.0]]))
    errors = robust.furthest_error(values, torch.tensor([1, 0]), torch.tensor([1.25, 0.0]))
    assert errors.expm1().tolist() == pytest.approx([0.5**2 / 2, 3 - 0.5])


def test_the_soft_maximum_weighs_each_loss_by_a_constant():
    losses = torch.tensor([0.0, math.log(3)], requires_grad=True)
    robust.soft_maximum(losses, temperature=1).backward()
    assert losses.grad.tolist() == pytest.approx([0.25, 0.75])


def test_pgd_finds_the_corner_of_a_linear_loss_and_keeps_to_real_pixels():
    slope, frames = torch.tensor([1.0, -1.0, 1.0]), torch.tensor([[0.5, 0.5, 0.95]])
    found = robust.ascend(lambda x: x @ slope, frames, 0.1, np.random.default_rng(0))
    assert found[0].tolist() == pytest.approx([0.6, 0.4, 1])


def test_wocars_critic_fears_only_the_actions_within_reach():
    class Agent:
        def bounds(self, state, eps):
            return ScoreBounds(around(state, eps), torch.eye(3), torch.zeros(3))

    state, costs = torch.tensor([[1.0, 0.9, 0.0]]), lambda _: torch.tensor([[5.0, 2.0, -7.0]])
    assert [robust.worst_value(Agent(), costs, state, eps).item() for eps in (0.01, 0.1, 0.6)] == [5, 2, -7]


def test_dp_dqns_target_is_the_worst_that_a_belief_would_choose():
    beliefs = torch.tensor([[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]])
    assert pessimistic_value(torch.tensor([[5.0, 2.0, -7.0]]), beliefs).tolist() == [2]


def test_a_silenced_network_ignores_any_small_change_to_the_background(agent):
    network, eps = copy.deepcopy(agent.module), 2 / 255
    background = around(torch.zeros(1, 2, 84, 84), GAIN * eps)
    assert propagate(network.convolutions, background).high.max() > 1
    tightening.silence_background(network, eps)
    assert propagate(network.convolutions, background).high.max() < 1e-4


def test_pruning_keeps_each_units_largest_weights(agent):
    network = copy.deepcopy(agent.module)
    tightening.prune(network)
    for before, after in zip(agent.module.convolutions, network.convolutions, strict=True):
        if isinstance(after, nn.Conv2d):
            assert (after.weight != 0).float().mean() == pytest.approx(tightening.KEPT, abs=0.01)
            assert torch.equal(after.weight.abs().amax((1, 2, 3)), before.weight.abs().amax((1, 2, 3)))
