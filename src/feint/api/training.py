"""`feint train`: train, measure, and save the weights with their recipe."""

import itertools
import math
import shlex
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from feint import zoo
from feint.agents.believing import as_agent
from feint.agents.episodes import Match, play
from feint.agents.files import DIRECTOR_FORMAT, save_agent
from feint.agents.networks import QNetwork
from feint.agents.tasks import TASKS, AtariTask
from feint.attacks.directed import Actor, Directed
from feint.attacks.linf import ONE_STEP
from feint.auditing.checks import check_gradient, check_model, sample_frames
from feint.auditing.identity import describe
from feint.auditing.loading import load_model
from feint.auditing.spec import DEFAULT_MODELS, parse_attack, usable_cores
from feint.core.device import resolve_device, threads
from feint.core.errors import FeintError, unknown_name
from feint.core.model import AGENTS, Model
from feint.core.registry import split_name
from feint.core.weights import fingerprint
from feint.detectors.files import save_calibration
from feint.diffusion.alignment import Warps
from feint.diffusion.files import load_world_model, save_world_model
from feint.driving.pdm.scoring import score
from feint.driving.sources import Source
from feint.planners.networks import HEADS, OwnPlanner, save_planner
from feint.planners.observing import observe, views_for
from feint.training import calibration
from feint.training.collect import collect
from feint.training.director import DirectedGames
from feint.training.dqn import FINE_TUNING, DQNConfig, Variant, train_dqn
from feint.training.lessons import prepare_lessons
from feint.training.methods import METHODS, Method
from feint.training.planner import PlannerConfig, train_planner_network
from feint.training.session import Training, require_new
from feint.training.world_model import WorldTrainingConfig, next_frame_ssim, train_world_model

VALIDATION_SEEDS = range(10, 20)  # not those of a default audit
VALIDATION_FRAMES = 8192
AGENT_STACK = DIRECTOR_STACK = 2
VALIDATION_SCENES = 200
TRAINING_TOWN = 2**31  # the first seed that no audit can take


def train_agent(
    task_text: str,
    out: Path | None,
    method_text: str,
    model: str | None,
    frames: int | None,
    stack: int | None,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    task, method, device = TASKS.parse(task_text), METHODS.parse(method_text), resolve_device(device_name)
    out = _weights_path(out, f"{task.name}-{split_name(method_text)[0]}")
    cores, frames = cores or usable_cores(), frames or method.frames
    if type(method) is Method:
        if model:
            raise FeintError("--model names the agent to fine-tune. Add a --method, such as sa-dqn.")
        config, variant = DQNConfig(frames=frames, stack=stack or AGENT_STACK, seed=seed), None
        options = ["--frames", frames, "--stack", config.stack]
    else:
        natural = _natural_agent(model := model or DEFAULT_MODELS[AGENTS], task, stack)
        config = DQNConfig(frames=frames, stack=natural.config.stack, seed=seed, **FINE_TUNING)
        settings = {"method": describe(method), "model": fingerprint(natural.state_dict())}
        variant = Variant(task.start, settings, method, natural)
        options = ["--method", method_text, "--model", Path(model).name, "--frames", frames]
    with threads(cores):
        network, training = train_dqn(task, config, out, device, variant)
        recipe = _recipe(["agent", task_text, *options, "--seed", seed], seed, training, cores, device)
        agent = as_agent(network.half().float().eval())  # as it will be stored
        episodes = play(Match(TASKS.parse(task.name), agent, device), VALIDATION_SEEDS)
        recipe["return"] = fmean(episode.metrics["return"] for episode in episodes)
    save_agent(out, network, task.name, recipe)
    training.finish()
    return out, recipe


def train_world(
    task_text: str,
    out: Path | None,
    model: str,
    stack: int | None,
    frames: int,
    updates: int,
    start_text: str | None,
    warps: Warps,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    task, device = TASKS.parse(task_text), resolve_device(device_name)
    out = _weights_path(out, f"{task.name}-world-model")
    cores = cores or usable_cores()
    agent, weights = _checked_model(model, task, stack, device)
    config, start, data = WorldTrainingConfig(updates=updates, frames=frames, seed=seed), None, {"model": weights}
    # The file is made to be shared, so it does not record the folders on this machine.
    command = ["world-model", task_text, "--model", Path(model).name, "--frames", frames, "--updates", updates]
    if start_text:
        shipped = start_text.strip().lower() == "zoo"
        path = zoo.aid_path(task.name, zoo.WORLD_MODEL) if shipped else Path(start_text).expanduser()
        start = load_world_model(path, task.name)
        config, data["start"] = replace(config, learning_rate=config.learning_rate / 2), fingerprint(start.state_dict())
        command += ["--from", Path(start_text).name]
    if warps.degrees or warps.pixels:
        config = replace(config, warps=asdict(warps))
        command += ["--rotate", f"{warps.degrees:g}", "--shift", warps.pixels]
    with threads(cores):
        world, training = train_world_model(task, agent, start, config, out, device, data)
        recipe = _recipe([*command, "--seed", seed], seed, training, cores, device)
        rng = np.random.default_rng([seed, 0, 1])
        recipe["next_frame_ssim"] = next_frame_ssim(world, collect(task, agent, VALIDATION_FRAMES, rng, device), rng)
    save_world_model(out, world, task.name, recipe)
    training.finish()
    return out, recipe


def train_director(
    task_text: str,
    out: Path | None,
    model: str,
    stack: int | None,
    eps: str,
    frames: int,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    task, device, cores = TASKS.parse(task_text), resolve_device(device_name), cores or usable_cores()
    out = _weights_path(out, f"{task.name}-director")
    attack = parse_attack(f"pa-ad:eps={eps}", [], float_frames=False)
    assert isinstance(attack, Directed)
    victim, weights = _checked_model(model, task, stack, device)
    check_gradient(model, victim, sample_frames(task, device))
    games = partial(DirectedGames, task, victim, Actor(eps=attack.eps, **ONE_STEP), device)
    config = DQNConfig(frames=frames, stack=DIRECTOR_STACK, seed=seed, warm_up=min(frames, 2000))
    with threads(cores):
        network, training = train_dqn(task, config, out, device, Variant(games, {"model": weights, "eps": attack.eps}))
        command = ["director", task_text, "--model", Path(model).name, "--eps", eps, "--frames", frames, "--seed", seed]
        recipe = _recipe(command, seed, training, cores, device)
    save_agent(out, network, task.name, recipe, DIRECTOR_FORMAT)
    training.finish()
    return out, recipe


def train_detector(
    task_text: str,
    out: Path | None,
    model: str,
    stack: int | None,
    world_path: Path | None,
    episodes: int,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    task, device, cores = TASKS.parse(task_text), resolve_device(device_name), cores or usable_cores()
    out = _weights_path(out, f"{task.name}-detector")
    agent, weights = _checked_model(model, task, stack, device)
    world = load_world_model(world_path or zoo.aid_path(task.name, zoo.WORLD_MODEL), task.name)
    settings = asdict(task) | {"model": weights, "world": fingerprint(world.state_dict()), "episodes": episodes}
    training = Training(out, settings | {"seed": seed}, {"collected": (collected := calibration.Collected())})
    match = Match(task, agent, device, world.for_inference(device))
    with threads(cores):
        for group in training.steps(math.ceil(episodes / calibration.GROUP), f"{task.name} clean episodes"):
            collected += calibration.clean_signals(match, group, episodes, seed)
    if not collected:
        raise FeintError(f"{model} gave NaN in every episode. Check its weights.")
    command = ["detector", task_text, "--model", Path(model).name, "--episodes", episodes, "--seed", seed]
    recipe = _recipe(command, seed, training, cores, device)
    save_calibration(out, task.name, str(settings["world"]), collected, recipe)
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
    require_new(out := _weights_path(out, f"{source.kind}-{kind}"))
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
        recipe = _recipe(command, seed, training, cores, device)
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


def _natural_agent(model: str, task: AtariTask, stack: int | None) -> QNetwork:
    agent, _ = _checked_model(model, task, stack, torch.device("cpu"))
    if not isinstance(network := getattr(agent, "module", None), QNetwork):
        raise FeintError(f"{model} cannot be fine-tuned. Name a DQN from `feint train agent`, without a belief.")
    return network


def _checked_model(model: str, task: AtariTask, stack: int | None, device: torch.device) -> tuple[Model, str]:
    agent, weights = load_model(model, task, stack, "q", device)
    check_model(model, agent, task, sample_frames(task, device))
    return agent, weights


def _weights_path(out: Path | None, default_name: str) -> Path:
    path = (out or Path("models")).expanduser()
    return path if path.suffix.lower() == ".safetensors" else path / f"{default_name}.safetensors"


def _recipe(command: list[Any], seed: int, training: Training, cores: int, device: torch.device) -> dict[str, Any]:
    return {
        "command": shlex.join(map(str, ["feint", "train", *command, "--threads", cores])),
        "seed": seed,
        "seconds": round(training.seconds),
        "device": device.type,
    }
