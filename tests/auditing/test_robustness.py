"""Kills, a full disk and a second process lose no finished trial, and change no result."""

import errno
import os
import random
import signal
import subprocess
import sys
import time

import pytest

import feint

OPTIONS = {"attacks": "noise", "n": 60, "group_size": 3, "report": False, "progress": False}
# It loads feint once and forks for each attempt, which spares twenty starts.
ATTEMPTS = f"""
import os, sys, feint
feint.audit("town", out=sys.argv[1] + "-warm", **{OPTIONS} | {{"n": 1}}, workers=1)
for _ in sys.stdin:
    if not (child := os.fork()):
        feint.audit("town", out=sys.argv[1], workers=1, **{OPTIONS})
        os._exit(0)
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def figures(folder, **options):
    return [(cell["n"], cell["metrics"]) for cell in feint.audit("town", out=folder, **OPTIONS | options).cells]


def stored(folder):
    return {path: path.read_bytes() for path in folder.glob("cells/*/*.json")}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return figures(tmp_path_factory.mktemp("whole"))


def test_twenty_kills_at_random_moments(tmp_path, whole):
    rng, kept, folder = random.Random(0), {}, tmp_path / "run"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ATTEMPTS, folder], **pipes) as parent:
        for _ in range(20):
            print(file=parent.stdin, flush=True)
            child, wanted = int(parent.stdout.readline()), len(kept) + rng.randrange(4)
            while len(list(folder.glob("cells/*/*.json"))) < wanted:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert int(parent.stdout.readline()) == -signal.SIGKILL
            assert stored(folder).items() >= kept.items()
            kept = stored(folder)
    assert 20 <= len(kept) < 180
    assert figures(folder) == whole
    assert stored(folder).items() >= kept.items()


def test_a_full_disk(tmp_path, whole, monkeypatch):
    room = iter(range(25))

    def fill(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fill)
        with pytest.raises(feint.FeintError, match="No space left on device"):
            figures(tmp_path)
    assert not list(tmp_path.rglob("*.tmp"))
    assert sum(cell["n"] for cell in feint.load_run(tmp_path).cells) > 10
    assert figures(tmp_path) == whole


def test_two_processes_on_one_folder(tmp_path, whole):
    command = [sys.executable, "-m", "feint", "audit", "town", "--attack", "noise", "-n", "60", "--group-size", "3"]
    both = [subprocess.Popen([*command, "--workers", "1", "--out", tmp_path]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert [(cell["n"], cell["metrics"]) for cell in feint.load_run(tmp_path).cells] == whole
