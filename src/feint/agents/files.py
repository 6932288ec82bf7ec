"""Agents trained by feint, on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from feint.agents.adapters import StackedModule
from feint.agents.believing import BelievingAgent
from feint.agents.networks import Network, NetworkConfig, PolicyNetwork, QNetwork
from feint.core.actions import Actions
from feint.core.model import Model
from feint.core.weights import Weights, load_weights, save_weights

FORMAT = "feint-agent/1"
DIRECTOR_FORMAT = "feint-director/1"


def save_agent(path: Path, network: Network, task: str, recipe: dict[str, Any], file_format: str = FORMAT) -> None:
    save_weights(path, file_format, Weights(task, asdict(network.config), recipe, network.state_dict()))


def load_agent(path: Path, task: str, file_format: str = FORMAT) -> Network:
    def build(config: dict[str, Any]) -> Network:
        return (PolicyNetwork if config.get("policy") else QNetwork)(NetworkConfig(**config))

    return load_weights(path, file_format).build(build, task)


def as_agent(network: Network, actions: Actions, stack: int | None = None) -> Model:
    """Where actions are continuous, a Q network scores those of the menu."""
    stack = stack or network.config.stack
    if not isinstance(network, QNetwork):
        return StackedModule(network, stack, "logits", actions.decide)
    decide = actions.pick if actions.limits else actions.decide
    return BelievingAgent(network, decide) if network.belief else StackedModule(network, stack, "q", decide)
