import pytest
import torch

from feint.agents.atari import AtariTask
from feint.training.dqn import DQNConfig, Variant, train_dqn
from feint.training.methods import METHODS

CPU = torch.device("cpu")
METHOD_TEXTS = ["sa-dqn", "sa-dqn:inner=pgd", "wocar-dqn", "car-dqn", "car-dqn:inner=pgd", "dp-dqn:steps=2"]


def fine_tune(text, natural, out):
    task, config = AtariTask("pong"), DQNConfig(frames=24, seed=0, stack=2, games=2, batch=4, warm_up=80)
    return train_dqn(task, config, out, CPU, Variant(task.start, {}, METHODS.parse(text), natural))[0]


@pytest.mark.parametrize("text", METHOD_TEXTS)
def test_each_method_learns_on_a_copy_and_resumes(text, agent, tmp_path):
    natural = agent.module
    before = natural.head.weight.clone()
    tuned = fine_tune(text, natural, tmp_path / "a")
    assert all(torch.isfinite(weights).all() for weights in tuned.parameters())
    assert not torch.equal(tuned.head.weight, before)
    assert torch.equal(natural.head.weight, before)
    resumed = fine_tune(text, natural, tmp_path / "a")  # from the checkpoint of the last step
    assert all(map(torch.equal, resumed.state_dict().values(), tuned.state_dict().values(), strict=True))
