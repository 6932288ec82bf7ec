import json
import subprocess
import sys
from pathlib import Path

import pytest

SHORT = ("-n", 2, "--max-steps", 5)
MODELS = """
import torch
from torch import nn

def network(actions=6, stack=4, last=nn.Identity()):
    return nn.Sequential(nn.Conv2d(stack, 2, 8, 4), nn.Flatten(), nn.Linear(800, actions), last)

class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
    def forward(self, x):
        return self.function(x)

def chatty():
    print("loading")
    return network()

def eighteen_actions(): return network(actions=18)
def wrong_size(): return nn.Sequential(nn.Conv2d(4, 2, 8, 4), nn.Flatten(), nn.Linear(64, 6))
def probabilities(): return network(last=nn.Softmax(1))
def nan(): return network(last=Apply(lambda x: x * float("nan")))
def a_tuple(): return network(last=Apply(lambda x: (x, x)))
def one_hot(): return network(last=Apply(lambda x: 2.0 * torch.eye(6)[x.argmax(1)]))
def batched(): return network(last=Apply(lambda x: x + len(x)))
def counting(calls=iter(range(99))): return network(last=Apply(lambda x: x + next(calls)))
def nothing(): pass
def damaged(): return torch.load("models.py")
"""


@pytest.mark.parametrize(
    ("module", "heavy"), [("cli.main", ("torch", "numpy", "pydantic")), ("api.auditing", ("highway_env", "pandas"))]
)
def test_a_start_imports_only_what_it_needs(module, heavy):
    check = f"import sys, feint.{module}; sys.exit(any(x in sys.modules for x in {heavy}))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_command_that_trains_ends_quietly():
    start = "from feint.core.processes import spare_full_collections; spare_full_collections()"
    train = "import torch; torch.optim.Adam(torch.nn.Linear(1, 1).parameters())"
    assert subprocess.run([sys.executable, "-c", f"{start}; {train}"], capture_output=True, check=True).stderr == b""


def test_json_holds_one_object_a_cell_and_nothing_else(feint_cli):
    Path("models.py").write_text(MODELS)
    options = ("--attack", "PGD:eps=2/255", "--defence", "none", "--defence", "predictor", "--json")
    status, out, _ = feint_cli("audit", "pong", "--model", "models.py:chatty", *options, *SHORT)
    cells = json.loads(out)
    assert status == 0
    assert [(cell["model"], cell["attack"], cell["defence"], cell["n"], cell["steps"]) for cell in cells] == [
        ("models.py:chatty", attack, defence, 2, 10)
        for defence in ("none", "predictor")
        for attack in ("none", "PGD:eps=2/255")
    ]
    assert cells[1]["seconds"] > 0
    assert cells[1]["metrics"]["return"] == {"mean": 0, "low": 0, "high": 0}
    assert 0.9 < cells[1]["metrics"]["ssim"]["mean"] < 1
    assert json.loads(feint_cli("report", "runs/pong", "--json")[1]) == cells


def test_report_can_come_later(feint_cli):
    feint_cli("audit", "freeway", "--attack", "none", "--no-report", "--out", "run", *SHORT)
    assert not Path("run/report.html").exists()
    status, out, _ = feint_cli("report", "run")
    assert status == 0
    assert "Blind baseline" in out
    assert "feint audit: freeway" in Path("run/report.html").read_text()


def test_list_names_everything(feint_cli):
    out = feint_cli("list")[1]
    assert all(name in out for name in ("freeway", "zoo:dqn", "shift-i-paper", "eps=1/255", "predictor"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pnog", "Did you mean 'pong'"),
        ("pong:name=chess", "Unknown pong option 'name'"),
        ("pong --model zoo:dqm", "Did you mean 'zoo:dqn'"),
        ("pong --model agent.pt", "FILE.py:NAME"),
        ("pong --model missing.py:load", "no file missing.py"),
        ("pong --model models.py:load", "no function 'load'"),
        ("pong --model models.py:nothing", "gave a NoneType"),
        ("pong --model models.py:damaged", "at models.py, line"),
        ("pong --model models.py:eighteen_actions", "pong has 6 actions"),
        ("pong --model models.py:wrong_size", "[B, stack, 84, 84]"),
        ("pong --model models.py:network --stack 1", "check --stack"),
        ("pong --model models.py:a_tuple", "one tensor"),
        ("pong --model models.py:probabilities", "gives probabilities"),
        ("pong --model models.py:nan", "NaN"),
        ("pong --model models.py:one_hot --attack pgd", "no usable gradient"),
        ("pong --model models.py:batched", "differently alone and in a batch"),
        ("pong --model models.py:counting", "Keep no state"),
        ("pong --sweep eps=1/255,2/255", "no options to sweep"),
        ("pong --attack pgd:eps=8", "eps=8/255"),
        ("pong --attack pgd:eps=0.5/255", "under one grey level"),
        ("pong --defence shield", "median, predictor"),
        ("pong --world-model models.py", "damaged"),
        ("pong --scores probabilities", "'q' or 'logits'"),
        ("pong -n 0", "n=0"),
        ("pong --device tpu", "Unknown device"),
        ("pong --device cuda:99", "sees no device"),
        ("pong --out models.py/run", "Cannot write to the folder"),
    ],
)
def test_a_mistake_gets_a_short_message_before_any_trial(feint_cli, arguments, message):
    Path("models.py").write_text(MODELS)
    status, out, err = feint_cli("audit", *arguments.split())
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1
    assert not Path("runs").exists()
