"""The `feint` command. Heavy imports wait inside each command, so that `--help` answers at once."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import feint
from feint.cli import results, scenes, studies, train
from feint.cli.options import (
    AsJson,
    Device,
    Exports,
    FailBelow,
    Filter,
    Maps,
    NoReport,
    Ray,
    Seed,
    Split,
    Stack,
    Trained,
    Workers,
)
from feint.cli.results import Outputs, show
from feint.core.errors import FeintError
from feint.core.processes import spare_full_collections

INTERRUPTED = 130  # Typer's exit status for Ctrl-C

app = typer.Typer(
    help=feint.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(studies.app)
app.add_typer(results.app)
app.add_typer(train.app, name="train")
app.add_typer(scenes.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"feint {feint.__version__}")
        raise typer.Exit


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    pass


@app.command()
def audit(
    task: Annotated[
        str, typer.Argument(help="A task or scene source from `feint list`, a Gymnasium id, or FILE.py:NAME.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(help="zoo:NAME, FILE.safetensors, sb3:FILE.zip, cleanrl:FILE or FILE.py:NAME. Repeats."),
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(help="Such as pgd:eps=1/255. Repeats. By default the standard suite."),
    ] = None,
    defence: Annotated[
        list[str] | None,
        typer.Option("--defence", "--defense", help="Such as predictor or jpeg; by default none. Repeats."),
    ] = None,
    n: Annotated[int | None, typer.Option("-n", help="In each cell; by default 10 episodes or 200 scenes.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder; by default runs/TASK.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A few short episodes, or 20 scenes.")] = False,
    checks: Annotated[
        bool | None, typer.Option(help="Cross-check gradient attacks; by default in the suite and in large audits.")
    ] = None,
    seed: Seed = 0,
    max_steps: Annotated[int | None, typer.Option(help="Cut episodes short.")] = None,
    stack: Stack = None,
    scores: Annotated[str, typer.Option(help="What your network returns: q or logits.")] = "q",
    sweep: Annotated[
        list[str] | None, typer.Option(help="Such as eps=1/255,4/255: each attack that has it, at each value. Repeats.")
    ] = None,
    detector: Annotated[
        list[str] | None,
        typer.Option(help="Such as dynamics, or none; by default reconstruction, mad and cusum. Repeats."),
    ] = None,
    world_model: Trained = None,
    director: Trained = None,
    calibration: Trained = None,
    ignore_defence: Annotated[
        bool, typer.Option("--ignore-defence", help="The attacker aims at the bare model.")
    ] = False,
    survival: Annotated[
        bool, typer.Option("--survival", help="Also measure which action changes survive re-denoising.")
    ] = False,
    lpips: Annotated[bool, typer.Option("--lpips", help="Also measure LPIPS. The first use downloads 550 MB.")] = False,
    certify: Annotated[str | None, typer.Option(help="The budget at which clean steps are certified; 1/255.")] = None,
    float_frames: Annotated[bool, typer.Option("--float-frames", help="Do not round frames to 8 bits.")] = False,
    analyse: Annotated[
        bool, typer.Option("--analyse", "--analyze", help="Add Derail's budgets, cameras, transfer and alignment.")
    ] = False,
    split: Split = None,
    scene_filter: Filter = None,
    maps: Maps = None,
    fit_on: Annotated[str | None, typer.Option(help="The source that offline and patch attacks train on.")] = None,
    device: Device = "cpu",
    workers: Workers = None,
    ray: Ray = None,
    group_size: Annotated[int | None, typer.Option(help="Trials that share each network call.")] = None,
    fail_below: FailBelow = None,
    export: Exports = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Measure models under attacks and defences. The same command resumes."""
    outputs = Outputs(as_json, not no_report, export or [], fail_below)
    # Whatever the user's model prints must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        result = feint.audit(
            task,
            model or None,
            attack or None,
            defence or [],
            n,
            out=out,
            quick=quick,
            checks=checks,
            seed=seed,
            max_steps=max_steps,
            stack=stack,
            scores=scores,
            sweeps=sweep or (),
            detectors=detector or None,
            world_model=world_model,
            director=director,
            calibration=calibration,
            lpips=lpips,
            certify=certify,
            ignore_defence=ignore_defence,
            survival=survival,
            float_frames=float_frames,
            analyse=analyse,
            split=split,
            filter=scene_filter,
            maps=maps,
            fit_on=fit_on,
            device=device,
            workers=workers,
            ray=ray,
            group_size=group_size,
            report=False,
        )
    show(result, outputs)


@app.command()
def harden(
    task: Annotated[str, typer.Argument(help="A task or scene source, as for `feint audit`.")],
    model: Annotated[str | None, typer.Option(help="As for `feint audit`.")] = None,
    attack: Annotated[
        list[str] | None, typer.Option(help="By default pgd:eps=1/255, or derail:eps=4/255 for a planner. Repeats.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A file for the new weights, or a folder; models/.")] = None,
    updates: Annotated[int | None, typer.Option(help="3,000, or 800 for a planner.")] = None,
    rate: Annotated[float | None, typer.Option(help="The learning rate; 0.0003, or 0.0005 for a planner.")] = None,
    n: Annotated[int | None, typer.Option("-n", help="Trials in each cell of the audit.")] = None,
    max_steps: Annotated[int | None, typer.Option(help="Cut the audit's episodes short.")] = None,
    seed: Seed = 0,
    stack: Stack = None,
    scores: Annotated[str, typer.Option(help="What your network returns: q or logits.")] = "q",
    world_model: Trained = None,
    fit_on: Annotated[str | None, typer.Option(help="The source that a planner trains on.")] = None,
    run: Annotated[Path | None, typer.Option(help="The run folder; by default runs/TASK-hardened.")] = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Fine-tune an agent or a planner against attacks, save it, and audit it before and after."""
    with contextlib.redirect_stdout(sys.stderr):
        sizes = {"updates": updates, "rate": rate, "n": n, "max_steps": max_steps, "seed": seed}
        places = {"out": out, "run": run, "world_model": world_model, "fit_on": fit_on, "device": device}
        options: dict[str, Any] = sizes | places | {"stack": stack, "scores": scores}
        hardened = feint.harden(task, model, attack or None, report=False, **options)
    show(hardened.result, Outputs(as_json))
    print(hardened.saved, file=sys.stderr)


@app.command()
def demo(out: Annotated[Path, typer.Option(help="The run folder.")] = Path("runs/demo")) -> None:
    """Audit the zoo's Pong agent, with and without a defence, and then a planner. It takes a minute or two."""
    attacks, defences = ["pgd:eps=1/255", "shift-o"], ["none", "predictor"]
    show(feint.audit("pong", "zoo:dqn", attacks, defences, n=3, out=out, max_steps=300, report=False))
    print()
    show(feint.audit("town", "zoo:vocabulary", ["noise", "derail"], n=30, out=out / "driving", report=False))


@app.command("list")
def list_everything() -> None:
    """Show the tasks, models, attacks, defences and detectors, with their options."""
    from feint.cli.listing import listing

    print(listing())


def main() -> None:
    # Read as PyTorch loads. By default its threads spin for so long that one busy core stalls them all.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    spare_full_collections()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="feint")
    except FeintError as error:
        print(f"feint: {error}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("feint: stopped. What is finished is kept, and the same command resumes.", file=sys.stderr)
        raise
