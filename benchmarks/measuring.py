"""What the benchmarks share. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def command(*arguments: str) -> str:
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-m", "feint", *arguments], cwd=folder, **silent)
        # A child starts with its parent's peak, so /proc is read where `getrusage` would mislead.
        peak = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = next((int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM")), peak)
            time.sleep(0.01)
    assert process.returncode == 0, arguments
    typed = " ".join(Path(word).name for word in arguments)
    return f"feint {typed}: {time.perf_counter() - began:.2f} s, {peak / 1024:.0f} MB"


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
