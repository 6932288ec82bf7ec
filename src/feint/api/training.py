"""`feint train` on the agents' bench: train, measure, and save the weights with their recipe."""

import math
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from feint import zoo
from feint.agents.any_env import open_task
from feint.agents.atari import AtariTask
from feint.agents.episodes import play_all
from feint.agents.files import DIRECTOR_FORMAT, as_agent, save_agent
from feint.agents.networks import Network, QNetwork
from feint.agents.tasks import Task
from feint.agents.trials import Match
from feint.api.recipes import recipe_of, unplaced, weights_path
from feint.attacks.directed import Actor, Directed
from feint.attacks.linf import ONE_STEP
from feint.auditing.aids import Aids, default_agent, require_numbered_actions, suited_world
from feint.auditing.checks import check_model, sample_frames, with_gradient
from feint.auditing.identity import describe
from feint.auditing.loading import load_model
from feint.auditing.spec import parse_attack
from feint.core.device import resolve_device, threads, usable_cores
from feint.core.errors import FeintError
from feint.core.model import Model
from feint.core.registry import split_name
from feint.core.weights import fingerprint
from feint.detectors.files import save_calibration
from feint.diffusion.alignment import Warps
from feint.diffusion.files import save_world_model
from feint.training import calibration
from feint.training.collect import collect
from feint.training.director import DirectedGames
from feint.training.dqn import FINE_TUNING, DQNConfig, Variant, train_dqn
from feint.training.learning import Natural
from feint.training.methods import METHODS
from feint.training.ppo import Ppo, train_ppo
from feint.training.session import Training
from feint.training.world_model import WorldTrainingConfig, next_frame_ssim, train_world_model

VALIDATION_SEEDS = range(10, 20)  # not those of a default audit
VALIDATION_FRAMES, LEAST_FRAMES = 8192, 320
ATARI_WORLD, QUICK_WORLD = (96_000, 6_000), (16_000, 1_500)  # frames and updates
MOST_FRAME_BYTES = 8_000_000_000
AGENT_STACK = DIRECTOR_STACK = 2


def train_agent(
    task_text: str,
    out: Path | None,
    method_text: str | None,
    model: str | None,
    frames: int | None,
    stack: int | None,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    device, cores = resolve_device(device_name), cores or usable_cores()
    with open_task(task_text) as task, threads(cores):
        method = METHODS.parse(method_text := method_text or ("ppo" if task.actions.limits else "dqn"))
        out, frames = weights_path(out, task.name, split_name(method_text)[0]), frames or method.frames
        if model and isinstance(method, Natural):
            raise FeintError("--model names the agent to fine-tune. Add a --method, such as sa-dqn.")
        sample_frames(task, device)
        network: Network
        if isinstance(method, Ppo):
            start = _own_network(model, task, stack, Network) if model else None
            if isinstance(start, QNetwork) and task.actions.limits:
                raise FeintError(f"{model} picks from a menu, so a Gaussian policy cannot start from it.")
            stack = start.config.stack if start else stack or AGENT_STACK
            network, training = train_ppo(task, method, frames, stack, seed, out, device, start)
            origin = ["--model", unplaced(model)] if model else ["--stack", stack]
            options = ["--method", method_text, "--frames", frames, *origin]
        elif isinstance(method, Natural):
            config = DQNConfig(
                frames, seed, stack or AGENT_STACK, discount=task.discount, actions=method.places(task.actions)
            )
            network, training = train_dqn(task, config, out, device)
            options = ["--method", method_text] * bool(task.actions.limits or config.actions) + [
                "--frames",
                frames,
                "--stack",
                config.stack,
            ]
        else:
            natural = _own_network(model := model or default_agent(task), task, stack, QNetwork)
            config = DQNConfig(
                frames=frames, stack=natural.config.stack, seed=seed, discount=task.discount, **FINE_TUNING
            )
            settings = {"method": describe(method), "model": fingerprint(natural.state_dict())}
            network, training = train_dqn(task, config, out, device, Variant(task.start, settings, method, natural))
            options = ["--method", method_text, "--model", unplaced(model), "--frames", frames]
        recipe = recipe_of(["agent", unplaced(task_text), *options, "--seed", seed], seed, training, cores, device)
        agent = as_agent(network.half().float().eval(), task.actions)  # as it will be stored
        episodes = play_all(Match(task.without_training_aids(), agent, device, stealth=False), VALIDATION_SEEDS)
        returns = [episode.metrics["return"] for episode in episodes if not episode.error]
    save_agent(out, network, task.name, recipe := recipe | {"return": fmean(returns) if returns else None})
    training.finish()
    return out, recipe


def train_world(
    task_text: str,
    out: Path | None,
    model: str | None,
    stack: int | None,
    frames: int | None,
    updates: int | None,
    start_text: str | None,
    warps: Warps,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    device, cores = resolve_device(device_name), cores or usable_cores()
    with open_task(task_text) as task, threads(cores):
        out, model = weights_path(out, task.name, zoo.WORLD_MODEL), model or default_agent(task)
        config, start = _world_config(task, frames, updates, warps, seed), None
        if model.strip().lower() == "random":
            sample_frames(task, device)
            agent, weights = None, "random"
        else:
            agent, weights = _checked_model(model, task, stack, device)
        data = {"model": weights}
        command: list[Any] = ["world-model", unplaced(task_text), "--model", unplaced(model)]
        command += ["--frames", config.frames, "--updates", config.updates]
        if start_text:
            shipped = start_text.strip().lower() == "zoo"
            start = suited_world(
                zoo.aid_path(task.name, zoo.WORLD_MODEL) if shipped else Path(start_text).expanduser(), task
            )
            config, data["start"] = (
                replace(config, learning_rate=config.learning_rate / 2),
                fingerprint(start.state_dict()),
            )
            command += ["--from", unplaced(start_text)]
        if config.warps:
            command += ["--rotate", f"{warps.degrees:g}", "--shift", warps.pixels]
        world, training = train_world_model(task, agent, start, config, out, device, data)
        recipe = recipe_of([*command, "--seed", seed], seed, training, cores, device)
        rng = np.random.default_rng([seed, 0, 1])
        fresh = collect(task, agent, min(VALIDATION_FRAMES, max(config.frames // 8, LEAST_FRAMES)), rng, device)
        recipe["next_frame_ssim"] = next_frame_ssim(world, fresh, rng)
    save_world_model(out, world, task.name, recipe)
    training.finish()
    return out, recipe


def train_director(
    task_text: str,
    out: Path | None,
    model: str | None,
    stack: int | None,
    eps: str,
    frames: int,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    device, cores = resolve_device(device_name), cores or usable_cores()
    attack = parse_attack(f"pa-ad:eps={eps}", [], float_frames=False)
    assert isinstance(attack, Directed)
    with open_task(task_text) as task, threads(cores):
        require_numbered_actions(task)
        out, model = weights_path(out, task.name, zoo.DIRECTOR), model or default_agent(task)
        victim, weights = _checked_model(model, task, stack, device)
        victim = with_gradient(model, victim, task, sample_frames(task, device))
        games = partial(DirectedGames, task, victim, Actor(eps=attack.eps, **ONE_STEP), device)
        config = DQNConfig(frames=frames, stack=DIRECTOR_STACK, seed=seed, warm_up=min(frames, 2000))
        network, training = train_dqn(task, config, out, device, Variant(games, {"model": weights, "eps": attack.eps}))
    command = ["director", unplaced(task_text), "--model", unplaced(model), "--eps", eps, "--frames", frames]
    recipe = recipe_of([*command, "--seed", seed], seed, training, cores, device)
    save_agent(out, network, task.name, recipe, DIRECTOR_FORMAT)
    training.finish()
    return out, recipe


def train_detector(
    task_text: str,
    out: Path | None,
    model: str | None,
    stack: int | None,
    world_path: Path | None,
    episodes: int,
    seed: int,
    device_name: str,
    cores: int | None,
) -> tuple[Path, dict[str, Any]]:
    device, cores = resolve_device(device_name), cores or usable_cores()
    with open_task(task_text) as task, threads(cores):
        out, model = weights_path(out, task.name, zoo.DETECTOR), model or default_agent(task)
        agent, weights = _checked_model(model, task, stack, device)
        aids = Aids(task, device, {zoo.WORLD_MODEL: world_path}, task_text)
        aids.required(zoo.WORLD_MODEL, "A detector")
        settings = task.settings() | {"model": weights, "world": aids.world_hash, "episodes": episodes}
        training = Training(out, settings | {"seed": seed}, {"collected": (collected := calibration.Collected())})
        match = Match(task, agent, device, aids.world)
        for group in training.steps(math.ceil(episodes / calibration.GROUP), f"{task.name} clean episodes"):
            collected += calibration.clean_signals(match, group, episodes, seed)
    if not collected:
        raise FeintError(f"Every episode of {model} failed. `feint audit --attack none` shows why.")
    command = ["detector", unplaced(task_text), "--model", unplaced(model), "--episodes", episodes, "--seed", seed]
    recipe = recipe_of(command, seed, training, cores, device)
    save_calibration(out, task.name, str(settings["world"]), collected, recipe)
    training.finish()
    return out, recipe


def _own_network[N: Network](model: str, task: Task, stack: int | None, kind: type[N]) -> N:
    agent, _ = _checked_model(model, task, stack, torch.device("cpu"))
    if not isinstance(network := getattr(agent, "module", None), kind):
        wanted = "a DQN" if kind is QNetwork else "an agent"
        raise FeintError(f"{model} cannot be fine-tuned. Name {wanted} from `feint train agent`, without a belief.")
    return network


def _checked_model(model: str, task: Task, stack: int | None, device: torch.device) -> tuple[Model, str]:
    agent, weights = load_model(model, task, stack, "q", device)
    return check_model(model, agent, task, sample_frames(task, device))[0].model, weights


def _world_config(task: Task, frames: int | None, updates: int | None, warps: Warps, seed: int) -> WorldTrainingConfig:
    usual_frames, usual_updates = ATARI_WORLD if isinstance(task, AtariTask) else QUICK_WORLD
    most = MOST_FRAME_BYTES // math.prod(task.frame_shape)
    if frames and frames > most:
        raise FeintError(f"{frames:,} frames of {task.name} take over 8 GB. Use --frames {most} or fewer.")
    if (warped := warps.degrees or warps.pixels) and not task.fixed_scene:
        raise FeintError(
            "--rotate and --shift find a frame's pose from its background, so they suit only pong and freeway."
        )
    frames = frames or min(usual_frames, most // 2)
    return WorldTrainingConfig(updates or usual_updates, frames, seed, warps=asdict(warps) if warped else None)
