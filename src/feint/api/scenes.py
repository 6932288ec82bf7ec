"""`feint score`, `feint scenes` and `feint draw`."""

import csv
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import TextIO

import numpy as np

from feint.core.errors import FeintError
from feint.core.files import require_writable, write_atomically
from feint.core.spreadsheets import as_text
from feint.driving.files import load_plans, load_scene, save_scene
from feint.driving.pdm.scoring import Scores, column_names, follows, metric_named, score
from feint.driving.plan_sources import file_stem, plan_source
from feint.driving.plans import Plans
from feint.driving.scene import Scene
from feint.driving.sources import NO_SCENES, Source

Failures = list[tuple[str, str]]  # id and cause

TOWN_SCENES = 100  # of its endless stream, when no number is given


def score_one(
    scene_path: Path, typed_plans: str, metric: str, previous: tuple[Path, Path] | None, threads: int | None
) -> None:
    metric_named(metric)
    scene, plans = load_scene(scene_path), plan_source(typed_plans, metric)
    earlier = previous and (load_scene(previous[0]), load_plans(previous[1]))
    scores = score(scene, plans.of(scene), metric, previous=earlier, threads=threads)
    print(",".join(scores))
    _write_rows(sys.stdout, "", list(scores), scores)


def score_all(source: Source, n: int | None, typed_plans: str, metric: str, threads: int | None) -> None:
    rules, plans = metric_named(metric), plan_source(typed_plans, metric)
    columns = ["plan", *column_names(rules)]
    means: list[float] = []
    last: tuple[Scene, Plans] | None = None

    def score_scene(scene: Scene) -> None:
        nonlocal last
        own = plans.of(scene)
        previous = last if rules.v2 and last and follows(scene, last[0]) else None
        last = scene, own
        scores = score(scene, own, metric, previous=previous, threads=threads)
        if not means:
            print(",".join(["scene", *columns]))
        _write_rows(sys.stdout, _text_cell(scene.id), columns, scores)
        means.append(scores["score"].mean())

    done, failures = _each_scene(source, n, score_scene)
    if n is None and source.kind != "town":
        failures += [
            (name, "there are plans for it, but no such scene.")
            for name in sorted(set(plans.ids) - {*done, *(name for name, _ in failures)})
        ]
    if means:
        print(f"Mean {metric.upper()} of {len(means)} scenes: {fmean(means):.4f}", file=sys.stderr)
    _raise_failures(failures, len(means), "scored")


def export(source: Source, n: int | None, out: Path) -> None:
    def save(scene: Scene) -> None:
        if (path := out / f"{file_stem(scene.id)}.json").exists():
            raise FeintError(f"{path} already exists, and is left as it is.")
        save_scene(scene, path)

    _write_each(source, n, out, save)


def draw(source: Source, n: int | None, typed_plans: str | None, out: Path) -> None:
    from feint.driving.plots import picture

    plans = plan_source(typed_plans, "pdms") if typed_plans else None

    def save(scene: Scene) -> None:
        buffer = io.BytesIO()
        picture(scene, plans.of(scene) if plans else None).savefig(
            buffer, format="png", pil_kwargs={"compress_level": 2}
        )
        write_atomically(out / f"{file_stem(scene.id)}.png", buffer.getvalue())

    _write_each(source, n, out, save)


def _write_each(source: Source, n: int | None, out: Path, save: Callable[[Scene], None]) -> None:
    require_writable(out)
    written, failures = _each_scene(source, n, save)
    print(f"Wrote {len(written)} files to {out}", file=sys.stderr)
    _raise_failures(failures, len(written), "written")


def _each_scene(source: Source, n: int | None, use: Callable[[Scene], object]) -> tuple[list[str], Failures]:
    done, failures = [], []
    for entry in source.entries(TOWN_SCENES if n is None and source.kind == "town" else n):
        try:
            use(entry.load())
            done.append(entry.id)
        except FeintError as error:
            failures.append((entry.id, str(error)))
    return done, failures


def _raise_failures(failures: Failures, done: int, verb: str) -> None:
    if failures:
        lines = "".join(f"\n  {name}: {cause}" for name, cause in failures)
        raise FeintError(f"{len(failures)} of {len(failures) + done} could not be {verb}:{lines}")
    if not done:
        raise FeintError(NO_SCENES)


def _text_cell(text: str) -> str:
    """With its comma."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow([as_text(text), ""])
    return buffer.getvalue().removesuffix("\r\n")


def _write_rows(file: TextIO, prefix: str, columns: Sequence[str], scores: Scores) -> None:
    layout = ",".join("%.15g" if name in scores else "" for name in columns) + "\n"
    table = np.column_stack([scores[name] for name in columns if name in scores]).round(9) + 0.0  # no -0
    for block in np.split(table, range(4096, len(table), 4096)):
        file.write("".join(prefix + layout % tuple(row) for row in block.tolist()))
