import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch import nn

import feint


def audit(out, **options):
    defaults = {"attacks": "noise:eps=8/255", "n": 2, "max_steps": 25, "report": False, "progress": False}
    return feint.audit("pong", out=out, **(defaults | options))


def figures(result):
    return [cell["metrics"] for cell in result.cells]


def stored(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.glob("cells/*/*.json")}


def small_network():
    return nn.Sequential(nn.Conv2d(1, 2, 8, 4), nn.Dropout(), nn.Flatten(), nn.Linear(800, 6))


def test_the_same_call_plays_nothing_again(tmp_path, monkeypatch):
    first = audit(tmp_path)
    monkeypatch.setattr("feint.auditing.runner.play", None)
    assert audit(tmp_path, attacks="NOISE:eps=16/510", workers=1).cells[1]["metrics"] == first.cells[1]["metrics"]


@pytest.mark.parametrize(
    "change", [{"attacks": "noise:eps=9/255"}, {"max_steps": 26}, {"n": 1}, {"float_frames": True}]
)
def test_a_changed_setting_neither_reuses_nor_overwrites(tmp_path, change):
    first = audit(tmp_path)
    before = stored(tmp_path)
    second = audit(tmp_path, **change)
    assert second.cells[1]["seconds"] != first.cells[1]["seconds"]
    assert stored(tmp_path).items() > before.items()
    assert feint.load_run(tmp_path).cells == second.cells
    assert feint.load_run(tmp_path, first.summary.manifest.id).cells == first.cells


def test_changed_weights_are_a_new_cell_and_the_model_comes_back_unchanged(tmp_path):
    network = small_network()
    first = audit(tmp_path, model=network, attacks="pgd:steps=1")
    assert network.training
    assert all(parameter.requires_grad and parameter.grad is None for parameter in network.parameters())
    network[0].weight.data[0, 0, 0, 0] += 1e-6
    second = audit(tmp_path, model=network, attacks="pgd:steps=1")
    assert not {cell.key for cell in first.summary.manifest.cells} & {
        cell.key for cell in second.summary.manifest.cells
    }


def test_a_model_that_leans_on_a_changed_global_stays_in_this_process(tmp_path, only_helpers_play, capsys):
    (tmp_path / "gain_of_mine.py").write_text("GAIN = 1")
    (tmp_path / "mine.py").write_text(
        "import gain_of_mine\nfrom torch import nn\n"
        "class Net(nn.Conv2d):\n"
        "    def forward(self, x):\n        return gain_of_mine.GAIN * super().forward(x).flatten(1)\n"
        "def load():\n    gain_of_mine.GAIN = -1\n    return Net(1, 6, 84)\n"
    )
    assert audit(tmp_path, model=f"{tmp_path}/mine.py:load", workers=2, max_steps=2).cells[1]["n"] == 2
    assert "It answers differently there" in capsys.readouterr().err


def test_a_model_annotated_with_names_that_only_a_type_checker_sees(tmp_path, only_helpers_play, capsys):
    (tmp_path / "mine.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Conv2d):\n    last: Tensor\n"
        "    def forward(self, x: Tensor) -> Tensor:\n        return super().forward(x).flatten(1)\n"
        "def load() -> Module:\n    return Net(1, 6, 84)\n"
    )
    assert audit(tmp_path, model=f"{tmp_path}/mine.py:load", workers=2, max_steps=2, n=1).cells[1]["n"] == 1
    assert "one core" not in capsys.readouterr().err


def test_results_do_not_depend_on_workers_or_the_global_generator(tmp_path, only_helpers_play):
    options = {"attacks": ["shift-i", "pgd:steps=2"], "n": 4, "group_size": 2}
    one = audit(tmp_path / "one", workers=1, **options)
    before = torch.manual_seed(5).get_state()
    assert figures(audit(tmp_path / "two", workers=2, **options)) == figures(one)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("stop", [pytest.param(signal.SIGKILL, marks=pytest.mark.slow), signal.SIGINT])
def test_a_stopped_run_keeps_its_trials_and_resumes_to_the_same_result(tmp_path, stop):
    options = "pong --attack noise:eps=8/255 -n 4 --max-steps 25 --group-size 1 --workers 1 --out"
    command = [sys.executable, "-m", "feint", "audit", *options.split(), tmp_path / "run"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while not stored(tmp_path / "run") and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    kept = stored(tmp_path / "run")
    assert kept
    assert "have not run" in repr(feint.load_run(tmp_path / "run"))
    resumed = audit(tmp_path / "run", n=4, group_size=1)
    assert stored(tmp_path / "run").items() > kept.items()
    assert figures(resumed) == figures(audit(tmp_path / "whole", n=4, group_size=1))


def test_damaged_and_newer_records_are_named(tmp_path):
    audit(tmp_path, attacks="none")
    record = next(tmp_path.glob("cells/*/*.json"))
    record.write_text(json.dumps({"format": "feint-run/2"}))
    with pytest.raises(feint.FeintError, match="Upgrade feint"):
        feint.load_run(tmp_path)
    record.write_text("{")
    with pytest.raises(feint.FeintError, match=f"{record.name} is damaged"):
        feint.load_run(tmp_path)


def test_a_run_in_the_first_released_format_opens_whole(repository, tmp_path):
    result = feint.load_run(shutil.copytree(repository / "tests/data/feint-run-1", tmp_path / "run"))
    assert [(cell["attack"], cell["n"], cell["steps"]) for cell in result.cells] == [("none", 1, 8), ("frozen", 1, 8)]
    assert result.cells[1]["metrics"]["attacked"]["mean"] == 7 / 8
    assert result.summary.blind.score.mean == 0
    assert "data-sheet" in result.write_report().read_text()


def test_it_runs_on_processors_without_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    result = audit(tmp_path, attacks="shift-o", n=1, max_steps=70)
    assert result.summary.manifest.cells[1].settings["device"] == "cpu torch.float32"
    assert result.cells[1]["metrics"]["deviation"]["mean"] > 0.5


@pytest.mark.parametrize(
    ("attack", "ignore", "steps"),
    [("shift-o", False, [3, 6]), ("shift-o", True, [3, 3]), ("shift-o:steps=1", False, [1, 1])],
)
def test_defaults_follow_the_defence_aimed_at_and_yield_to_typed_options(tmp_path, attack, ignore, steps):
    options = {"n": 1, "max_steps": 1, "ignore_defence": ignore, "report": False, "progress": False}
    cells = feint.audit(
        "freeway", "zoo:dqn", attack, ["none", "Predictor"], out=tmp_path, **options
    ).summary.manifest.cells
    assert [cell.settings["attack"]["steps"] for cell in cells if cell.attack != "none"] == steps


def test_a_users_attack_is_one_registration(tmp_path, monkeypatch):
    monkeypatch.setattr(feint.ATTACKS, "_entries", dict(feint.ATTACKS))

    @feint.ATTACKS.register("dim", "Darkens the frame")
    @dataclass(frozen=True, kw_only=True)
    class Dim(feint.Attack):
        gain: float = 0.5

        def perturb(self, memory, situation):
            return situation.true.with_frame(situation.true.frame * self.gain)

    frame = audit(tmp_path, attacks="dim:gain=0.2,rate=0.5").to_frame().set_index("attack")
    assert 0 < frame.loc["dim:gain=0.2,rate=0.5", "attacked"] <= 0.5
    assert frame.loc["dim:gain=0.2,rate=0.5", "ssim_high"] < 0.5 < frame.loc["none", "ssim_low"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_every_attack_runs_on_cuda(tmp_path):
    attacks = [f"{name}:rate=0.5" for name, _ in feint.ATTACKS if "agents" in feint.ATTACKS.parse(name).benches]
    result = audit(
        tmp_path,
        attacks=attacks,
        defences=["none", "predictor"],
        device="cuda",
        survival=True,
        max_steps=40,
        scores="logits",
    )
    assert all(cell["n"] == 2 and 0 < cell["metrics"]["ssim"]["mean"] <= 1 for cell in result.cells)
