from contextlib import closing

import ale_py
import gymnasium
import numpy as np
import pytest
import torch

from feint.agents.atari import STARTS, AtariTask, noop_start
from feint.training.player import Player


def test_thirty_seeds_get_thirty_starts():
    assert len({noop_start(seed) for seed in range(5, 5 + STARTS)}) == STARTS


@pytest.mark.parametrize("name", ["pong", "freeway"])
def test_frames_actions_and_rewards_are_gymnasiums(name):
    gymnasium.register_envs(ale_py)
    raw = gymnasium.make(f"ALE/{name.title()}-v5", frameskip=1, repeat_action_probability=0.0)
    assert tuple(raw.unwrapped.get_action_meanings()) == AtariTask(name).actions.names
    reference = gymnasium.wrappers.AtariPreprocessing(raw, noop_max=0)
    reference.reset(seed=0)
    for _ in range(noop_start(3)):
        raw.step(0)
    ours = AtariTask(name).start([3])
    for action in np.random.default_rng(0).integers(len(AtariTask(name).actions), size=80):
        frame, reward, *_ = reference.step(action)
        assert ours.step(torch.tensor([action]))[0].item() == reward
        assert np.abs(ours.frames[0, 0].numpy().astype(int) - frame).max() <= 1


def test_a_sticky_game_depends_on_its_seed_alone():
    def last_frame(seeds):
        simulator = AtariTask("pong", sticky=0.25).start(seeds)
        for step in range(60):
            simulator.step(torch.full((len(seeds),), 2 + step % 2))
        return simulator.frames[-1]

    assert torch.equal(last_frame([1, 7]), last_frame([7]))
    assert not torch.equal(last_frame([7]), last_frame([7 + STARTS]))


def test_a_lost_life_ends_a_learners_episode_but_not_the_game():
    task = AtariTask("roadrunner")
    player = Player(task, task.start, 1, 2, np.random.default_rng(0))
    while not player.step(torch.zeros(1, dtype=torch.long))[1]:
        pass
    assert player.note == ""


def test_used_emulators_play_as_new_ones_do():
    def frames(seeds):
        with closing(AtariTask("pong", sticky=0.4).start(seeds)) as games:
            return torch.stack(
                [games.frames, *(games.step(torch.tensor([i % 6] * 2)) and games.frames for i in range(80))]
            )

    new = frames([0, 3])
    assert not torch.equal(frames([5, 6]), new)
    assert torch.equal(frames([0, 3]), new)
