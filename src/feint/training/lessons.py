"""A planner's training set: one record a scene, made once and kept on disk in shards."""

import io
import itertools
import json
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from feint.core.errors import FeintError
from feint.core.files import require_writable, write_atomically
from feint.core.frames import to_uint8
from feint.core.progress import progress_bars
from feint.driving.camera.images import views
from feint.driving.conventions import DT, Floats, box_corners, to_local
from feint.driving.pdm.scoring import reference_progress, score
from feint.driving.scene import Scene
from feint.driving.sources import Source
from feint.planners.base import status_vector
from feint.planners.encoder import MAP_CELLS, OCCUPANCY_SECONDS
from feint.planners.lifting import CELLS, EXTENT, HEIGHTS, lift, lifting_grid
from feint.planners.observing import frames_of
from feint.planners.parts import POSES, SUB_SCORES
from feint.planners.selecting import VOCABULARY_SIZE
from feint.training.teacher import ACCELERATIONS, near_misses, teach

FORMAT = "feint-lessons/1"
SHARD = 500
VOCABULARY_SCENES = 2000
NEAR_MISSES, NEIGHBOURS, STRANGERS = 64, 128, 128
LABELLED = NEAR_MISSES + NEIGHBOURS + STRANGERS
RECORD = np.dtype(
    [
        ("lifted", np.uint8, (3 * len(HEIGHTS), *CELLS)),
        ("maps", np.uint8, MAP_CELLS),  # a bit for each
        ("status", np.float32, 8),
        ("teacher", np.float32, (POSES, 3)),
        ("family", np.float32, (len(ACCELERATIONS), POSES, 3)),
        ("plans", np.float16, (LABELLED, POSES, 3)),
        ("sub_scores", np.float16, (LABELLED, len(SUB_SCORES))),
    ]
)


@dataclass(frozen=True)
class Lessons:
    shards: list[NDArray[Any]]
    vocabulary: Floats

    def draw(self, count: int, random: np.random.Generator) -> dict[str, torch.Tensor]:
        sizes = np.array([len(shard) for shard in self.shards])
        shards = random.choice(len(sizes), count, p=sizes / sizes.sum())
        records = [self.shards[shard][row] for shard, row in zip(shards, random.integers(sizes[shards]), strict=True)]
        return {name: torch.from_numpy(np.stack([record[name] for record in records])) for name in RECORD.names or ()}


def prepare_lessons(source: Source, count: int, folder: Path, workers: int) -> Lessons:
    """Whatever `folder` already holds of them is kept."""
    require_writable(folder)
    about, settings = (
        folder / "lessons.json",
        json.dumps({"format": FORMAT, "scenes": count, **asdict(source)}, default=str),
    )
    if about.exists() and about.read_text() != settings:
        raise FeintError(f"{folder} holds lessons from other scenes. Choose another --cache, or delete it.")
    write_atomically(about, settings.encode())
    if not (vocabulary := folder / "vocabulary.npy").exists():
        _save(vocabulary, _vocabulary(source, min(count, VOCABULARY_SCENES)))
    total = sum(1 for _ in source.entries(count))
    paths = {first: folder / f"from-{first:07}.npy" for first in range(0, total, SHARD)}
    jobs = [
        (source, first, min(SHARD, total - first), vocabulary, path)
        for first, path in paths.items()
        if not path.exists()
    ]
    with progress_bars(bool(jobs)) as bars:
        for _ in bars.track(_done(jobs, workers), len(jobs), task_id=bars.add_task("Labelling scenes", note="")):
            pass
    return Lessons([np.load(path, mmap_mode="r").view(np.ndarray) for path in paths.values()], np.load(vocabulary))


def _done(jobs: list[tuple[Source, int, int, Path, Path]], workers: int) -> Iterator[None]:
    if workers < 2 or len(jobs) < 2:
        yield from itertools.starmap(_write_shard, jobs)
        return
    # Processes, since highway-env holds the interpreter lock.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))
    try:
        yield from (future.result() for future in as_completed([pool.submit(_write_shard, *job) for job in jobs]))
    finally:
        pool.shutdown(cancel_futures=True)


def _save(path: Path, array: NDArray[Any]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array)
    write_atomically(path, buffer.getvalue())


def cluster(points: torch.Tensor, count: int, random: np.random.Generator) -> torch.Tensor:
    """k-means. With fewer points than clusters, some repeat."""
    centres = points[random.choice(len(points), count, replace=len(points) < count)]
    for _ in range(12):
        nearest = torch.cat([torch.cdist(part, centres).argmin(1) for part in points.split(4096)])
        centres = centres.scatter_reduce(0, nearest[:, None].expand_as(points), points, "mean", include_self=False)
    return centres


def _vocabulary(source: Source, count: int) -> Floats:
    random, plans = np.random.default_rng(0), []
    for entry in source.entries(count):
        family, pace = teach(scene := entry.load())
        plans.append(
            np.concatenate(
                [
                    family[np.clip(pace + np.arange(-4, 3), 0, len(family) - 1)],
                    family[-1:],
                    near_misses(scene, pace, 2, random),
                ]
            )
        )
    # Sideways error and heading matter more than progress.
    scale = torch.tensor([0.5, 1, 4])
    points = torch.from_numpy(np.concatenate(plans)).float() * scale
    half = cluster(
        torch.where(points[:, -1:, 1:2] < 0, points * torch.tensor([1, -1, -1]), points).flatten(1),
        VOCABULARY_SIZE // 2,
        random,
    )
    left = (half.view(-1, POSES, 3) / scale).half().double().numpy()
    return np.concatenate([left, left * (1, -1, -1)])


def _write_shard(source: Source, first: int, count: int, vocabulary: Path, path: Path) -> None:
    plans, records = np.load(vocabulary), np.zeros(count, RECORD)
    for row, entry in enumerate(itertools.islice(source.entries(first + count), first, None)):
        records[row] = _record(entry.load(), plans, np.random.default_rng(first + row))
    _save(path, records)


def _record(scene: Scene, vocabulary: Floats, random: np.random.Generator) -> tuple[Any, ...]:
    seen = views(scene)
    lifted = lift(frames_of([seen], torch.device("cpu")), lifting_grid(seen)[None])
    family, pace = teach(scene)
    ranked = np.square(vocabulary[:, 1::2] - family[pace, 1::2]).sum((1, 2)).argsort()
    near, far = ranked[: 3 * NEIGHBOURS], ranked[3 * NEIGHBOURS :]
    chosen = [
        *near[: NEIGHBOURS // 2],
        *random.choice(near[NEIGHBOURS // 2 :], NEIGHBOURS // 2, False),
        *random.choice(far, STRANGERS, False),
    ]
    plans = np.concatenate([near_misses(scene, pace, NEAR_MISSES, random), vocabulary[chosen]])
    scores = dict(score(scene, plans, threads=1))
    # PDMS zeroes the progress of a plan that crashes; the other heads already say so.
    rival = reference_progress(scene)
    scores["ep"] = np.minimum(scores["progress_m"] / rival, 1) if rival > 5 else np.ones(len(plans))
    sub_scores = np.column_stack([scores[name] for name in SUB_SCORES])
    return (
        to_uint8(lifted[0]).numpy(),
        _maps(scene),
        status_vector(scene.ego, scene.command).numpy(),
        family[pace],
        family,
        plans,
        sub_scores,
    )


def _maps(scene: Scene) -> NDArray[np.uint8]:
    """Who is where at each second, then the road, then the route."""
    back, front, right, left = EXTENT

    def cells(points: Floats) -> list[float]:
        places = (to_local(points, scene.ego.pose) - (back, right)) / (front - back, left - right) * MAP_CELLS
        return np.floor(places[:, ::-1]).ravel().tolist()

    poses = [[(track, track.poses[round(time / DT)]) for track in scene.tracks] for time in OCCUPANCY_SECONDS]
    layers = [[box_corners(pose, t.length, t.width) for t, pose in now if not np.isnan(pose[0])] for now in poses]
    images = [Image.new("L", MAP_CELLS[::-1]) for _ in range(len(layers) + 2)]
    for image, rings in zip(images, [*layers, [*scene.map.drivable, *scene.map.intersections]], strict=False):
        for ring in rings:
            ImageDraw.Draw(image).polygon(cells(ring), 1)
    ImageDraw.Draw(images[-1]).line(cells(scene.centerline), 1, width=3)
    return np.packbits(np.array(images), 0, bitorder="little")[0]
