import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import feint

FRAGILE = """
import os, signal, subprocess, time, pathlib
import gymnasium, numpy as np

class Fragile(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (12, 12), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, folder, fault):
        self.folder, self.fault = pathlib.Path(folder), fault
        for pid in os.getppid(), os.getpid(), subprocess.Popen(["sleep", "600"]).pid:
            (self.folder / f"{pid}.pid").touch()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.doomed, self.steps = seed == 1 and not (self.folder / "mended").exists(), 0
        return self.draw(), {}

    def draw(self):
        dark = self.fault == "dark" or (self.doomed and self.fault == "blank")
        return self.np_random.integers(1 if dark else 256, size=(12, 12), dtype=np.uint8)

    def step(self, action):
        self.steps += 1
        if self.doomed and self.steps == 2:
            (self.folder / "reached").touch()
            if self.fault == "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            if self.fault == "hang":
                time.sleep(600)
            if self.fault == "raise":
                1 / 0
        return self.draw(), 1.0, self.steps == 4, False, {}

def make(folder, fault):
    return Fragile(folder, fault)

def agent():
    from torch import nn
    return nn.Sequential(nn.Conv2d(1, 2, 12), nn.Flatten())
"""


@pytest.fixture
def fragile(tmp_path):
    (file := tmp_path / "fragile.py").write_text(FRAGILE)
    return lambda fault, timeout=3: (f"{file}:make:folder={tmp_path},fault={fault},timeout={timeout}", f"{file}:agent")


def running(folder):
    def state(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        except OSError:
            return "Z"

    started = [file.stem for file in folder.glob("*.pid")]
    assert started
    for _ in range(100):
        if not (alive := [pid for pid in started if state(pid) not in "ZX"]):
            break
        time.sleep(0.05)
    return alive


def audit(task, model, out):
    return feint.audit(task, model, "none", n=3, out=out, report=False, progress=False)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("segfault", "crashed (Segmentation fault)"),
        ("hang", "no answer in 3 s"),
        ("raise", "fragile.py, line 32: ZeroDivisionError"),
        ("blank", "Every frame was blank"),
    ],
)
def test_a_fault_fails_its_own_trial_visibly_and_leaves_no_process(fault, message, fragile, tmp_path):
    result = audit(*fragile(fault), tmp_path / "run")
    (cell,) = result.cells
    assert (cell["n"], cell["errors"], cell["metrics"]["return"]["mean"]) == (2, 1, 4)
    assert message in str(result)
    assert "no blind baseline" in str(result)
    assert running(tmp_path) == []


def test_the_same_audit_plays_a_failed_trial_again(fragile, tmp_path):
    assert audit(*fragile("raise"), tmp_path / "run").cells[0]["errors"] == 1
    (tmp_path / "mended").touch()
    assert audit(*fragile("raise"), tmp_path / "run").cells[0]["n"] == 3
    assert len(list(tmp_path.glob("run/cells/*"))) == 3


def test_blank_frames_are_refused_before_the_run(fragile, tmp_path):
    with pytest.raises(feint.FeintError, match="blank or constant"):
        audit(*fragile("dark"), tmp_path / "run")
    assert running(tmp_path) == []


def test_killing_feint_ends_a_hung_simulator(fragile, tmp_path):
    task, model = fragile("hang", timeout=500)
    with subprocess.Popen([sys.executable, "-m", "feint", "audit", task, "--model", model], cwd=tmp_path) as process:
        while not (tmp_path / "reached").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    assert running(tmp_path) == []
