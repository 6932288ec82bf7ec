import math

import pytest
import torch

from feint import Decision, Surroundings
from feint.attacks.harm import Harm
from feint.attacks.objectives import log_expected_harm


def straight(speed, drift=0.0):
    times = torch.arange(1, 9) / 2
    return torch.stack([speed * times, drift * times, torch.zeros(8)], -1)


PLANS = torch.stack([straight(3), straight(7), straight(3, 2), straight(12, 3)])[None]
CAR = torch.tensor([24.0, 0, 1]).expand(1, 8, 1, 3)
ROAD = (torch.linspace(-15.5, 15.5, 32).abs() < 3).float().expand(1, 64, -1)


@pytest.mark.parametrize("believed", [Surroundings(CAR, ROAD, (0, 64, -16, 16)), Surroundings()])
def test_each_loss_picks_out_its_own_kind_of_plan(believed):
    collision, off_road, speed = (
        Harm.given([name], PLANS[:, 0], believed)(PLANS)[0] for name in ("collision", "off-road", "speed")
    )
    assert (collision.argmax(), speed.argmax()) == (1, 3)
    assert off_road[2:].min() > off_road[:2].max() + 2


def test_harm_pulls_a_lone_plan_towards_the_obstacle():
    plan = straight(3)[None, None].requires_grad_()
    Harm.given(["collision"], PLANS[:, 0], Surroundings(CAR))(plan).sum().backward()
    assert plan.grad[0, 0, -1, 0] > 0


def test_expected_harm_adds_up_the_stages():
    harms = torch.tensor([[0.2, 1.0]])
    early = Decision.best_of(torch.tensor([[math.log(3), 0]]), harms)
    late = Decision.best_of(torch.zeros(1, 2), harms, stages=(early,))
    assert log_expected_harm(late, torch.log).exp() == pytest.approx((0.75 * 0.2 + 0.25) * 0.6)
