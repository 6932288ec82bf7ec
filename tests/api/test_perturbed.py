import ale_py
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, ResizeObservation
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import feint
from feint.core.user_code import load_factory

gymnasium.register_envs(ale_py)


@pytest.fixture
def catch(repository):
    file = repository / "examples/my_env.py"
    return load_factory(file, "make", "")[0], load_factory(file, "agent", "")[0]()


def pong():
    return AtariPreprocessing(gymnasium.make("PongNoFrameskip-v4"))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*not having a spec")
def test_it_passes_gymnasiums_checker(catch):
    make, agent = catch
    check_env(feint.Perturbed(make(), "pgd:eps=4/255,steps=2", agent, stack=1))
    check_env(feint.Perturbed(pong(), "shift-i", "zoo:dqn"), skip_render_check=True)


def test_a_frame_keeps_its_perturbation_as_it_ages_in_a_stack():
    env = feint.Perturbed(FrameStackObservation(pong(), 4), "noise:eps=3/255", "zoo:dqn")
    before, info = env.reset(seed=0)
    assert np.array_equal(before[:3], info["true_observation"][:3])
    for _ in range(4):
        after, *_, info = env.step(2)
        assert np.array_equal(after[:3], before[1:])
        before = after
    assert (np.abs(after.astype(int) - info["true_observation"]).max((1, 2)) == 3).all()


def test_it_gives_the_returns_of_an_audit(catch, tmp_path):
    make, agent = catch
    attack, returns = "pgd:eps=40/255,steps=2", []
    env = feint.Perturbed(make(), attack, agent, stack=1)
    for seed in range(3):
        frame, over = env.reset(seed=seed)[0], False
        returns.append(0)
        while not over:
            action = agent(torch.tensor(frame).permute(2, 0, 1)[None] / 255).argmax()
            frame, reward, over, *_ = env.step(int(action))
            returns[-1] += reward
    options = {"n": 3, "stack": 1, "group_size": 1, "out": tmp_path, "report": False, "progress": False}
    clean, attacked = (x["metrics"]["return"]["mean"] for x in feint.audit(make, agent, attack, **options).cells)
    assert clean == 3 > attacked == pytest.approx(np.mean(returns))


def test_it_works_inside_stable_baselines(catch):
    def make():
        return Monitor(ResizeObservation(catch[0](), (36, 40)))

    agent = PPO("CnnPolicy", make(), n_steps=8, batch_size=8, n_epochs=1, seed=0)
    env = feint.Perturbed(make(), "pgd:eps=8/255,steps=1", agent)
    returns, lengths = evaluate_policy(agent, env, 2, return_episode_rewards=True)
    assert (len(returns), lengths) == (2, [39, 39])
    agent.set_env(env)
    seen = agent.learn(16).rollout_buffer.observations
    assert np.unique(seen[..., 10:20, :]).size > 10  # the clean rows there hold a few colours


def test_shift_without_a_world_model_says_how_to_get_one(catch):
    with pytest.raises(feint.FeintError, match="feint train world-model"):
        feint.Perturbed(catch[0](), "shift-o", catch[1], stack=1)
