import torch
from hypothesis import given
from hypothesis import strategies as st

from feint.attacks.schedule import ImportanceGate


def attacked_steps(importances, rate):
    gate, attacked = ImportanceGate.empty(1, torch.device("cpu")), []
    for importance in importances:
        attack, gate = gate.decide(torch.tensor([float(importance)]), rate, torch.tensor([True]))
        attacked.append(bool(attack))
    return attacked


def test_the_budget_goes_to_the_important_steps():
    assert attacked_steps([1, 2, 3, 9, 1, 2, 3, 9], 0.25) == [False, False, False, True] * 2


def test_an_important_step_waits_for_budget():
    assert attacked_steps([1, 2, 3, 4, 5, 6], 0.5) == [False, True] * 3


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=40), st.floats(0, 1))
def test_the_rate_is_never_exceeded(importances, rate):
    attacked = attacked_steps(importances, rate)
    assert all(sum(attacked[:steps]) <= rate * steps for steps in range(len(attacked) + 1))
