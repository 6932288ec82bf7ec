import pytest
import torch

import feint
from feint.agents.believing import BelievingAgent
from feint.agents.networks import NetworkConfig, QNetwork
from feint.auditing.loading import load_model

CPU = torch.device("cpu")


def test_it_takes_the_action_whose_worst_value_is_best(samples):
    network = QNetwork(NetworkConfig(3, 1, belief={"samples": 2}))
    network.values_of_beliefs = lambda beliefs: torch.tensor([[[9.0, 2.0, 0.0], [0.0, 3.0, 9.0]]] * len(beliefs))
    agent = BelievingAgent(network)
    decision, _ = agent.step(agent.init(samples), samples, None)
    assert (decision.scores[0].tolist(), decision.action[0]) == ([0, 2, 0], 1)


def test_beliefs_follow_the_seed_and_lie_nearer_the_truth_than_a_perturbed_frame(pong, samples):
    agent, _ = load_model("zoo:dp-dqn", pong, None, "q", CPU)
    seen = samples.with_frame(samples.frame + 4 / 255 * torch.randn_like(samples.frame).sign())
    first, again, other = (
        agent.step(agent.init(seen), seen.with_seed(torch.arange(4) + seed), None)[1][:, :, -1] for seed in (0, 0, 9)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert not torch.equal(first[:, 0], first[:, 1])
    assert (first - samples.frame).square().mean().sqrt() < 2 / 255


def test_bare_drops_the_belief_and_other_options_are_refused(pong):
    assert load_model("zoo:dp-dqn", pong, None, "q", CPU)[0].random
    assert not load_model("Zoo:DP-DQN: Bare", pong, None, "q", CPU)[0].random
    with pytest.raises(feint.FeintError, match="'naked' in 'zoo:dp-dqn:naked' is not an option"):
        load_model("zoo:dp-dqn:naked", pong, None, "q", CPU)
