"""The driving bench's speed beside NAVSIM's scorer, in one run: `make bench`.

NAVSIM was timed on one Argoverse 2 scene, against a yardstick (one fixed sort) that is timed again here. That scene is
read from FEINT_TEST_DATA. Without it a `town` scene stands in, and no ratio is given.
"""

import copy
import os
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import command, keep_to_one_core

from feint import driving

NAVSIM = {1: 0.085, 4096: 45}  # yardsticks, by the number of plans


def seconds(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=5)) / number


def yardstick() -> float:
    return seconds(lambda: np.sort(np.random.default_rng(0).random(2_000_000), kind="stable"))


def scene_and_plans() -> tuple[driving.Scene, np.ndarray, bool]:
    if "FEINT_TEST_DATA" in os.environ:
        folder = Path(os.environ["FEINT_TEST_DATA"], "pdm/av2-3bffdcff-050")
        return driving.load_scene(folder), np.load(folder / "plans.npy"), True
    scene = next(driving.scenes("town"))
    return scene, driving.pdm_closed(scene) * np.linspace(0, 2, 256)[:, None, None], False


def time_commands(scene: driving.Scene, plans: np.ndarray) -> None:
    with tempfile.TemporaryDirectory() as folder:
        driving.save_scene(scene, f"{folder}/scene.json")
        for count in (1, 4096, 40_960):
            np.save(f"{folder}/{count}.npy", np.resize(plans, (count, 40, 3)))
            print(command("score", f"{folder}/scene.json", f"{folder}/{count}.npy"))
    for count in ("100", "1000"):
        print(command("score", "town", "pdm-closed", "-n", count))
    for model, count in (("vocabulary", "20"), ("vocabulary", "200"), ("diffusion", "200")):
        print(command("audit", "town", "--model", f"zoo:{model}", "--attack", "derail", "-n", count), flush=True)


def time_scoring(scene: driving.Scene, plans: np.ndarray, comparable: bool) -> None:
    unit = yardstick()
    print(f"yardstick {1000 * unit:.0f} ms")
    for metric in ("pdms", "epdms"):
        for count in (1, 256, 4096, 65_536):
            batch = np.resize(plans, (count, 40, 3))
            # A copy is a new scene to the scorer, so its set-up is counted.
            cost = seconds(lambda: driving.score(copy.copy(scene), batch, metric, threads=1))  # noqa: B023
            ratio = (
                f": {NAVSIM[count] * unit / cost:.0f}x" if comparable and metric == "pdms" and count in NAVSIM else ""
            )
            print(f"{metric:6}{count:6} plans {1000 * cost:8.2f} ms{ratio}")


def time_scenes() -> None:
    town = list(driving.scenes("town", 200, seed=5))
    for name, work in {
        "town": lambda: list(driving.scenes("town", len(town), seed=5)),
        "pdm_closed": lambda: [driving.pdm_closed(copy.copy(scene)) for scene in town],
        "render": lambda: [driving.render(copy.copy(scene)) for scene in town],
    }.items():
        print(f"{name}: {len(town) / seconds(work):.0f} scenes a second")


def main() -> None:
    scene, plans, comparable = scene_and_plans()
    driving.score(scene, plans)  # compiles, if this is the first use
    time_commands(scene, plans)
    keep_to_one_core()
    time_scoring(scene, plans, comparable)
    time_scenes()


if __name__ == "__main__":
    main()
