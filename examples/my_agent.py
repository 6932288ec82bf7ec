"""Your own network: `feint audit pong --model examples/my_agent.py:load --scores logits`.

The network is the usual Atari PPO policy. AGENT_WEIGHTS names a safetensors file saved from
pytorch-a2c-ppo-acktr's `Policy`; without it the weights are random, and so is the play.
"""

import os

from safetensors.torch import load_file
from torch import nn


def load() -> nn.Module:
    """Float [B, 4, 84, 84] in [0, 1], oldest frame first, to a logit for each of Pong's six actions."""
    network = nn.Sequential(
        nn.Conv2d(4, 32, 8, stride=4),
        nn.ReLU(),
        nn.Conv2d(32, 64, 4, stride=2),
        nn.ReLU(),
        nn.Conv2d(64, 32, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 512),
        nn.ReLU(),
        nn.Linear(512, 6),
    )
    if path := os.environ.get("AGENT_WEIGHTS"):
        policy = {name: tensor for name, tensor in load_file(path).items() if "critic" not in name}
        network.load_state_dict(
            {name.replace("base.main.", "").replace("dist.linear", "9"): tensor for name, tensor in policy.items()}
        )
    return network
