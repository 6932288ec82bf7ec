import json
import math
from pathlib import Path
from unittest import mock

import pytest
import safetensors.torch
import torch
from torch import nn

import feint
from feint.auditing.loading import load_planner
from feint.training.hardening_planners import margin_loss

OWN = """
from torch import nn

def load():
    return nn.Sequential(nn.Conv2d(2, 4, 8, 4), nn.ReLU(), nn.Flatten(), nn.Linear(1600, 6))
"""


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr("feint.training.hardening_agents.GAMES", 4)
    monkeypatch.setattr("feint.api.hardening.SCENES", 2)
    monkeypatch.setattr("feint.auditing.validity.checked", lambda manifest, *_: manifest)


def test_the_margin_counts_only_good_plans_against_unsafe_ones():
    scores, pdms = torch.tensor([[2.0, 9.0, 1.0]] * 2), torch.tensor([[1.0, 0.5, 0.0]] * 2)
    unsafe = torch.tensor([[False, False, True], [False, False, False]])
    assert margin_loss(scores, pdms, unsafe).tolist() == pytest.approx([math.log(2), 0])


def test_a_module_of_ones_own_comes_back_as_a_state_dict(feint_cli):
    Path("my net.py").write_text(OWN)
    short = "-n", 1, "--max-steps", 5, "--json"
    status, out, err = feint_cli("harden", "pong", "--model", "my net.py:load", "--updates", 3, *short)
    assert status == 0
    _, before, _, after = json.loads(out)
    assert (before["model"], after["model"]) == ("before", "after")
    assert after["metrics"] != before["metrics"]

    (path,) = Path("models").iterdir()
    network = nn.Sequential(nn.Conv2d(2, 4, 8, 4), nn.ReLU(), nn.Flatten(), nn.Linear(1600, 6))
    network.load_state_dict(safetensors.torch.load_file(path))
    assert f"--model 'my net.py:load+{path}'" in err
    again = json.loads(feint_cli("audit", "pong", "--model", f"my net.py:load+{path}", "--attack", "pgd", *short)[1])
    assert again[1]["metrics"] == after["metrics"]
    status, _, err = feint_cli("harden", "pong", "--model", "my net.py:load")
    assert (status, "does not overwrite" in err) == (2, True)


def test_a_stop_during_the_audit_loses_no_training(tmp_path):
    options = {"updates": 2, "n": 1, "max_steps": 2, "out": tmp_path / "m", "run": tmp_path, "report": False}
    with mock.patch("feint.api.hardening.audit", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        feint.harden("freeway", **options)
    written = (tmp_path / "m/freeway-dqn-hardened.safetensors").stat().st_mtime_ns
    with mock.patch("feint.api.hardening.audit"):
        hardened = feint.harden("freeway", **options)
    assert list((tmp_path / "m").iterdir()) == [hardened.path]
    assert hardened.path.stat().st_mtime_ns == written


def test_a_planner_is_saved_as_a_planner(tmp_path):
    options = {"updates": 2, "n": 1, "out": tmp_path, "run": tmp_path, "report": False, "progress": False}
    hardened = feint.harden("town", "zoo:two-stage", "derail:steps=1", **options)
    before, after = (load_planner(x, torch.device("cpu"))[0].network for x in ("zoo:two-stage", hardened.model))
    assert not torch.equal(before.encoder.out.weight, after.encoder.out.weight)
    assert torch.equal(before.head.vocabulary, after.head.vocabulary)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pong --attack derail-patch", "cannot be hardened against"),
        ("pong --out new.zip", "saved as a .safetensors"),
        ("pong --updates 0", "updates=0"),
        ("town --model zoo:blind", "no camera"),
    ],
)
def test_a_mistake_is_refused_before_training(feint_cli, arguments, message):
    status, _, err = feint_cli("harden", *arguments.split())
    assert (status, message in err) == (2, True)
