"""Run by test_cluster.py, in namespaces of its own. It prints what it found as JSON."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import ray
from PIL import Image

import feint
from feint.core.progress import progress_bars
from feint.driving.camera.render import render
from feint.workers.cluster import ray_lines
from feint.workers.jobs import Bar, Job
from feint.workers.pool import Pool
from feint.workers.remote import Remote

RAY = Path(sys.executable).with_name("ray")
ADDRESS = "127.0.0.1:6399"
STUDY = """
n = 2
group_size = 1
max_steps = 12
detectors = "none"
[[parts]]
tasks = "pong"
models = ["zoo:dqn", "mine.py:load"]
attacks = ["shift-o", "pgd:steps=2"]
[[parts]]
tasks = "my_env.py:make"
models = "my_env.py:agent"
stack = 1
attacks = "pgd:steps=2"
"""
SCENES = 'tasks = ["town", "scenes:scenes"]\nattacks = "derail:steps=2"\nn = 2\ngroup_size = 1'


def start_node(private, *options):
    """It sees an empty folder in place of the caller's."""
    command = [RAY, "start", "--num-cpus=1", "--node-ip-address=127.0.0.1"]
    command += ["--object-store-memory=100000000", "--disable-usage-stats", *options]
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private]
    subprocess.run([*hiding, *command], check=True, cwd="/", stdout=2)


def write_files(examples):
    shutil.copy(examples / "my_env.py", "my_env.py")
    Path("neighbour.py").write_text("def halved(x):\n    return x / 2\n")
    Path("mine.py").write_text(
        "from torch import nn\nimport neighbour\n"
        "class Net(nn.Sequential):\n    def forward(self, x):\n        return super().forward(neighbour.halved(x))\n"
        "def load():\n    return Net(nn.Conv2d(1, 2, 8, 4), nn.Flatten(), nn.Linear(800, 6))\n"
    )
    Path("scenes").mkdir()
    for index, scene in enumerate(feint.driving.scenes("town", 2, seed=3)):
        cameras = {}
        for name, view in render(scene).items():
            Image.fromarray(view.pixels).save(image := Path(f"scenes/{index}-{name}.png").absolute())
            cameras[name] = type(view.camera)(**vars(view.camera) | {"image": image})
        feint.driving.save_scene(type(scene)(**vars(scene) | {"cameras": cameras}), f"scenes/{index}.json")
    Path("agents.toml").write_text(STUDY)
    Path("scenes.toml").write_text(SCENES)


def kill_a_worker(folder, killed):
    while not list(folder.glob("cells/*/*.json")):
        time.sleep(0.02)
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        if not killed and b"feint.workers.helper" in command.read_bytes():
            killed.append(int(command.parent.name))
            os.kill(killed[0], signal.SIGKILL)


def what_a_gpu_worker_sees(private):
    def work(_, reporter):
        reporter.result([os.environ["CUDA_VISIBLE_DEVICES"], sorted(map(str, private.iterdir()))])

    seen = []
    with ray_lines(ADDRESS, None, on_gpus=True) as lines:
        pool = Pool([Remote(line, own_disk=True) for line in lines], works_here=False)
        pool.run([Job("Looking", None, work, Bar(progress_bars(False), ""), seen.append)])
        pool.close()
    return seen


def figures(study, **options):
    cells = feint.run(study, progress=False, report=False, **options).cells
    return [[cell["n"], cell["metrics"]] for cell in cells]


def main(private, temporary, examples):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
    start_node(private, "--head", "--port=6399", "--include-dashboard=false", f"--temp-dir={temporary}")
    start_node(private, f"--address={ADDRESS}", "--num-gpus=1")
    os.chdir(private)
    write_files(examples)
    killed, studies = [], ("agents.toml", "scenes.toml")
    threading.Thread(target=kill_a_worker, args=(private / "there", killed), daemon=True).start()
    found = {"there": [figures(study, out="there", ray=ADDRESS) for study in studies], "killed": killed}
    found["here"] = [figures(study, out="here", workers=1) for study in studies]
    ray.init(ADDRESS)
    print(json.dumps(found | {"nodes": len(ray.nodes()), "seen": what_a_gpu_worker_sees(private)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
