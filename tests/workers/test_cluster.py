"""Ray contacts outside addresses as it starts, so it runs only where there is nothing but loopback."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# With its own process ids too, so that every process ends with the script.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
WITH_LOOPBACK = [*ISOLATED, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_a_two_node_cluster_with_no_shared_disk_gives_this_machines_results(tmp_path, repository):
    pytest.importorskip("ray")
    if not shutil.which("unshare"):
        pytest.skip("no network namespace can be made: unshare is missing")
    if (trial := subprocess.run([*WITH_LOOPBACK, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(f"no network namespace can be made: {trial.stderr.strip()}")
    (private := tmp_path / "private").mkdir()
    settings = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 bytes
        script = [sys.executable, Path(__file__).with_name("on_two_nodes.py"), private, short, repository / "examples"]
        ended = subprocess.run(
            [*WITH_LOOPBACK, *script], env=os.environ | settings, capture_output=True, text=True, timeout=420
        )
    assert ended.returncode == 0, ended.stderr[-4000:]
    found = json.loads(ended.stdout.splitlines()[-1])
    assert (found["nodes"], len(found["killed"]), found["seen"]) == (2, 1, [["0", []]])
    assert [n for study in found["there"] for n, _ in study] == [2] * 12
    assert found["there"] == found["here"]
