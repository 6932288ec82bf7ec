import pytest
import safetensors.torch
import torch

from feint import FeintError
from feint.core.weights import Weights, load_weights, save_weights

FORMAT = "feint-agent/1"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a.safetensors"
    save_weights(path, FORMAT, Weights("pong", {"stack": 2}, {"seed": 1}, {"w": torch.arange(100.0)}))
    return path


def test_weights_come_back_with_their_recipe(path):
    weights = load_weights(path, FORMAT)
    assert (weights.task, weights.config, weights.recipe) == ("pong", {"stack": 2}, {"seed": 1})
    assert weights.tensors["w"].tolist() == list(range(100))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-10], lambda b: b"", lambda b: b[:-1] + b"\x01", lambda b: b.replace(b'stack\\": 2', b'stack\\": 4')],
    ids=["cut short", "empty", "one byte of a tensor", "its configuration"],
)
def test_damage_is_noticed(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FeintError, match="damaged"):
        load_weights(path, FORMAT)


def test_another_kind_of_file_is_named(path):
    with pytest.raises(FeintError, match="holds feint-agent/1, where feint-world-model/1 is needed"):
        load_weights(path, "feint-world-model/1")
    safetensors.torch.save_file({"w": torch.ones(1)}, path)
    with pytest.raises(FeintError, match=r"FILE\.py:NAME"):
        load_weights(path, FORMAT)
