"""Agents trained by feint, on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from feint.agents.networks import QNetwork, QNetworkConfig
from feint.core.weights import Weights, load_weights, save_weights

FORMAT = "feint-agent/1"
DIRECTOR_FORMAT = "feint-director/1"


def save_agent(path: Path, network: QNetwork, task: str, recipe: dict[str, Any], file_format: str = FORMAT) -> None:
    save_weights(path, file_format, Weights(task, asdict(network.config), recipe, network.state_dict()))


def load_agent(path: Path, task: str, file_format: str = FORMAT) -> QNetwork:
    return load_weights(path, file_format).build(lambda config: QNetwork(QNetworkConfig(**config)), task)
