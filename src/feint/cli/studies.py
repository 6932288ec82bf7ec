"""`feint run` and `feint reproduce`."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import feint
from feint.cli.options import AsJson, Device, Exports, FailBelow, NoReport, Ray, Workers
from feint.cli.results import Outputs, show

app = typer.Typer()


def _add_command(name: str, summary: str, argument: Any, find: Callable[[str], str | Path]) -> None:
    @app.command(name, help=summary)
    def command(
        study: Annotated[str, argument],
        out: Annotated[Path | None, typer.Option(help="The run folder; by default runs/NAME.")] = None,
        quick: Annotated[bool, typer.Option("--quick", help="The study's quick size.")] = False,
        only: Annotated[list[str] | None, typer.Option(help="A part's name, such as table-1. Repeats.")] = None,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check it, and give its size and time.")] = False,
        device: Device = "cpu",
        workers: Workers = None,
        ray: Ray = None,
        fail_below: FailBelow = None,
        export: Exports = None,
        no_report: NoReport = False,
        as_json: AsJson = False,
    ) -> None:
        outputs = Outputs(as_json, not no_report, export or [], fail_below)
        options: dict[str, Any] = {"out": out, "quick": quick, "only": only or ()}
        options |= {"device": device, "workers": workers, "ray": ray}
        with contextlib.redirect_stdout(sys.stderr):
            found = (
                feint.dry_run(find(study), **options) if dry_run else feint.run(find(study), report=False, **options)
            )
        if isinstance(found, feint.Result):
            show(found, outputs)
        else:
            print(json.dumps(dataclasses.asdict(found)) if as_json else found)


def _shipped(paper: str) -> Path:
    from feint.api.studies import shipped_study

    return shipped_study(paper)


_add_command(
    "run", "Run a grid of audits from a file. The same command resumes.", typer.Argument(help="A TOML file."), str
)
_add_command(
    "reproduce",
    "Run a paper's tables, and set the results beside the paper's.",
    typer.Argument(metavar="PAPER", help="shift or derail."),
    _shipped,
)
