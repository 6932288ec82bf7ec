"""`feint train ...`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from feint.cli.options import Device, Filter, Maps, Seed, Source, Split, Stack, Task, Threads, Trained
from feint.core.errors import FeintError

app = typer.Typer(
    help="Train a model, or an attack's or a detector's. The same command resumes.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Out = Annotated[Path | None, typer.Option(help="A .safetensors file, or a folder for it; by default models/.")]


@app.command()
def agent(
    task: Task,
    out: Out = None,
    method: Annotated[str | None, typer.Option(help="From `feint list`; dqn, or ppo for continuous actions.")] = None,
    model: Annotated[str | None, typer.Option(help="The agent to start from; for a robust method, zoo:dqn.")] = None,
    frames: Annotated[int | None, typer.Option(min=16, help="Steps of play; each method has its default.")] = None,
    stack: Annotated[int | None, typer.Option(min=1, max=16, help="Frames that a new network sees; 2.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Train a DQN or a PPO policy, or fine-tune a DQN to be robust."""
    from feint.api.training import train_agent

    _announce(*train_agent(task, out, method, model, frames, stack, seed, device, threads))


@app.command()
def world_model(
    task: Task,
    out: Out = None,
    model: Annotated[str | None, typer.Option(help="The agent that collects the frames, or random.")] = None,
    stack: Stack = None,
    frames: Annotated[int | None, typer.Option(min=320, help="To collect; 96,000 in Atari, else 16,000.")] = None,
    updates: Annotated[int | None, typer.Option(min=1, help="6,000 in Atari, else 1,500.")] = None,
    start: Annotated[str | None, typer.Option("--from", help="A world model to fine-tune: a file, or zoo.")] = None,
    rotate: Annotated[float, typer.Option(min=0, max=20, help="Learn to undo turns of up to these degrees.")] = 0,
    shift: Annotated[int, typer.Option(min=0, max=8, help="Learn to undo shifts of up to these pixels.")] = 0,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Collect frames, then train the denoiser and the realism autoencoder. For town, a model of its views."""
    from feint.api.planner_training import train_views
    from feint.api.training import train_world
    from feint.diffusion.alignment import Warps
    from feint.driving.sources import is_source

    if is_source(task):
        if model or stack or start or rotate or shift:
            raise FeintError(f"--model, --stack, --from, --rotate and --shift do not apply to {task}. Leave them out.")
        _announce(*train_views(task, out, frames, updates, seed, device, threads))
        return
    _announce(
        *train_world(task, out, model, stack, frames, updates, start, Warps(rotate, shift), seed, device, threads)
    )


@app.command()
def director(
    task: Task,
    out: Out = None,
    model: Annotated[str | None, typer.Option(help="The victim; by default the zoo's.")] = None,
    stack: Stack = None,
    eps: Annotated[str, typer.Option(help="The actor's budget.")] = "1/255",
    frames: Annotated[int, typer.Option(min=160, help="Steps of play.")] = 64_000,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Train PA-AD's director against a model."""
    from feint.api.training import train_director

    _announce(*train_director(task, out, model, stack, eps, frames, seed, device, threads))


@app.command()
def detector(
    task: Task,
    out: Out = None,
    model: Annotated[str | None, typer.Option(help="The agent that plays the clean episodes.")] = None,
    stack: Stack = None,
    world_model: Trained = None,
    episodes: Annotated[int, typer.Option(min=1, max=10_000, help="60 keep false alarms under 5%.")] = 60,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Record the clean episodes that set every detector's threshold."""
    from feint.api.training import train_detector

    _announce(*train_detector(task, out, model, stack, world_model, episodes, seed, device, threads))


@app.command()
def planner(
    source: Source = "town",
    kind: Annotated[
        str, typer.Option(help="diffusion, diffusion-policy, vocabulary, two-stage, proposal or blind.")
    ] = "vocabulary",
    out: Out = None,
    scenes: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most; each takes 140 kB of disk.")] = 16_000,
    updates: Annotated[int, typer.Option(min=1)] = 8_000,
    seed: Seed = 0,
    cache: Annotated[Path | None, typer.Option(help="Keep the labelled scenes here, for other planners.")] = None,
    split: Split = None,
    scene_filter: Filter = None,
    maps: Maps = None,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Label scenes with the PDM scorer, then train a camera planner."""
    from feint.api.planner_training import train_planner
    from feint.driving import sources

    found = sources.Source.parse(source, None, split, scene_filter, maps)
    _announce(*train_planner(found, kind, out, scenes, updates, seed, cache, device, threads))


def _announce(path: Path, recipe: dict[str, Any]) -> None:
    print(f"Saved {path}")
    for key, value in recipe.items():
        print(f"  {key}: {value}")
