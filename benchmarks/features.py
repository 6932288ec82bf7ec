"""Every feature, from start to exit on one core, at a small size and at ten times a usual one: `make bench`.

    python benchmarks/features.py [PATTERN]

The pattern picks lines, such as `reader` or `shift.*cli`. Readers of recorded logs need FEINT_TEST_DATA.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import cost_of, keep_to_one_core

import feint
from feint import driving, zoo
from feint.detectors import DETECTORS
from feint.training.methods import METHODS

STEPS, SCENES = 50, 20  # usual: in each of four episodes, and in a cell
SLOW = {"shift-o-ddpm": 10, "shift-adaptive": 2, "shift-o-paper": 2, "shift-i-paper": 2, "square": 2}  # run shorter
FLAGS = {"attacks": "attack", "defences": "defence", "detectors": "detector"}


class Calls(NamedTuple):
    cli: str
    api: str | None  # a statement, after `import feint`


class Feature(NamedTuple):
    name: str
    usual: int
    calls: Callable[[int], Calls]


def called(verb: str, task: str, **options: object) -> Calls:
    words = [verb, task]
    for name, value in options.items():
        flag = "-n" if name == "n" else f"--{'no-' * (value is False)}{FLAGS.get(name, name).replace('_', '-')}"
        words += [flag] if isinstance(value, bool) else [flag, str(value)]
    return Calls(shlex.join(words), f"feint.{verb}({task!r}, **{options!r})")


def on_agent(steps: int, task: str = "freeway", **options: object) -> Calls:
    return called("audit", task, n=4, max_steps=steps, checks=False, **{"attacks": "noise"} | options)


def on_planner(scenes: int, **options: object) -> Calls:
    return called("audit", "town", n=scenes, checks=False, **options)


def audits() -> Iterator[Feature]:
    for bench, call, usual in (("agents", on_agent, STEPS), ("driving", on_planner, SCENES)):
        for name, _ in feint.ATTACKS:
            if bench in (attack := feint.ATTACKS.parse(name, bench)).benches:
                typed = name + ":scenes=40,epochs=4" * hasattr(attack, "epochs")
                options = {"model": "zoo:diffusion"} if name == "dp-attacker" else {}
                options |= {"task": "pong", "model": "zoo:ppo"} if name == "mad" else {}
                size = usual // SLOW.get(name, 1)
                yield Feature(f"attack {name} on {bench}", size, partial(call, attacks=typed, **options))
    for name, _ in feint.DEFENCES:
        yield Feature(f"defence {name}", STEPS, partial(on_agent, defences=name))
    for name, _ in DETECTORS:
        yield Feature(f"detector {name}", STEPS, partial(on_agent, detectors=name))
    yield Feature("metric survival", STEPS, partial(on_agent, survival=True))
    yield Feature("metric analyse", SCENES // 5, partial(on_planner, attacks="derail", analyse=True))
    if "FEINT_BENCH_LPIPS" in os.environ:  # it downloads 550 MB
        yield Feature("metric lpips", STEPS, partial(on_agent, lpips=True))
    for task in ("pong", "bankheist", "roadrunner", "doom", "highway", "city"):
        yield Feature(f"task {task}", 10, lambda n, task=task: called("audit", task, n=n, attacks="none", max_steps=10))


def trainers() -> Iterator[Feature]:
    """They have only the command line."""

    def train(name: str, usual: int, template: str) -> Feature:
        return Feature(f"trainer {name}", usual, lambda size: Calls("train " + template.format(size), None))

    for name, _ in METHODS:
        yield train(name, 400, f"agent freeway --method {name} --frames {{}}")
    for kind in zoo.models(zoo.PLANNERS):
        yield train(kind, 10, f"planner town --kind {kind} --scenes 64 --updates {{}}")
    yield train("world-model", 10, "world-model freeway --frames 640 --updates {}")
    yield train("view-model", 10, "world-model town --frames 320 --updates {}")
    yield train("director", 800, "director freeway --frames {}")
    yield train("detector", 1, "detector pong --episodes {}")
    for task, more in (("freeway", {"max_steps": 5}), ("town", {})):
        yield Feature(
            f"harden {task}", 5, lambda x, task=task, more=more: called("harden", task, updates=x, n=1, **more)
        )


def files(folder: Path) -> Iterator[Feature]:
    def scored(source: str, n: int | None = None) -> Calls:
        loop = f"for x in feint.driving.scenes({source!r}, {n}): feint.driving.score(x, feint.driving.pdm_closed(x))"
        return Calls(f"score {shlex.quote(source)} pdm-closed" + f" -n {n}" * bool(n), loop)

    def from_files(n: int) -> Calls:
        (own := folder / f"scenes-{n}").mkdir(exist_ok=True)
        for scene in driving.scenes("town", n):
            driving.save_scene(scene, own / f"{scene.id}.json")
        return scored(f"scenes:{own}")

    def from_logs(kind: str, logs: int) -> Calls:
        data, root = Path(os.environ["FEINT_TEST_DATA"], kind), folder / f"{kind}-{logs}"
        pattern = "**/city_SE3_egovehicle.feather" if kind == "av2" else "**/navsim_logs/*/*.pkl"
        found = min(data.glob(pattern))
        if kind == "navsim":
            shutil.copytree(found.parents[2], root, ignore=shutil.ignore_patterns("*.pkl"), dirs_exist_ok=True)
        for index in range(logs):
            if kind == "av2":
                shutil.copytree(found.parent, root / f"log-{index}", dirs_exist_ok=True)
            else:
                shutil.copyfile(found, root / "navsim_logs" / found.parent.name / f"log-{index}.pkl")
        return scored(f"{kind}:{root}")

    def scorer(metric: str, count: int) -> Calls:
        scene, (file, plans) = next(driving.scenes("town")), (folder / name for name in ("scene.json", "plans.npy"))
        driving.save_scene(scene, file)
        np.save(plans, driving.pdm_closed(scene) * np.linspace(0, 2, count)[:, None, None])
        call = f"d.score(d.load_scene('{file}'), numpy.load('{plans}'), '{metric}')"
        return Calls(f"score {file} {plans} --metric {metric}", f"import numpy; d = feint.driving; {call}")

    def reported(n: int) -> Calls:
        feint.audit("town", attacks="noise", n=n, out=(run := folder / "run"), report=False, progress=False)
        exported = f"result = feint.load_run('{run}'); result.write_report(); result.export('a.parquet')"
        return Calls(f"report {run} --export a.parquet", exported)

    yield Feature("reader town", 200, partial(scored, "town"))
    yield Feature("reader scenes", 200, from_files)
    for kind in ("av2", "navsim") if "FEINT_TEST_DATA" in os.environ else ():
        yield Feature(f"reader {kind}", 2, partial(from_logs, kind))
    for metric in ("pdms", "epdms"):
        yield Feature(f"scorer {metric}", 4096, partial(scorer, metric))
    yield Feature("report", 200, reported)
    yield Feature("start-up", 1, lambda _: Calls("--help", "feint.audit"))


def time_feature(feature: Feature, pattern: str) -> None:
    sizes = max(feature.usual // 2, 1), 10 * feature.usual
    for through in (x for x in Calls._fields if re.search(pattern, f"{feature.name} {x}")):
        costs = []
        for size in sizes:
            if call := getattr(feature.calls(size), through):
                words = ["-m", "feint", *shlex.split(call)] if through == "cli" else ["-c", f"import feint\n{call}"]
                costs.append(cost_of(words))
        if costs:
            figures = "".join(f"{size:7}: {cost}" for size, cost in zip(sizes, costs, strict=True))
            each = 1000 * (costs[1].seconds - costs[0].seconds) / (sizes[1] - sizes[0])
            print(f"{feature.name:38}{through}{figures}{each:10.2f} ms for each more", flush=True)


if __name__ == "__main__":
    keep_to_one_core()
    cost_of(["-m", "feint", "audit", "town", "--attack", "derail", "-n", 1])  # Numba compiles once
    with tempfile.TemporaryDirectory() as scratch:
        for feature in (*files(Path(scratch)), *audits(), *trainers()):
            time_feature(feature, sys.argv[1] if sys.argv[1:] else "")
