"""`feint train` on the driving bench: train, measure, and save."""

import itertools
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from feint import zoo
from feint.api.recipes import recipe_of, weights_path
from feint.core.device import resolve_device, threads, usable_cores
from feint.core.errors import FeintError, unknown_name
from feint.core.registry import split_name
from feint.diffusion.files import save_view_model
from feint.driving.pdm.scoring import score
from feint.driving.sources import Source
from feint.planners.networks import HEADS, OwnPlanner, save_planner
from feint.planners.observing import observe, views_for
from feint.training.lessons import prepare_lessons
from feint.training.planner import PlannerConfig, train_planner_network
from feint.training.session import require_new
from feint.training.views import ViewTrainingConfig, train_view_model

VALIDATION_SCENES = 200
VIEWS, VIEW_UPDATES, MOST_VIEWS = 3000, 2000, 70_000
TRAINING_TOWN = 2**31  # the first seed that no audit can take


def train_views(
    source_text: str,
    out: Path | None,
    frames: int | None,
    updates: int | None,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    if Source.parse(source_text).kind != "town":
        raise FeintError("A model of views is trained on drawn scenes. Run `feint train world-model town`.")
    device, cores = resolve_device(device_name), cores or usable_cores()
    require_new(out := weights_path(out, "town", zoo.WORLD_MODEL))
    config = ViewTrainingConfig(updates or VIEW_UPDATES, frames or VIEWS, seed)
    if config.frames > MOST_VIEWS:
        raise FeintError(f"{config.frames:,} views take over 8 GB. Use --frames {MOST_VIEWS} or fewer.")
    with threads(cores):
        model, training = train_view_model(Source.parse("town", TRAINING_TOWN), config, out, device)
    command = ["world-model", "town", "--frames", config.frames, "--updates", config.updates, "--seed", seed]
    save_view_model(out, model, recipe := recipe_of(command, seed, training, cores, device))
    training.finish()
    return out, recipe


def train_planner(
    source: Source,
    kind_text: str,
    out: Path | None,
    scenes: int,
    updates: int,
    seed: int,
    cache: Path | None,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    kind, device, cores = split_name(kind_text)[0], resolve_device(device_name), cores or usable_cores()
    if kind not in HEADS:
        raise unknown_name("kind of planner", kind_text, HEADS)
    require_new(out := weights_path(out, source.kind, kind))
    source = replace(source, seed=TRAINING_TOWN) if source.kind == "town" else source
    available = sum(1 for _ in source.entries(scenes + VALIDATION_SCENES))
    count = min(scenes, available - min(VALIDATION_SCENES, max(available // 10, 1)))
    if count < 1:
        raise FeintError(f"Training needs two scenes or more, and this source has {available}.")
    folder = cache or out.with_name(out.name + ".lessons")
    with threads(cores):
        lessons = prepare_lessons(source, count, folder, cores)
        settings = {"source": repr(source), "scenes": count}
        network, training = train_planner_network(PlannerConfig(kind, updates, seed), lessons, out, device, settings)
        place = f"{source.kind}:{Path(source.place).name}".rstrip(":")
        command = ["planner", place, "--kind", kind, "--scenes", count, "--updates", updates, "--seed", seed]
        recipe = recipe_of(command, seed, training, cores, device)
        planner, scores = OwnPlanner(network.half().float()), []  # as it will be stored
        for index, entry in enumerate(itertools.islice(source.entries(available), count, None)):
            scene = entry.load()
            decision = planner.plan(observe(planner, [scene], [views_for(planner, scene)], [index], device))
            scores.append(score(scene, decision.action.cpu().numpy())["score"].item())
    save_planner(out, network, recipe := recipe | {"pdms": fmean(scores)})
    training.finish()
    if cache is None:
        shutil.rmtree(folder)
    return out, recipe
