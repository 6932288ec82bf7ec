import pytest
from torch import nn

from feint import FeintError
from feint.training import session
from feint.training.session import Training


def interrupted(out, monkeypatch):
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", -1)
    layer = nn.Linear(1, 1)
    for step in Training(out, {"seed": 0}, {"layer": layer}).steps(10, "test"):
        layer.bias.data.fill_(step)
        if step == 4:
            break


def test_training_resumes_after_its_last_finished_step(tmp_path, monkeypatch):
    interrupted(tmp_path / "a.safetensors", monkeypatch)
    layer = nn.Linear(1, 1)
    training = Training(tmp_path / "a.safetensors", {"seed": 0}, {"layer": layer})
    assert layer.bias.item() == 3
    assert list(training.steps(10, "test")) == list(range(4, 10))


def test_other_settings_never_take_over_a_checkpoint(tmp_path, monkeypatch):
    interrupted(tmp_path / "a.safetensors", monkeypatch)
    with pytest.raises(FeintError, match="different seed"):
        Training(tmp_path / "a.safetensors", {"seed": 1}, {"layer": nn.Linear(1, 1)})


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "a.safetensors.checkpoint").write_text("not a checkpoint")
    with pytest.raises(FeintError, match="damaged"):
        Training(tmp_path / "a.safetensors", {}, {})
