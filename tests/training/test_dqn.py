import numpy as np
import pytest
import torch

from feint import FeintError
from feint.agents.networks import NetworkConfig, QNetwork
from feint.core.actions import Actions
from feint.training.exploration import Explorer
from feint.training.learning import n_step_target
from feint.training.methods import METHODS
from feint.training.replay import Replay


def test_n_step_targets_stop_at_the_end_of_a_game():
    rewards = torch.tensor([[1.0, 2.0, 4.0]] * 2)
    ended = torch.tensor([[False, False, False], [False, True, False]])
    assert n_step_target(rewards, ended, torch.tensor([8.0, 8.0]), 0.5).tolist() == [4, 2]


def test_windows_are_consecutive_steps_of_one_game_after_the_ring_wraps():
    replay = Replay(capacity=20, games=2, frame_shape=(1,))
    for step in range(27):
        marks = torch.tensor([step, 100 + step])
        replay.add(marks[:, None].to(torch.uint8), marks, torch.zeros(2), torch.zeros(2, dtype=torch.bool))
    positions = replay.sample(200, 4, np.random.default_rng(0))
    marks = replay.frames(positions)[..., 0].long()
    assert (marks.diff() == 1).all()
    assert ((marks % 100).min(), (marks % 100).max()) == (17, 26)
    assert torch.equal(replay.transitions(positions).actions, marks)


def test_a_stack_holds_no_frame_of_an_earlier_episode():
    replay = Replay(capacity=6, games=1, frame_shape=(1,))
    for step in range(6):
        replay.add(torch.tensor([[step]]), torch.zeros(1), torch.zeros(1), torch.tensor([step in (0, 2)]))
    assert replay.stacks(torch.arange(6).unfold(0, 3, 1)).tolist() == [[1, 1, 2], [3, 3, 3], [3, 3, 4], [3, 4, 5]]


@pytest.mark.parametrize(("epsilon", "explores"), [(0, False), (1, True)])
def test_epsilon_decides_whether_the_greedy_action_is_kept(epsilon, explores):
    explorer = Explorer(50, Actions(tuple("abc")), np.random.default_rng(0))
    assert ((explorer.act(torch.full((50,), 7), epsilon) != 7) == explores).all()


def test_a_widened_network_keeps_its_choices_and_never_makes_the_others():
    narrow, frames = QNetwork(NetworkConfig(2, 1)), torch.rand(16, 1, 84, 84)
    assert torch.equal(narrow.widened([1, 3], 5)(frames).argmax(1), 1 + 2 * narrow(frames).argmax(1))


def test_actions_are_picked_by_name(pong):
    assert METHODS.parse("dqn:actions=Left+noop").places(pong.actions) == [0, 3]
    with pytest.raises(FeintError, match="Unknown action 'up'"):
        METHODS.parse("dqn:actions=up").places(pong.actions)
