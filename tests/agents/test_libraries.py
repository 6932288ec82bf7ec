import base64
import json
import pickle
import zipfile
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack
from torch import nn

import feint
from feint import FeintError
from feint.agents.hosted import actions_of
from feint.agents.tasks import observe
from feint.api.perturbed import _Wrapped
from feint.auditing.checks import check_model, noise_frames
from feint.auditing.loading import load_model
from feint.auditing.saving import saver_for
from feint.core.batch import take

CPU = torch.device("cpu")
STEPS, GAMES = 6, 3
CONTROLS = Box(np.float32([-1, 0]), np.float32([1, 0.02]))


class Static(gymnasium.Env):
    def __init__(self, colours, actions, size=(40, 48)):
        self.observation_space, self.action_space = Box(0, 255, (*size, colours), np.uint8), actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        coarse = self.np_random.integers(256, size=(4, 4, self.observation_space.shape[2]), dtype=np.uint8)
        return coarse.repeat(10, 0).repeat(12, 1), 0, False, False, {}


def task_of(colours, actions, size=(40, 48)):
    return _Wrapped("static", actions_of(actions), (colours, *size))


def saved(algorithm, path, colours=1, actions=None, stack=2, policy="CnnPolicy", **policy_kwargs):
    env = VecFrameStack(DummyVecEnv([lambda: Static(colours, actions or Discrete(5))] * GAMES), stack)
    small = {"buffer_size": 10} if algorithm is DQN else {"n_steps": 64}
    agent = algorithm(policy, env, policy_kwargs=policy_kwargs, seed=0, **small)
    for weights in agent.policy.parameters():  # so that the action depends on the frame, which at first it hardly does
        rows = torch.randn_like(weights).view(len(weights), -1)
        weights.data = ((rows - rows.mean(1, keepdim=True)) * 2 / rows.shape[1] ** 0.5).view_as(weights)
    agent.save(path)
    return agent, env


CASES = {
    "DQN": (DQN, {}),
    "DQN with layers": (DQN, {"net_arch": [16], "activation_fn": nn.ELU}),
    "DQN on raw pixels": (DQN, {"policy": "MlpPolicy", "normalize_images": False}),
    "A2C in colour": (A2C, {"colours": 3, "net_arch": [16]}),
    "PPO with two extractors": (PPO, {"share_features_extractor": False, "stack": 4}),
    "Gaussian PPO": (PPO, {"actions": CONTROLS}),
    "RecurrentPPO": (RecurrentPPO, {"policy": "CnnLstmPolicy", "n_lstm_layers": 3, "stack": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_actions_equal_stable_baselines_own(case, tmp_path):
    algorithm, options = CASES[case]
    agent, env = saved(algorithm, tmp_path / "agent", **options)
    colours = options.get("colours", 1)
    model, _ = load_model(f"SB3: {tmp_path / 'agent'}", task_of(colours, env.action_space), None, "q", CPU)
    stacks, memory, state, taken = env.reset(), None, None, []
    for step in range(STEPS):
        theirs, memory = agent.predict(stacks, memory, deterministic=True)
        seen = observe(torch.tensor(stacks[..., -colours:]).permute(0, 3, 1, 2), CPU)
        decision, state = model.step(state if step else model.init(seen), seen, None)
        assert decision.action.numpy() == pytest.approx(theirs, abs=1e-4)
        stacks = env.step(theirs)[0]
        taken += map(str, theirs)
    assert len(set(taken)) > 1


def test_no_pickle_in_the_zip_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    saved(PPO, tmp_path / "agent")
    with zipfile.ZipFile(tmp_path / "agent.zip") as honest:
        data, weights = json.loads(honest.read("data")), honest.read("policy.pth")
    for entry in data.values():
        if isinstance(entry, dict) and ":serialized:" in entry:
            entry[":serialized:"] = base64.b64encode(pickle.dumps(Trap())).decode()
    for name, policy in {"data.zip": weights, "both.zip": pickle.dumps(Trap(), 2)}.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("data", json.dumps(data))
            archive.writestr("policy.pth", policy)
    assert load_model(f"sb3:{tmp_path}/data.zip", task_of(1, Discrete(5)), None, "q", CPU)[0].stack == 2
    with pytest.raises(FeintError, match="damaged"):
        load_model(f"sb3:{tmp_path}/both.zip", task_of(1, Discrete(5)), None, "q", CPU)
    assert not (tmp_path / "sprung").exists()


class OwnEyes(NatureCNN):
    pass


@pytest.mark.parametrize(
    ("options", "task", "message"),
    [
        ({}, task_of(1, Discrete(6)), "trained with 5 actions"),
        ({}, task_of(1, CONTROLS), "trained with 5 actions"),
        ({"actions": CONTROLS}, task_of(1, Box(-1, 1, (2,))), "continuous actions from"),
        ({}, task_of(3, Discrete(5)), "grey=true,size=48x40"),
        ({}, task_of(1, Discrete(5), (84, 84)), "48x40 grey frames, but static gives 84x84"),
        ({"features_extractor_class": OwnEyes}, task_of(1, Discrete(5)), "OwnEyes"),
    ],
)
def test_an_agent_from_another_setting_is_refused(options, task, message, tmp_path):
    saved(PPO, tmp_path / "agent", **options)
    with pytest.raises(FeintError, match=message):
        load_model(f"sb3:{tmp_path}/agent.zip", task, None, "q", CPU)


def nature(stack, *more):
    layers = nn.Conv2d(stack, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)
    maps = [part for layer in layers for part in (layer, nn.ReLU())]
    return nn.Sequential(*maps, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), *more)


def cleanrl_agent(kind):
    """Modules under the names that CleanRL's scripts give them, and what those scripts compute."""
    agent, memory = nn.Module(), SimpleNamespace(state=None)
    if kind in ("dqn", "c51"):
        agent.network = nature(4, nn.Linear(512, 6 if kind == "dqn" else 6 * 11))
        if kind == "dqn":
            return agent, agent.network
        agent.register_buffer("atoms", torch.linspace(-10, 10, 11))
        return agent, lambda x: agent.network(x).view(-1, 6, 11).softmax(2) @ agent.atoms
    width = 128 if kind == "lstm" else 512
    agent.network, agent.actor, agent.critic = (
        nature(1 if kind == "lstm" else 4),
        nn.Linear(width, 6),
        nn.Linear(width, 1),
    )
    if kind == "ppo":
        return agent, lambda x: agent.actor(agent.network(x))
    agent.lstm = nn.LSTM(512, 128)

    def scores(x):
        hidden, memory.state = agent.lstm(agent.network(x[:, -1:])[None], memory.state)
        return agent.actor(hidden[0])

    return agent, scores


@pytest.mark.parametrize("kind", ["dqn", "c51", "ppo", "lstm"])
def test_cleanrls_networks_are_rebuilt_from_their_state_dicts(kind, pong, tmp_path):
    agent, scores = cleanrl_agent(kind)
    weights = {"model_weights": agent.state_dict(), "args": {"n_atoms": 11}} if kind == "c51" else agent.state_dict()
    torch.save(weights, tmp_path / "a.cleanrl_model")
    model, _ = load_model(f"cleanrl:{tmp_path}/a.cleanrl_model", pong, None, "q", CPU)
    frames = torch.randint(256, (2, 3, 84, 84), dtype=torch.uint8)
    state = model.init(observe(frames[:, :1], CPU))
    for step in range(3):
        decision, state = model.step(state, observe(frames[:, step : step + 1], CPU), None)
        expected = scores(frames[:, [max(0, step - age) for age in (3, 2, 1, 0)]] / 255)
        assert torch.allclose(decision.scores, expected, atol=1e-5)
    assert model.score_kind == ("q" if kind in ("dqn", "c51") else "logits")


@pytest.mark.parametrize("kind", ["c51", "lstm"])
def test_a_hardened_cleanrl_agent_loads_into_the_network_that_it_came_from(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("feint.training.hardening_agents.GAMES", 2)
    monkeypatch.setattr("feint.api.hardening.audit", lambda *_, **__: None)
    agent, _ = cleanrl_agent(kind)
    weights = {"model_weights": agent.state_dict(), "args": {"n_atoms": 11}} if kind == "c51" else agent.state_dict()
    torch.save(weights, tmp_path / "a.pt")
    before = agent.network[0].weight.clone()
    saved = torch.load(feint.harden("pong", f"cleanrl:{tmp_path}/a.pt", updates=2, out=tmp_path).path)
    agent.load_state_dict(saved["model_weights"] if kind == "c51" else saved)
    assert 0 < (agent.network[0].weight - before).abs().max() < 0.01


@pytest.mark.parametrize(
    ("content", "message"), [(nn.Linear(2, 2), "more than tensors"), (nn.Linear(2, 2).state_dict(), "FILE.py:NAME")]
)
def test_another_kind_of_file_is_refused(content, message, pong, tmp_path):
    torch.save(content, tmp_path / "a.pt")
    with pytest.raises(FeintError, match=message):
        load_model(f"cleanrl:{tmp_path}/a.pt", pong, None, "q", CPU)


@pytest.mark.parametrize("layer", [nn.LSTM(16, 6, 2), nn.GRUCell(16, 6)], ids=str)
def test_a_recurrent_module_keeps_each_trials_memory_when_another_leaves(layer, pong):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.eyes, self.layer = nn.Conv2d(1, 16, 84), layer

        def forward(self, frames, memory=None):
            features = self.eyes(frames).flatten(1)
            if isinstance(self.layer, nn.GRUCell):
                return (memory := self.layer(features, memory)), memory
            output, memory = self.layer(features[None], memory)
            return output[0], memory

    model, frames = load_model(Recurrent(), pong, None, "q", CPU)[0], noise_frames(pong, CPU)
    check_model("it", model, pong, frames)
    first, state = model.step(model.init(frames), frames, None)
    second, rows = model.step(state, frames, None)[0], torch.tensor([1, 3])
    assert not torch.allclose(first.scores, second.scores, atol=1e-3)
    assert torch.allclose(model.step(*take((state, frames), rows), None)[0].scores, second.scores[rows], atol=1e-5)


@pytest.mark.parametrize("case", ["DQN", "Gaussian PPO", "RecurrentPPO"])
def test_stable_baselines_loads_the_weights_that_feint_changed(case, tmp_path):
    algorithm, options = CASES[case]
    agent, env = saved(algorithm, tmp_path / "agent", **options)
    model, _ = load_model(source := f"sb3:{tmp_path}/agent.zip", task_of(1, env.action_space), None, "q", CPU)
    for weights in model.module.parameters():
        weights.neg_()
    saver_for(source, model, "static").save(tmp_path / "new.zip", {})
    before, after = agent.policy.state_dict(), algorithm.load(tmp_path / "new.zip").policy.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert all(torch.equal(after[name], -before[name]) for name in changed)
    assert len({after[name].data_ptr() for name in changed}) == sum(bool(x.any()) for x in model.module.parameters())
