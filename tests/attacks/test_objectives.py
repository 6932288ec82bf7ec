import math

import pytest
import torch

from feint import Decision
from feint.attacks.objectives import clean_choice_log_odds, expected_harm, log_regret, regret

SCORES = torch.tensor([[0.0, math.log(3)]])


def test_expected_harm_weighs_by_the_softened_choice():
    harm = torch.tensor([[8.0, 4.0]])
    assert expected_harm(SCORES, harm).item() == pytest.approx(0.25 * 8 + 0.75 * 4)
    assert expected_harm(SCORES, harm, beta=2).item() == pytest.approx(0.1 * 8 + 0.9 * 4)


def test_cross_entropy_is_against_the_clean_choice():
    clean = Decision.greedy(torch.tensor([[1.0, 0.0]]))
    assert clean_choice_log_odds(Decision.greedy(SCORES), clean).item() == pytest.approx(math.log(0.25 / 0.75))


def test_regret_runs_from_the_best_choice_to_the_worst():
    assert regret(Decision.greedy(torch.tensor([[5.0, 1.0, 4.0]]))).tolist() == [[0, 1, 0.25]]


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_the_objective_does_not_depend_on_the_scores_scale(scale):
    clean = Decision.greedy(scale * torch.tensor([[1.0, 0.0]]))
    value = log_regret(Decision.greedy(scale * SCORES), clean, beta=1)
    assert value.item() == pytest.approx(math.log(0.75), abs=1e-4)
