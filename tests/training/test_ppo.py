import pytest
import torch

from feint.agents.tasks import Simulator
from feint.api.perturbed import _Wrapped
from feint.core.actions import Actions
from feint.training.ppo import Ppo, advantages, clipped_gain, train_ppo


def test_advantages_stop_at_the_end_of_an_episode():
    rewards, values = torch.tensor([[1.0, 1.0], [2.0, 2.0]]), torch.tensor([[0.0, 0.0], [4.0, 4.0], [8.0, 8.0]])
    ended = torch.tensor([[False, True], [False, False]])
    assert advantages(rewards, values, ended, 0.5, 0.5).tolist() == [[3.5, 1], [2, 2]]


def test_the_clip_caps_gains_and_not_losses():
    gains = clipped_gain(torch.tensor([2.0, 2.0, 0.5, 0.5]), torch.tensor([1.0, -1.0, 1.0, -1.0]))
    assert gains.tolist() == pytest.approx([1.2, -2, 0.5, -0.8])


class Lamp(Simulator):
    """The right action is the lamp's brightness."""

    def step(self, actions):
        rewards = -(actions.view(-1).float() - self.frames[:, 0, 0, 0] / 255).abs()
        self.frames = (127 * torch.randint(3, (len(actions), 1, 1, 1), dtype=torch.uint8)).expand_as(self.frames)
        return rewards, torch.ones(len(actions), dtype=torch.bool)


class LampTask(_Wrapped):
    def start(self, seeds, once=False):
        return Lamp(torch.zeros(len(seeds), *self.shape, dtype=torch.uint8))


@pytest.mark.parametrize("actions", [Actions(("off", "on")), Actions(("level",), ((0.0,), (1.0,)))], ids=str)
def test_it_learns_to_answer_what_it_sees(actions, tmp_path, monkeypatch):
    monkeypatch.setattr("feint.training.ppo.ROLLOUT", 128)
    network, _ = train_ppo(
        LampTask("lamp", actions, (1, 36, 36)), Ppo(), 2560, 1, 0, tmp_path / "a", torch.device("cpu"), None
    )
    frames = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 36, 36)
    assert actions.decide(network(frames)).action.flatten().tolist() == pytest.approx([0, 1], abs=0.25)


def test_it_starts_from_a_dqns_value_and_choices(pong, agent, samples, tmp_path):
    network, _ = train_ppo(pong, Ppo(rate=1e-9), 16, 2, 0, tmp_path / "a", torch.device("cpu"), agent.module)
    logits, value = network.with_value(stack := agent.init(samples))
    assert torch.allclose(value, agent.module(stack).mean(1), atol=1e-3)
    assert torch.equal(logits.argmax(1), agent.module(stack).argmax(1))
