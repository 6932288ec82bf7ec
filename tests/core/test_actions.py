import pytest
import torch

from feint.attacks.objectives import contrariness, divergence
from feint.core.actions import Actions

PEDALS = Actions(("throttle", "steering"), ((0.0, -2.0), (1.0, 2.0)))


def test_a_menu_crosses_few_dimensions_and_moves_many_one_at_a_time():
    assert sorted(PEDALS.menu().tolist()) == [[x, y] for x in (0, 0.5, 1) for y in (-2, 0, 2)]
    assert Actions(tuple("abcd"), ((-1,) * 4, (1,) * 4)).menu().abs().sum(1).tolist() == [0] + [1] * 8


def test_a_continuous_action_differs_past_a_twentieth_of_its_range():
    moved = torch.tensor([[0.04, 0.19], [0.06, 0.0], [0.0, -0.21]])
    assert PEDALS.differ(moved, torch.zeros(3, 2)).tolist() == [False, True, True]


def test_a_saturated_mean_is_clipped_and_keeps_its_gradient():
    mean = torch.tensor([[3.0, 1.0]], requires_grad=True)
    action = PEDALS.decide(mean).action
    assert (action.tolist(), torch.autograd.grad(action.sum(), mean)[0].tolist()) == ([[1, 1]], [[1, 1]])


def test_the_objectives_on_a_gaussian():
    clean = PEDALS.decide((torch.tensor([[0.2, 1.0]]), torch.tensor([0.1, 3.0])))
    moved = PEDALS.decide(torch.tensor([[0.6, -2.0]]))
    assert float(contrariness(moved, clean)) == pytest.approx((0.5 + 1) / 2)
    assert float(divergence(clean, moved)) == pytest.approx((16 + 1) / 2)
