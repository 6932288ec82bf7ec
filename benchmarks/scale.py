"""What a second worker gains, and how fast a large run folder opens: `make bench`."""

import json
import random
import tempfile
from pathlib import Path

from measuring import cost_of

import feint
from feint.auditing.store import Store

STUDIES = {
    "agents": 'tasks = ["pong", "freeway"]\nattacks = ["pgd", "shift-o"]\nmax_steps = 150\nchecks = false',
    "planners": 'tasks = "town"\nmodels = "zoo:two-stage"\nattacks = "derail"\nn = 300\nchecks = false',
}
TRIALS = 100_000


def time_workers(folder: Path) -> None:
    for name, text in STUDIES.items():
        (study := folder / f"{name}.toml").write_text(text)
        one, two = (cost_of(["-m", "feint", "run", study, "--workers", count]) for count in (1, 2))
        print(f"A study of {name}: one worker {one}, two {two}: {one.seconds / two.seconds:.2f}x", flush=True)


def large_folder(folder: Path, task: str, cells: int) -> Path:
    """A small real run, with its cells and trials repeated and their figures jittered."""
    options = {"max_steps": 5} if task == "pong" else {}
    small = feint.audit(task, attacks="pgd", n=2, out=folder / "small", report=False, progress=False, **options).summary
    n, rng, store = TRIALS // cells, random.Random(0), Store(folder / f"{task}-{cells}")
    models = [small.cells[index % 2] for index in range(cells)]
    copies = [x.cell.model_copy(update={"model": f"model {i // 2}", "key": f"{i:016x}"}) for i, x in enumerate(models)]
    groups = [list(range(first, first + 10)) for first in range(0, n, 10)]
    changes = {"cells": copies, "groups": groups, "options": small.manifest.options | {"n": n}}
    store.begin(manifest := small.manifest.model_copy(update=changes))
    for copy, model in zip(copies, models, strict=True):
        record = model.trials[0].model_dump(exclude_none=True)
        for seed, group in manifest.group_of.items():
            metrics = {name: x if x in (0, 1) else x * rng.random() for name, x in record["metrics"].items()}
            path = store.folder / f"cells/{copy.key}/seed-{seed}-of-{group[0]}-{group[-1]}.json"
            path.write_text(json.dumps(record | {"seed": seed, "metrics": metrics}))
    return store.folder


def time_reports(folder: Path) -> None:
    for task, cells in (("pong", 2), ("town", 2), ("town", 100), ("pong", 1000)):
        cost = cost_of(["-m", "feint", "report", run := large_folder(folder, task, cells)])
        size = (run / "report.html").stat().st_size / 1e6
        print(f"{TRIALS:,} {task} trials in {cells} cells: {cost}, a page of {size:.1f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_workers(Path(scratch))
        time_reports(Path(scratch))
