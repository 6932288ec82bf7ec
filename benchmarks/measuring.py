"""What the benchmarks share. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the first process's peak

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


def cost_of(python_arguments: Sequence[object]) -> Cost:
    """Of a fresh Python, in an empty folder."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as said:
        words = [sys.executable, *map(str, python_arguments)]
        process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=said)
        # A child starts with its parent's peak, so /proc is read where `getrusage` would mislead.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = next((int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM")), peak)
            time.sleep(0.01 + (time.perf_counter() - began) / 200)  # steady polling would take 4% of a core
        said.seek(0)
        assert process.returncode == 0, (words, said.read()[-2000:])
    return Cost(time.perf_counter() - began, peak / 1024)


def command(*arguments: str) -> str:
    return f"feint {' '.join(Path(word).name for word in arguments)}: {cost_of(['-m', 'feint', *arguments])}"


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
