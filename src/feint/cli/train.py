"""`feint train ...`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from feint.cli.options import Device, Seed, Stack, Task

app = typer.Typer(
    help="Train an agent or a world model. The same command resumes.", no_args_is_help=True, rich_markup_mode=None
)

Out = Annotated[Path | None, typer.Option(help="A .safetensors file, or a folder for it; by default models/.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default one a core.")]


@app.command()
def agent(
    task: Task,
    out: Out = None,
    frames: Annotated[int, typer.Option(min=16, help="Steps of play.")] = 1_200_000,
    stack: Annotated[int, typer.Option(min=1, max=16, help="Frames that the network sees.")] = 2,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Train a DQN."""
    from feint.api.training import train_agent

    _announce(*train_agent(task, out, frames, stack, seed, device, threads))


@app.command()
def world_model(
    task: Task,
    out: Out = None,
    model: Annotated[str, typer.Option(help="The agent that collects the frames.")] = "zoo:dqn",
    stack: Stack = None,
    frames: Annotated[int, typer.Option(min=320, max=1_000_000, help="Frames to collect, at 7 kB each.")] = 96_000,
    updates: Annotated[int, typer.Option(min=1)] = 6_000,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Collect frames, then train the denoiser and the realism autoencoder."""
    from feint.api.training import train_world

    _announce(*train_world(task, out, model, stack, frames, updates, seed, device, threads))


def _announce(path: Path, recipe: dict[str, Any]) -> None:
    print(f"Saved {path}")
    for key, value in recipe.items():
        print(f"  {key}: {value}")
